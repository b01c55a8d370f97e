"""The loop of a sweep: hand out trials, put each result on disk, and conclude."""

import math
import time
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from threading import Event
from typing import Protocol

from optuna.samplers import BaseSampler

from sweep.messages import SweepError
from sweep.model.storage import Member, StoredModel
from sweep.search.baselines import Baselines, fit_baselines
from sweep.search.plans import Plans
from sweep.search.repeating import with_command
from sweep.search.running import Running, record_of, result_of_loss
from sweep.search.study import Study
from sweep.search.verdict import conclude, log_outcome
from sweep.search.workers.pool import Pool, WorkerLost, in_background
from sweep.tracking.folder import SweepFolder
from sweep.tracking.logger import Logger
from sweep.tracking.planned import load_planned
from sweep.tracking.records import Outcome, TrialRecord, trial_name
from sweep.train.plan import TrialPlan, TrialResult

SHORTEST_TRIAL = 0.25  # seconds
# Of the time left. What a user's network costs is unknown until one has trained.
SHARE_OF_FIRST_OWN = 0.5
GIVE_UP_AFTER = 25  # with no model yet: trials that failed, or any trials once the time is up
WRAP_UP_SECONDS = 10  # the longest that a stop waits for a first model
MOST_UNSAVED = 8  # results; past this, training waits for the disk
WAITING_SECONDS = 10  # with no worker for this long, the user is told
NO_BASELINES = "The sweep was stopped before its baselines were fitted."


class Watcher(Protocol):
    def trial(self, trial: TrialRecord) -> None:
        """A trial has finished."""

    def tick(self, seconds: float) -> None:
        """This much of the time budget is used."""

    def warn(self, line: str) -> None:
        """Something that the user should know."""


