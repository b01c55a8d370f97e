"""The encoded table and its split, as every trial sees it."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from sweep.model.folds import TEST


@dataclass(frozen=True)
class Dataset:
    numbers: np.ndarray  # (rows, numbers) float32, NaN where missing
    codes: np.ndarray  # (rows, categories) int32
    y: np.ndarray  # (rows,) the standardised target as float32, or class indexes
    fold: np.ndarray  # (rows,) the fold that validates on each row, TEST or ALWAYS_TRAIN
    cardinalities: np.ndarray  # (categories,)
    target: np.ndarray  # the target's mean, its scale, and the number of outputs
    units: np.ndarray  # (rows,) rows with the same number are one group, record or stretch of time

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for field in fields(self):
            np.save(folder / f"{field.name}.npy", getattr(self, field.name))

    @classmethod
    def load(cls, folder: Path) -> "Dataset":
        """Memory-mapped, so that all workers share one copy."""
        maps = (np.load(folder / f"{field.name}.npy", mmap_mode="c") for field in fields(cls))
        return cls(*map(np.asarray, maps))

    @property
    def n_outputs(self) -> int:
        return int(self.target[2])

    @property
    def scale(self) -> float:
        return float(self.target[1])

    @cached_property
    def n_folds(self) -> int:
        return max(1, int(self.fold.max()) + 1)

    @cached_property
    def has_validation(self) -> bool:
        return bool(self.fold.max() >= 0)

    @cached_property
    def seen_rows(self) -> np.ndarray:
        """Every row but the test rows."""
        return np.flatnonzero(self.fold != TEST)

    @cached_property
    def test_rows(self) -> np.ndarray:
        return np.flatnonzero(self.fold == TEST)

    @cached_property
    def train_rows(self) -> list[np.ndarray]:
        return [np.flatnonzero((self.fold != k) & (self.fold != TEST)) for k in range(self.n_folds)]

    @cached_property
    def val_rows(self) -> list[np.ndarray]:
        """Each fold's validation rows. A table too small to spare any validates on itself."""
        if not self.has_validation:
            return self.train_rows
        return [np.flatnonzero(self.fold == k) for k in range(self.n_folds)]

    @cached_property
    def val_y(self) -> np.ndarray:
        """The truth, in the order of a trial's out-of-fold predictions."""
        return self.y[np.concatenate(self.val_rows)]

    @cached_property
    def probe_rows(self) -> list[np.ndarray]:
        """Up to 2,000 training rows in all, evenly spread, on which the train scores are taken."""
        return [spread(rows, 2000 // self.n_folds) for rows in self.train_rows]

    @cached_property
    def probe_y(self) -> np.ndarray:
        return self.y[np.concatenate(self.probe_rows)]

    @cached_property
    def sorted_sample(self) -> np.ndarray:
        """Each number column's values on up to 50,000 seen rows, in order, with gaps last."""
        return np.sort(self.numbers[spread(self.seen_rows, 50_000)].T, axis=1)

    @cached_property
    def n_distinct(self) -> np.ndarray:
        """How many values each number column has in that sample."""
        return 1 + (np.diff(self.sorted_sample, axis=1) > 0).sum(1)


def spread(rows: np.ndarray, most: int) -> np.ndarray:
    """A fixed random sample of `rows`, in order."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
