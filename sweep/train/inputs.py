"""Fits a network's fixed front to the seen rows, and hands training its inputs and targets."""

import numpy as np
import torch
from torch import Tensor

from sweep.model.features import Features, scaled
from sweep.model.spec import Spec
from sweep.train.dataset import Dataset

CACHE_BYTES = 384 * 2**20  # inputs larger than this are computed batch by batch


def fit_features(data: Dataset, spec: Spec, rng: np.random.Generator) -> Features:
    columns = [column[~np.isnan(column)] for column in data.sorted_sample]
    robust = spec.scaling == "robust"
    center, scale = torch.tensor([_location(c, robust) for c in columns]).view(-1, 2).T.contiguous()
    gaps = [i for i, c in enumerate(columns) if robust and len(c) < data.sorted_sample.shape[1]]
    basis = [np.empty((5, 0))]  # source, slope, offset, gain, mean
    for i, column in enumerate(columns if spec.embedding != "none" else []):
        z = scaled(torch.from_numpy(column), center[i], scale[i], spec.scaling).numpy()
        if len(z) and ((z > z[0]) & (z < z[-1])).any():  # two values need no curve
            rows = _ramps(z, spec) if spec.embedding == "piecewise" else _waves(z, spec, rng)
            basis.append(np.vstack([np.full(rows.shape[1], i), rows]))
    source, slope, offset, gain, mean = torch.tensor(np.hstack(basis), dtype=torch.float32)
    levels = data.cardinalities.tolist()
    embedded = [i for i, n in enumerate(levels) if n - 1 > spec.one_hot_max]
    hot = [(i, level) for i, n in enumerate(levels) if i not in embedded for level in range(1, n)]
    indexes = {
        "flagged": gaps,
        "hot_source": [i for i, _ in hot],
        "embedded": embedded,
        "embedded_start": np.cumsum([0] + [levels[i] for i in embedded])[:-1],
    }
    tensors = {name: torch.tensor(v, dtype=torch.int64) for name, v in indexes.items()} | {
        "center": center,
        "scale": scale,
        "basis_source": source.long(),
        "basis_slope": slope,
        "basis_offset": offset,
        "basis_gain": gain,
        "basis_mean": mean,
        "hot_level": torch.tensor([level for _, level in hot], dtype=torch.int32),
    }
    return Features(spec, tensors)


def _location(column: np.ndarray, robust: bool) -> tuple[float, float]:
    """A sorted column's centre and scale."""
    if not len(column) or column[0] == column[-1]:
        return float(column[:1].sum()), 1.0
    deviation = float(column.std(dtype=np.float64))
    if not robust:
        return float(column.mean(dtype=np.float64)), deviation
    low, median, high = (float(column[len(column) * quarter // 4]) for quarter in (1, 2, 3))
    return median, high - low or float(column[-1] - column[0]) / 2


def _ramps(z: np.ndarray, spec: Spec) -> np.ndarray:
    """A ramp from 0 to 1 across each bin.

    Half the edges are quantiles of the rows and half of the distinct values, so that a column that
    is mostly one value still gets bins for the rest.
    """
    distinct = z[np.append(True, np.diff(z) > 1e-5)]
    shares = np.linspace(0, 1, spec.bins + 1)
    by_row = z[(shares * (len(z) - 1)).astype(int)]
    edges = np.unique(distinct[np.searchsorted(distinct, by_row, "right") - 1])
    spare = np.linspace(0, len(distinct) - 1, spec.bins + 3 - len(edges)).astype(int)
    edges = np.union1d(edges, distinct[spare]).astype(np.float64)
    slope = 1 / np.diff(edges)
    mean = 1 - (np.searchsorted(z, edges[:-1], "right") + np.searchsorted(z, edges[1:])) / 2 / len(
        z
    )
    gain = np.full(len(slope), spec.frequency * 4 / np.sqrt(len(slope)))
    return np.stack([slope, -edges[:-1] * slope, gain, mean])


def _waves(z: np.ndarray, spec: Spec, rng: np.random.Generator) -> np.ndarray:
    """Cosines of random phase, whose frequencies rise evenly on a log scale."""
    slope = np.geomspace(1, 2 * np.pi * spec.frequency + 1, spec.bins)
    gain = slope**-0.85  # fast waves start weak, so that the network starts smooth
    gain *= 2 / np.linalg.norm(gain)
    phase = rng.uniform(0, 2 * np.pi) + np.arange(spec.bins) * np.pi / 2
    return np.stack([slope, phase, gain, np.zeros(spec.bins)])


def fit_target(data: Dataset, spec: Spec) -> tuple[Tensor, Tensor]:
    """The target that the loss sees, (rows, 1), and the link that undoes a log."""
    y = torch.from_numpy(data.y)[:, None]
    if spec.target_scaling != "log" or data.n_outputs > 1:
        return y, torch.empty(0)
    lowest = float(y[data.seen_rows].min())
    zero = -float(data.target[0]) / data.scale  # the target's own 0, standardised
    floor = min(zero, lowest - 0.1)
    logs = (y - floor).clamp_min(1e-3).log()
    ceiling = logs[data.seen_rows].max() + 1  # or one wild output would be astronomical
    deviation, mean = torch.std_mean(logs[data.seen_rows])
    return (logs - mean) / deviation, torch.tensor([deviation, mean, floor, ceiling])


class Inputs:
    """The network's inputs and targets, by row number."""

    def __init__(self, data: Dataset, features: Features, y: Tensor, like: Tensor) -> None:
        self.features, self.y = features.to(like.device), y.to(like.device)
        self.numbers = torch.from_numpy(data.numbers).to(like.device)
        self.codes = torch.from_numpy(data.codes).to(like.device)
        self.cache: Tensor | None = None
        if len(y) * features.width * like.element_size() <= CACHE_BYTES:
            self.cache = like.new_empty(len(y), features.width)
            n = max(1, 2**17 // max(1, features.width))  # embedded categories add no width
            for start in range(0, len(y), n):
                rows = slice(start, start + n)
                self.cache[rows] = features(self.numbers[rows], self.codes[rows])

    def gather(self, rows: Tensor, out: Tensor) -> None:
        if self.cache is not None:
            torch.index_select(self.cache, 0, rows, out=out)
        else:
            numbers, codes = self.numbers.index_select(0, rows), self.codes.index_select(0, rows)
            out.copy_(self.features(numbers, codes))

    def table_rows(self, rows: Tensor) -> Tensor:
        return self.features.table_rows(self.codes.index_select(0, rows))
