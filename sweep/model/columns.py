"""The decisions about one column, which turn its cells into values in training and ever after."""

import hashlib
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from . import batch, cells, dates
from .names import fold, quoted, readable
from .spreadsheets import as_text

HINTS = "sweep.hints"  # the key of a frame's attrs that holds, as JSON, a Hint per column
_UNDECLARED = ("", "na", "n/a", "none")  # pandas and R turn these into one another


class Hint(NamedTuple):
    """How a file for prediction writes a column. Each is ".", ",", "day", "month" or None."""

    sure: str | None = None  # from an option, or from the column's other cells
    likely: str | None = None  # from the other columns


NO_HINT = Hint()


def digest(cell: Any) -> str:
    """Recognises a cell without holding it: a stray remark among numbers may be private."""
    return f"sha256:{hashlib.sha256(fold(cell).encode(errors='replace')).hexdigest()[:8]}"


@dataclass(frozen=True)
class Measured:
    """What number and date columns share."""

    name: str
    missing: Sequence[str] = ()  # what the user declared, and a `digest` of each malformed cell
    lenient: bool = False  # training had too many malformed cells to list, so any is a gap
    fixed: bool = False  # the user chose the decimal mark or day order, against what cells show
    low: float = -math.inf
    high: float = math.inf

    @cached_property
    def usual(self) -> tuple[float, float]:
        """The training range, tripled, and finite. A value beyond it earns a warning."""
        margin, most = self.high - self.low, sys.float_info.max
        return max(self.low - margin, -most), min(self.high + margin, most)

    @cached_property
    def _missing(self) -> frozenset[str]:
        return frozenset(self.missing)

    def excuse(self, found: Sequence[Any], values: list[float | None]) -> list[float | None]:
        """Turns the cells that are known to mean nothing into gaps."""
        if not self.missing and not self.lenient:
            return values
        pairs = zip(found, values, strict=True)
        return [math.nan if self._means_nothing(*pair) else pair[1] for pair in pairs]

    def _means_nothing(self, cell: Any, value: float | None) -> bool:
        if fold(cell) in self._missing:
            return True
        return value is None and (self.lenient or digest(cell) in self._missing)


@dataclass(frozen=True)
class NumberColumn(Measured):
    kind: str = "number"
    decimal: str = "."  # settles cells such as 1,234 where nothing else does
    guessed: bool = False  # no training cell showed the decimal mark, though some had marks
    whole: bool = False  # training had only whole numbers
    fractions: bool = False  # 12% is 0.12, not 12
    unit: str = ""  # may follow a number, as in 12 kg
    codes: Sequence[float] = ()  # numbers that stand for a gap, such as -200

    features = ("value",)

    def gather(self, series: Any) -> batch.Batch:
        return batch.distinct(series) if self.fixed else batch.numbers(series)

    def read(self, found: Sequence[Any], hint: Hint, warnings: list[str]) -> list[float | None]:
        """A value for each cell: NaN for a gap, None for text that is no number."""
        readings = [cells.number_readings(cell, self.unit) for cell in found]
        mark = hint.sure if hint.sure in (".", ",") else cells.shown_mark(readings)
        mark = self.decimal if self.fixed else mark
        values = [
            self._settle(cell, pair, hint.likely)
            if mark is None and cells.is_ambiguous(pair)
            else cells.choose(pair, mark == ",")
            for cell, pair in zip(found, readings, strict=True)
        ]
        if self.fractions:
            values = cells.as_fractions(found, values)
        values = self.excuse(found, values)
        if self.whole and self.low >= 0 and self.high <= 1 and None in values:
            words = (cells.BOOLEANS.get(fold(cell)) for cell in found)
            values = [w if v is None else v for v, w in zip(values, words, strict=True)]
        return values

    def show(self, value: float) -> str:
        return readable(value)

    def _settle(self, cell: str, readings: cells.Readings, likely: str | None) -> float | None:
        """Reads 1,234 or 1.234, which may come from a file in another dialect than training's."""
        if "," not in cell and "," not in (self.decimal, likely):
            return readings[0]  # "1.234" is 1.234 unless something points to decimal commas
        # The two readings differ a thousandfold, so often only one is like the training values.
        low, high = min(self.low / 10, self.low * 10), max(self.high / 10, self.high * 10)
        unit = 100 if self.fractions and "%" in cell else 1
        fitting = [
            value
            for value in readings
            if value is not None and low <= value / unit <= high and not (self.whole and value % 1)
        ]
        if len(fitting) == 1:
            return fitting[0]
        mark = likely if likely in (".", ",") and not self.guessed else self.decimal
        return readings[mark == ","]


@dataclass(frozen=True)
class DateColumn(Measured):
    kind: str = "date"
    parts: str = "date"  # "date", "time" or "datetime"
    order: str | None = None  # "day" or "month" first; None if training had no 01/02/2024
    features: Sequence[str] = ("trend",)

    codes = ()

    def gather(self, series: Any) -> batch.Batch:
        # Declared gaps, such as 9999-12-31, are matched by their text.
        plain = self.parts != "time" and not self.missing
        return batch.moments(series) if plain else batch.distinct(series)

    def read(self, found: Sequence[Any], hint: Hint, warnings: list[str]) -> list[float | None]:
        """Seconds for each cell: NaN for a gap, None for text that is no date."""
        if self.parts == "time":
            return self.excuse(found, [dates.time_of_day(cell) for cell in found])
        readings = [dates.date_readings(cell) for cell in found]
        sure = hint.sure if hint.sure in dates.ORDERS else dates.shown_order(readings)
        order = self.order if self.fixed else sure or self.order
        if order is None and any(doubts := list(map(cells.is_ambiguous, readings))):
            cell = found[doubts.index(True)]
            order = hint.likely if hint.likely in dates.ORDERS else dates.usual_order(cell)
            warnings.append(
                f"Column {quoted(self.name)}: {quoted(cell)} is ambiguous, and is read {order} "
                "first. Dates written as 2024-01-31 leave no doubt."
            )
        return self.excuse(found, [cells.choose(pair, order == "day") for pair in readings])

    def show(self, value: float) -> str:
        return dates.iso(value, self.parts)


@dataclass(frozen=True)
class CategoryColumn:
    name: str
    kind: str = "category"
    missing: Sequence[str] = ()
    boolean: bool = False
    levels: Sequence[str] = field(default=(), repr=False)  # keys, commonest first; "" is a gap
    complete: bool = True  # False if training had levels too rare to keep

    def key(self, cell: Any) -> str:
        key = cells.label_key(cell)
        if key in self.missing:
            return ""
        return str(cells.BOOLEANS.get(key, key)).lower() if self.boolean else key

    @cached_property
    def codes(self) -> dict[str, int]:
        """The code of each known key, from 1."""
        codes = {level: code for code, level in enumerate(self.levels, 1)}
        # A label such as "=a" has a mark before it in the CSV files that we write.
        codes |= {as_text(key): code for key, code in codes.items() if as_text(key) not in codes}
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
    return dates.calendar(values, column.features)
