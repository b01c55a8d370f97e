"""The loop of a sweep: hand out trials, put each result on disk, and conclude."""

import math
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from itertools import count
from typing import Protocol

import numpy as np

from sweep.model.storage import Member, StoredModel
from sweep.search import worker
from sweep.search.baselines import Predictions, fit_baselines
from sweep.search.pool import Pool
from sweep.search.study import Study
from sweep.search.verdict import conclude
from sweep.tracking.folder import SweepFolder
from sweep.tracking.logger import Logger
from sweep.tracking.records import Outcome, TrialRecord, trial_name
from sweep.train.dataset import Dataset
from sweep.train.task import History, Result, Task

CURVE_POINTS = 200
SHORTEST_TRIAL = 0.25  # seconds
BASELINES_AFTER = 45  # seconds; a short sweep fits them at its end, when a core is idle
GIVE_UP_AFTER = 25  # trials, if none of them was complete


class Watcher(Protocol):
    def trial(self, trial: TrialRecord) -> None:
        """A trial has finished."""

    def tick(self, seconds: float) -> None:
        """This much of the time budget is used."""


@dataclass(frozen=True)
class Running:
    number: int
    task: Task
    started: float


class Coordinator:
    def __init__(self, folder: SweepFolder, pool: Pool, watcher: Watcher, zero: float, device: str):
        """`zero` is the monotonic time from which the budget counts."""
        self.folder, self.pool, self.watcher, self.zero, self.device = (
            folder,
            pool,
            watcher,
            zero,
            device,
        )
        self.sweep, self.data, self.encoder = (
            folder.record(),
            Dataset.load(folder.arrays),
            folder.encoder(),
        )
        self.study = Study(self.sweep, self.data, folder.journal)
        self.trials = folder.trials()
        self.running: dict[Future, Running] = {}
        self.baselines: Future[dict[str, Predictions]] | None = None
        self.has_model = any(trial.state == "complete" for trial in self.trials)
        done = {trial.number for trial in self.trials}
        self.numbers = (number for number in count() if number not in done)
        self.logger = Logger(folder)
        for trial in self.trials:
            self.study.tell(trial)
            if trial.run_id is None:
                self.logger.log(trial.number)

    def run(self) -> Outcome:
        self.folder.clear_outcome()
        outcome = Outcome(state="finished", seconds=0)
        try:
            self._train()
        except KeyboardInterrupt:
            outcome = outcome.but(state="interrupted")
        baselines = self._baselines()
        self.pool.close()
        self.study.journal.close()
        if outcome.state == "finished" and not self.has_model:
            outcome = outcome.but(state="failed")
        outcome = outcome.but(seconds=self.elapsed)
        outcome = conclude(self.folder, self.data, self.trials, baselines, outcome)
        self.folder.save_outcome(outcome)
        self.logger.log(outcome)
        self.logger.close()
        return outcome

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.zero

    @property
    def seconds_left(self) -> float:
        """For training. The rest of the budget is for the ensemble and the last logging."""
        seconds = self.sweep.seconds or math.inf
        return seconds - min(1.0, 0.05 * seconds) - self.elapsed

    def _wants_trial(self) -> bool:
        n_started = len(self.trials) + len(self.running)
        if n_started >= (self.sweep.trials or math.inf):
            return False
        if self.has_model:
            return self.seconds_left > SHORTEST_TRIAL
        # Even with no time left, a sweep goes on until it has a model.
        hopeless = sum(t.state == "failed" for t in self.trials) >= GIVE_UP_AFTER
        overtime = self.seconds_left < SHORTEST_TRIAL and (
            self.running or n_started >= GIVE_UP_AFTER
        )
        return not hopeless and not overtime

    def _train(self) -> None:
        while self._wants_trial() or self.running or not (self.baselines and self.baselines.done()):
            self._dispatch()
            pending = [*self.running, *(f for f in [self.baselines] if f and not f.done())]
            if not pending:
                time.sleep(0.01)
            for future in wait(pending, 0.05, FIRST_COMPLETED).done & self.running.keys():
                self._collect(future, self.running.pop(future))
            self.watcher.tick(self.elapsed)

    def _dispatch(self) -> None:
        while self.pool.has_free_worker():
            wanted = self._wants_trial()
            if not self.baselines and (
                not wanted
                or (self.has_model and self.seconds_left > BASELINES_AFTER < self.elapsed)
            ):
                self.baselines = self.pool.submit(fit_baselines, self.folder.arrays)
            elif wanted:
                number = next(self.numbers)
                task = self.study.ask(
                    number, max(self.seconds_left, 2 * SHORTEST_TRIAL * (not self.has_model))
                )
                future = self.pool.submit(
                    worker.train, self.folder.arrays, replace(task, device=self.device)
                )
                self.running[future] = Running(number, task, time.time())
            else:
                return

    def _baselines(self) -> dict[str, Predictions]:
        ready = self.baselines and self.baselines.done() and not self.baselines.exception()
        return self.baselines.result() if self.baselines and ready else {}

    def _collect(self, future: Future, running: Running) -> None:
        if error := future.exception():
            reason = f"{type(error).__name__}: {error}".splitlines()[0]
            result = Result(History("failed", note=reason), time.time() - running.started)
        else:
            result = future.result()
        trial = _record(running, result, self.elapsed)
        if trial.state == "complete":
            member = Member(trial_name(trial.number), 1.0, running.task.spec, result.tensors)
            StoredModel(self.encoder, [member]).save(self.folder.model_path(trial.number))
            self.folder.save_predictions(trial.number, result.predictions)
            self.has_model = True
        self.folder.save_trial(trial)
        self.trials.append(trial.but(curve_epochs=[], train_loss=[], val_loss=[]))
        self.logger.log(trial.number)
        self.study.tell(trial)
        self.watcher.trial(trial)


def _record(running: Running, result: Result, elapsed: float) -> TrialRecord:
    history, n = result.history, len(result.history.val_loss)
    kept = np.linspace(0, n - 1, min(n, CURVE_POINTS)).round().astype(int).tolist()
    return TrialRecord(
        number=running.number,
        state=history.state,
        note=history.note,
        params=running.task.spec.to_dict(),
        train=result.train,
        val=result.val,
        curve_epochs=[i + 1 for i in kept],
        train_loss=[history.train_loss[i] for i in kept],
        val_loss=[history.val_loss[i] for i in kept],
        rung_loss=history.rung_loss,
        best_loss=history.best_loss if n else None,
        best_epoch=history.best_epoch,
        epochs_trained=n,
        n_inputs=result.n_inputs,
        n_weights=result.n_weights,
        started=running.started,
        seconds=result.seconds,
        finished_at=elapsed,
    )
