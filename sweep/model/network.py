"""A trial's networks, one for each fold, as a plain module. It scores, serves and exports."""

from collections.abc import Callable, Mapping
from typing import assert_never

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .features import Features
from .layers import EMBEDDINGS, Activation, Dropout, Linear, layers_of, linears, shapes_of
from .spec import Spec
from .storage import Member
from .task import Task

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "leaky_relu": functional.leaky_relu,
    "gelu": functional.gelu,
    "silu": functional.silu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
}


class Layers(nn.Module):
    """The learnt part: category embeddings, then the spec's list of layers."""

    def __init__(self, spec: Spec, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.layers = layers_of(spec)
        for name in shapes_of(self.layers, 0, 0):
            self.register_parameter(name, nn.Parameter(tensors[name]))
        self.eval()  # no dropout, until a training step asks for it

    def forward(
        self, x: Tensor, embedding_rows: Tensor | None = None, fold: int | None = None
    ) -> Tensor:
        """From (folds, rows, inputs) to (folds, rows, outputs). With `fold`, only that network.

        If all folds get the same rows, `x` and `embedding_rows` may leave out their first axis.
        """

        def tensor(name: str) -> Tensor:
            stacked = getattr(self, name)
            return stacked if fold is None else stacked[fold : fold + 1]

        embeddings = tensor(EMBEDDINGS)
        x = x.expand(len(embeddings), -1, -1)
        if embedding_rows is not None:
            folds = torch.arange(len(embeddings), device=x.device).view(-1, 1, 1)
            x = torch.cat([x, embeddings[folds, embedding_rows].flatten(2)], 2)
        for layer in self.layers:
            match layer:
                case Linear():
                    x = torch.baddbmm(tensor(layer.bias), x, tensor(layer.weight))
                case Activation():
                    x = ACTIVATIONS[layer.name](x)
                case Dropout():
                    x = functional.dropout(x, layer.rate) if self.training else x
                case _:
                    assert_never(layer)
        return x


class Network(nn.Module):
    """Encoded rows in, predicted values out. `tensors` are a stored member's."""

    log_link: Tensor

    def __init__(self, spec: Spec, task: Task, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        fixed = {name.removeprefix("features."): tensor for name, tensor in tensors.items()}
        self.features, self.learnt, self.task = Features(spec, fixed), Layers(spec, tensors), task
        self.register_buffer("log_link", tensors["link"])
        # Few enough rows that one layer's activations stay near 4 MB, in the processor's cache.
        matrices = [tensors[layer.weight] for layer in linears(self.learnt.layers)]
        widest = max(len(matrix) * max(matrix.shape[1:]) for matrix in matrices)
        self.rows_per_pass = max(16, 2**20 // widest)

    def forward(self, numbers: Tensor, codes: Tensor, fold: int | None = None) -> Tensor:
        """The mean over all folds, or one fold's alone: (rows, outputs)."""
        outputs = self.learnt(
            self.features(numbers, codes), self.features.embedding_rows(codes), fold
        )
        return self.task.link(outputs, self.log_link).mean(0)


class Blend(nn.Module):
    """A whole model: the weighted mean of its members."""

    def __init__(self, members: list[Member], task: Task) -> None:
        super().__init__()
        networks = [
            Network(m.spec, task, {name: torch.tensor(array) for name, array in m.tensors.items()})
            for m in members
        ]
        self.networks, self.shares = nn.ModuleList(networks), [m.share for m in members]
        self.task, self.rows_per_pass = task, min(network.rows_per_pass for network in networks)
        self.requires_grad_(False)

    def forward(self, numbers: Tensor, codes: Tensor, fold: int | None = None) -> Tensor:
        total = self.networks[0](numbers, codes, fold) * self.shares[0]
        for network, share in zip(list(self.networks)[1:], self.shares[1:], strict=True):
            total = total.add(network(numbers, codes, fold), alpha=share)
        return total

    @torch.inference_mode()
    def predict(
        self, numbers: np.ndarray, codes: np.ndarray, fold: int | None = None
    ) -> np.ndarray:
        """`forward` for arrays of any length."""
        predicted = np.empty((len(numbers), self.task.n_outputs), np.float32)
        for start in range(0, len(numbers), self.rows_per_pass):
            rows = slice(start, start + self.rows_per_pass)
            inputs = torch.from_numpy(numbers[rows]), torch.from_numpy(codes[rows])
            predicted[rows] = self.forward(*inputs, fold).numpy()
        return predicted
