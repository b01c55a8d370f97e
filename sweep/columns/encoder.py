"""Turns cells into the arrays that a network takes, in two steps: `parse`, then `encode`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..messages import InputError, closest_name, did_you_mean, listed, quoted
from .category import CategoryColumn
from .cells import Cells
from .column import Column, Fitted, MeasuredColumn
from .dialect import NO_DIALECT, Dialect
from .kinds import column_from_dict
from .names import as_saved, find_name
from .oddities import Oddity, summed_up
from .target import Target

_BLOCK_ROWS = 8192  # few enough that turning columns into rows stays in the processor's cache
_LIMIT = 1e6  # keeps a wild value from overflowing float32 inside a network


class Parsed(NamedTuple):
    values: list[Any]  # for each of the model's columns, a list or an array with a value a row
    oddities: list[Oddity]

    @property
    def warnings(self) -> list[str]:
        return summed_up(self.oddities)


class Encoded(NamedTuple):
    numbers: np.ndarray  # float32 (rows, n_numbers), centred and scaled; NaN is a gap
    codes: np.ndarray  # int32 (rows, categories); 0 is unseen or too rare
    tokens: np.ndarray  # int32 (rows, slots), one column's slots after another's; 0 is none

    def rows(self, rows: Any) -> "Encoded":
        return Encoded(*(array[rows] for array in self))


@dataclass(frozen=True, eq=False)
class Encoder:
    target: Target
    target_column: Column  # how the target's own cells are read
    columns: list[Column]
    centers: np.ndarray  # float64 (n_numbers,) the medians
    spreads: np.ndarray  # and the interquartile ranges
    example: dict[str, Any]  # a row of medians and commonest labels

    @classmethod
    def of(cls, target: Target, target_column: Column, inputs: list[Fitted]) -> "Encoder":
        samples = [numbers for each in inputs for numbers in each.column.to_numbers(each.sample)]
        centers, spreads = np.array(list(map(_center_and_spread, samples))).reshape(-1, 2).T
        example = {each.column.name: each.typical for each in inputs}
        return cls(
            target, target_column, [each.column for each in inputs], centers, spreads, example
        )

    def parse(self, rows: Any, dialect: Dialect = NO_DIALECT, first_row: int = 1) -> Parsed:
        """Reads a DataFrame, or a list of rows as dicts. Messages call the first `first_row`."""
        if isinstance(rows, list | tuple):
            rows = [self._with_our_names(row, number) for number, row in enumerate(rows, first_row)]
            cells = [[row[column.name] for row in rows] for column in self.columns]
        else:
            rows = as_saved(rows)
            places = self._places(list(rows.columns), "The table")
            cells = [rows.iloc[:, places[column.name]] for column in self.columns]
        oddities: list[Oddity] = []
        pairs = zip(self.columns, cells, strict=True)
        values = [column.parse(found, dialect, first_row, oddities) for column, found in pairs]
        return Parsed(values, oddities)

    def encode(self, values: Sequence[Any]) -> Encoded:
        """From parsed values. Training, files, Python and HTTP all come through here."""
        n_rows = len(values[0])
        numbers = np.empty((n_rows, self.n_numbers), np.float32)
        codes = np.empty((n_rows, len(self.cardinalities)), np.int32)
        tokens = np.empty((n_rows, self.n_slots), np.int32)
        for start in range(0, n_rows, _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            features, levels, slots = [], [], []
            for column, column_values in zip(self.columns, values, strict=True):
                features += column.to_numbers(column_values[rows])
                if column.n_codes:
                    levels.append(column.to_codes(column_values[rows]))
                if column.n_slots:
                    slots.append(column.to_tokens(column_values[rows]))
            if features:
                numbers[rows] = self._scaled(np.array(features, np.float64)).T
            if levels:
                codes[rows] = np.array(levels).T
            if slots:
                np.concatenate(slots, 1, out=tokens[rows])
        return Encoded(numbers, codes, tokens)

    def _scaled(self, features: np.ndarray) -> np.ndarray:
        """In place, and in float64: in float32, 1e12 and 1e12 + 2 would be one value."""
        with np.errstate(over="ignore"):
            features -= self.centers[:, None]
            features /= self.spreads[:, None]
        return features.clip(-_LIMIT, _LIMIT, out=features)

    def encode_target(self, frame: Any, dialect: Dialect) -> tuple[np.ndarray, np.ndarray]:
        """The target as a network learns it, and for each row whether it has a known one."""
        column = self.target_column
        place = find_name(column.name, frame.columns)
        if place is None:
            hint = did_you_mean(column.name, frame.columns)
            raise InputError(f"The table has no target column {quoted(column.name)}. {hint}")
        if isinstance(column, MeasuredColumn):
            y = self.target.encode(column.parse_or_gap(frame.iloc[:, place], dialect))
            return y, np.isfinite(y)
        assert isinstance(column, CategoryColumn)
        cells = Cells.of(frame.iloc[:, place])
        classes = {level: index for index, level in enumerate(column.levels)}
        y = cells.per_row([classes.get(column.key(cell), -1) for cell in cells.distinct], np.int64)
        return y, y >= 0

    @property
    def n_numbers(self) -> int:
        return len(self.centers)

    @cached_property
    def cardinalities(self) -> list[int]:
        """For each column of codes, how many of them a network learns one by one."""
        return [column.n_common_codes for column in self.coded_columns]

    @cached_property
    def n_slots(self) -> int:
        return sum(column.n_slots for column in self.columns)

    @property
    def coded_columns(self) -> list[Column]:
        return [column for column in self.columns if column.n_codes]

    @property
    def worded_columns(self) -> list[Column]:
        return [column for column in self.columns if column.n_slots]

    @property
    def number_sources(self) -> list[str]:
        """The name of the column behind each of the encoded numbers."""
        return [column.name for column in self.columns for _ in column.feature_names]

    @property
    def code_sources(self) -> list[str]:
        return [column.name for column in self.coded_columns]

    @property
    def token_sources(self) -> list[str]:
        return [column.name for column in self.columns for _ in range(column.n_slots)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": asdict(self.target),
            "target_column": self.target_column.to_dict(),
            "columns": [column.to_dict() for column in self.columns],
            "centers": self.centers.tolist(),
            "spreads": self.spreads.tolist(),
            "example": self.example,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Encoder":
        return cls(
            Target(**stored["target"]),
            column_from_dict(stored["target_column"]),
            [column_from_dict(fields) for fields in stored["columns"]],
            np.array(stored["centers"], np.float64),
            np.array(stored["spreads"], np.float64),
            stored["example"],
        )

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(column.name for column in self.columns)

    def _places(self, found: list[Any], subject: str) -> dict[str, int]:
        """Where each of the model's columns is among the names that were found."""
        exact = {str(name): place for place, name in reversed(list(enumerate(found)))}
        places, absent = {}, []
        for name in (column.name for column in self.columns):
            place = exact[name] if name in exact else find_name(name, found)
            # "a" does not stand in for "A" in a model that needs both.
            if place is None or (name not in exact and found[place] in self._names):
                absent.append(name)
            else:
                places[name] = place
        if absent:
            spare = [name for place, name in enumerate(found) if place not in places.values()]
            near = closest_name(absent[0], spare)
            fix = (
                f"Is {quoted(near)} a misspelling?"
                if near
                else "Add it; its cells may be empty or null."
            )
            raise InputError(
                f"{subject} has no column {listed(absent, 10)}, which the model needs. {fix}"
            )
        return places

    def _with_our_names(self, row: Mapping[str, Any], number: int) -> Mapping[str, Any]:
        if not isinstance(row, Mapping):
            raise InputError(f"Row {number:,} must be an object of column names and values.")
        if row.keys() >= self._names:
            return row
        found = list(row.values())
        return {n: found[at] for n, at in self._places(list(row), f"Row {number:,}").items()}


def _center_and_spread(values: np.ndarray) -> tuple[float, float]:
    """The median, and the interquartile range or, where that is next to nothing, a wider one."""
    if not len(values):
        return 0.0, 1.0
    places = np.array([0, 0.01, 0.25, 0.5, 0.75, 0.99, 1]) * (len(values) - 1)
    # A stable sort is quick on values that are in order already, as most are here.
    # Halved, since the difference of two huge values could overflow.
    quantiles = np.interp(places, np.arange(len(values)), np.sort(values, kind="stable") / 2) * 2
    least, low, q1, median, q3, high, most = quantiles.tolist()
    spread = q3 - q1
    if spread <= 1e-3 * (high - low):
        spread = (high - low) / 2 or (most - least) / 2
    return median, spread if 0 < spread < np.inf else 1.0
