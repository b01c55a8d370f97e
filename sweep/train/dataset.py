"""The encoded table and its split, as every trial sees it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sweep.model.task import Task

# A row's fold is the one that validates on it, counted from 0, or else one of these.
TEST = -1  # it only scores the winner
ALWAYS_TRAIN = -2  # every fold trains on it
_ARRAYS = ("numbers", "codes", "y", "fold", "cardinalities", "units")


class DatasetFiles(NamedTuple):
    """What a worker is sent in place of a dataset."""

    folder: Path
    task: Task

    def load(self) -> "Dataset":
        """Memory-mapped, so that all workers share one copy."""
        maps = {name: np.load(self.folder / f"{name}.npy", mmap_mode="c") for name in _ARRAYS}
        return Dataset(self.task, **{name: np.asarray(array) for name, array in maps.items()})


@dataclass(frozen=True)
class Dataset:
    task: Task
    numbers: np.ndarray  # (rows, numbers) float32, NaN where missing
    codes: np.ndarray  # (rows, categories) int32
    y: np.ndarray  # (rows,) the standardised target as float32, or class indexes
    fold: np.ndarray  # (rows,) the fold that validates on each row, TEST or ALWAYS_TRAIN
    cardinalities: np.ndarray  # (categories,)
    units: np.ndarray  # (rows,) rows with the same number are one group, record or stretch of time

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name in _ARRAYS:
            np.save(folder / f"{name}.npy", getattr(self, name))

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
    def test_y(self) -> np.ndarray:
        return self.y[self.test_rows]

    @cached_property
    def train_sample_rows(self) -> list[np.ndarray]:
        """Up to 2,000 training rows in all, drawn at random, that give the train scores."""
        return [sample_rows(rows, 2000 // self.n_folds) for rows in self.train_rows]

    @cached_property
    def train_sample_y(self) -> np.ndarray:
        return self.y[np.concatenate(self.train_sample_rows)]

    @cached_property
    def sorted_sample(self) -> np.ndarray:
        """Each number column's values on up to 50,000 seen rows, in order, with gaps last."""
        return np.sort(self.numbers[sample_rows(self.seen_rows, 50_000)].T, axis=1)

    @cached_property
    def n_distinct(self) -> np.ndarray:
        """How many values each number column has in that sample."""
        return 1 + (np.diff(self.sorted_sample, axis=1) > 0).sum(1)


def sample_rows(rows: np.ndarray, most: int) -> np.ndarray:
    """A fixed random sample of `rows`, in order."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
