"""What one cell means as a number, whatever its marks, signs, currency and unit."""

import math
import re
from collections import Counter
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from .cells import GAPS, INFINITIES, NOT_NUMBERS, Readings
from .names import normalised

MARKS = (".", ",")  # the decimal mark of each of a cell's two readings
_CURRENCY = (
    r"(?:(?:US|R|C|A|NZ|HK)?\$|[£¥¢\u20a0-\u20bf]|zł|Kč|kr\.?|Rs\.?"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN)"
)
# Digits and perhaps a point. The group matches if that point could separate thousands instead.
_SIMPLE = re.compile(r"-?(?:([1-9]\d{0,2}\.\d{3})|\d{1,20}(?:\.\d{1,20})?)")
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


def number_readings(cell: object, unit: str = "") -> Readings:
    """The cell's value if the decimal mark is a point, and if it is a comma."""
    if isinstance(cell, str) and (simple := _SIMPLE.fullmatch(cell)):  # most cells, so it is first
        if "." not in cell:
            return float(cell), float(cell)
        return float(cell), float(cell.replace(".", "")) if simple[1] else None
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
        text = text.removesuffix(unit if text.endswith(unit) else _singular(unit)).rstrip()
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


def shared_unit(sample: list[Any], least_share: float = 0.8) -> str:
    """The "kg" of a column in which this share of the cells are like "12 kg"."""
    if least_share and not any(map(unit_of, sample[:8])):
        return ""
    units = Counter(filter(None, map(unit_of, sample)))
    for unit in sorted(units, key=len, reverse=True):  # "1 year" counts for "years"
        if _singular(unit) != unit:
            units[unit] += units.pop(_singular(unit), 0)
    unit, n_cells = max(units.items(), key=lambda pair: pair[1], default=("", 0))
    is_shared = n_cells >= least_share * len(sample) and unit.lower() not in ("am", "pm", "th")
    return unit if is_shared else ""


def unit_of(cell: Any) -> str:
    parts = _WITH_UNIT.fullmatch(cell.strip()) if isinstance(cell, str) else None
    return parts[1] or parts[2] if parts else ""


def _singular(unit: str) -> str:
    return unit.removesuffix("s") if len(unit) > 2 else unit  # "ms" is not many of "m"
