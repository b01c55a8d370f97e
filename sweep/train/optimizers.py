"""Optimizers over one flat buffer. Tests hold each to its namesake in `torch.optim`.

The fused kernels are called directly: building a first `torch.optim` object costs a second of
imports, and each of its steps costs more than a small network's whole step here.
"""

import math
from typing import Any, Protocol

import torch
from torch import Tensor

from sweep.model.spec import Spec
from sweep.train.step import Weights

EPS = 1e-8  # torch.optim's
MUON_MOMENTUM = 0.9
_softshrink = torch.ops.aten.softshrink.out


class Optimizer(Protocol):
    def step(self, lr: float) -> None: ...


class Adam:
    """Adam, or AdamW if that is the spec's optimizer."""

    def __init__(self, spec: Spec, flat: Tensor, grad: Tensor) -> None:
        self.spec, self.count = spec, flat.new_zeros(())
        self.kernel = torch._fused_adam_ if spec.optimizer == "adam" else torch._fused_adamw_
        moments = [torch.zeros_like(flat)], [torch.zeros_like(flat)]
        self.state: tuple[list[Tensor], ...] = ([flat], [grad], *moments, [], [self.count])
        self.one = flat.new_ones(())

    def step(self, lr: float) -> None:
        self.count.add_(self.one)
        self.kernel(
            *self.state,
            lr=lr,
            beta1=0.9,
            beta2=self.spec.beta2,
            weight_decay=self.spec.weight_decay,
            eps=EPS,
            amsgrad=False,
            maximize=False,
        )


class SGD:
    def __init__(self, spec: Spec, flat: Tensor, grad: Tensor) -> None:
        self.spec, self.flat, self.grad, self.velocity = spec, flat, grad, torch.zeros_like(flat)

    def step(self, lr: float) -> None:
        if self.spec.weight_decay:
            self.grad.add_(self.flat, alpha=self.spec.weight_decay)
        update = self.direction()
        if self.spec.momentum:
            update = torch.add(update, self.velocity, alpha=self.spec.momentum, out=self.velocity)
        self.flat.sub_(update, alpha=lr)

    def direction(self) -> Tensor:
        return self.grad


class RMSprop(SGD):
    ALPHA = 0.99  # torch.optim's

    def __init__(self, spec: Spec, flat: Tensor, grad: Tensor) -> None:
        super().__init__(spec, flat, grad)
        self.square, self.root = torch.zeros_like(flat), torch.empty_like(flat)

    def direction(self) -> Tensor:
        self.square.lerp_(torch.mul(self.grad, self.grad, out=self.root), 1 - self.ALPHA)
        return self.grad.div_(torch.sqrt(self.square, out=self.root).add_(EPS))


class Muon:
    """Orthogonalised momentum for the hidden layers' matrices, and AdamW for the rest."""

    def __init__(self, spec: Spec, weights: Weights, dtype: torch.dtype) -> None:
        names = weights.hidden
        n = sum(math.prod(weights.shapes[name]) for name in names)  # they come first
        rest = slice(n, weights.n_trained)
        self.rest = Adam(spec, weights.flat[rest], weights.grad[rest])
        self.spec, self.flat, self.grad = spec, weights.flat[:n], weights.grad[:n]
        self.velocity = torch.zeros_like(self.flat)
        self.dtype = dtype  # of its matmuls
        values, grads = weights.views(weights.flat), weights.views(weights.grad)
        self.matrices = [(values[name], grads[name]) for name in names]

    def step(self, lr: float) -> None:
        self.rest.step(lr)
        self.velocity.lerp_(self.grad, 1 - MUON_MOMENTUM)
        self.grad.lerp_(self.velocity, MUON_MOMENTUM)  # Nesterov
        self.flat.mul_(1 - lr * self.spec.weight_decay)
        for weight, grad in self.matrices:
            norm = torch.linalg.vector_norm(grad, dim=(1, 2), keepdim=True).clamp_min(1e-7)
            x = (grad / norm).to(self.dtype)
            tall = x.shape[1] > x.shape[2]
            for _ in range(5):  # Newton-Schulz steps, with the constants of torch.optim.Muon
                gram = torch.bmm(x.mT, x) if tall else torch.bmm(x, x.mT)
                poly = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
                x = torch.baddbmm(x, *((x, poly) if tall else (poly, x)), beta=3.4445)
            weight.sub_(grad.copy_(x), alpha=lr * 0.2 * math.sqrt(max(x.shape[1:])))


class WithSparsity:
    """An L1 penalty on the first layer, as a proximal step after another optimizer's."""

    def __init__(self, optimizer: Optimizer, weights: Weights, strength: float) -> None:
        self.optimizer, self.strength = optimizer, strength
        self.first = weights.views(weights.flat)[weights.matrices[0]]

    def step(self, lr: float) -> None:
        self.optimizer.step(lr)
        _softshrink(self.first, lr * self.strength, out=self.first)


def optimizer_for(spec: Spec, weights: Weights, dtype: torch.dtype = torch.float32) -> Optimizer:
    optimizer: Optimizer
    if spec.optimizer == "muon":
        optimizer = Muon(spec, weights, dtype)
    else:
        kind: Any = {"adam": Adam, "adamw": Adam, "sgd": SGD, "rmsprop": RMSprop}[spec.optimizer]
        optimizer = kind(spec, weights.flat[: weights.n_trained], weights.grad[: weights.n_trained])
    is_sparse = spec.sparsity and weights.matrices
    return WithSparsity(optimizer, weights, spec.sparsity) if is_sparse else optimizer
