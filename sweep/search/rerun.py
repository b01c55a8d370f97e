"""Trains a stored trial again, with its own seed and with others, on the sweep's own split."""

import math
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from threading import Event
from typing import NamedTuple, Protocol

from sweep.messages import InputError, SweepError
from sweep.search.coordinator import WAITING_SECONDS
from sweep.search.plans import Plans
from sweep.search.resume import reopened_record
from sweep.search.running import Running, record_of, result_of_loss
from sweep.search.workers.pool import Pool, WorkerLost
from sweep.tracking import reruns
from sweep.tracking.disk import writing
from sweep.tracking.folder import SweepFolder
from sweep.tracking.logger import Logger
from sweep.tracking.records import TrialRecord
from sweep.tracking.reruns import RerunRecord
from sweep.train.plan import RUNGS, TrialPlan, TrialResult


class Listener(Protocol):
    def run(self, rerun: RerunRecord) -> None:
        """A run has finished, and is on disk."""

    def warn(self, line: str) -> None:
        """Something that the user should know."""


class _Job(NamedTuple):
    place: int  # among the seeds
    plan: TrialPlan
    was_lost: bool = False  # its worker died once


def check_was_trained(trial: TrialRecord) -> None:
    if trial.state == "pruned" and not trial.epochs_trained:
        raise InputError(f"{trial.name} was never trained: {trial.note}. Pick another --trial.")


def train_again(
    folder: SweepFolder,
    trial: TrialRecord,
    n_seeds: int,
    pool: Pool,
    listener: Listener,
    stop: Event,
) -> list[RerunRecord]:
    """The runs in the order of their seeds; fewer if `stop` is set. The folder must be locked."""
    finished: list[RerunRecord] = []
    with writing(folder.store):
        if (record := reopened_record(folder)) != folder.record():
            folder.save_record(record)
        with Logger(folder, listener.warn) as logger:
            for number in {each.number for each in reruns.unlogged(folder)}:
                logger.log(number)
            for rerun in _train(folder, trial, n_seeds, pool, listener, stop):
                # A repeat keeps the first one's times, so MLflow gets nothing that it has not.
                reruns.save(folder, reruns.stored(folder, rerun).but(run_id=None))
                logger.log(trial.number)
                finished.append(rerun)
                listener.run(rerun)
            pool.close()
            try:
                logger.finish(math.inf, stop)
            except SweepError as error:
                kept = "The finished runs are on disk, and the next rerun logs them."
                raise type(error)(f"{error}\n{kept}") from error
    return [reruns.stored(folder, each) for each in sorted(finished, key=lambda each: each.place)]


def _plans(folder: SweepFolder, trial: TrialRecord, n_seeds: int) -> list[TrialPlan]:
    """The first repeats the trial. The others keep its pace, so they train for as long."""
    plan = Plans(folder).again(trial)
    thresholds: tuple[float, ...] = ()
    if trial.state == "pruned":
        # Any loss passes the rungs that the trial passed, and none passes the one where it ended.
        n_passed = len(trial.rung_loss) - 1
        thresholds = (math.inf,) * n_passed + (-math.inf,) * (len(RUNGS) - n_passed)
    return [
        replace(plan, seed=(plan.seed + place) % 2**32, thresholds=thresholds)
        for place in range(n_seeds)
    ]


def _train(
    folder: SweepFolder,
    trial: TrialRecord,
    n_seeds: int,
    pool: Pool,
    listener: Listener,
    stop: Event,
) -> Iterator[RerunRecord]:
    """Gives each run as it ends. One whose worker dies gets a second try."""
    files = folder.dataset_files()
    waiting = deque(_Job(*each) for each in enumerate(_plans(folder, trial, n_seeds)))
    running: dict[Future[TrialResult], tuple[_Job, float]] = {}  # with the time of its start
    last_busy = time.monotonic()
    while (waiting or running) and not stop.is_set():
        while waiting and pool.has_free_worker():
            job = waiting.popleft()
            running[pool.submit(files, replace(job.plan, device=pool.device))] = job, time.time()
        if not running:
            if time.monotonic() > last_busy + WAITING_SECONDS:
                listener.warn("Waiting for a worker.")
                last_busy = math.inf
            time.sleep(0.01)
            continue
        last_busy = time.monotonic()
        for future in wait(running, 0.05, FIRST_COMPLETED).done:
            job, started = running.pop(future)
            try:
                result = future.result()
            except WorkerLost as error:
                if not job.was_lost:
                    waiting.appendleft(job._replace(was_lost=True))
                    continue
                result = result_of_loss(error, started)
            yield _rerun_record(trial, job, result, started)


def _rerun_record(
    trial: TrialRecord, job: _Job, result: TrialResult, started: float
) -> RerunRecord:
    record = record_of(Running(trial.as_planned(), job.plan, started), result, 0.0)
    if job.place and record.state == "pruned":  # by the thresholds of `_plans`, not for its loss
        record = record.but(state="complete", note=f"that is where {trial.name} was pruned")
    return RerunRecord(**dict(record), place=job.place, seed=job.plan.seed)
