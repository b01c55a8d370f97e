"""A trial's networks, one for each fold, as a plain module. It scores, serves and exports."""

from collections.abc import Callable, Mapping, Sequence
from typing import assert_never

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .features import Features
from .graph import Graph, GraphRunner
from .hints import Hints
from .layers import (
    EMBEDDINGS,
    FIRST_SERVED,
    TEMPERATURE,
    Activation,
    Dropout,
    Linear,
    fold_prefix,
    layers_of,
    linears,
    shapes_of,
)
from .spec import Spec
from .storage import StoredModel
from .task import Task
from .trend import Trend

ALL_FOLDS = slice(0, None)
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
        # Few enough rows that one layer's activations stay near 4 MB, in the processor's cache.
        matrices = [tensors[layer.weight] for layer in linears(self.layers)]
        widest = max(len(matrix) * max(matrix.shape[1:]) for matrix in matrices)
        self.rows_per_pass = max(16, 2**20 // widest)
        self.eval()  # no dropout, until a training step asks for it

    def forward(
        self, x: Tensor, embedding_rows: Tensor | None = None, folds: slice = ALL_FOLDS
    ) -> Tensor:
        """From (folds, rows, inputs) to (folds, rows, outputs), through these folds' networks.

        If all folds get the same rows, `x` and `embedding_rows` may leave out their first axis.
        """

        def tensor(name: str) -> Tensor:
            stacked = getattr(self, name)
            return stacked if folds == ALL_FOLDS else stacked[folds]

        x = with_embeddings(x, tensor(EMBEDDINGS), embedding_rows)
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


class OwnLayers(nn.Module):
    """What `Layers` is, for a user's own network: category embeddings, then each fold's graph."""

    def __init__(self, graphs: Sequence[Graph], tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.embeddings = nn.Buffer(tensors[EMBEDDINGS])
        self.temperature = nn.Buffer(tensors[TEMPERATURE])
        self.runners = nn.ModuleList(
            GraphRunner(graphs[fold % len(graphs)], _part(tensors, fold_prefix(fold)))
            for fold in range(len(self.embeddings))
        )
        self.rows_per_pass = min(graph["most_rows"] for graph in graphs)

    def forward(self, x: Tensor, embedding_rows: Tensor | None, folds: slice) -> Tensor:
        x = with_embeddings(x, self.embeddings[folds], embedding_rows)
        outputs = [runner(x[i]) for i, runner in enumerate(list(self.runners)[folds])]
        return torch.stack(outputs) / self.temperature


def with_embeddings(x: Tensor, embeddings: Tensor, embedding_rows: Tensor | None) -> Tensor:
    """All of a network's inputs, (folds, rows, inputs): the fixed ones, then the learnt ones."""
    x = x.expand(len(embeddings), -1, -1)
    if embedding_rows is None:
        return x
    each_fold = torch.arange(len(embeddings), device=x.device).view(-1, 1, 1)
    return torch.cat([x, embeddings[each_fold, embedding_rows].flatten(2)], 2)


class Network(nn.Module):
    """Encoded rows in, predicted values out. `tensors` and `graphs` are a stored member's."""

    rescaling: Tensor

    def __init__(
        self, spec: Spec, task: Task, tensors: Mapping[str, Tensor], graphs: Sequence[Graph] = ()
    ) -> None:
        super().__init__()
        self.features = Features(spec, _part(tensors, "features."))
        self.trend = Trend(trend) if (trend := _part(tensors, "trend.")) else None
        self.learnt = OwnLayers(graphs, tensors) if spec.model else Layers(spec, tensors)
        self.task, self.rows_per_pass = task, self.learnt.rows_per_pass
        self.register_buffer("rescaling", tensors["link"])
        # Where final networks have trained on all rows, they alone serve.
        self.served_folds = slice(int(tensors.get(FIRST_SERVED, 0)), None)

    def forward(self, numbers: Tensor, codes: Tensor, hints: Tensor | None, folds: slice) -> Tensor:
        """The mean over these folds: (rows, outputs). `hints` are (folds, rows, hints)."""
        held = self.trend.held(numbers, folds) if self.trend else numbers
        x = self.features(held, codes, hints)
        outputs = self.learnt(x, self.features.embedding_rows(codes), folds)
        predicted = self.task.link(outputs, self.rescaling)
        if self.trend and self.trend.has_slope:
            predicted = predicted + self.trend.rise(numbers, held, folds)
        return self.task.bounded(predicted.mean(0))

    def folds(self, fold: int | None) -> slice:
        """One fold alone, or with None all those that serve."""
        return self.served_folds if fold is None else slice(fold, fold + 1)


class Blend(nn.Module):
    """A whole model: the weighted mean of its members."""

    def __init__(self, model: StoredModel, task: Task) -> None:
        super().__init__()
        networks = [Network(m.spec, task, as_tensors(m.tensors), m.graphs) for m in model.members]
        self.networks, self.shares = nn.ModuleList(networks), [m.share for m in model.members]
        self.task, self.rows_per_pass = task, min(network.rows_per_pass for network in networks)
        self.folds, self.hints = networks[0].folds, None
        if any(network.features.has_hints for network in networks):
            self.hints = Hints(as_tensors(model.hints))
            n_rows = max(16, 2**21 // self.hints.values_per_row)
            self.rows_per_pass = min(self.rows_per_pass, n_rows)
        self.requires_grad_(False)

    def forward(
        self, numbers: Tensor, codes: Tensor, tokens: Tensor, fold: int | None = None
    ) -> Tensor:
        folds = self.folds(fold)
        inputs = numbers, codes, self.hints(codes, tokens, folds) if self.hints else None, folds
        total = self.networks[0](*inputs) * self.shares[0]
        for network, share in zip(list(self.networks)[1:], self.shares[1:], strict=True):
            total = total.add(network(*inputs), alpha=share)
        return total

    @torch.inference_mode()
    def predict(
        self, numbers: np.ndarray, codes: np.ndarray, tokens: np.ndarray, fold: int | None = None
    ) -> np.ndarray:
        """`forward` for arrays of any length."""
        predicted = np.empty((len(numbers), self.task.n_outputs), np.float32)
        for start in range(0, len(numbers), self.rows_per_pass):
            rows = slice(start, start + self.rows_per_pass)
            inputs = (torch.from_numpy(array[rows]) for array in (numbers, codes, tokens))
            predicted[rows] = self(*inputs, fold).numpy()
        return predicted


def as_tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def _part(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Those whose name starts with `prefix`, under the rest of their name."""
    return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}
