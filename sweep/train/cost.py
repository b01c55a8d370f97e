"""What a trial will cost, before it starts."""

from itertools import pairwise

import numpy as np

from sweep.model.spec import Spec
from sweep.train.dataset import Dataset

EMBEDDING_SIZE = 8


def bfloat16_pays(sizes: list[int], rows: int) -> bool:
    """A bfloat16 matmul is about four times as fast, but takes 10 us longer to start."""
    return rows * sum(a * b for a, b in pairwise(sizes)) > 1.2e6 * (len(sizes) - 1)


def layer_sizes(data: Dataset, spec: Spec) -> list[int]:
    """From inputs to outputs. The number of inputs is close, not exact."""
    distinct, levels = data.n_distinct, data.cardinalities - 1
    curved = distinct[distinct > 2]
    basis = {
        "piecewise": np.minimum(curved - 1, spec.bins).sum(),
        "periodic": len(curved) * spec.bins,
    }
    categories = np.where(levels > spec.one_hot_max, EMBEDDING_SIZE, levels).sum()
    return [
        int(len(distinct) + basis.get(spec.embedding, 0) + categories),
        *spec.widths,
        data.n_outputs,
    ]


def n_weights(data: Dataset, spec: Spec) -> int:
    return data.n_folds * sum((a + 1) * b for a, b in pairwise(layer_sizes(data, spec)))


def epoch_parts(data: Dataset, spec: Spec) -> np.ndarray:
    """An epoch's seconds on one AVX2 core: those spent starting operations, and those in them."""
    sizes, folds = layer_sizes(data, spec), data.n_folds
    rows = len(data.train_rows[0])
    judged_rows = len(data.val_rows[0]) + len(data.probe_rows[0])
    steps = -(-rows // spec.batch_rows(rows))
    products = [a * b for a, b in pairwise(sizes)]
    calls = 150e-6 + steps * (20e-6 + 20e-6 * len(products))
    flops = rows * (6 * sum(products) - 2 * products[0]) + judged_rows * 2 * sum(products)
    per_unit = 1e-9 if "relu" in spec.activation else 3e-9
    values = (rows + judged_rows / 2) * (0.7e-9 * sizes[0] + per_unit * sum(sizes[1:]) + 30e-9)
    updates = steps * 1.2e-9 * sum(products)
    if spec.optimizer == "muon":
        calls += steps * 60e-6 * len(spec.widths)
        flops += steps * sum(20 * a * b * min(a, b) for a, b in pairwise(sizes[:-1]))
    return np.array([calls, folds * (flops / 65e9 + values + updates)])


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
