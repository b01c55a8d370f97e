"""Each loss's gradient by the network's outputs, row by row and written into `grad`.

`out` and `grad` are (folds, outputs, batch), and `y` is (folds, 1, batch).
"""

from collections.abc import Callable

import torch
from torch import Tensor


def mse(out: Tensor, y: Tensor, grad: Tensor) -> Tensor:
    return torch.sub(out, y, out=grad).add_(grad)


def mae(out: Tensor, y: Tensor, grad: Tensor) -> Tensor:
    return torch.sub(out, y, out=grad).sign_()


def huber(out: Tensor, y: Tensor, grad: Tensor) -> Tensor:
    return torch.sub(out, y, out=grad).clamp_(-1, 1)


def cross_entropy(out: Tensor, y: Tensor, grad: Tensor) -> Tensor:
    return torch.softmax(out, 1, out=grad).scatter_(1, y, -1.0, reduce="add")


GRADIENTS: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    f.__name__: f for f in (mse, mae, huber, cross_entropy)
}
