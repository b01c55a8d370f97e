"""What the loop asks of a training step, and the step that trains our layers under autograd.

The others are `explicit.py`, the fast path for our own layers, and `own_step.py`, for a user's.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from sweep.model.layers import EMBEDDINGS, Layer, linears, shapes_of
from sweep.train.batches import Batch, Batches, Chunk
from sweep.train.losses import BatchLoss


class Weights:
    """All the weights in one flat buffer, and their gradients in another.

    So an optimizer's step, or a copy of the weights, is one call however many tensors there are.
    """

    def __init__(
        self,
        shapes: Mapping[str, Sequence[int]],
        device: torch.device,
        matrices: Sequence[str] = (),
        transposed: str = "",
        hidden: Sequence[str] = (),
        statistics: Sequence[str] = (),
    ) -> None:
        """`matrices` names the linear layers' weights, in order. The first is what `sparsity` acts
        on, and all but the last are Muon's. The one that is `transposed` lies so in memory.

        A user's network has no such order, so it names Muon's as `hidden`. Its `statistics` are
        averaged and kept with the weights, but lie after `n_trained`, where no optimizer steps.
        """
        self.matrices, self.transposed = matrices, transposed
        self.hidden = hidden or matrices[:-1]
        trained = [name for name in shapes if name not in statistics]
        self.shapes = {name: shapes[name] for name in (*hidden, *matrices, *trained, *statistics)}
        self.n_trained = sum(math.prod(shapes[name]) for name in trained)
        self.flat = torch.zeros(sum(map(math.prod, shapes.values())), device=device)
        self.grad = torch.zeros_like(self.flat)

    def views(self, buffer: Tensor) -> dict[str, Tensor]:
        """The tensors within `flat`, `grad` or any copy of them."""
        parts = buffer.split([math.prod(shape) for shape in self.shapes.values()])
        views = {}
        for (name, shape), part in zip(self.shapes.items(), parts, strict=True):
            is_transposed = name == self.transposed
            views[name] = (
                part.view(shape[0], shape[2], shape[1]).mT
                if is_transposed
                else part.view(tuple(shape))
            )
        return views


def initial_tensors(
    layers: list[Layer], n_folds: int, n_levels: int, seed: int
) -> dict[str, Tensor]:
    """As `nn.Linear` starts. Embeddings start near 0, so that a rare level says little."""
    bounds = {EMBEDDINGS: 0.1}
    for layer in linears(layers):
        bounds[layer.weight] = bounds[layer.bias] = layer.n_in**-0.5
    generator = torch.Generator().manual_seed(seed)
    return {
        name: torch.empty(shape).uniform_(-bounds[name], bounds[name], generator=generator)
        for name, shape in shapes_of(layers, n_folds, n_levels).items()
    }


class Step(Protocol):
    weights: Weights

    def forward(self, batch: Batch) -> None:
        """Runs the networks, with dropout."""

    def backward(self, batch: Batch) -> None:
        """Takes that batch's loss, and leaves its gradient in `weights.grad`."""

    def predict(self, flat: Tensor, batches: Batches) -> Iterator[Chunk]:
        """Each chunk with its outputs filled in, by these weights and without dropout."""

    def keep(self, flat: Tensor) -> None:
        """Remembers these weights as the best so far."""

    def kept_tensors(self) -> dict[str, Tensor]:
        """Those weights, by name."""


class AutogradStep:
    """Trains `Layers`, from (folds, batch, inputs) to (folds, batch, outputs)."""

    def __init__(self, module: nn.Module, loss: BatchLoss, matrices: Sequence[str] = ()) -> None:
        self.module, self.loss = module.train(), loss
        parameters = dict(module.named_parameters())
        shapes = {name: parameter.shape for name, parameter in parameters.items()}
        self.weights = Weights(shapes, next(module.parameters()).device, matrices)
        # From here on the module's parameters and gradients live in the two flat buffers.
        values, grads = self.weights.views(self.weights.flat), self.weights.views(self.weights.grad)
        for name, parameter in parameters.items():
            parameter.data = values[name].copy_(parameter.detach())
            parameter.grad = grads[name]

    def forward(self, batch: Batch) -> None:
        self.outputs = self.module(*_arguments(batch)).mT

    def backward(self, batch: Batch) -> None:
        self.weights.grad.zero_()
        self.loss(self.outputs, batch).backward()

    def predict(self, flat: Tensor, batches: Batches) -> Iterator[Chunk]:
        parameters = self.weights.views(flat)
        self.module.eval()
        for chunk in batches.chunks():
            for batch in chunk.batches:
                with torch.no_grad():
                    outputs = torch.func.functional_call(self.module, parameters, _arguments(batch))
                batch.outputs.copy_(outputs.mT)
            yield chunk
        self.module.train()

    def keep(self, flat: Tensor) -> None:
        self.kept = self.weights.views(flat.clone())

    def kept_tensors(self) -> dict[str, Tensor]:
        return self.kept


def _arguments(batch: Batch) -> tuple[Tensor, ...]:
    return (batch.x,) if batch.embedding_rows is None else (batch.x, batch.embedding_rows)
