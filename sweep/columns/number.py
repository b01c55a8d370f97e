"""Columns of numbers: how one is recognised and parsed."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..messages import as_typed, listed, quoted, readable
from .cells import (
    BOOLEANS,
    Cells,
    Readings,
    arrow_text,
    cast_all,
    choose,
    holds,
    is_ambiguous,
    mostly_readable,
)
from .column import Detected, Fitted, MeasuredColumn
from .durations import are_durations, duration_seconds, has_short_clocks
from .names import normalised
from .number_cells import number_readings, shared_unit, unit_of
from .oddities import Oddity
from .options import Choice

if TYPE_CHECKING:
    from .dialect import Dialect

# V57 or 85123A. A last K, M or B is left out, since it makes an amount: 250K.
_LETTERED_CODE = re.compile(r"\s*([A-Z]{1,3}[-.]?\d[\d.]*|\d{3,}[AC-JLN-Z])\s*")
# What Arrow may convert, since it reads these as `number_readings` does.
_PLAIN_WHOLE, _PLAIN_WITH_POINT = r"^-?\d+$", r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"


@dataclass(frozen=True)
class NumberColumn(MeasuredColumn):
    kind: str = "number"
    decimal: str = "."  # settles cells such as 1,234 where nothing else does
    guessed: bool = False  # no training cell showed the decimal mark, though some had marks
    whole: bool = False  # training had only whole numbers
    fractions: bool = False  # 12% is 0.12, not 12
    unit: str = ""  # may follow a number, as in 12 kg
    codes: Sequence[float] = ()  # numbers that stand for a gap, such as -200
    other_units: Sequence[str] = ()  # that a few training cells had; such a cell is a gap
    duration: bool = False  # in seconds, from cells such as 2h 50m
    short_clocks: bool = False  # and such as 45:30
    # Where whole numbers act like codes, a network gets both views. These are commonest first.
    levels: Sequence[int] = field(default=(), repr=False)
    n_common: int = 0  # of the levels

    json_types = ("number",)
    feature_names = ("value",)

    @property
    def gap_codes(self) -> Sequence[float]:
        return self.codes

    @cached_property
    def usual_range(self) -> tuple[float, float]:
        least, most = super().usual_range
        return max(least, 0) if self.low >= 0 else least, most

    def parse(self, cells: Any, dialect: "Dialect", first_row: int, oddities: list[Oddity]) -> Any:
        if isinstance(cells, list) and not self.codes:
            # Ordinary JSON numbers are values already. NumPy's overhead would slow a server down.
            least, most = self.usual_range
            for cell in cells:
                if cell is not None and not (type(cell) in (int, float) and least <= cell <= most):
                    break
            else:
                return cells
        return super().parse(cells, dialect, first_row, oddities)

    def read(
        self, column: Any, dialect: "Dialect", oddities: list[Oddity]
    ) -> tuple[Cells, list[float | None]]:
        mark = self.decimal if self.fixed else dialect.decimal.chosen_for(column)
        # "1.234" is a little over 1, unless something points to decimal commas.
        trusts_points = mark == "." or "," not in (mark, self.decimal, dialect.likely_decimal)
        cells = _convert_plain_cells(column, trusts_points)

        def value_of(cell: Any) -> float | None:
            seconds = duration_seconds(cell, self.short_clocks) if self.duration else None
            if seconds is not None:
                return seconds
            readings = number_readings(cell, self.unit)
            if mark is None and is_ambiguous(readings) and ("," in cell or not trusts_points):
                return self._settle(cell, readings, dialect)
            return choose(readings, mark == ",")

        values = list(map(value_of, cells.distinct))
        if self.fractions:
            values = _as_fractions(cells, values)
        for place, cell in enumerate(cells.distinct if None in values else ()):
            if values[place] is None and self._is_0_or_1:
                values[place] = BOOLEANS.get(normalised(cell))
            elif values[place] is None and unit_of(cell) in self.other_units:
                values[place] = math.nan
        oddities += self._oddities(column, cells, dialect)
        return cells, values

    @property
    def _is_0_or_1(self) -> bool:
        return self.whole and self.low >= 0 and self.high <= 1

    def _oddities(self, column: Any, cells: Cells, dialect: "Dialect") -> Iterator[Oddity]:
        if self.other_units and (units := set(map(unit_of, cells.distinct)) & {*self.other_units}):
            text = f"cells in {listed(sorted(units))}, not {quoted(self.unit)}, are missing values."
            yield self.oddity("cells in another unit", text)
        if not self._is_0_or_1 and _has_booleans(column, cells):
            text = "true and false are read as 1 and 0, but training had amounts here."
            yield self.oddity("true or false for an amount", text)
        mark = dialect.decimal.shown_for(column)
        if mark not in (None, self.decimal) and not self.fixed:
            # Arrow has converted the cells with points, so only commas can be checked for a doubt.
            readings = (number_readings(cell, self.unit) for cell in cells.distinct)
            if mark == "." or any(map(is_ambiguous, readings)):
                text = f'this file is read with the decimal mark "{mark}", unlike training.'
                yield self.oddity("another decimal mark than in training", text)

    def _settle(self, cell: str, readings: Readings, dialect: "Dialect") -> float | None:
        """Reads 1,234 or 1.234 where its column shows no decimal mark."""
        # The two readings differ a thousandfold, so often only one is like the training values.
        low, high = min(self.low / 10, self.low * 10), max(self.high / 10, self.high * 10)
        divisor = 100 if self.fractions and "%" in cell else 1
        fitting = [
            value
            for value in readings
            if value is not None
            and low <= value / divisor <= high
            and not (self.whole and value % 1)
        ]
        if len(fitting) == 1:
            return fitting[0]
        mark = self.decimal if self.guessed else dialect.likely_decimal or self.decimal
        return readings[mark == ","]

    def fit_sample(self, known: np.ndarray) -> Fitted:
        whole = bool((known == np.floor(known)).all())
        fractions = self.fractions or (not whole and max(-self.low, self.high) <= 1)
        median = float(known[len(known) // 2])
        typical = round(median) if whole and abs(median) < 2**53 else median
        return Fitted(replace(self, whole=whole, fractions=fractions), typical, known)

    def to_numbers(self, values: np.ndarray) -> list[np.ndarray]:
        return [values]

    @property
    def n_codes(self) -> int:
        return len(self.levels) + 1 if self.levels else 0

    @property
    def n_common_codes(self) -> int:
        return self.n_common + 1

    @cached_property
    def level_codes(self) -> dict[float, int]:
        return {level: code for code, level in enumerate(self.levels, 1)}

    def to_codes(self, values: Any) -> Any:
        numbers = values if isinstance(values, list) else values.tolist()
        return [self.level_codes.get(number, 0) for number in numbers]

    def show(self, value: float) -> str:
        return readable(value)

    def describe(self, detected: Detected) -> dict[str, Any]:
        (low, high), known = detected.bounds, detected.values[~detected.gaps]
        could_overflow = max(-low, high) > 1e290
        mean = (known / len(known)).sum() if could_overflow else known.mean()
        return {"mean": float(mean), "min": low, "max": high}


def detect_numbers(
    series: Any, sample: list[Any], choice: Choice, dialect: "Dialect"
) -> Detected | None:
    """`sample` has some of the filled cells."""
    is_forced = choice.kind is not None
    unit = shared_unit(sample, least_share=0 if is_forced else 0.8)
    # Where one unit is on every cell, as in 3 days, the numbers stay as they were written.
    is_duration = are_durations(sample) and not shared_unit(
        [cell for cell in sample if duration_seconds(cell) is not None], least_share=1
    )
    unit = "" if is_duration else unit
    if not (is_forced or unit or is_duration or mostly_readable(sample, number_readings)):
        return None
    shown, mark = dialect.decimal.from_cells.get(series.name), dialect.decimal.chosen_for(series)
    guess, notes = (None, []) if shown else _guess_mark(series, unit, dialect)
    if mark is not None:
        notes = []
    decimal = mark or guess or "."
    declared = {
        normalised(text): choose(number_readings(text), decimal == ",") for text in choice.missing
    }
    column = NumberColumn(
        series.name,
        missing=tuple(text for text, code in declared.items() if code is None or "%" in text),
        fixed=shown not in (None, decimal),
        decimal=decimal,
        guessed=guess is not None,
        unit=unit,
        duration=is_duration,
        short_clocks=is_duration and has_short_clocks(sample),
        codes=tuple(code for code in declared.values() if code is not None and np.isfinite(code)),
    )
    cells, values = column.read(series, dialect, [])
    if _are_fractions(cells, values):
        column, values = replace(column, fractions=True), _as_fractions(cells, values)
    malformed = [place for place, value in enumerate(values) if value is None]
    if not is_forced and _are_codes(cells, malformed, len(series)):
        return None
    if is_duration:
        notes.append(
            f"{quoted(series.name)} holds lengths of time, read as seconds. If they are labels, "
            f"add {as_typed('--category', series.name)}."
        )
    if unit and (others := sorted({unit_of(cells.distinct[place]) for place in malformed} - {""})):
        column = replace(column, other_units=tuple(others))
        notes.append(
            f"{quoted(series.name)} is in {quoted(unit)}. Cells in {listed(others)} are treated as "
            "missing; convert them to use them."
        )
    detected = column.accept(cells, values, is_forced)
    return detected and replace(detected, notes=notes + detected.notes)


def mixed_units_note(labels: Detected) -> list[str]:
    """For a column that became many labels only because its numbers are in several units."""
    units = list(map(unit_of, labels.spellings[:200]))
    if len(units) <= 20 or sum(map(bool, units)) < 0.9 * len(units) or len(set(units)) > 8:
        return []
    name = labels.column.name
    return [
        f"{quoted(name)} has numbers in {listed(sorted(set(units) - {''}))}, so it is read as "
        f"labels. Use one unit, or add {as_typed('--number', name)} to keep the commonest."
    ]


def _are_codes(cells: Cells, malformed: list[int], n_rows: int) -> bool:
    """Whether cells such as V57 recur among the numbers, which are then codes too, like 428."""
    lettered = [p for p in malformed if _LETTERED_CODE.fullmatch(str(cells.distinct[p]))]
    n_lettered = cells.counts()[lettered].sum() if lettered else 0
    return n_lettered >= max(2, 0.02 * n_rows) or n_lettered >= max(20, 0.005 * n_rows)


def _has_booleans(column: Any, cells: Cells) -> bool:
    if not isinstance(column, list) and column.dtype.kind == "b":
        return True
    return any(isinstance(cell, bool | np.bool_) for cell in cells.distinct)


def may_have_marks(series: Any) -> bool:
    """False if a quick look rules out any point or comma in the column's text."""
    text = arrow_text(series)
    return series.dtype.kind == "O" if text is None else holds(text, b".,")


