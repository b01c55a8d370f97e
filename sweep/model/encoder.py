"""Turns raw rows into the arrays that a network takes."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from . import batch, names
from .columns import (
    HINTS,
    KINDS,
    NO_HINT,
    CategoryColumn,
    Column,
    DateColumn,
    Hint,
    NumberColumn,
    features_of,
    without_gaps,
)
from .errors import InputError
from .names import counted, listed, quoted
from .target import Target

_BLOCK_ROWS = 8192  # few enough that turning columns into rows stays in the cache
CLIP = 1e6  # keeps a wild value from overflowing float32 inside a network


@dataclass(frozen=True)
class Encoded:
    numbers: np.ndarray  # float32 (rows, n_numbers), centred and scaled; NaN is a gap
    codes: np.ndarray  # int32 (rows, n_categories); 0 is unseen or too rare
    warnings: list[str]


class Checked(NamedTuple):
    """Rows that are read but not yet scaled, so that a server can scale many requests at once."""

    values: np.ndarray  # float64 (rows, number and date columns)
    codes: np.ndarray
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Encoder:
    target: Target
    target_column: NumberColumn | CategoryColumn  # how the target's own cells are read
    columns: list[Column]
    centers: np.ndarray  # float64 (n_numbers,)
    spreads: np.ndarray
    example: dict[str, Any]

    @property
    def n_numbers(self) -> int:
        return len(self.centers)

    @property
    def cardinalities(self) -> list[int]:
        return [len(column.levels) + 1 for column in self._categories]

    @property
    def number_sources(self) -> list[str]:
        return [column.name for column in self._measured for _ in column.features]

    @property
    def code_sources(self) -> list[str]:
        return [column.name for column in self._categories]

    def encode_frame(self, frame: Any, first_row: int = 1) -> Encoded:
        """Encodes a DataFrame. Messages call its first row `first_row`."""
        places = self._places(list(frame.columns), "The table")
        hints = json.loads(frame.attrs.get(HINTS, "{}"))
        warnings: list[str] = []
        values = np.empty((len(frame), len(self._measured)), order="F")
        for j, column in enumerate(self._measured):
            found, parsed = _read(column, frame.iloc[:, places[column.name]], hints, warnings)
            if None in parsed:
                bad = parsed.index(None)
                raise _unreadable(column, found.cells[bad], first_row + found.first_row(bad))
            values[:, j] = found.spread(parsed)
        codes = np.empty((len(frame), len(self._categories)), np.int32)
        for j, category in enumerate(self._categories):
            found = batch.distinct(frame.iloc[:, places[category.name]])
            codes[:, j] = np.array(_codes(category, found.cells, warnings), np.int32)[found.index]
        self._check(values, warnings, first_row)
        return Encoded(self.numbers(values), codes, warnings)

    def encode_rows(self, rows: Sequence[Mapping[str, Any]]) -> Encoded:
        """Encodes rows of JSON without pandas, to the same arrays as `encode_frame`."""
        values, codes, warnings = self.check_rows(rows)
        return Encoded(self.numbers(values), codes, warnings)

    def check_rows(self, rows: Sequence[Mapping[str, Any]]) -> Checked:
        rows = [self._complete(row, number) for number, row in enumerate(rows, 1)]
        warnings: list[str] = []
        parsed = []
        for column in self._measured:
            found = [row[column.name] for row in rows]
            if column.kind != "number" or not all(map(_is_plain, found)):
                read = column.read(found, NO_HINT, warnings)
                if None in read:
                    raise _unreadable(column, found[read.index(None)], read.index(None) + 1)
                found = read
            parsed.append(found)
        coded = [_codes(c, [row[c.name] for row in rows], warnings) for c in self._categories]
        values = np.array(parsed, np.float64).reshape(len(parsed), len(rows)).T
        codes = np.array(coded, np.int32).reshape(len(coded), len(rows)).T
        self._check(values, warnings, 1)
        return Checked(values, np.ascontiguousarray(codes), warnings)

    def numbers(self, values: np.ndarray) -> np.ndarray:
        """What a network takes, from checked values."""
        if all(column.kind == "number" for column in self._measured):
            return _scaled(values, self.centers, self.spreads).astype(np.float32, order="C")
        return self.standardise(list(values.T), np.empty((len(values), self.n_numbers), np.float32))

    def encode_target(self, frame: Any) -> np.ndarray:
        """The standardised target, NaN where missing; or class indexes, -1 where unknown."""
        column = self.target_column
        place = names.find(column.name, frame.columns)
        if place is None:
            hint = names.suggestion(column.name, frame.columns)
            raise InputError(f"The table has no target column {quoted(column.name)}. {hint}")
        if isinstance(column, CategoryColumn):
            found = batch.distinct(frame.iloc[:, place])
            index = {level: i for i, level in enumerate(column.levels)}
            classes = [index.get(column.key(cell), -1) for cell in found.cells]
            return np.array(classes, np.int64)[found.index]
        y = read_values(column, frame)
        return ((y - self.target.mean) / self.target.scale).astype(np.float32)

    def standardise(self, values: Sequence[np.ndarray], out: np.ndarray) -> np.ndarray:
        """Fills `out` (rows, n_numbers) from the parsed values of each number and date column."""
        for start in range(0, len(out) if values else 0, _BLOCK_ROWS):
            rows, pairs = (
                slice(start, start + _BLOCK_ROWS),
                zip(self._measured, values, strict=True),
            )
            features = np.array([f for column, v in pairs for f in features_of(column, v[rows])])
            out[rows] = _scaled(features, self.centers[:, None], self.spreads[:, None]).T
        return out

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": asdict(self.target),
            "target_column": column_to_dict(self.target_column),
            "columns": [column_to_dict(column) for column in self.columns],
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
    def _measured(self) -> list[NumberColumn | DateColumn]:
        return [column for column in self.columns if not isinstance(column, CategoryColumn)]

    @cached_property
    def _categories(self) -> list[CategoryColumn]:
        return [column for column in self.columns if isinstance(column, CategoryColumn)]

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(column.name for column in self.columns)

    @cached_property
    def _usual(self) -> np.ndarray:
        """For each measured column, the least and the greatest value that earn no warning."""
        return np.array([column.usual for column in self._measured]).reshape(-1, 2).T

    def _places(self, found: list[Any], subject: str) -> dict[str, int]:
        exact = {str(name): place for place, name in reversed(list(enumerate(found)))}
        places, absent = {}, []
        for name in (column.name for column in self.columns):
            place = exact[name] if name in exact else names.find(name, found)
            # "a" does not stand in for "A" in a model that needs both.
            if place is None or (name not in exact and found[place] in self._names):
                absent.append(name)
            else:
                places[name] = place
        if absent:
            spare = [name for place, name in enumerate(found) if place not in places.values()]
            near = names.nearest(absent[0], spare)
            fix = (
                f"Is {quoted(near)} a misspelling?"
                if near
                else "Add it; its cells may be empty or null."
            )
            raise InputError(
                f"{subject} has no column {listed(absent, 10)}, which the model needs. {fix}"
            )
        return places

    def _complete(self, row: Mapping[str, Any], number: int) -> Mapping[str, Any]:
        if not isinstance(row, Mapping):
            raise InputError(f"Row {number:,} must be an object of column names and values.")
        if row.keys() >= self._names:
            return row
        found = list(row.values())
        return {n: found[at] for n, at in self._places(list(row), f"Row {number:,}").items()}

    def _check(self, values: np.ndarray, warnings: list[str], first_row: int) -> None:
        for j, column in enumerate(self._measured):
            if column.codes:
                without_gaps(column, values[:, j])
        far = (values < self._usual[0]) | (values > self._usual[1])  # infinities included
        if far.any():
            for j in np.flatnonzero(far.any(axis=0)).tolist():
                warnings.append(_far(self._measured[j], values[:, j], far[:, j], first_row))
            values[np.isinf(values)] = np.nan


def read_values(column: NumberColumn | DateColumn, frame: Any) -> np.ndarray:
    """That column of a DataFrame, with NaN for each gap and each cell that cannot be read."""
    series = frame.iloc[:, names.find(column.name, frame.columns)]
    found, parsed = _read(column, series, json.loads(frame.attrs.get(HINTS, "{}")), [])
    return without_gaps(column, found.spread(parsed))


def _read(
    column: NumberColumn | DateColumn, series: Any, hints: dict[str, Any], warnings: list[str]
) -> tuple[batch.Batch, list[float | None]]:
    found = column.gather(series)
    sure, likely = hints.get(series.name, NO_HINT)
    return found, column.read(found.cells, Hint(found.mark or sure, likely), warnings)


def _scaled(values: np.ndarray, center: Any, spread: Any) -> np.ndarray:
    with np.errstate(over="ignore"):
        scaled = values - center
        scaled /= spread
    return scaled.clip(-CLIP, CLIP, out=scaled)


def _is_plain(cell: Any) -> bool:
    return type(cell) is float or (type(cell) is int and abs(cell) < 1e300)


def column_from_dict(fields: Mapping[str, Any]) -> Any:
    return KINDS[fields["kind"]](**fields)


def column_to_dict(column: Column) -> dict[str, Any]:
    """A column's fields as JSON has them: lists for tuples, and no infinite bounds."""
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in asdict(column).items()
        if value not in (math.inf, -math.inf)
    }


