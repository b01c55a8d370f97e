"""The layers of all folds' networks, wired up for one batch size."""

import numpy as np
import torch
from torch import Tensor

from sweep.model.spec import Spec
from sweep.train.layers import Dropout, Head, Layer, Linear, Lookup, activation


class Stack:
    def __init__(
        self,
        spec: Spec,
        weights: dict[str, Tensor],
        grads: dict[str, Tensor],
        x: Tensor,
        n_embedded: int = 0,
        dropout_rng: np.random.Generator | None = None,
    ) -> None:
        """`x` is a sample batch, (folds, batch, inputs). Only a `dropout_rng` drops units."""

        def linear(i: int, x: Tensor) -> Linear:
            weight, bias = f"weight_{i}", f"bias_{i}"
            kind = Head if i == len(spec.widths) else Linear
            return kind(x, weights[weight], weights[bias], (grads[weight], grads[bias]))

        self.lookup = (
            Lookup(x, n_embedded, weights["table"], grads["table"]) if n_embedded else None
        )
        self.first = linear(0, self.lookup.out if self.lookup else x)
        layers: list[Layer] = [self.first]
        for i in range(len(spec.widths)):
            layers.append(activation(spec.activation, layers[-1].out))
            if spec.dropout and dropout_rng:
                layers.append(Dropout(layers[-1].out, spec.dropout, dropout_rng))
            layers.append(linear(i + 1, layers[-1].out))
        self.head = layers[-1]
        self.forwards = [layer.forward for layer in layers]
        self.backwards = [layer.backward for layer in reversed(layers[1:])]
        self.is_float32 = x.dtype == torch.float32

    def forward(self, x: Tensor, x_t: Tensor, table_rows: Tensor, out: Tensor) -> None:
        """`out` is float32, (folds, outputs, batch)."""
        if self.lookup:
            self.lookup.forward(x, table_rows)
        else:
            self.first.x, self.first.x_t = x, x_t
        if self.is_float32:
            self.head.out = out
        for forward in self.forwards:
            forward()
        if not self.is_float32:
            out.copy_(self.head.out)

    def backward(self, grad: Tensor) -> None:
        if not self.is_float32:
            grad = grad.bfloat16()
        for backward in self.backwards:
            grad = backward(grad)
        self.first.backward_weights(grad)
        if self.lookup:
            self.lookup.backward(grad if self.backwards else grad.mT, self.first.weight)
