"""Columns of dates and times: what a cell means, how such a column is recognised and parsed, and
the numbers that a network gets from it. A value is in seconds since 1970, or since midnight.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..messages import as_typed, quoted
from .category import label_key
from .cells import (
    NOT_NUMBERS,
    Cells,
    Readings,
    arrow_text,
    cast_all,
    choose,
    is_ambiguous,
    mostly_readable,
)
from .column import Detected, Fitted, MeasuredColumn
from .names import normalised
from .number import number_readings
from .options import Choice

if TYPE_CHECKING:
    from .dialect import Dialect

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
_WORDY = re.compile(r"(?<![a-z])(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*", re.I)
_TRAILING_TIME = re.compile(r"(.+?),?\s+(\d\d?:\d\d(?::\d\d)?(?:\s*[ap]m)?)", re.I)
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datum|datetime|timestamp)($|[\W_])|_at$)|[a-z]Date$")
_CYCLES = {  # the days that the rows must span before a cycle says more than the trend does
    "year": (366, ("year_sin", "year_cos")),
    "month": (62, ("month",)),
    "week": (7, ("week", "week_sin", "week_cos")),
    "day": (0, ("day", "day_sin", "day_cos")),
}


@dataclass(frozen=True)
class DateColumn(MeasuredColumn):
    kind: str = "date"
    parts: str = "date"  # "date", "time" or "datetime"
    order: str | None = None  # "day" or "month" first; None if training had no 01/02/2024
    features: Sequence[str] = ("trend",)

    json_types = ("string",)

    @property
    def feature_names(self) -> Sequence[str]:
        return self.features

    @property
    def expected(self) -> str:
        return "a time such as 18:30" if self.parts == "time" else "a date such as 2024-01-31"

    def read(
        self, column: Any, dialect: "Dialect", warnings: list[str]
    ) -> tuple[Cells, list[float | None]]:
        if self.parts == "time":
            cells = Cells.of(column)
            return cells, list(map(time_of_day, cells.distinct))
        cells, readings = self.both_readings(column)
        order = self.order if self.fixed else dialect.day_order.chosen_for(column) or self.order
        if order is None and (example := _first_ambiguous(cells, readings)):
            order = dialect.day_order.file_wide or _usual_order(example)
            warnings.append(
                f"Column {quoted(self.name)}: {quoted(example)} is ambiguous, and is read {order} "
                "first. Dates written as 2024-01-31 leave no doubt."
            )
        return cells, [choose(pair, order == "day") for pair in readings]

    def both_readings(self, column: Any) -> tuple[Cells, list[Readings]]:
        # Declared gaps, such as 9999-12-31, are matched by their text, so that must not be lost.
        cells = Cells.of(column) if self.missing else _convert_iso_cells(column)
        return cells, list(map(date_readings, cells.distinct))

    def fit_sample(self, known: np.ndarray) -> Fitted:
        if self.parts == "time":
            features = list(_CYCLES["day"][1])
        else:
            features, n_days = ["trend"], (self.high - self.low) / DAY
            for cycle, (fewest_days, cycle_features) in _CYCLES.items():
                if n_days >= fewest_days and np.ptp(calendar(known, [cycle])) > 0:
                    features += cycle_features
        median = self.show(float(known[len(known) // 2]))
        return Fitted(replace(self, features=tuple(features)), median, known)

    def to_numbers(self, values: np.ndarray) -> list[np.ndarray]:
        return calendar(np.asarray(values), self.features)

    def show(self, value: float) -> str:
        # Through NumPy, since a time zone can push a moment past the years that `datetime` holds.
        moment = str(np.datetime64(math.floor(value), "s"))
        date, clock = moment.split("T")
        return {"date": date, "time": clock}.get(self.parts, moment)

    def describe(self, detected: Detected) -> dict[str, Any]:
        low, high = detected.bounds
        return {"min": self.show(low), "max": self.show(high)}


def detect_dates(
    series: Any, sample: list[Any], choice: Choice, dialect: "Dialect"
) -> Detected | None:
    """Times of day, or else dates. `sample` has some of the filled cells."""
    is_clock = mostly_readable(sample, lambda cell: (time_of_day(cell), time_of_day(cell)))
    if is_clock and (times := _as_times(series, choice, dialect)):
        return times
    not_numbers = [cell for cell in sample if number_readings(cell) == (None, None)]
    if choice.kind or (not_numbers and mostly_readable(not_numbers, date_readings)):
        return as_dates(series, choice, dialect)
    return None


def stand_for_dates(numbers: Detected) -> bool:
    """Whether numbers look like 20240131, or are serials or Unix times under a date's name."""
    low, high = numbers.bounds
    if _DATE_NAME.search(numbers.column.name) and _counted_from(low) is not None:
        return _counted_from(low) == _counted_from(high)
    if not 19000101 <= low <= high <= 20991231:
        return False
    known = numbers.values[~numbers.gaps]
    day, month = known % 100, known // 100 % 100
    return bool(((known % 1 == 0) & (day >= 1) & (day <= 31) & (month >= 1) & (month <= 12)).all())


def _as_times(series: Any, choice: Choice, dialect: "Dialect") -> Detected | None:
    column = DateColumn(series.name, missing=tuple(map(normalised, choice.missing)), parts="time")
    cells, times = column.read(series, dialect, [])
    # 10.03.04 is a date as well as a time. Real times include some, like 10.45.00, that are not.
    clocks = (cell for cell, time in zip(cells.distinct, times, strict=True) if time is not None)
    if all(date_readings(cell) != (None, None) for cell in clocks):
        return None
    return column.accept(cells, times, forced=choice.kind is not None)


