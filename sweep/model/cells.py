"""What one cell means as a number or as a label. Training and every way to predict come here."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from decimal import Decimal
from numbers import Real

import numpy as np

from .names import fold

# No value, in a column of any kind.
GAPS = frozenset({"", "?", "null", "nan", "nat", "<na>", "#n/a", "#na", "#nv", "\\n"})
# No value where a number or a date belongs, but possibly a real category.
NOT_NUMBERS = GAPS | {
    *("na", "n/a", "n.a.", "none", "nil", "missing", "-", "--", ".", "..", "\u2013", "\u2014"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}
INFINITIES = frozenset(s + word for s in ("", "+", "-") for word in ("inf", "infinity", "\u221e"))
BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1", "wahr", "vrai", "ja"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0", "falsch", "faux", "nein"), False),
}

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
_WHOLE = re.compile(r"([-+]?)0*(\d+)(?:[.,]0{0,2})?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_FRACTION = re.compile(r"[-+]?\d{0,15}[.,]\d+")

# A cell's value if its decimal mark is a point, and if it is a comma. None where it cannot be.
Readings = tuple[float | None, float | None]


def is_null(cell: object) -> bool:
    return cell is None or (not isinstance(cell, str) and fold(cell) in GAPS)


def number_readings(cell: object, unit: str = "") -> Readings:
    """Both readings of a cell. A gap is NaN in both, and text that is no number is None in both."""
    if not isinstance(cell, str) and isinstance(cell, float | Real | Decimal | np.bool_):
        try:
            return float(cell), float(cell)
        except OverflowError:
            return math.inf, math.inf
    if isinstance(cell, timedelta):
        return cell.total_seconds(), cell.total_seconds()
    if not isinstance(cell, str):
        return (math.nan, math.nan) if is_null(cell) else (None, None)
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


def shown_mark(readings: Iterable[Readings]) -> str | None:
    """The decimal mark that most of the cells with only one reading use."""
    lead = sum((comma is None) - (point is None) for point, comma in readings)
    return None if lead == 0 else "." if lead > 0 else ","


def is_ambiguous(readings: Readings) -> bool:
    point, comma = readings
    return point is not None and comma is not None and abs(point - comma) > 0


def choose(readings: tuple[float | None, float | None], second: bool) -> float | None:
    """The preferred one of two readings, or else the only one."""
    return readings[not second] if readings[second] is None else readings[second]


def as_fractions(found: Sequence[object], values: list[float | None]) -> list[float | None]:
    """Divides the cells with a per cent sign by 100, in decimal, so that 1.1% is just 0.011."""
    return [
        float(Decimal(repr(value)).scaleb(-2))
        if value and isinstance(cell, str) and "%" in cell
        else value
        for cell, value in zip(found, values, strict=True)
    ]


def label_key(cell: object) -> str:
    """One spelling for every way to write a label: 7, 7.0 and " 07" are "7". A gap is ""."""
    if isinstance(cell, str) and cell.isascii() and cell.isalnum():
        key = cell.lower()  # the same as folding it, and there may be 100,000 of these
    else:
        key = "" if cell is None else fold(cell)
    if key in GAPS:
        return ""
    if key[0].isalpha():
        return key
    if _GROUPED.fullmatch(key):
        key = key.replace(",", "")
    if whole := _WHOLE.fullmatch(key):
        return ("-" if whole[1] == "-" and whole[2] != "0" else "") + whole[2]
    if _FRACTION.fullmatch(key):
        return repr(float(key.replace(",", "."))).removesuffix(".0")
    return key