class Coordinator:
    def __init__(
        self,
        folder: SweepFolder,
        pool: Pool,
        watcher: Watcher,
        stop: Event,
        started: float,
        sampler: BaseSampler | None = None,
    ) -> None:
        """`stop` is set on Ctrl-C. `started` is the monotonic time from which the budget counts.

        `sampler` is the user's own. On a resume, the folder's copy takes its place.
        """
        self.folder, self.pool, self.watcher, self.stop = folder, pool, watcher, stop
        self.started = started
        self.sweep, self.encoder = folder.record(), folder.encoder()
        self.hints = folder.hints()
        self.data, self.files = folder.dataset(with_code=True), folder.dataset_files()
        self.trials: list[TrialRecord] = []
        self.running: dict[Future[TrialResult], Running] = {}
        self.lost: list[Running] = []  # their worker died; each runs once more
        self.saving: deque[Future[TrialRecord]] = deque()
        self.has_model = self.wrapping_up = False
        # With no time limit a sweep is repeatable, so a trial that a stop cut short runs again.
        self.cut_short_trials: dict[int, TrialRecord] = {}
        for trial in folder.trials():
            if trial.cut_short and self.sweep.seconds is None:
                self.cut_short_trials[trial.number] = trial
            else:
                self._note(trial)
        if sampler is None and (stored := folder.user_code("sampler")):
            sampler = stored.fresh_copy()
        self.plans, planned = Plans(folder), load_planned(folder)
        self.study = Study(
            self.sweep, self.data, folder.journal, self.trials, planned, sampler, self.plans.build
        )

    def run(self) -> Outcome:
        with (
            Logger(self.folder, self.watcher.warn) as self.logger,
            ThreadPoolExecutor(1) as self.writer,
        ):
            self.logger.log_missing(self.trials)
            baselines = in_background(self._baselines)
            self._train()
            self.logger.log_missing(self.cut_short_trials.values())
            for trial in self.cut_short_trials.values():
                self._note(trial)
            if self.stop.is_set() and not self.has_model:
                self._wrap_up()
            self.pool.close()
            self._wait_for_disk(0)
            if self.study.running or self.study.untold or self.cut_short_trials:
                self.study.restore(self.trials)  # or it would show them as running for ever
            self.folder.save_record(with_command(self.sweep, self.folder.path, self.trials))
            outcome = Outcome(state="finished" if self.has_model else "failed", seconds=0)
            outcome = outcome.but(state="interrupted") if self.stop.is_set() else outcome
            while not baselines.done() and self.has_model and not self.stop.is_set():
                wait([baselines], 0.05)
            fitted = baselines.result() if baselines.done() else Baselines(notes=[NO_BASELINES])
            outcome = outcome.but(seconds=self.elapsed)
            outcome = conclude(self.folder, self.data, self.trials, fitted, outcome)
            deadline = time.monotonic() + self.seconds_left + self.grace
            return log_outcome(self.folder, outcome, self.logger, deadline, self.stop)

    def _baselines(self) -> Baselines:
        """In this process, where MLflow has loaded most of what scikit-learn imports."""
        self.logger.imported.wait()  # two threads that import SciPy at once can break each other
        return fit_baselines(self.data, self.sweep.metric)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def seconds_left(self) -> float:
        """For training. The rest of the budget is for the ensemble and the last logging."""
        seconds = self.sweep.seconds or math.inf
        return seconds - min(1.0, 0.03 * seconds) - self.logger.backlog - self.elapsed

    @property
    def grace(self) -> float:
        """How long past the budget a late trial is waited for."""
        return 1 + min(10, 0.05 * (self.sweep.seconds or 0))

    def _wants_trial(self) -> bool:
        n_started = len(self.trials) + len(self.running) + len(self.lost)
        if n_started >= (self.sweep.trials or math.inf) or self.study.is_exhausted:
            return False
        if self.has_model:
            return self.seconds_left > SHORTEST_TRIAL
        # Even with no time left, a sweep goes on until it has a model.
        n_failed = sum(trial.state == "failed" for trial in self.trials)
        hopeless = n_failed >= GIVE_UP_AFTER and not self.sweep.cells  # a grid's go in order
        overtime = self.seconds_left < SHORTEST_TRIAL and (
            self.running or n_started >= GIVE_UP_AFTER
        )
        return not hopeless and not overtime

    def _train(self) -> None:
        last_busy = time.monotonic()
        while not self.stop.is_set() and (self.running or self.lost or self._wants_trial()):
            self.logger.check()
            self._dispatch()
            if self.running:
                last_busy = time.monotonic()
                self._collect(0.05)
            else:
                time.sleep(0.01)
                if time.monotonic() > last_busy + WAITING_SECONDS:
                    self.watcher.warn("Waiting for a worker.")
                    last_busy = math.inf
            self._wait_for_disk(MOST_UNSAVED)
            self.watcher.tick(self.elapsed)
            if self.seconds_left < -self.grace and self.has_model:
                return
            if self.seconds_left < -60 and last_busy == math.inf:
                raise SweepError("No worker came within the time budget.")

    def _dispatch(self) -> None:
        while self.pool.has_free_worker() and (self.lost or self._wants_trial()):
            if any(future.done() for future in self.running):
                return  # the study hears of it first, or the next trial would depend on timing
            # Where reading a large table used up the budget, a first model still needs a moment.
            least = SHORTEST_TRIAL if self.has_model else min(0.5 + 0.15 * self.elapsed, 3)
            seconds = max(self.seconds_left, least)
            is_rerun = bool(self.lost)
            planned = self.lost.pop().planned if is_rerun else self.study.ask(seconds)
            if planned is None:
                return
            if self.plans.build and not self.has_model:
                seconds = max(least, SHARE_OF_FIRST_OWN * seconds)
            plan = replace(self.plans.of(planned), seconds=seconds, device=self.pool.device)
            running = Running(planned, plan, time.time(), is_rerun)
            self.running[self.pool.submit(self.files, plan)] = running

    def _wrap_up(self) -> None:
        """So that even a sweep stopped in its first trial leaves a model."""
        self.wrapping_up, deadline = True, time.monotonic() + WRAP_UP_SECONDS
        self.pool.wrap_up()
        while self.running and not self.has_model and time.monotonic() < deadline:
            self._collect(0.05)

    def _collect(self, seconds: float) -> None:
        done = wait(self.running, seconds, FIRST_COMPLETED).done
        for future in sorted(done, key=lambda each: self.running[each].planned.number):
            running = self.running.pop(future)
            try:
                result = future.result()
            except WorkerLost as error:
                if not running.is_rerun:
                    self.lost.append(running)
                    continue
                result = result_of_loss(error, running.started)
            trial = record_of(running, result, self.elapsed)
            trial = trial.but(cut_short=self.wrapping_up and trial.state == "complete")
            if self.cut_short_trials.pop(trial.number, None):
                self.folder.discard_trial(trial.number)
            self.saving.append(self.writer.submit(self._save, trial, running.plan, result))
            self.study.tell(trial)
            self._note(trial)

    def _save(self, trial: TrialRecord, plan: TrialPlan, result: TrialResult) -> TrialRecord:
        """On a thread of its own, so that no worker waits for an fsync."""
        if trial.state == "complete":
            member = Member(trial_name(trial.number), 1.0, plan.spec, result.tensors, result.graphs)
            model = StoredModel(self.encoder, [member], self.hints, trial.decision)
            self.folder.save_model(trial.number, model)
            self.folder.save_predictions(trial.number, result.predictions)
        self.folder.save_trial(trial)
        self.logger.log(trial.number)
        return trial

    def _wait_for_disk(self, most_unsaved: int) -> None:
        """The user hears of a trial only once it is safe."""
        while self.saving and (len(self.saving) > most_unsaved or self.saving[0].done()):
            self.watcher.trial(self.saving.popleft().result())

    def _note(self, trial: TrialRecord) -> None:
        self.trials.append(trial.but(curve_epochs=[], train_loss=[], val_loss=[]))
        self.has_model |= trial.has_model
