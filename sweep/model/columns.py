"""The decisions about one column, which turn its cells into values in training and ever after."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sweep.model import batch, cells, dates
from sweep.model.names import fold, readable

FAR = 1.0  # a number is far outside the training range when it is this many ranges beyond it
_UNDECLARED = ("", "na", "n/a", "none")  # pandas and R turn these into one another


@dataclass(frozen=True)
class Measured:
    """What number and date columns share. `read` gives None for a cell that is neither a value
    nor a gap."""

    name: str
    missing: Sequence[str] = ()  # declared by the user, or found malformed in training
    lenient: bool = False  # training had too many malformed cells to list, so any is a gap
    low: float = -math.inf
    high: float = math.inf

    @cached_property
    def _missing(self) -> frozenset[str]:
        return frozenset(self.missing)

    def _excuse(self, found: Sequence[Any], values: list[float | None]) -> list[float | None]:
        if not self.missing and not self.lenient:
            return values
        return [
            math.nan if (value is None and self.lenient) or fold(cell) in self._missing else value
            for cell, value in zip(found, values, strict=True)
        ]

    @cached_property
    def usual(self) -> tuple[float, float]:
        """The finite bounds beyond which a value is far from those of training."""
        margin, most = FAR * (self.high - self.low), sys.float_info.max
        return max(self.low - margin, -most), min(self.high + margin, most)

    def is_far(self, value: float | None) -> bool:
        return value is None or not self.usual[0] <= value <= self.usual[1]


@dataclass(frozen=True)
class NumberColumn(Measured):
    kind: str = "number"
    decimal: str = "."  # settles cells such as 1,234 where nothing else does
    codes: Sequence[float] = ()  # numbers that stand for a gap, such as -200

    features = ("value",)

    def gather(self, series: Any) -> batch.Batch:
        return batch.numbers(series)

    def read(self, found: Sequence[Any], mark: str | None = None) -> list[float | None]:
        readings = [cells.number_readings(cell) for cell in found]
        mark = mark or cells.shown_mark(readings)
        values = [self._choose(pair, mark) for pair in readings]
        if (self.low, self.high) == (0, 1) and None in values:
            words = (cells.BOOLEANS.get(fold(cell)) for cell in found)
            values = [w if v is None else v for v, w in zip(values, words, strict=True)]
        return self._excuse(found, values)

    def _choose(self, readings: cells.Readings, mark: str | None) -> float | None:
        value = cells.choose(readings, (mark or self.decimal) == ",")
        if mark is None and cells.is_ambiguous(readings) and self.is_far(value):
            # A file in another dialect: the readings differ a thousandfold, and only one fits.
            other = cells.choose(readings, self.decimal != ",")
            return value if self.is_far(other) else other
        return value

    def show(self, value: float) -> str:
        return readable(value)


@dataclass(frozen=True)
class DateColumn(Measured):
    kind: str = "date"
    parts: str = "date"  # "date", "time" or "datetime"
    day_first: bool = False
    features: Sequence[str] = ("trend",)

    codes = ()

    def gather(self, series: Any) -> batch.Batch:
        # Declared gaps, such as 9999-12-31, are matched by their text.
        plain = self.parts != "time" and not self.missing
        return batch.moments(series) if plain else batch.distinct(series)

    def read(self, found: Sequence[Any], mark: str | None = None) -> list[float | None]:
        if self.parts == "time":
            return self._excuse(found, [dates.time_of_day(cell) for cell in found])
        readings = [dates.date_readings(cell) for cell in found]
        shown = shown_day_first(readings)
        day_first = self.day_first if shown is None else shown
        return self._excuse(found, [cells.choose(pair, day_first) for pair in readings])

    def show(self, value: float) -> str:
        return dates.iso(value, self.parts)


def shown_day_first(readings: Sequence[dates.Readings]) -> bool | None:
    """The order that the cells with only one reading use, if they all agree."""
    orders = {month is None for month, day in readings if (month is None) != (day is None)}
    return orders.pop() if len(orders) == 1 else None


@dataclass(frozen=True)
class CategoryColumn:
    name: str
    kind: str = "category"
    missing: Sequence[str] = ()
    boolean: bool = False
    levels: Sequence[str] = field(default=(), repr=False)  # keys, commonest first; "" is a gap
    complete: bool = True  # False if training had levels too rare to keep

    def key(self, cell: Any) -> str:
        key = cells.label_key(cell, self.boolean)
        return "" if key in self.missing else key

    def code(self, cell: Any) -> int:
        return self.code_of_key(self.key(cell))

    def code_of_key(self, key: str) -> int:
        return self._codes.get(key, 0)

    @cached_property
    def _codes(self) -> dict[str, int]:
        codes = {level: code for code, level in enumerate(self.levels, 1)}
        for stand_in in _UNDECLARED:
            if stand_in in codes:
                return dict.fromkeys(_UNDECLARED, codes[stand_in]) | codes
        return codes


Column = NumberColumn | DateColumn | CategoryColumn
KINDS: dict[str, type[Column]] = {
    "number": NumberColumn,
    "date": DateColumn,
    "category": CategoryColumn,
}


def without_gaps(column: NumberColumn | DateColumn, values: np.ndarray) -> np.ndarray:
    """Turns infinities and the column's missing-value codes into NaN, in place."""
    values[np.isinf(values)] = np.nan
    for code in column.codes:
        values[values == code] = np.nan
    return values


def features_of(column: NumberColumn | DateColumn, values: np.ndarray) -> list[np.ndarray]:
    if isinstance(column, NumberColumn):
        return [values]
    return [dates.calendar(values, feature) for feature in column.features]
