"""A trial that a worker has, and the record that its result becomes."""

import time
import traceback
from dataclasses import dataclass

import numpy as np

from sweep.search.workers.pool import WorkerLost
from sweep.tracking.records import PlannedTrial, TrialRecord
from sweep.train.plan import History, TrialPlan, TrialResult

CURVE_POINTS = 200


@dataclass(frozen=True)
class Running:
    planned: PlannedTrial
    plan: TrialPlan
    started: float
    is_rerun: bool = False


def result_of_loss(error: WorkerLost, started: float) -> TrialResult:
    """Of a trial that has lost its worker twice."""
    cause = "".join(traceback.format_exception(error)) if error.__cause__ else ""
    return TrialResult(History("failed", note=str(error), traceback=cause), time.time() - started)


def record_of(running: Running, result: TrialResult, elapsed: float) -> TrialRecord:
    history, n = result.history, len(result.history.val_loss)
    kept = np.linspace(0, n - 1, min(n, CURVE_POINTS)).round().astype(int).tolist()
    return TrialRecord(
        **dict(running.planned.but(pace=history.pace)),
        state=history.state,
        note=history.note,
        traceback=history.traceback,
        train=result.train,
        val=result.val,
        decision=result.decision,
        curve_epochs=[i + 1 for i in kept],
        train_loss=[history.train_loss[i] for i in kept],
        val_loss=[history.val_loss[i] for i in kept],
        rung_loss=history.rung_loss,
        best_loss=history.best_loss if n else None,
        best_epoch=history.best_epoch,
        epochs_trained=n,
        epochs_done=history.epochs_done,
        n_inputs=result.n_inputs,
        n_weights=result.n_weights,
        started=running.started,
        seconds=result.seconds,
        finished_at=elapsed,
    )
