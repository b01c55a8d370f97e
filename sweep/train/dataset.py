"""The encoded table and its split, as every trial sees it."""

from dataclasses import MISSING, dataclass, field, fields, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sweep.model.metrics import Truth
from sweep.model.task import Task
from sweep.train.user_code import UserCode

# A row's fold is the one that validates on it, counted from 0, or else one of these.
TEST = -1  # it only scores the winner
ALWAYS_TRAIN = -2  # every fold trains on it
LEFT_OUT = -3  # its target is wild, so no fold trains or validates on it


class HintKind(IntEnum):
    COUNT = 0  # the log of the number of rows that have a level
    MEAN = 1  # of their target
    GUESS = 2  # of a ridge regression on all levels and words
    TOPIC = 3  # of a text; the only kind that owes nothing to the target


class DatasetFiles(NamedTuple):
    """What a worker is sent in place of a dataset."""

    folder: Path
    task: Task
    loss: UserCode | None = None  # the user's own

    def load(self) -> "Dataset":
        data = self.arrays()
        return data.with_loss(self.loss) if self.loss else data

    def arrays(self) -> "Dataset":
        """Memory-mapped, so that all workers share one copy."""
        arrays = fields(Dataset)[1:]
        of_format_1 = tuple(array for array in arrays if array.default_factory is MISSING)
        if not any((self.folder / f"{a.name}.npy").exists() for a in arrays[len(of_format_1) :]):
            arrays = of_format_1
        maps = {a.name: np.load(self.folder / f"{a.name}.npy", mmap_mode="c") for a in arrays}
        return Dataset(self.task, **{name: np.asarray(array) for name, array in maps.items()})


def _none(*shape: int, dtype: Any = np.float32) -> Any:
    return field(default_factory=lambda: np.zeros(shape, dtype))


