"""The loss that autograd differentiates."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from sweep.model.spec import Spec
from sweep.model.task import Regression, Task
from sweep.train.batches import Batch
from sweep.train.own_loss import OwnLoss, centred

# Takes the outputs, (folds, outputs, batch), and their batch. Gives the sum of the folds' losses.
BatchLoss = Callable[[Tensor, Batch], Tensor]

# Each takes outputs (folds, outputs, batch) and targets (folds, 1, batch), and gives a loss a row.
LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mse": partial(functional.mse_loss, reduction="none"),
    "mae": partial(functional.l1_loss, reduction="none"),
    "huber": partial(functional.huber_loss, reduction="none"),
    "cross_entropy": lambda outputs, y: -outputs.log_softmax(1).gather(1, y),
}


def batch_loss(task: Task, spec: Spec, rescaling: Tensor) -> BatchLoss:
    """`rescaling` is that of `Task.link`."""
    if task.own_loss:
        return LossOfOutputs(task, rescaling)
    of_rows = LOSSES[spec.loss]
    return lambda outputs, batch: (of_rows(outputs, batch.y) * batch.share).sum()


class LossOfOutputs:
    """A user's loss for one trial, whose outputs are in a scaling of that trial's own.

    It is divided by a constant's loss, so that the usual learning rates suit any units.
    """

    def __init__(self, task: Task, rescaling: Tensor) -> None:
        assert isinstance(task.own_loss, OwnLoss)
        self.task, self.loss, self.rescaling = task, task.own_loss, rescaling
        self.function = self.loss.code.fresh_copy()  # so that no state passes between trials

    def __call__(self, outputs: Tensor, batch: Batch) -> Tensor:
        predicted, actual = self.arguments(outputs, batch)
        shares = batch.share[:, 0]
        if self.loss.form != "batch":
            return self.total(predicted.flatten(0, 1), actual.flatten(), shares.flatten())
        by_fold = zip(predicted, actual, shares, batch.n_rows, strict=True)
        return torch.stack([self.total(p[:n], a[:n], s[:n]) for p, a, s, n in by_fold if n]).sum()

    def arguments(self, outputs: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """`predicted` and `actual`, each with (folds, batch) in place of rows."""
        task, loss = self.task, self.loss
        if not isinstance(task, Regression):
            return centred(outputs.mT), batch.y[:, 0].long()
        rows = batch.samples.numpy() % len(loss.actual)
        predicted = task.link(outputs[:, 0], self.rescaling)
        if loss.standardised is not None:  # the network learns only what a trend's line leaves
            whole = torch.from_numpy(loss.standardised[rows]).to(outputs.device)
            predicted = predicted + (whole - task.link(batch.y[:, 0], self.rescaling))
        amounts = loss.held(predicted.double() * task.scale + task.mean)
        return amounts, torch.from_numpy(loss.actual[rows]).to(outputs.device)

    def total(self, predicted: Tensor, actual: Tensor, shares: Tensor) -> Tensor:
        if predicted.is_cuda and isinstance(self.function, nn.Module):
            self.function.to(predicted.device)  # it may hold the weights of classes
        return self.loss.total(self.function, predicted, actual, shares) / self.loss.span