def _convert_plain_cells(column: Any, trusts_points: bool) -> Cells:
    """Has Arrow convert the cells such as -12, and such as 1.234 if a point is the decimal mark."""
    if isinstance(column, list):
        return Cells.of(column)
    if column.dtype.kind in "iufb":
        return Cells.all_converted(column.to_numpy(np.float64, na_value=np.nan, copy=True))
    if (text := arrow_text(column)) is None:
        return Cells.of(column)
    import pyarrow.compute as pc

    if trusts_points or not holds(text, b"."):
        values = cast_all(text, "float64")
        if values is not None:
            return Cells.all_converted(np.require(values, requirements="W"))
    pattern = _PLAIN_WITH_POINT if trusts_points else _PLAIN_WHOLE
    if not pc.any(pc.match_substring_regex(pc.utf8_trim_whitespace(text[:500]), pattern)).as_py():
        return Cells.of(column)
    text = pc.utf8_trim_whitespace(text)
    is_plain = pc.match_substring_regex(text, pattern).fill_null(False)
    converted = pc.if_else(is_plain, text, None).cast("float64").to_numpy().copy()
    left_over = np.flatnonzero(~is_plain.to_numpy())
    return replace(Cells.of(column.iloc[left_over]), converted=converted, left_over=left_over)


