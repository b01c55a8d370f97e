"""The loss that autograd differentiates."""

from collections.abc import Callable
from functools import partial

from torch import Tensor
from torch.nn import functional

from sweep.model.spec import Spec
from sweep.model.task import Task
from sweep.train.batches import Batch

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
    of_rows = LOSSES[spec.loss]
    return lambda outputs, batch: (of_rows(outputs, batch.y) * batch.share).sum()
