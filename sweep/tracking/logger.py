"""Carries finished results from a sweep's folder to MLflow, on a thread, while training goes on."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from sweep.tracking import failures, store
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import Outcome, TrialRecord
from sweep.tracking.scratch import is_scratch

if TYPE_CHECKING:
    from sweep.tracking.experiment import Experiment

LONGEST_PAUSE = 5  # seconds between tries
LAST_CHANCE = 2  # seconds that a server still gets after Ctrl-C, or once the time is up
SILENCE = 30  # seconds with no run logged, after which the end of a sweep waits no longer


class Logger:
    """An outage is waited out, and whatever is left at the end waits for `resume`.

    For a sweep in a scratch store it does nothing, and MLflow is never imported.
    """

    def __init__(self, folder: SweepFolder, say: Callable[[str], None]) -> None:
        self.folder, self.say, self.server = folder, say, store.server(folder.store)
        self.waiting: deque[int | Outcome] = deque()
        self.imported, self.wake = threading.Event(), threading.Event()
        self.error: Exception | None = None  # of the latest try
        self.n_logged = self.n_failures = 0
        self.n_refusals = 0  # failures in a row that were no outage
        self.seconds_each, self.closed = 0.0, False
        self.told_of_outage = False
        self.is_off = is_scratch(folder.store)
        self.thread = threading.Thread(target=self._work, name="mlflow", daemon=True)

    def __enter__(self) -> "Logger":
        self.thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.closed = True
        self.wake.set()
        self.thread.join(0.5)

    def log(self, item: int | Outcome) -> None:
        """Queue a trial, by its number, or the outcome."""
        if self.is_off:
            return
        self.waiting.append(item)
        if not self.error:
            self.wake.set()

    def log_missing(self, trials: Iterable[TrialRecord]) -> None:
        for trial in trials:
            if trial.run_id is None:
                self.log(trial.number)

    @property
    def backlog(self) -> float:
        """The seconds that a working MLflow needs for what is queued."""
        return 0.0 if self.error else len(self.waiting) * self.seconds_each

    def check(self) -> None:
        """Raises what no waiting will cure. One refusal may be a race with a user of the UI."""
        if (error := self.error) and self.n_refusals >= 2:
            raise failures.explained(error, self.folder.store, self.server) from error

    def finish(self, deadline: float, stop: threading.Event) -> None:
        """Wait until MLflow holds everything. A server gets until the monotonic `deadline`."""
        self.imported.wait()
        self.wake.set()
        heard = time.monotonic()
        deadline = max(deadline, heard + LAST_CHANCE)
        n_logged, most_failures = self.n_logged, self.n_failures + 2
        while self.waiting and self.n_failures < most_failures:
            time.sleep(0.005)
            now = time.monotonic()
            if self.error:
                self.wake.set()
            if self.n_logged > n_logged:
                heard, n_logged = now, self.n_logged
            if stop.is_set():
                deadline = min(deadline, now + 2 * LAST_CHANCE)
            if self.server and now > min(deadline, heard + SILENCE):
                break
        self.check()
        if self.waiting and self.error and not self.server:
            raise failures.explained(self.error, self.folder.store, None) from self.error
        if self.waiting:
            self.say(
                f"{self.server} does not have all the runs yet. They are safe on disk, and "
                f"`{self.folder.resume_command}` sends them."
            )

    def _work(self) -> None:
        if self.is_off:
            self.imported.set()
            return
        experiment = None
        while not self.closed:
            self.wake.clear()
            n_failures = self.n_failures
            try:
                experiment = experiment or self._open()
                self._send(experiment)
            except Exception as error:
                self._note_failure(error)
                # Opened afresh, it finds whatever the failed write did leave behind.
                if experiment:
                    experiment.close()
                experiment = None
            is_first_refusal = self.n_failures > n_failures and self.n_refusals == 1
            if not is_first_refusal:  # that one is tried again at once
                self.wake.wait(min(self.n_failures, LONGEST_PAUSE) if self.error else None)
        if experiment:
            experiment.close()

    def _note_failure(self, error: Exception) -> None:
        is_outage = failures.is_outage(error)
        if is_outage and self.server and not self.told_of_outage and not self.closed:
            self.say(f"Cannot log to {self.server}: {failures.reason(error)}. Training goes on.")
            self.told_of_outage = True
        self.error = error
        self.n_refusals = 0 if is_outage else self.n_refusals + 1
        self.n_failures += 1

    def _open(self) -> "Experiment":
        try:
            from sweep.tracking.experiment import Experiment
        finally:
            self.imported.set()
        experiment = Experiment(self.folder)
        experiment.check_artifact_store()
        return experiment

    def _send(self, experiment: "Experiment") -> None:
        while self.waiting and not self.closed:
            item, started = self.waiting[0], time.monotonic()
            if isinstance(item, Outcome):
                experiment.log_outcome(item)
            else:
                experiment.log_trial(item)
                self.seconds_each += 0.2 * (min(time.monotonic() - started, 2) - self.seconds_each)
            if self.told_of_outage:
                self.say(f"{self.server} is taking runs again.")
            self.error, self.n_refusals, self.told_of_outage = None, 0, False
            self.n_logged += 1
            self.waiting.popleft()
