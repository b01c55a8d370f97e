"""Each kind of layer and loss, with its forward and its explicit backward.

A layer is built on the buffer that it reads, `x`, and allocates the large buffers that it writes
once, not at every step. Every buffer is (folds, batch, width). `backward` takes the gradient of the
layer's output, may overwrite it, and returns the gradient of its input.
"""

from collections.abc import Callable
from itertools import cycle
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

aten = torch.ops.aten


class ExplicitLayer(Protocol):
    out: Tensor

    def forward(self) -> None: ...
    def backward(self, grad: Tensor) -> Tensor: ...


class ExplicitLinear:
    def __init__(self, x: Tensor, weight: Tensor, bias: Tensor, grads: tuple[Tensor, Tensor]):
        self.x, self.weight, self.bias = x, weight, bias
        self.x_t, self.weight_t = x.mT, weight.mT
        self.d_weight, self.d_bias = grads
        self.out = x.new_empty(*x.shape[:2], weight.shape[2])
        self.d_x = torch.empty_like(x)

    def forward(self) -> None:
        torch.baddbmm(self.bias, self.x, self.weight, out=self.out)

    def backward_weights(self, grad: Tensor) -> None:
        torch.bmm(self.x_t, grad, out=self.d_weight)
        torch.sum(grad, 1, True, out=self.d_bias)

    def backward(self, grad: Tensor) -> Tensor:
        self.backward_weights(grad)
        return torch.bmm(grad, self.weight_t, out=self.d_x)


class ExplicitHead(ExplicitLinear):
    """The last layer. Its output, and its weight in memory, are transposed: (folds, outputs, ...).

    With few outputs, its matmuls and the softmax run up to ten times as fast this way round.
    """

    def __init__(self, x: Tensor, weight: Tensor, bias: Tensor, grads: tuple[Tensor, Tensor]):
        super().__init__(x, weight, bias.mT, (grads[0].mT, grads[1].mT))
        self.out = x.new_empty(len(x), weight.shape[2], x.shape[1])
        # With one output the gradient of the input is an outer product, which `mul` does faster.
        self.multiply = torch.mul if weight.shape[2] == 1 else torch.bmm

    def forward(self) -> None:
        torch.baddbmm(self.bias, self.weight_t, self.x_t, out=self.out)

    def backward_weights(self, grad: Tensor) -> None:
        torch.bmm(grad, self.x, out=self.d_weight)
        torch.sum(grad, 2, True, out=self.d_bias)

    def backward(self, grad: Tensor) -> Tensor:
        self.backward_weights(grad)
        return self.multiply(grad.mT, self.weight_t, out=self.d_x)


class Lookup:
    """Category embeddings: the batch's fixed inputs, then a learnt vector for each column."""

    def __init__(self, x: Tensor, n_columns: int, embeddings: Tensor, d_embeddings: Tensor) -> None:
        folds, levels, size = embeddings.shape
        self.embeddings, self.d_embeddings = embeddings.view(-1, size), d_embeddings.view(-1, size)
        self.start = torch.arange(folds, device=x.device).view(-1, 1, 1) * levels
        self.rows = self.start.new_zeros(*x.shape[:2], n_columns)
        self.out = x.new_empty(*x.shape[:2], x.shape[2] + n_columns * size)
        self.fixed, self.learnt = self.out.split([x.shape[2], n_columns * size], 2)

    def forward(self, x: Tensor, embedding_rows: Tensor) -> Tensor:
        torch.add(embedding_rows, self.start, out=self.rows)
        self.fixed.copy_(x)
        self.learnt.copy_(
            self.embeddings.index_select(0, self.rows.view(-1)).view(self.learnt.shape)
        )
        return self.out

    def backward(self, grad: Tensor, weight: Tensor) -> None:
        """`grad` and `weight` are those of the ExplicitLinear that follows."""
        d_learnt = torch.bmm(grad, weight[:, self.fixed.shape[2] :].mT)
        self.d_embeddings.zero_().index_add_(
            0, self.rows.view(-1), d_learnt.view(-1, self.embeddings.shape[1])
        )


class InPlaceActivation:
    """One whose slope can be read from its output, so it overwrites its input."""

    def __init__(self, x: Tensor, apply: Callable, slope: Callable, *constants: float) -> None:
        self.out, self.apply, self.slope, self.constants = x, apply, slope, constants

    def forward(self) -> None:
        self.apply(self.out)

    def backward(self, grad: Tensor) -> Tensor:
        return self.slope(grad, self.out, *self.constants, grad_input=grad)


class SmoothActivation:
    """One whose slope needs its input."""

    def __init__(self, x: Tensor, apply: Callable, slope: Callable) -> None:
        self.x, self.out, self.apply, self.slope = x, torch.empty_like(x), apply, slope

    def forward(self) -> None:
        self.apply(self.x, out=self.out)

    def backward(self, grad: Tensor) -> Tensor:
        return self.slope(grad, self.x, grad_input=grad)


ACTIVATION_LAYERS: dict[str, Callable[[Tensor], ExplicitLayer]] = {
    "relu": lambda x: InPlaceActivation(x, torch.relu_, aten.threshold_backward.grad_input, 0),
    "leaky_relu": lambda x: InPlaceActivation(
        x, torch.nn.functional.leaky_relu_, aten.leaky_relu_backward.grad_input, 0.01, True
    ),
    "tanh": lambda x: InPlaceActivation(x, torch.tanh_, aten.tanh_backward.grad_input),
    "sigmoid": lambda x: InPlaceActivation(x, torch.sigmoid_, aten.sigmoid_backward.grad_input),
    "gelu": lambda x: SmoothActivation(x, aten.gelu.out, aten.gelu_backward.grad_input),
    "silu": lambda x: SmoothActivation(x, aten.silu.out, aten.silu_backward.grad_input),
}


class ExplicitDropout:
    """Masks are windows on one random bank, since drawing a mask costs as much as a matmul."""

    def __init__(self, x: Tensor, rate: float, rng: np.random.Generator) -> None:
        self.x, self.out, n, slack = x, torch.empty_like(x), x.numel(), 2**14
        kept = rng.random(n + slack, np.float32) >= rate
        bank = torch.from_numpy(kept).to(x) / (1 - rate)
        starts = rng.integers(0, slack, 251).tolist()
        self.masks = cycle(bank[start : start + n].view_as(x) for start in starts)

    def forward(self) -> None:
        self.mask = next(self.masks)
        torch.mul(self.x, self.mask, out=self.out)

    def backward(self, grad: Tensor) -> Tensor:
        return grad.mul_(self.mask)


# The gradient of each loss in `losses.py` by the outputs, row by row and written into `grad`.
LOSS_GRADIENTS: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "mse": lambda outputs, y, grad: torch.sub(outputs, y, out=grad).add_(grad),
    "mae": lambda outputs, y, grad: torch.sub(outputs, y, out=grad).sign_(),
    "huber": lambda outputs, y, grad: torch.sub(outputs, y, out=grad).clamp_(-1, 1),
    "cross_entropy": lambda outputs, y, grad: torch.softmax(outputs, 1, out=grad).scatter_(
        1, y, -1.0, reduce="add"
    ),
}