def _codes(column: CategoryColumn, found: Sequence[Any], warnings: list[str]) -> list[int]:
    codes = [column.codes.get(column.key(cell), 0) for cell in found]
    if 0 in codes:
        unseen = {column.key(c): c for c, code in zip(found, codes, strict=True) if code == 0}
        labels = [cell if key else "" for key, cell in unseen.items()]
        how = "unseen" if column.complete else "rare or unseen"
        warnings.append(f"Column {quoted(column.name)}: {how} in training: {listed(labels)}.")
    return codes


def _unreadable(column: NumberColumn | DateColumn, cell: Any, row: int) -> InputError:
    wanted = "a number"
    if isinstance(column, DateColumn):
        wanted = "a time such as 18:30" if column.parts == "time" else "a date such as 2024-01-31"
    return InputError(
        f"Column {quoted(column.name)}, row {row:,}: {quoted(cell)} is not {wanted}. "
        "Correct it, or leave it empty."
    )


def _far(
    column: NumberColumn | DateColumn, values: np.ndarray, far: np.ndarray, first_row: int
) -> str:
    row, n_more = int(far.argmax()), int(far.sum()) - 1
    where = f"Column {quoted(column.name)}, row {first_row + row:,}"
    if np.isinf(values[row]):
        return f"{where}: an infinite value is treated as missing."
    return (
        f"{where}: {column.show(values[row])} is far outside the training range, "
        f"{column.show(column.low)} to {column.show(column.high)}"
        + (f" ({counted(n_more, 'more row')} too)." if n_more else ".")
    )
