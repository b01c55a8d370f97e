"""Columns of dates and times: how one is recognised and parsed, and what a network gets from it."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..messages import as_typed, listed, quoted
from .cells import (
    Cells,
    Readings,
    arrow_text,
    cast_all,
    choose,
    is_ambiguous,
    mostly_readable,
)
from .column import Detected, Fitted, MeasuredColumn
from .date_cells import DAY, ORDERS, counted_from, date_readings, text_of, time_of_day
from .names import normalised
from .number_cells import number_readings
from .oddities import Oddity
from .options import Choice
from .zones import UTC_ZONE, offset_seconds, split_zone, standard_zone, zone_of_offset

if TYPE_CHECKING:
    from .dialect import Dialect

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
    # Those of training. A time is read by the writer's own clock, unless training had only UTC.
    # With None, as in format 1, offsets are converted to UTC and the names of zones are not read.
    zones: Sequence[str] | None = None

    json_types = ("string",)

    @property
    def feature_names(self) -> Sequence[str]:
        return self.features

    @property
    def expected(self) -> str:
        return "a time such as 18:30" if self.parts == "time" else "a date such as 2024-01-31"

    def read(
        self, column: Any, dialect: "Dialect", oddities: list[Oddity]
    ) -> tuple[Cells, list[float | None]]:
        if self.parts == "time":
            cells = Cells.of(column)
            return cells, list(map(time_of_day, cells.distinct))
        cells, readings, zones = self.both_readings(column)
        order = self.order if self.fixed else dialect.day_order.chosen_for(column) or self.order
        order = order or dialect.day_order.file_wide
        values = [
            choose(pair, (order or _usual_order(str(cell))) == "day")
            for cell, pair in zip(cells.distinct, readings, strict=True)
        ]
        shown = dialect.day_order.shown_for(column)
        if shown == dialect.day_order.chosen_for(column):  # else an option has settled it
            oddities += self._order_oddities(cells, readings, values, shown)
        zone_oddities = self._zone_oddities(zones)
        # A zone on a plain date, as in 2024-01-31T00:00Z, changes nothing.
        if zone_oddities and (self.parts != "date" or np.nansum(cells.per_row(values) % DAY)):
            oddities += zone_oddities
        return cells, values

    def both_readings(self, column: Any) -> tuple[Cells, list[Readings], set[str]]:
        """The cells, each distinct one's readings, and their zones as they were written."""
        to_utc = self.zones is None or list(self.zones) == [UTC_ZONE]
        # Declared gaps, such as 9999-12-31, are matched by their text, so that must not be lost.
        if not self.missing and (converted := _convert_iso_cells(column, to_utc)):
            return Cells.all_converted(converted[0]), [], converted[1]
        cells, readings, zones = Cells.of(column), [], set()
        for cell in cells.distinct:
            local_time, zone = split_zone(text_of(cell))
            first, second = date_readings(cell if self.zones is None else local_time)
            if to_utc and self.zones and (ahead := offset_seconds(zone)):
                first, second = (None if v is None else v - ahead for v in (first, second))
            readings.append((first, second))
            value = choose((first, second), False)
            if value is not None and not math.isnan(value):
                zones.add(zone)
        return cells, readings, zones

    def _order_oddities(
        self, cells: Cells, readings: list[Readings], values: list[float | None], shown: str | None
    ) -> list[Oddity]:
        """For the first cell that is read in another order than training's, or by a guess."""
        for cell, pair, value in zip(cells.distinct, readings, values, strict=True):
            if value is None or not (is_ambiguous(pair) or None in pair):
                continue
            used = ORDERS[pair.index(value)]
            if self.order not in (None, used):
                text = (
                    f"{quoted(cell)} is read {used} first, but training had the {self.order} first."
                )
                return [self.oddity("another day order than in training", text)]
            if self.order is None and shown is None and is_ambiguous(pair):
                text = (
                    f"{quoted(cell)} is ambiguous, and is read {used} first. Dates written as "
                    "2024-01-31 leave no doubt."
                )
                return [self.oddity("ambiguous dates", text)]
        return []

    def _zone_oddities(self, zones: set[str]) -> list[Oddity]:
        if self.zones is None:
            odd = {zone for zone in zones if zone.isalpha() and standard_zone(zone) != UTC_ZONE}
            text = f"the time zone {listed(sorted(odd))} is ignored. Give an offset such as -04:00."
        else:
            odd = {zone for zone in zones if standard_zone(zone) not in self.zones}
            is_converted = list(self.zones) == [UTC_ZONE] and None not in map(offset_seconds, odd)
            how = (
                "are converted to UTC, since"
                if is_converted
                else "are read by the clock as written, but"
            )
            given, known = _zones_in_words(odd), _zones_in_words(self.zones)
            text = f"times with {given} {how} training had {known}."
        return [self.oddity("time zones unlike training's", text)] if odd else []

    def fit_sample(self, known: np.ndarray) -> Fitted:
        if self.parts == "time":
            features = list(_CYCLES["day"][1])
        else:
            features, n_days = ["trend"], (self.high - self.low) / DAY
            for cycle, (fewest_days, cycle_features) in _CYCLES.items():
                if n_days >= fewest_days and np.ptp(calendar(known, [cycle])) > 0:
                    features += cycle_features
        median = self.show(float(known[len(known) // 2]))
        if self.parts == "datetime" and self.zones and "" not in self.zones:
            median += self.zones[0] if self.zones[0][0] in "+-" else f" {self.zones[0]}"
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
    local_times = [split_zone(text_of(cell))[0] for cell in not_numbers]
    if choice.kind or (local_times and mostly_readable(local_times, date_readings)):
        return as_dates(series, choice, dialect)
    return None


def stand_for_dates(numbers: Detected) -> bool:
    """Whether numbers look like 20240131, or are serials or Unix times under a date's name."""
    low, high = numbers.bounds
    if _DATE_NAME.search(numbers.column.name) and counted_from(low) is not None:
        return counted_from(low) == counted_from(high)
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
    column = DateColumn(series.name, missing=tuple(map(normalised, choice.missing)), zones=())
    cells, readings, written_zones = column.both_readings(series)
    zones = sorted(set(map(standard_zone, written_zones)))
    shown = dialect.day_order.from_cells.get(series.name)
    order = dialect.day_order.chosen_for(series)
    notes, example = _zone_notes(series.name, zones), _first_ambiguous(cells, readings)
    if example and series.name not in dialect.day_order.from_options:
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
    column = replace(column, zones=tuple(zones), order=order, fixed=shown not in (None, order))
    values = [choose(pair, order == "day") for pair in readings]
    detected = column.accept(cells, values, forced=choice.kind is not None)
    if detected is None:
        return None
    assert isinstance(detected.column, DateColumn)
    days = detected.values / DAY
    column = replace(detected.column, parts="datetime" if (days > np.floor(days)).any() else "date")
    return replace(detected, column=column, notes=notes + detected.notes)


def in_true_order(detected: Detected, series: Any, dialect: "Dialect") -> Detected:
    """For --order-by, with offsets converted: 09:00 in Oslo comes before 08:00 in New York."""
    if not isinstance(detected.column, DateColumn) or not any(detected.column.zones or ()):
        return detected
    column = replace(detected.column, zones=(UTC_ZONE,))
    return Detected(column, column.parse_or_gap(series, dialect))


def _zone_notes(name: str, zones: list[str]) -> list[str]:
    """Where rows cannot be put on one clock, since some have no offset that we know."""
    unknown = {zone for zone in zones if offset_seconds(zone) is None}
    if not unknown or zones == [""]:
        return []
    return [
        f"{quoted(name)} has times with {_zones_in_words(unknown)}, whose offset is unknown. "
        "They are read by the clock as written."
    ]


def _zones_in_words(zones: Iterable[str]) -> str:
    named = sorted(filter(None, zones))
    parts = ["no zone"] if "" in zones or not named else []
    return " or ".join(parts + ([f"the zone {listed(named)}"] if named else []))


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


def _convert_iso_cells(column: Any, to_utc: bool) -> tuple[np.ndarray, set[str]] | None:
    """The values and zones of a column of timestamps, or of nothing but ISO dates. Else None."""
    if isinstance(column, list):
        return None
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc

    local = utc = None
    if column.dtype.kind == "M":
        local = column.dt.tz_localize(None).to_numpy(
            "datetime64[us]", na_value=np.datetime64("NaT", "us")
        )
        if column.dt.tz is not None:
            utc = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    elif (text := arrow_text(column)) is not None:
        local = cast_all(text, pa.timestamp("us"))
        if local is None and (utc := cast_all(text, pa.timestamp("us", "UTC"))) is not None:
            without_zones = pc.replace_substring_regex(text, r"(Z|[-+]\d\d(:?\d\d)?)$", "")
            local = cast_all(without_zones, pa.timestamp("us"))
    if local is None:
        return None
    is_gap, zones = np.isnat(local), {""}
    if utc is not None:
        offsets = np.unique((local - utc)[~is_gap].astype(np.int64)) // 10**6
        zones = set(map(zone_of_offset, offsets.tolist()))
    stamps = utc if to_utc and utc is not None else local
    return np.where(is_gap, np.nan, stamps.astype(np.int64) / 1e6), set() if is_gap.all() else zones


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
