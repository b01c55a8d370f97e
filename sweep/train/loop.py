"""The training loop. It trains all of a trial's folds at once, through either kind of step."""

import math
from collections.abc import Callable

from torch import Tensor

from sweep.model.spec import Spec
from sweep.train.batches import Batches
from sweep.train.optimizers import optimizer_for
from sweep.train.plan import RUNGS, History, TrialPlan
from sweep.train.schedule import Schedule
from sweep.train.step import Step
from sweep.train.validation import Validation

DIVERGED = 1e6  # a training loss past this will not come back; a constant's is about 1
AVERAGE_EVERY = 4  # steps; not every one, since each update is a pass over all the weights


def train(
    step: Step,
    batches: Batches,
    validation: Validation,
    plan: TrialPlan,
    seconds: float = math.inf,
    stop: Callable[[], bool] = lambda: False,
) -> History:
    """Trains for the spec's epochs, or as many as fit in `seconds`. The step keeps the best one."""
    optimizer = optimizer_for(plan.spec, step.weights, batches.x.dtype)
    schedule = Schedule(plan.spec, batches, seconds, plan.pace)
    average = RunningAverage(step.weights.flat, plan.spec.averaging)
    history = History(pace=schedule.pace)
    while not schedule.is_over and not history.note:
        for batch, lr in schedule.epoch(stop):
            step.forward(batch)
            step.backward(batch)
            optimizer.step(lr)
            if schedule.n_steps % AVERAGE_EVERY == 0:
                average.update(schedule.progress)
        average.update(schedule.progress)
        history.epochs_done = schedule.n_steps / batches.n_steps

        train_loss, val_loss = validation.losses(step, average.weights)
        if not (train_loss < DIVERGED and math.isfinite(val_loss)):
            history.state, history.note = "diverged", "the loss blew up; a lower lr may cure it"
            break
        history.train_loss.append(train_loss)
        history.val_loss.append(val_loss)
        if val_loss < history.best_loss:
            history.best_loss, history.best_epoch = val_loss, len(history.val_loss)
            step.keep(average.weights)
            validation.keep()

        if schedule.was_stopped:
            history.note = "the sweep was stopped"
        elif _fails_a_rung(history, schedule.progress, plan.thresholds):
            history.state, history.note = "pruned", "it was too far behind the finished trials"
        elif _has_run_out_of_patience(history, plan.spec):
            history.note = "its validation loss had turned upwards"
    if not history.note and history.epochs_done < plan.spec.epochs:
        history.note = "the time budget shortened it"
    return history


class RunningAverage:
    """The weights that are validated and kept. With a `share` of 0, they are the latest."""

    def __init__(self, latest: Tensor, share: float) -> None:
        self.latest, self.share = latest, share
        self.weights = latest.clone() if share else latest
        self.progress = 0.0  # how much of the training it has taken in

    def update(self, progress: float) -> None:
        """The average reaches back over `share` of the training so far."""
        if self.share:
            weight_of_latest = (progress - self.progress) / (self.share * progress)
            self.weights.lerp_(self.latest, min(1.0, weight_of_latest))
            self.progress = progress


def _fails_a_rung(history: History, progress: float, thresholds: tuple[float, ...]) -> bool:
    """Notes the best loss at each rung just passed, and compares it with that rung's threshold."""
    n_passed = sum(progress >= rung for rung in RUNGS)
    for rung in range(len(history.rung_loss), n_passed):
        history.rung_loss.append(history.best_loss)
        is_nearly_done = progress >= 0.9  # then pruning would save too little
        if thresholds and not is_nearly_done and history.best_loss > thresholds[rung]:
            return True
    return False


def _has_run_out_of_patience(history: History, spec: Spec) -> bool:
    overfits = history.val_loss[-1] > history.best_loss * 1.02
    epochs_without_gain = len(history.val_loss) - history.best_epoch
    return overfits and epochs_without_gain > max(3, spec.patience * spec.epochs)
