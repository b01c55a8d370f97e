"""Fits a network's fixed front to the seen rows, and hands training its inputs and targets."""

import numpy as np
import torch
from torch import Tensor

from sweep.model.features import Features, scaled
from sweep.model.spec import Spec
from sweep.model.task import Regression
from sweep.train.dataset import Dataset

CACHE_BYTES = 384 * 2**20  # inputs larger than this are computed batch by batch


def fit_features(data: Dataset, spec: Spec, rng: np.random.Generator) -> Features:
    columns = [column[~np.isnan(column)] for column in data.sorted_sample]
    robust = spec.scaling == "robust"
    center, scale = torch.zeros(len(columns)), torch.ones(len(columns))  # the encoder's is robust
    for i, column in enumerate([] if robust else columns):
        if len(column):
            center[i] = column.mean(dtype=np.float64)
            scale[i] = column.std(dtype=np.float64) if column[0] < column[-1] else 1.0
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
    # A ramp's mean: the rows above its bin count as 1, and those within it as a half.
    n_below, n_not_above = np.searchsorted(z, edges[:-1], "right"), np.searchsorted(z, edges[1:])
    mean = 1 - (n_below + n_not_above) / 2 / len(z)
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
    """The target that the loss sees, and what `Regression.link` needs to undo a logarithm."""
    y = torch.from_numpy(data.y)
    if spec.target_scaling != "log":
        return y, torch.empty(0)
    assert isinstance(data.task, Regression)
    zero = -data.task.mean / data.task.scale  # an amount of 0, standardised
    floor = min(zero, float(y[data.seen_rows].min()) - 0.1)
    logs = (y - floor).clamp_min(1e-3).log()
    ceiling = logs[data.seen_rows].max() + 1  # or one wild output would be astronomical
    deviation, mean = torch.std_mean(logs[data.seen_rows])
    return (logs - mean) / deviation, torch.tensor([deviation, mean, floor, ceiling])


class Inputs:
    """The network's inputs and targets, by row number."""

    def __init__(
        self, data: Dataset, features: Features, y: Tensor, dtype: torch.dtype, device: str
    ) -> None:
        self.features, self.y = features.to(device), y.to(device)
        self.dtype, self.device, self.n_outputs = dtype, device, data.task.n_outputs
        self.numbers = torch.from_numpy(data.numbers).to(device)
        self.codes = torch.from_numpy(data.codes).to(device)
        self.cache: Tensor | None = None
        if len(y) * features.width * dtype.itemsize <= CACHE_BYTES:
            self.cache = torch.empty(len(y), features.width, dtype=dtype, device=device)
            n_rows = max(1, 2**17 // max(1, features.width))  # 0 wide if all are embedded
            for start in range(0, len(y), n_rows):
                rows = slice(start, start + n_rows)
                self.cache[rows] = features(self.numbers[rows], self.codes[rows])

    def gather(self, rows: Tensor, x: Tensor, y: Tensor, embedding_rows: Tensor) -> None:
        """Fills the three buffers with these rows."""
        if self.cache is not None:
            torch.index_select(self.cache, 0, rows, out=x)
        else:
            numbers, codes = self.numbers.index_select(0, rows), self.codes.index_select(0, rows)
            x.copy_(self.features(numbers, codes))
        torch.index_select(self.y, 0, rows, out=y.view(-1))
        if self.features.has_embeddings:
            embedding_rows.flatten(0, 2)[:] = self.features.embedding_rows(
                self.codes.index_select(0, rows)
            )  # type: ignore[assignment]
