"""Columns of numbers: what a cell means, how such a column is recognised, and how it is parsed."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ..messages import as_typed, quoted, readable
from .cells import (
    BOOLEANS,
    GAPS,
    INFINITIES,
    NOT_NUMBERS,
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
from .names import normalised
from .options import Choice

if TYPE_CHECKING:
    from .dialect import Dialect

MARKS = (".", ",")  # the decimal mark of each of a cell's two readings
_CURRENCY = (
    r"(?:(?:US|R|C|A|NZ|HK)?\$|[£¥¢\u20a0-\u20bf]|zł|Kč|kr\.?|Rs\.?"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN)"
)
_DRESSED = re.compile(
    rf"(?P<before>[-+(]?\s*{_CURRENCY}?\s*[-+(]?)\s*"
    r"(?P<digits>[.,]?\d(?:[\d.,'\s]*\d)?[.,]?)(?P<power>[eE][-+]?\d+)?"
    rf"\s*(?P<after>\)?\s*(?:%|{_CURRENCY})?\s*[-)]?)"
)
# Digits as each decimal mark allows them. Groups of two are Indian: 12,34,567.
_WRITTEN_WITH = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}'\s]\d\d\d?)*[{group}'\s]\d{{3}})(?:[{mark}]\d*)?"
    )
    for mark, group in (".,", ",.")
}
_NOT_DIGITS = {".": re.compile(r"[^\d.]"), ",": re.compile(r"[^\d,]")}
_TO_ASCII = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},  # full-width forms
    **{0x2212: "-", 0x2013: "-", 0x2019: "'", 0x200B: None, 0xFEFF: None},
}
_WITH_UNIT = re.compile(r"[-+]?[\d.,]+(?: ?([^\W\d]{2}[\w/]*|°[CF]?)| ([^\W\d][\w/]*))")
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

    json_types = ("number",)
    feature_names = ("value",)

    @property
    def gap_codes(self) -> Sequence[float]:
        return self.codes

    def parse(self, cells: Any, dialect: "Dialect", first_row: int, warnings: list[str]) -> Any:
        if isinstance(cells, list) and not self.codes:
            # Ordinary JSON numbers are values already. NumPy's overhead would slow a server down.
            least, most = self.usual_range
            for cell in cells:
                if cell is not None and not (type(cell) in (int, float) and least <= cell <= most):
                    break
            else:
                return cells
        return super().parse(cells, dialect, first_row, warnings)

    def read(
        self, column: Any, dialect: "Dialect", warnings: list[str]
    ) -> tuple[Cells, list[float | None]]:
        mark = self.decimal if self.fixed else dialect.decimal.chosen_for(column)
        # "1.234" is a little over 1, unless something points to decimal commas.
        trusts_points = mark == "." or "," not in (mark, self.decimal, dialect.likely_decimal)
        cells = _convert_plain_cells(column, trusts_points)

        def value_of(cell: Any) -> float | None:
            readings = number_readings(cell, self.unit)
            if mark is None and is_ambiguous(readings) and ("," in cell or not trusts_points):
                return self._settle(cell, readings, dialect)
            return choose(readings, mark == ",")

        values = list(map(value_of, cells.distinct))
        if self.fractions:
            values = _as_fractions(cells, values)
        if self.whole and self.low >= 0 and self.high <= 1 and None in values:  # yes for 1
            pairs = zip(cells.distinct, values, strict=True)
            values = [
                BOOLEANS.get(normalised(cell)) if value is None else value for cell, value in pairs
            ]
        return cells, values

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
    unit, is_forced = shared_unit(sample), choice.kind is not None
    if not (is_forced or unit or mostly_readable(sample, number_readings)):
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
        codes=tuple(code for code in declared.values() if code is not None and np.isfinite(code)),
    )
    cells, values = column.read(series, dialect, [])
    if _are_fractions(cells, values):
        column, values = replace(column, fractions=True), _as_fractions(cells, values)
    detected = column.accept(cells, values, is_forced)
    return detected and replace(detected, notes=notes + detected.notes)


def number_readings(cell: object, unit: str = "") -> Readings:
    """The cell's value if the decimal mark is a point, and if it is a comma."""
    if not isinstance(cell, str) and isinstance(cell, float | Real | Decimal | np.bool_):
        try:
            return float(cell), float(cell)
        except OverflowError:
            return math.inf, math.inf
    if isinstance(cell, timedelta):
        return cell.total_seconds(), cell.total_seconds()
    if not isinstance(cell, str):
        return (math.nan, math.nan) if cell is None or normalised(cell) in GAPS else (None, None)
    text = (cell if cell.isascii() else cell.translate(_TO_ASCII)).strip().rstrip("\0")
    if unit and text != unit:
        text = text.removesuffix(unit).rstrip()
    if text.startswith(("'", '="')):  # how spreadsheets keep a cell from being reformatted
        text = text.strip("='\"")
    parts = _DRESSED.fullmatch(text) if len(text) < 400 else None
    if parts is None:
        word = text.lower()
        if word in INFINITIES:
            return math.inf, math.inf
        # Accounting formats write zero as a currency sign and a dash.
        if word != "-" and re.fullmatch(rf"{_CURRENCY}\s*-|-\s*{_CURRENCY}", text):
            return 0.0, 0.0
        return (math.nan, math.nan) if word in NOT_NUMBERS else (None, None)
    before, digits, power, after = parts.groups("")
    signs = before + after
    if signs.count("(") != signs.count(")") or signs.count("-") > 1:
        return None, None
    sign = "-" if "-" in signs or "(" in signs else ""
    point, comma = (
        float(sign + _NOT_DIGITS[mark].sub("", digits).replace(",", ".") + power)
        if _WRITTEN_WITH[mark].fullmatch(digits)
        else None
        for mark in ".,"
    )
    return point, comma


def shared_unit(sample: list[Any]) -> str:
    """The "kg" of a column in which nearly every cell is like "12 kg"."""
    if not sample or not isinstance(sample[0], str) or not _WITH_UNIT.fullmatch(sample[0].strip()):
        return ""
    found = (_WITH_UNIT.fullmatch(str(cell).strip()) for cell in sample)
    units = [parts[1] or parts[2] for parts in found if parts]
    shared = len(set(units)) == 1 and len(units) >= 0.9 * len(sample)
    return units[0] if shared and units[0].lower() not in ("am", "pm", "th") else ""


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
