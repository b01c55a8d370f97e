"""What a trial will cost, before it starts."""

import math
from dataclasses import replace

import numpy as np

from sweep.model.layers import EMBEDDING_SIZE, Linear, layers_of, linears
from sweep.model.spec import Spec
from sweep.train.dataset import Dataset
from sweep.train.views import category_views, curved_hints, used_hints


def expected_layers(data: Dataset, spec: Spec) -> list[Linear]:
    """The number of inputs is close, not exact, since bins that would be empty are left out."""
    hinted = used_hints(data, spec)
    distinct = np.append(data.n_distinct, np.where(curved_hints(data)[hinted], len(data.y), 2))
    curved = distinct[distinct > 2]
    n_basis = {
        "none": 0,
        "piecewise": np.minimum(curved - 1, spec.bins).sum(),
        "periodic": len(curved) * spec.bins,
    }[spec.embedding]
    one_hot, embedded = category_views(data, spec)
    n_from_categories = (data.cardinalities[one_hot] - 1).sum() + EMBEDDING_SIZE * len(embedded)
    n_flags = np.isnan(data.sorted_sample[:, -1]).sum() if spec.scaling == "robust" else 0
    n_inputs = int(len(distinct) + n_flags + n_basis + n_from_categories)
    return linears(layers_of(spec, n_inputs, data.task.n_outputs))


def n_weights(data: Dataset, spec: Spec) -> int:
    """Over all folds. The trial has this many, or a few less."""
    in_layers = sum((layer.n_in + 1) * layer.n_out for layer in expected_layers(data, spec))
    n_levels = int(data.cardinalities[category_views(data, spec)[1]].sum())
    return data.n_folds * (in_layers + EMBEDDING_SIZE * n_levels)


def epoch_parts(data: Dataset, spec: Spec) -> np.ndarray:
    """An epoch's seconds on one AVX2 core: those spent starting operations, and those in them.

    The constants were measured on that core. `CostModel` corrects each part for another machine.
    """
    if spec.model:  # nothing is known of it, so it is taken for a usual network of ours
        spec = replace(spec, widths=(64, 64, 64))
    layers, rows = expected_layers(data, spec), data.n_train_rows
    judged_rows = len(data.val_rows[0]) + len(data.train_sample_rows[0])
    steps = math.ceil(rows / spec.batch_rows(rows))
    starting = 150e-6 + steps * (20e-6 + 20e-6 * len(layers))
    if spec.model:  # autograd starts more operations, and does so for each fold apart
        starting *= 6 * data.n_folds
    # A forward pass takes 2 operations a weight, and a backward 4, or 2 in the first layer.
    sizes = [layer.n_in * layer.n_out for layer in layers]
    flops = rows * (6 * sum(sizes) - 2 * sizes[0]) + judged_rows * 2 * sum(sizes)
    per_unit = 1e-9 if "relu" in spec.activation else 3e-9
    per_row = 0.7e-9 * layers[0].n_in + per_unit * sum(layer.n_out for layer in layers) + 30e-9
    updating = steps * 1.2e-9 * sum(sizes)
    for hidden in layers[:-1] if spec.optimizer == "muon" else ():
        starting += steps * 60e-6
        flops += steps * 20 * hidden.n_in * hidden.n_out * min(hidden.n_in, hidden.n_out)
    working = flops / 65e9 + (rows + judged_rows / 2) * per_row + updating
    return np.array([starting, data.n_folds * working])


class CostModel:
    """Learns how this machine differs from `epoch_parts`, from the trials that it has timed."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        # Least squares on relative errors, from a weak prior that both factors are 1.
        self.gram, self.moment = 0.05 * np.eye(2), np.full(2, 0.05)
        self.factors = np.ones(2)

    def epoch_seconds(self, spec: Spec) -> float:
        return float(epoch_parts(self.data, spec) @ self.factors)

    def learn(self, spec: Spec, epochs: float, seconds: float) -> None:
        parts = epoch_parts(self.data, spec) * epochs / max(seconds, 1e-3)
        self.gram += np.outer(parts, parts)
        self.moment += parts
        self.factors = np.linalg.solve(self.gram, self.moment).clip(0.01)