def _are_fractions(cells: Cells, values: list[float | None]) -> bool:
    """Whether 12% is 0.12, as a spreadsheet holds it. Beside a bare 13, it is 12."""
    has_sign = [isinstance(cell, str) and "%" in cell for cell in cells.distinct]
    if not any(has_sign):
        return False
    bare = cells.per_row([None if sign else v for sign, v in zip(has_sign, values, strict=True)])
    return not (np.abs(bare[np.isfinite(bare)]) > 1).any()


def _as_fractions(cells: Cells, values: list[float | None]) -> list[float | None]:
    """Divides the cells with a per cent sign by 100, in decimal, so that 1.1% is just 0.011."""
    return [
        float(Decimal(repr(value)).scaleb(-2))
        if value and isinstance(cell, str) and "%" in cell
        else value
        for cell, value in zip(cells.distinct, values, strict=True)
    ]


def _guess_mark(series: Any, unit: str, dialect: "Dialect") -> tuple[str | None, list[str]]:
    """For a column whose every mark is followed by three digits: the decimal mark, and a note."""
    if not may_have_marks(series):
        return None, []
    cells = _convert_plain_cells(series, trusts_points=False)
    readings = [number_readings(cell, unit) for cell in cells.distinct]
    doubtful = [place for place, pair in enumerate(readings) if is_ambiguous(pair)]
    if not doubtful:
        return None, []
    example = str(cells.distinct[doubtful[0]]).strip()
    written, other = (",", ".") if "," in example else (".", ",")
    values = cells.per_row([pair[0] for pair in readings])
    n_doubtful = int(cells.counts()[doubtful].sum())
    n_without_mark = np.count_nonzero(np.isfinite(values) & (values != 0)) - n_doubtful
    # With three fixed decimals every number would have a mark. With trailing zeros trimmed, one of
    # 30 numbers would have fewer decimals. So if neither holds, the marks group thousands.
    groups_thousands = n_without_mark > 0 and len(doubtful) >= 30
    is_money = re.search(r"[$£¥€]", example) is not None
    is_european = dialect.likely_decimal == ","
    if written == "." and not (is_european or groups_thousands or "€" in example):
        return ".", []
    if groups_thousands or is_money:
        mark = other
        if (groups_thousands and is_money) or mark == dialect.decimal.file_wide:
            return mark, []
    elif written == ".":
        mark = "," if dialect.decimal.file_wide == "," and dialect.separator != "," else "."
    else:
        mark = "," if is_european else "."
    value = choose(readings[doubtful[0]], mark == ",")
    fix = as_typed("--decimal-point" if mark == "," else "--decimal-comma", series.name)
    return mark, [
        f"{quoted(series.name)} is ambiguous: {quoted(example)} could have a decimal mark or a "
        f"thousands separator. It is read as {value:g}; if that is wrong, add {fix}."
    ]
