"""The fast training step: our own layers with an explicit backward, in buffers that are reused.

Small networks spend most of their time in autograd's bookkeeping, which this does without. Tests
hold its gradients to those of `AutogradStep`.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sweep.model.layers import (
    EMBEDDINGS,
    Activation,
    Dropout,
    Layer,
    Linear,
    layers_of,
    linears,
    shapes_of,
)
from sweep.model.spec import Spec
from sweep.train.batches import Batch, Batches, Chunk
from sweep.train.explicit_layers import (
    ACTIVATION_LAYERS,
    LOSS_GRADIENTS,
    ExplicitDropout,
    ExplicitHead,
    ExplicitLinear,
    Lookup,
)
from sweep.train.plan import TrialPlan
from sweep.train.step import Weights


def can_train(spec: Spec) -> bool:
    """False for a layer, an activation or a loss that has no explicit backward yet."""
    if spec.model:
        return False
    return spec.loss in LOSS_GRADIENTS and all(
        layer.name in ACTIVATION_LAYERS
        if isinstance(layer, Activation)
        else isinstance(layer, Linear | Dropout)
        for layer in layers_of(spec)
    )


def precision(plan: TrialPlan, layers: list[Layer], n_rows: int) -> torch.dtype:
    """Of the matmuls. The optimizer's weights and all scores stay in float32."""
    if plan.spec.precision != "auto":
        return getattr(torch, plan.spec.precision)
    # Every processor with AMX has this too. Without it, bfloat16 is slower than float32.
    is_usable = plan.device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    # A bfloat16 matmul is about four times as fast, but takes 10 us longer to start.
    products = [n_rows * layer.n_in * layer.n_out for layer in linears(layers)]
    return torch.bfloat16 if is_usable and np.mean(products) > 1.2e6 else torch.float32


class ExplicitStep:
    def __init__(
        self,
        spec: Spec,
        layers: list[Layer],
        tensors: dict[str, Tensor],
        batches: Batches,
        rng: np.random.Generator,
    ) -> None:
        first, last = linears(layers)[0], linears(layers)[-1]
        self.layers = layers_of(_with_spare_units(spec), first.n_in, last.n_out)
        self.true_shapes = {name: tensor.shape for name, tensor in tensors.items()}
        shapes = shapes_of(self.layers, *tensors[EMBEDDINGS].shape[:2])
        matrices = [layer.weight for layer in linears(layers)]
        self.weights = Weights(shapes, batches.x.device, matrices, transposed=last.weight)
        for name, view in self.without_spare_units(self.weights.flat).items():
            view.copy_(tensors[name])
        self.kept = self.weights.flat.clone()

        # What the layers multiply by. In float32 this is the optimizer's memory, and no copy.
        self.is_float32 = batches.x.dtype == torch.float32
        self.working = self.weights.flat.to(batches.x.dtype)
        self.working_grad = self.weights.grad.to(batches.x.dtype)
        self.stack = self._stack(self.working, batches, rng)
        self.loss_gradient = LOSS_GRADIENTS[spec.loss]
        self.output_grad = torch.empty_like(batches.example.outputs)
        self.predicting = torch.empty_like(self.working)  # the weights that `predict` was given
        self.predicting_stacks: dict[Batches, Stack] = {}

    def forward(self, batch: Batch) -> None:
        if not self.is_float32:
            self.working.copy_(self.weights.flat)
        self.stack.forward(batch)

    def backward(self, batch: Batch) -> None:
        grad = self.loss_gradient(batch.outputs, batch.y, self.output_grad).mul_(batch.share)
        if self.is_float32:
            self.stack.backward(grad)
        else:
            self.stack.backward(grad.bfloat16())
            self.weights.grad.copy_(self.working_grad)

    def predict(self, flat: Tensor, batches: Batches) -> Iterator[Chunk]:
        self.predicting.copy_(flat)
        if batches not in self.predicting_stacks:
            self.predicting_stacks[batches] = self._stack(self.predicting, batches, None)
        for chunk in batches.chunks():
            for batch in chunk.batches:
                self.predicting_stacks[batches].forward(batch)
            yield chunk

    def keep(self, flat: Tensor) -> None:
        self.kept.copy_(flat)

    def kept_tensors(self) -> dict[str, Tensor]:
        return self.without_spare_units(self.kept)

    def without_spare_units(self, buffer: Tensor) -> dict[str, Tensor]:
        """Views of the networks that the spec asked for."""
        views = self.weights.views(buffer)
        return {
            name: views[name][:, :n_in, :n_out]
            for name, (_, n_in, n_out) in self.true_shapes.items()
        }

    def _stack(self, flat: Tensor, batches: Batches, rng: np.random.Generator | None) -> "Stack":
        weights, grads = self.weights.views(flat), self.weights.views(self.working_grad)
        return Stack(self.layers, weights, grads, batches.example, rng)


def _with_spare_units(spec: Spec) -> Spec:
    """Matmuls are a tenth faster on multiples of 8, so wide layers get spare units.

    Those have no weights in or out, so they get no gradient and stay that way. That fails for
    sigmoid, which is not 0 at 0, and Muon's step size depends on the shape.
    """
    if spec.activation == "sigmoid" or spec.optimizer == "muon":
        return spec
    return replace(spec, widths=tuple(w + -w % 8 if w > 32 else w for w in spec.widths))


class Stack:
    """The list of layers, each wired to the buffer of the one before, for batches of one shape."""

    def __init__(
        self,
        layers: list[Layer],
        weights: dict[str, Tensor],
        grads: dict[str, Tensor],
        example: Batch,
        dropout_rng: np.random.Generator | None,
    ) -> None:
        """With no `dropout_rng`, no units are dropped."""
        x, self.lookup = example.x, None
        if example.embedding_rows is not None:
            self.lookup = Lookup(
                x, example.embedding_rows.shape[2], weights[EMBEDDINGS], grads[EMBEDDINGS]
            )
            x = self.lookup.out
        built: list[Any] = []
        for layer in layers:
            match layer:
                case Linear(weight, bias):
                    kind = ExplicitHead if layer is layers[-1] else ExplicitLinear
                    built.append(
                        kind(x, weights[weight], weights[bias], (grads[weight], grads[bias]))
                    )
                case Activation(name):
                    built.append(ACTIVATION_LAYERS[name](x))
                case Dropout(rate):
                    built += [ExplicitDropout(x, rate, dropout_rng)] if dropout_rng else []
                case _:
                    raise NotImplementedError(
                        f"`can_train` allows {layer}, but it is not built here"
                    )
            x = built[-1].out
        self.first, self.last, self.is_float32 = built[0], built[-1], x.dtype == torch.float32
        self.forwards = [layer.forward for layer in built]
        self.backwards = [layer.backward for layer in reversed(built[1:])]

    def forward(self, batch: Batch) -> None:
        if self.lookup and batch.embedding_rows is not None:
            self.lookup.forward(batch.x, batch.embedding_rows)
        else:
            self.first.x, self.first.x_t = batch.x, batch.x_t
        if self.is_float32:
            self.last.out = batch.outputs
        for forward in self.forwards:
            forward()
        if not self.is_float32:
            batch.outputs.copy_(self.last.out)

    def backward(self, grad: Tensor) -> None:
        for backward in self.backwards:
            grad = backward(grad)
        self.first.backward_weights(grad)  # nothing needs the gradient of the fixed inputs
        if self.lookup:
            self.lookup.backward(grad.mT if self.first is self.last else grad, self.first.weight)
