"""Fits a network's fixed front to the seen rows, and hands training its inputs and targets."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from sweep.model.features import Features, scaled
from sweep.model.layers import EMBEDDING_SIZE
from sweep.model.network import ALL_FOLDS
from sweep.model.spec import Spec
from sweep.model.task import LEAST_LOG_FOR_OWN_LOSS, LOG_HEADROOM, Regression, above
from sweep.model.trend import Trend
from sweep.train.dataset import Dataset
from sweep.train.trends import fit_trend
from sweep.train.views import category_views, curved_hints, used_hints

CACHE_BYTES = 384 * 2**20  # inputs larger than this are computed batch by batch


def count_inputs(data: Dataset, spec: Spec, features: Features | None = None) -> int:
    """Of a network's first layer: the fixed inputs, and the categories' learnt embeddings."""
    if features is None:  # chance has a say in their values, but not in their number
        spec = replace(spec, **data.task.fixed_keys)
        features = fit_features(data, spec, fit_trend(data, spec), np.random.default_rng(0))
    return features.width + EMBEDDING_SIZE * len(features.embedded)


def embedded_levels(data: Dataset, spec: Spec) -> np.ndarray:
    """How many levels each category has that gets a learnt embedding."""
    return data.cardinalities[category_views(data, spec)[1]]


def fit_features(
    data: Dataset, spec: Spec, trend: Trend | None, rng: np.random.Generator
) -> Features:
    columns = [column[~np.isnan(column)] for column in data.sorted_sample]
    has_gaps = [len(column) < data.sorted_sample.shape[1] for column in columns]
    # A number that a trend holds at one value has no curve to learn.
    is_curved = [True] * len(columns) if trend is None else (trend.low < trend.high)[-1, 0].tolist()
    hinted = used_hints(data, spec)
    columns += list(data.sorted_hints[hinted])
    is_curved += curved_hints(data)[hinted].tolist()
    robust = spec.scaling == "robust"
    center, scale = torch.zeros(len(columns)), torch.ones(len(columns))  # the encoder's is robust
    for i, column in enumerate([] if robust else columns):
        if len(column):
            center[i] = column.mean(dtype=np.float64)
            scale[i] = column.std(dtype=np.float64) if column[0] < column[-1] else 1.0
    basis = [np.empty((5, 0))]  # source, slope, offset, gain, mean
    for i in np.flatnonzero(is_curved).tolist() if spec.embedding != "none" else []:
        z = scaled(torch.from_numpy(columns[i]), center[i], scale[i], spec.scaling).numpy()
        if len(z) and ((z > z[0]) & (z < z[-1])).any():  # two values need no curve
            rows = _ramps(z, spec) if spec.embedding == "piecewise" else _waves(z, spec, rng)
            basis.append(np.vstack([np.full(rows.shape[1], i), rows]))
    source, slope, offset, gain, mean = torch.tensor(np.hstack(basis), dtype=torch.float32)
    levels = data.cardinalities.tolist()
    one_hot, embedded = category_views(data, spec)
    hot = [(i, level) for i in one_hot for level in range(1, levels[i])]
    indexes = {
        "hinted": hinted,
        "flagged": np.flatnonzero(has_gaps) if robust else [],
        "hot_source": [i for i, _ in hot],
        "embedded": embedded,
        "embedded_start": np.cumsum([0] + [levels[i] for i in embedded])[:-1],
        "embedded_size": [levels[i] for i in embedded],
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


def fit_target(
    data: Dataset, spec: Spec, trend: Trend | None, metric: str
) -> tuple[Tensor, Tensor]:
    """The target that the loss sees, and the `rescaling` by which `Regression.link` undoes that.

    The target is (folds, rows) where each fold has a trend of its own, and else (1, rows).
    """
    y, origin = torch.from_numpy(data.y)[None], data.task.log_origin(metric)
    if trend and trend.has_slope and data.is_by_time:  # otherwise no seen row is out of range
        parts = torch.from_numpy(data.numbers).split(2**14)
        rises = [trend.rise(part, trend.held(part, ALL_FOLDS), ALL_FOLDS) for part in parts]
        y = y - torch.cat(rises, 1)[:, :, 0]
        origin = None  # what a line leaves of an amount may be negative
    elif spec.target_scaling != "log":
        return y, torch.empty(0)
    of_logarithm = []
    if spec.target_scaling == "log":
        assert isinstance(data.task, Regression)
        if origin is None:  # well below the least amount, so that small ones do not count too much
            zero = -data.task.mean / data.task.scale  # an amount of 0, standardised
            origin = min(zero, float(y[:, data.seen_rows].min()) - 0.1)
        y = above(y, origin).log()
        ceiling = y[:, data.seen_rows].max() + LOG_HEADROOM
        of_logarithm = [origin, ceiling]
    seen = y[-1, data.seen_rows]
    if of_logarithm and data.task.own_loss_name:  # amounts of 0 must not set its scale
        seen = seen.clamp_min(LEAST_LOG_FOR_OWN_LOSS)
    deviation, mean = torch.std_mean(seen)
    deviation = deviation.clamp_min(1e-4)  # a perfect line leaves nothing
    return (y - mean) / deviation, torch.tensor([deviation, mean, *of_logarithm])


class Inputs:
    """The network's inputs and targets, by sample.

    A sample is a row as one fold sees it, and its number is `fold * fold_stride + row`. Where all
    folds see the same, the stride is 0, and they share one copy.
    """

    def __init__(
        self,
        data: Dataset,
        features: Features,
        trend: Trend | None,
        y: Tensor,
        dtype: torch.dtype,
        device: str,
    ) -> None:
        self.features, self.dtype, self.device = features.to(device), dtype, device
        self.n_rows, self.n_outputs, self.weights = len(data.y), data.task.n_outputs, data.weights
        self.numbers = torch.from_numpy(data.numbers).to(device)
        self.codes = torch.from_numpy(data.codes).to(device)
        self.hints = torch.from_numpy(data.hints).flatten(0, 1).to(device)
        self.trend = trend.to(device) if trend else None
        is_per_fold = features.has_hints or (trend is not None and trend.is_per_fold)
        self.fold_stride = self.n_rows if is_per_fold else 0
        self.y = y.expand(data.n_folds if is_per_fold else 1, -1).flatten().to(device)
        self.cache: Tensor | None = None
        if len(self.y) * features.width * dtype.itemsize <= CACHE_BYTES:
            self.cache = torch.empty(len(self.y), features.width, dtype=dtype, device=device)
            n_samples = max(1, 2**17 // max(1, features.width))  # 0 wide if all are embedded
            for start in range(0, len(self.y), n_samples):
                part = self.cache[start : start + n_samples]
                part[:] = self._computed(torch.arange(start, start + len(part), device=device))

    def gather(self, samples: Tensor, x: Tensor, y: Tensor, embedding_rows: Tensor) -> None:
        """Fills the three buffers with these samples."""
        if self.cache is not None:
            torch.index_select(self.cache, 0, samples, out=x)
        else:
            x.copy_(self._computed(samples))
        torch.index_select(self.y, 0, samples, out=y.view(-1))
        if self.features.has_embeddings:
            embedding_rows.flatten(0, 2)[:] = self.features.embedding_rows(
                self.codes.index_select(0, samples % self.n_rows)
            )  # type: ignore[assignment]

    def _computed(self, samples: Tensor) -> Tensor:
        rows = samples % self.n_rows
        numbers = self.numbers.index_select(0, rows)
        if self.trend:
            folds = samples // self.n_rows if self.trend.is_per_fold else 0
            numbers = numbers.clamp(self.trend.low[folds, 0], self.trend.high[folds, 0])
        hints = self.hints.index_select(0, samples) if self.features.has_hints else None
        return self.features(numbers, self.codes.index_select(0, rows), hints)