@dataclass(frozen=True)
class Dataset:
    task: Task
    numbers: np.ndarray  # (rows, numbers) float32, NaN where missing
    codes: np.ndarray  # (rows, categories) int32
    y: np.ndarray  # (rows,) the standardised target as float32, or class indexes
    fold: np.ndarray  # (rows,) the fold that validates on each row, or one of the three above
    cardinalities: np.ndarray  # (categories,) of the codes that a network learns one by one
    units: np.ndarray  # (rows,) rows with the same number are one group, record or stretch of time
    tokens: np.ndarray = _none(0, 0, dtype=np.int32)  # (rows, slots)
    # These two are single values. By time, a fold trains only on the rows before its own.
    is_by_time: np.ndarray = _none(dtype=bool)
    # This many more folds train on all seen rows and validate on none. They alone then serve.
    n_final_folds: np.ndarray = _none(dtype=np.int64)
    # How much each row counts, with a mean of 1 on the seen rows. Empty if all count alike.
    weights: np.ndarray = _none(0)
    source_rows: np.ndarray = _none(0, dtype=np.int64)  # (rows,) places in the user's tables

    # These come from `search/hints.py`, and are empty if the table needs no hints.
    hints: np.ndarray = _none(0, 0, 0)  # (folds, rows, hints)
    hint_kinds: np.ndarray = _none(0, dtype=np.int64)  # (hints,)
    counted: np.ndarray = _none(0, dtype=bool)  # (categories,) which have a count and means
    number_codes: np.ndarray = _none(0, dtype=bool)  # (categories,) which are whole numbers too

    # And these from `search/slopes.py`. Unless the split is by time, `folds` is 1 here.
    drifting: np.ndarray = _none(0, dtype=bool)  # (numbers,) which rise with time
    slopes: np.ndarray = _none(0, 0)  # (folds, numbers); 0 where there is no straight line
    ranges: np.ndarray = _none(2, 0, 0)  # (2, folds, numbers) the least and the greatest

    def __post_init__(self) -> None:
        if not self.tokens.size:
            object.__setattr__(self, "tokens", np.zeros((len(self.y), 0), np.int32))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for array in fields(self)[1:]:
            np.save(folder / f"{array.name}.npy", getattr(self, array.name))

    def with_loss(self, code: UserCode) -> "Dataset":
        """This runs the user's code."""
        from sweep.train.own_loss import OwnLoss  # it imports torch

        loss = OwnLoss.fitted(code, self)
        return replace(self, task=replace(self.task, own_loss_name=loss.name, own_loss=loss))

    def encoded(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What a model takes for these rows."""
        return self.numbers[rows], self.codes[rows], self.tokens[rows]

    def truth(self, rows: np.ndarray) -> Truth:
        return Truth(self.y[rows], self.weights[rows] if self.weights.size else None)

    @cached_property
    def n_val_folds(self) -> int:
        return max(1, int(self.fold.max()) + 1)

    @cached_property
    def n_folds(self) -> int:
        """How many networks a trial trains."""
        return self.n_val_folds + int(self.n_final_folds)

    @property
    def first_served(self) -> int:
        """The folds before this one only validate."""
        return self.n_val_folds if self.n_final_folds else 0

    @property
    def n_served(self) -> int:
        return self.n_folds - self.first_served

    @cached_property
    def has_validation(self) -> bool:
        return bool(self.fold.max() >= 0)

    @cached_property
    def is_seen(self) -> np.ndarray:
        """For each row, whether some fold trains or validates on it."""
        return (self.fold != TEST) & (self.fold != LEFT_OUT)

    @cached_property
    def seen_rows(self) -> np.ndarray:
        return np.flatnonzero(self.is_seen)

    @cached_property
    def test_rows(self) -> np.ndarray:
        return np.flatnonzero(self.fold == TEST)

    @cached_property
    def train_rows(self) -> list[np.ndarray]:
        may_train = np.less if self.is_by_time else np.not_equal
        return [np.flatnonzero(may_train(self.fold, k) & self.is_seen) for k in range(self.n_folds)]

    @cached_property
    def n_train_rows(self) -> int:
        """Of the fold that has most, which sets the length of an epoch."""
        return max(map(len, self.train_rows))

    @cached_property
    def val_rows(self) -> list[np.ndarray]:
        """Each fold's validation rows. A table too small to spare any validates on itself."""
        if not self.has_validation:
            return self.train_rows
        return [np.flatnonzero(self.fold == k) for k in range(self.n_val_folds)]

    @cached_property
    def train_sample_rows(self) -> list[np.ndarray]:
        """Up to 2,000 training rows in all, drawn at random, that give the train scores."""
        return [sample_rows(rows, 2000 // self.n_folds) for rows in self.train_rows]

    @cached_property
    def rows_of(self) -> dict[str, np.ndarray]:
        """For `train`, `val` and `test`: the rows of a trial's predictions, in their order."""
        return {
            "train": np.concatenate(self.train_sample_rows),
            "val": np.concatenate(self.val_rows),
            "test": self.test_rows,
        }

    @cached_property
    def truth_of(self) -> dict[str, Truth]:
        return {part: self.truth(rows) for part, rows in self.rows_of.items()}

    @cached_property
    def sorted_sample(self) -> np.ndarray:
        """Each number column's values on up to 50,000 seen rows, in order, with gaps last."""
        return np.sort(self.numbers[sample_rows(self.seen_rows, 50_000)].T, axis=1)

    @cached_property
    def sorted_hints(self) -> np.ndarray:
        """The same for each hint, on the last fold's training rows."""
        if not self.hints.size:
            return np.zeros((0, 0), np.float32)
        return np.sort(self.hints[-1, sample_rows(self.train_rows[-1], 50_000)].T, axis=1)

    @cached_property
    def n_distinct(self) -> np.ndarray:
        """How many values each number column has in that sample."""
        return 1 + (np.diff(self.sorted_sample, axis=1) > 0).sum(1)


def sample_rows(rows: np.ndarray, most: int) -> np.ndarray:
    """A fixed random sample of `rows`, in order."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
