"""What one cell means as a date or a time of day, in seconds since 1970 or since midnight."""

import math
import re
from datetime import UTC, datetime, time
from functools import lru_cache

from .cells import NOT_NUMBERS, Readings
from .spellings import label_key

DAY = 86_400
ORDERS = ("month", "day")  # which comes first, in the order of a cell's readings
_EPOCH = datetime(1970, 1, 1)
_COUNTS = (  # the range that a number stands for a date in, its unit, and its zero, in seconds
    (20_000, 70_000, DAY, -25_569 * DAY),  # spreadsheet serials, 1954 to 2091
    (3e8, 4e9, 1, 0),  # Unix time, 1979 to 2096
    (3e11, 4e12, 1e-3, 0),  # the same in milliseconds
)
_CLOCK = r"(\d\d?)(?:[:.h](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?)?\s*(?:([ap])\.?m\.?)?"
_TIME = re.compile(_CLOCK, re.I)
_ISO = re.compile(r"\d{4}-\d\d-\d\d|(?:19|20)\d{6}(?:T|$)")
_NUMERIC = re.compile(r"(\d{4}|\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)\.?(?:[,\sT]+(.+))?")
_MONTHLY = re.compile(r"([12]\d{3})[-/M](\d\d?)|(\d\d?)[-/]([12]\d{3})")
_QUARTERLY = re.compile(r"([12]\d{3})[- ]?Q([1-4])|Q([1-4])[- ]([12]\d{3})")
_WEEKLY = re.compile(r"\d{4}-\d\d-\d\d/\d{4}-\d\d-\d\d")  # as pandas writes a week
_WORDY = re.compile(r"(?<![a-z])(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*", re.I)
_TRAILING_TIME = re.compile(r"(.+?),?\s+(\d\d?:\d\d(?::\d\d)?(?:\s*[ap]m)?)", re.I)


def text_of(cell: object) -> str:
    return (cell if isinstance(cell, str) else label_key(cell).upper()).strip()


def date_readings(cell: object) -> Readings:
    """The cell's value if the month comes first, and if the day does."""
    text = text_of(cell)
    if text.lower() in NOT_NUMBERS or text.startswith("0000-00-00"):
        return math.nan, math.nan
    if len(text) > 60:
        return None, None
    if _WEEKLY.fullmatch(text):
        text = text[:10]
    if parts := _QUARTERLY.fullmatch(text):
        return _days(parts[1] or parts[4], str(3 * int(parts[2] or parts[3]) - 2), "1")
    if _ISO.match(text):
        try:
            seconds = _seconds(datetime.fromisoformat(text))
            return seconds, seconds
        except ValueError, OverflowError:
            pass  # it may still be 2024-01-31 9:30 PM
    if parts := _NUMERIC.fullmatch(text):
        a, _, b, c, clock = parts.groups()
        offset = _clock_with_zone(clock) if clock else 0.0
        first, second = _days(a, b, c)
        if offset is None:
            return None, None
        return (
            None if first is None else first + offset,
            None if second is None else second + offset,
        )
    if parts := _MONTHLY.fullmatch(text):
        return _days(parts[1] or parts[4], parts[2] or parts[3], "1")
    if re.fullmatch(r"\d+(\.\d+)?", text) and (count := counted_from(float(text))):
        return (round(float(text) * count[0] + count[1], 3),) * 2
    named = _with_month_name(text) if _WORDY.search(text) else None
    return named, named


def counted_from(number: float) -> tuple[float, float] | None:
    """The unit and the zero, if this number could be a count of days or seconds up to a date."""
    return next(((unit, zero) for low, high, unit, zero in _COUNTS if low <= number < high), None)


def time_of_day(cell: object) -> float | None:
    """Seconds since midnight; NaN for a gap; None for anything else."""
    text = (cell.replace(tzinfo=None).isoformat() if isinstance(cell, time) else str(cell)).strip()
    if text.lower() in NOT_NUMBERS:
        return math.nan
    parts = _TIME.fullmatch(text)
    # 18 and 18.30 are numbers; 18:30, 18.30.00 and 6 pm are times.
    if parts is None or not (parts[3] or parts[4] or ":" in text or "h" in text):
        return None
    hour, minute, second = (
        int(parts[1]),
        int(parts[2] or 0),
        float((parts[3] or "0").replace(",", ".")),
    )
    if parts[4]:
        hour = hour % 12 + 12 * (parts[4].lower() == "p") if hour <= 12 else 99
    seconds = hour * 3600 + minute * 60 + second
    return seconds if minute < 60 and second < 61 and seconds <= DAY else None


def _seconds(moment: datetime) -> float:
    if moment.tzinfo is not None:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return (moment - _EPOCH).total_seconds()


@lru_cache(maxsize=4096)
def _days(a: str, b: str, c: str) -> Readings:
    def midnight(year: int, month: str, day: str) -> float | None:
        try:
            return _seconds(datetime(year, int(month), int(day)))
        except ValueError:
            return None

    if len(a) == 4:
        return (midnight(int(a), b, c),) * 2 if len(c) <= 2 else (None, None)
    if len(c) == 1:
        return None, None
    year = _full_year(int(c)) if len(c) == 2 else int(c)
    return midnight(year, a, b), midnight(year, b, a)


def _full_year(year: int) -> int:
    """Fixed, not counted from today, so that a stored model never changes its mind."""
    return year + (2000 if year < 50 else 1900)


@lru_cache(maxsize=4096)
def _clock_with_zone(text: str) -> float | None:
    seconds = time_of_day(text)
    if seconds is None and ":" in text:
        return _parsed("1970-01-01 " + text)
    return seconds


def _with_month_name(text: str) -> float | None:
    # Taking the time off first lets many timestamps share one slow parse of their date.
    parts = _TRAILING_TIME.fullmatch(text)
    day, clock = (_parsed(parts[1]), time_of_day(parts[2])) if parts else (_parsed(text), 0.0)
    return None if day is None or clock is None else day + clock


@lru_cache(maxsize=4096)
def _parsed(text: str) -> float | None:
    from dateutil import parser

    try:
        moment = parser.parse(text, default=datetime(4, 1, 1), tzinfos=lambda _, offset: offset)
        if moment.year == 4:  # "March" and "3 May" name no year, so they are labels
            return None
        if str(moment.year) not in text:
            moment = moment.replace(year=_full_year(moment.year % 100))
        return _seconds(moment)
    except ValueError, OverflowError:
        return None