def as_dates(series: Any, choice: Choice, dialect: "Dialect") -> Detected | None:
    column = DateColumn(series.name, missing=tuple(map(normalised, choice.missing)))
    cells, readings = column.both_readings(series)
    shown, order = (
        dialect.day_order.from_cells.get(series.name),
        dialect.day_order.chosen_for(series),
    )
    notes = []
    if (
        example := _first_ambiguous(cells, readings)
    ) and series.name not in dialect.day_order.from_options:
        problem = None
        if order is None:
            order = _guess_order(example, readings, dialect)
            problem = f"is ambiguous: {quoted(example)} could have the day or the month first"
        if {(True, False), (False, True)} <= {(a is None, b is None) for a, b in readings}:
            problem = f"mixes day-first and month-first dates, so {quoted(example)} is ambiguous"
        if problem:
            fix = as_typed("--month-first" if order == "day" else "--day-first", series.name)
            notes.append(
                f"{quoted(series.name)} {problem}. It is read {order} first; "
                f"if that is wrong, add {fix}."
            )
    column = replace(column, order=order, fixed=shown not in (None, order))
    values = [choose(pair, order == "day") for pair in readings]
    detected = column.accept(cells, values, forced=choice.kind is not None)
    if detected is None:
        return None
    assert isinstance(detected.column, DateColumn)
    days = detected.values / DAY
    column = replace(detected.column, parts="datetime" if (days > np.floor(days)).any() else "date")
    return replace(detected, column=column, notes=notes + detected.notes)


def _first_ambiguous(cells: Cells, readings: list[Readings]) -> str | None:
    pairs = zip(cells.distinct, readings, strict=True)
    return next((cell for cell, both in pairs if is_ambiguous(both)), None)


def _guess_order(example: str, readings: list[Readings], dialect: "Dialect") -> str:
    """For a column in which no cell shows whether the day or the month comes first."""
    if dialect.day_order.file_wide:
        return dialect.day_order.file_wide
    # Monthly rows, such as 01/02/2024 and 01/03/2024, share their day of the month.
    ambiguous = np.array([pair for pair in readings if is_ambiguous(pair)])
    for order, seconds in zip(ORDERS, ambiguous.T, strict=True):
        if len(ambiguous) > 2 and np.ptp(calendar(seconds, ["month"])) == 0:
            return order
    is_european = dialect.separator == ";" or dialect.decimal.file_wide == ","
    return "day" if is_european else _usual_order(example)


def _usual_order(text: str) -> str:
    """The last resort: those who put the month first write slashes."""
    return "month" if "/" in text else "day"


def _convert_iso_cells(column: Any) -> Cells:
    """Has pandas or Arrow convert a column of timestamps, or of nothing but ISO dates."""
    if isinstance(column, list):
        return Cells.of(column)
    import pandas as pd
    import pyarrow as pa

    stamps = None
    if column.dtype.kind == "M":
        stamps = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    elif (text := arrow_text(column)) is not None:
        stamps = cast_all(text, pa.timestamp("us"))
        if stamps is None:
            stamps = cast_all(text, pa.timestamp("us", "UTC"))
    if stamps is None:
        return Cells.of(column)
    return Cells.all_converted(np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) / 1e6))


def date_readings(cell: object) -> Readings:
    """The cell's value if the month comes first, and if the day does."""
    text = (cell if isinstance(cell, str) else label_key(cell).upper()).strip()
    if text.lower() in NOT_NUMBERS or text.startswith("0000-00-00"):
        return math.nan, math.nan
    if len(text) > 60:
        return None, None
    if _ISO.match(text):
        try:
            seconds = _seconds(datetime.fromisoformat(text))
            return seconds, seconds
        except (ValueError, OverflowError):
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
    if re.fullmatch(r"\d+(\.\d+)?", text) and (count := _counted_from(float(text))):
        return (round(float(text) * count[0] + count[1], 3),) * 2
    named = _with_month_name(text) if _WORDY.search(text) else None
    return named, named


def _counted_from(number: float) -> tuple[float, float] | None:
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


def calendar(seconds: np.ndarray, features: Sequence[str]) -> list[np.ndarray]:
    """Features of these moments: "trend", a cycle's phase, or its "_sin" or "_cos"."""
    days = seconds / DAY
    phases, found = {"trend": days}, []
    for feature in features:
        cycle, _, wave = feature.partition("_")
        if cycle not in phases:
            phases[cycle] = _phase(days, cycle)
        if wave:
            angle = (2 * np.pi * phases[cycle]).astype(np.float32)
            found.append((np.sin if wave == "sin" else np.cos)(angle).astype(np.float64))
        else:
            found.append(phases[cycle])
    return found


def _phase(days: np.ndarray, cycle: str) -> np.ndarray:
    """How far through the day, week, month or year, from 0 to 1. Gaps stay NaN."""
    whole = np.floor(days)
    if cycle == "day":
        return days - whole
    if cycle == "week":
        return (whole + 3 - 7 * np.floor((whole + 3) / 7)) / 7  # 1970 began on a Thursday
    if cycle == "year":
        return whole / 365.2425 - np.floor(whole / 365.2425)
    if np.isnan(whole).all():
        return whole
    known = np.fmax(whole, np.fmin.reduce(whole)).astype(np.int64)  # gaps take the first day
    first, last = known.min(), known.max()
    if last - first > len(known):
        return (whole - _month_starts(known)) / 31
    # There are fewer days than rows, so it is quicker to find the month of each day just once.
    return (whole - _month_starts(np.arange(first, last + 1))[known - first]) / 31


def _month_starts(days: np.ndarray) -> np.ndarray:
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    return months.astype("datetime64[D]").astype(np.int64)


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
    except (ValueError, OverflowError):
        return None
