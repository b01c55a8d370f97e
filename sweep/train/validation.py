"""The two losses of an epoch, in a measure that all trials of a sweep share."""

import math

import numpy as np
import torch
from torch import Tensor

from sweep.train.batches import Batches
from sweep.train.dataset import Dataset
from sweep.train.inputs import Inputs
from sweep.train.losses import LossOfOutputs
from sweep.train.plan import TrialPlan
from sweep.train.step import Step

# Log loss turns up from overconfidence while a classifier is still learning to rank. So with
# `calibration: temperature`, an epoch is judged with its outputs divided by the best of these.
TEMPERATURES = (2.85, 2.0, 1.6, 1.33, 1.15, 1.0, 0.83)
NEARLY_PERFECT = 1e-6  # of a constant's loss


class Validation:
    def __init__(
        self, data: Dataset, inputs: Inputs, batch_rows: int, rescaling: Tensor, plan: TrialPlan
    ) -> None:
        self.task, self.metric, self.rescaling = data.task, plan.metric, rescaling.to(plan.device)
        of_final_folds = [np.zeros(0, np.int64)] * int(data.n_final_folds)
        self.val = Batches(inputs, data.val_rows + of_final_folds, batch_rows)
        self.train_sample = Batches(inputs, data.train_sample_rows, batch_rows)
        self.temperatures = TEMPERATURES if plan.spec.calibration == "temperature" else (1.0,)
        self.latest_temperature = self.kept_temperature = 1.0
        self.own_loss = LossOfOutputs(data.task, self.rescaling) if data.task.own_loss else None
        if own := self.own_loss:
            self.perfect = {
                batches: own.loss.perfect(data.task, data.truth_of[part]) / own.loss.span
                for batches, part in ((self.val, "val"), (self.train_sample, "train"))
            }

    def losses(self, step: Step, weights: Tensor) -> tuple[float, float]:
        """On a sample of the training rows, and on the validation rows.

        Both are of the same weights at the same temperature, with no dropout, so the gap between
        them is overfitting and nothing else.
        """
        val_losses = self._mean_losses(step, weights, self.val, self.temperatures)
        val_loss, self.latest_temperature = min(zip(val_losses, self.temperatures, strict=True))
        [train_loss] = self._mean_losses(
            step, weights, self.train_sample, (self.latest_temperature,)
        )
        return train_loss, val_loss

    def keep(self) -> None:
        """The latest epoch is the best so far."""
        self.kept_temperature = self.latest_temperature

    def _mean_losses(
        self, step: Step, weights: Tensor, batches: Batches, temperatures: tuple[float, ...]
    ) -> list[float]:
        if self.own_loss:
            return self._own_losses(self.own_loss, step, weights, batches, temperatures)
        totals = []
        for chunk in step.predict(weights, batches):
            outputs = chunk.outputs[None]  # (temperatures, steps, folds, outputs, batch)
            if temperatures != (1.0,):
                outputs = outputs / outputs.new_tensor(temperatures).view(-1, 1, 1, 1, 1)
            losses = self.task.row_losses(outputs, chunk.y, self.rescaling, self.metric)
            totals.append((losses.flatten(1) @ chunk.row_weights).tolist())
        return [sum(parts) for parts in zip(*totals, strict=True)]

    @torch.no_grad()
    def _own_losses(
        self,
        loss: LossOfOutputs,
        step: Step,
        weights: Tensor,
        batches: Batches,
        temperatures: tuple[float, ...],
    ) -> list[float]:
        """A user's loss, on a scale from 0 for right answers to about 1 for a constant."""
        parts = []
        for chunk in step.predict(weights, batches):
            row_weights = chunk.row_weights.view(len(chunk.batches), *chunk.y.shape[1::2])
            for batch, shares in zip(chunk.batches, row_weights, strict=True):
                is_real = shares > 0
                predicted, actual = loss.arguments(batch.outputs, batch)
                parts.append((predicted[is_real], actual[is_real], shares[is_real].double()))
        predicted, actual, shares = map(torch.cat, zip(*parts, strict=True))
        shares /= shares.sum()  # again in float64, since a likelihood can dwarf its own changes
        totals = [float(loss.total(predicted / t, actual.clone(), shares)) for t in temperatures]
        return [_above_zero(total - self.perfect[batches]) for total in totals]


def _above_zero(loss: float) -> float:
    """Keeps the order of losses that beat right answers, as one with a penalty can.

    The pruner and `patience` take ratios of losses, and the curves are drawn on a log scale.
    """
    if -math.inf < loss < NEARLY_PERFECT:
        return NEARLY_PERFECT**2 / (2 * NEARLY_PERFECT - loss)
    return loss
