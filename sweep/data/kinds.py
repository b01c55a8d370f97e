"""Decides whether a column holds numbers, dates or categories, and parses it as that."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from sweep.data.choices import Choice
from sweep.model import batch, cells, dates
from sweep.model.columns import (
    CategoryColumn,
    Column,
    DateColumn,
    NumberColumn,
    shown_day_first,
    without_gaps,
)
from sweep.model.errors import InputError
from sweep.model.names import counted, fold, printable, quoted

_PROBE = 60  # distinct cells that decide whether a kind is worth trying on all of them
_MOST_MALFORMED = 1000  # distinct malformed cells that a model lists


@dataclass(frozen=True)
class Parsed:
    column: Column
    values: np.ndarray  # floats with NaN for gaps; or, for categories, places in `keys`
    keys: Sequence[str] = ()  # sorted; "" is a gap
    spellings: Sequence[Any] = ()  # the commonest way that each key was written
    notes: list[str] = field(default_factory=list)
    mark: str | None = None  # the decimal mark, if the cells leave no doubt of it
    unsure: bool = False  # True if the rest of the table may settle how to read it

    @property
    def gaps(self) -> np.ndarray:
        if not isinstance(self.column, CategoryColumn):
            return np.isnan(self.values)
        return self.values == (0 if self.keys and self.keys[0] == "" else -1)


@dataclass(frozen=True)
class Habits:
    """How the rest of the table is written. It settles only what a column leaves open."""

    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None


def option(flag: str, value: str) -> str:
    """An option as it would be typed."""
    return f"{flag}{'=' if value.startswith('-') else ' '}{shlex.quote(printable(value))}"


def as_measured(name: str, series: pd.Series, choice: Choice, habits: Habits) -> Parsed | None:
    """The column as numbers or dates, or None if it holds neither."""
    if choice.kind == "category" or (choice.kind is None and series.dtype.kind == "b"):
        return None
    probe = _probe(series, choice)
    parsed = None
    if choice.kind == "number" or (choice.kind is None and _mostly(probe, cells.number_readings)):
        parsed = _as_numbers(name, series, choice, habits)
        if choice.kind is None and parsed is not None:
            if _are_compact_dates(parsed.values):
                return _as_dates(name, series, choice, habits, probe) or parsed
            if _are_codes(probe):
                return None
    if parsed is None and choice.kind != "number":
        parsed = _as_dates(name, series, choice, habits, probe)
    if parsed is None and choice.kind is not None:
        raise InputError(
            f"--{choice.kind} names {quoted(name)}, but its cells, such as "
            f"{quoted(probe[0] if probe else '')}, are not {choice.kind}s. Leave the option out."
        )
    return parsed


def as_category(name: str, found: batch.Batch, choice: Choice) -> Parsed:
    column = CategoryColumn(name, missing=tuple(map(cells.label_key, choice.missing)))
    keys = [column.key(cell) for cell in found.cells]
    words = set(keys) - cells.NOT_NUMBERS
    if words <= cells.BOOLEANS.keys() and len({cells.BOOLEANS[word] for word in words}) == 2:
        column = replace(column, boolean=True)
        keys = [column.key(cell) for cell in found.cells]
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    commonest_last = np.argsort(-found.counts(), kind="stable")[::-1].tolist()
    spellings = {keys[i]: found.cells[i] for i in commonest_last}
    values = np.array([places[key] for key in keys], np.int32)[found.index]
    return Parsed(column, values, list(places), [spellings[key] for key in places])


def _probe(series: pd.Series, choice: Choice) -> list[Any]:
    """Some filled cells from all over the column, repeats included."""
    gaps = cells.NOT_NUMBERS | set(map(fold, choice.missing))
    step = max(1, len(series) // _PROBE) | 1
    probe = [cell for cell in series.iloc[::step].tolist() if fold(cell) not in gaps]
    if len(probe) < _PROBE // 4 and step > 1:
        probe = [cell for cell in batch.distinct(series).cells[:_PROBE] if fold(cell) not in gaps]
    return probe


def _mostly(probe: list[Any], readings: Any) -> bool:
    different = set(map(str, probe))
    n_bad = sum(readings(cell) == (None, None) for cell in different)
    return n_bad <= len(different) / 2


def _as_numbers(name: str, series: pd.Series, choice: Choice, habits: Habits) -> Parsed | None:
    found = batch.distinct(series) if choice.decimal == "," else batch.numbers(series)
    if (
        choice.kind is None
        and found.cells
        and all(isinstance(c, bool) or c in (None, "") for c in found.cells)
        and found.bulk is None
    ):
        return None
    readings = [cells.number_readings(cell) for cell in found.cells]
    shown = found.mark or cells.shown_mark(readings)
    mark, notes, unsure = choice.decimal or shown, [], False
    if mark is None and any(map(cells.is_ambiguous, readings)):
        mark, notes = _guess_mark(name, found, readings, habits)
        unsure = True
    declared = [cells.choose(cells.number_readings(text), mark == ",") for text in choice.missing]
    column = NumberColumn(
        name,
        missing=tuple(
            fold(t) for t, code in zip(choice.missing, declared, strict=True) if code is None
        ),
        decimal=mark or ".",
        codes=tuple(code for code in declared if code is not None and np.isfinite(code)),
    )
    parsed = _checked(column, found, [cells.choose(pair, mark == ",") for pair in readings], choice)
    return parsed and replace(parsed, notes=notes + parsed.notes, mark=shown, unsure=unsure)


def _guess_mark(
    name: str, found: batch.Batch, readings: list[cells.Readings], habits: Habits
) -> tuple[str, list[str]]:
    """The decimal mark of a column whose every mark is followed by exactly three digits."""
    doubtful = [i for i, pair in enumerate(readings) if cells.is_ambiguous(pair)]
    example = str(found.cells[doubtful[0]]).strip()
    written, other = (",", ".") if "," in example else (".", ",")
    n_doubtful = int(found.counts()[doubtful].sum())
    values = found.spread([pair[0] for pair in readings])
    n_bare = int((np.isfinite(values) & (values != 0)).sum()) - n_doubtful
    # Fixed decimals leave no bare integers, and trimmed ones would show a 1.25 sooner or later.
    grouped = n_bare > 0 and n_doubtful >= 30
    if written == "." and habits.decimal != "," and habits.separator != ";" and "€" not in example:
        return ".", []
    if grouped or re.search(r"[$£¥€]", example):
        mark = other
    elif written == ".":
        mark = "," if habits.decimal == "," and habits.separator != "," else "."
    else:
        mark = habits.decimal or ("," if habits.separator == ";" else ".")
    if mark == "." == habits.decimal and (written == "." or grouped):
        return mark, []
    value = cells.choose(readings[doubtful[0]], mark == ",")
    flag = "--decimal-point" if mark == "," else "--decimal-comma"
    return mark, [
        f"{quoted(name)} is ambiguous: {quoted(example)} could have a decimal mark or a thousands "
        f"separator. It is read as {value:g}; if that is wrong, add {option(flag, name)}."
    ]


def _are_compact_dates(values: np.ndarray) -> bool:
    """Whether numbers all look like 20240131."""
    if not 19000101 <= np.fmin.reduce(values) <= np.fmax.reduce(values) <= 20991231:
        return False
    known = values[~np.isnan(values)]
    day, month = known % 100, known // 100 % 100
    return bool(((known % 1 == 0) & (day >= 1) & (day <= 31) & (month >= 1) & (month <= 12)).all())


def _are_codes(probe: list[Any]) -> bool:
    """Whether digits are padded to one length with zeros, as postcodes are."""
    texts = [cell.strip() for cell in probe if isinstance(cell, str)]
    return (
        len({len(text) for text in texts}) == 1
        and all(len(text) >= 5 and text.isdecimal() for text in texts)
        and any(text.startswith("0") for text in texts)
    )


def _as_dates(
    name: str, series: pd.Series, choice: Choice, habits: Habits, probe: list[Any]
) -> Parsed | None:
    column = DateColumn(name, missing=tuple(map(fold, choice.missing)))
    if probe and _mostly(probe, lambda cell: (dates.time_of_day(cell),) * 2):
        found = batch.distinct(series)
        # 10.03.04 is a date as well as a time, and a real clock soon shows a zero or passes 31.
        if any(dates.date_readings(cell) == (None, None) for cell in found.cells[:1000]):
            times = [dates.time_of_day(cell) for cell in found.cells]
            if parsed := _checked(replace(column, parts="time"), found, times, choice):
                return parsed
    if not probe or (choice.kind is None and not _mostly(probe, dates.date_readings)):
        return None
    found = column.gather(series)
    readings = [dates.date_readings(cell) for cell in found.cells]
    day_first, notes, unsure = choice.day_first, [], False
    doubtful = [i for i, pair in enumerate(readings) if cells.is_ambiguous(pair)]
    if day_first is None:
        day_first = shown_day_first(readings)
    if day_first is None and doubtful:
        day_first, notes = _guess_order(name, found.cells[doubtful[0]], readings, habits)
        unsure = True
    column = replace(column, day_first=bool(day_first))
    parsed = _checked(column, found, [cells.choose(p, bool(day_first)) for p in readings], choice)
    if parsed is None:
        return None
    parts = "datetime" if (np.fmod(parsed.values, dates.DAY) > 0).any() else "date"
    shown = None if shown_day_first(readings) is None else "day" if day_first else "month"
    column = replace(parsed.column, parts=parts)  # type: ignore[call-arg]
    return replace(parsed, column=column, notes=notes + parsed.notes, mark=shown, unsure=unsure)


def _guess_order(
    name: str, example: str, readings: list[dates.Readings], habits: Habits
) -> tuple[bool, list[str]]:
    n_month_first = sum(day is None and month is not None for month, day in readings)
    n_day_first = sum(month is None and day is not None for month, day in readings)
    problem = f"is ambiguous: {quoted(example)} could have the day or the month first"
    if n_day_first:
        day_first = n_day_first >= n_month_first
        problem = f"mixes day-first and month-first dates, so {quoted(example)} is ambiguous"
    elif habits.day_first is not None:
        day_first = habits.day_first
    else:
        both = np.array([pair for pair in readings if cells.is_ambiguous(pair)])
        monthly = [
            len(both) > 2 and np.ptp(dates.calendar(order, "month")) == 0 for order in both.T
        ]
        european = "/" not in example or habits.separator == ";" or habits.decimal == ","
        day_first = bool(monthly[1]) if any(monthly) else european
    order, flag = ("day", "--month-first") if day_first else ("month", "--day-first")
    return day_first, [
        f"{quoted(name)} {problem}. It is read {order} first; "
        f"if that is wrong, add {option(flag, name)}."
    ]


def _checked(
    column: NumberColumn | DateColumn, found: batch.Batch, read: list[float | None], choice: Choice
) -> Parsed | None:
    """Accepts a reading if few enough cells fail it. Those become gaps, here and in the model."""
    if column.missing:
        read = [
            np.nan if fold(c) in column.missing else v
            for c, v in zip(found.cells, read, strict=True)
        ]
    values = found.spread(read)
    bad = [i for i, value in enumerate(read) if value is None]
    notes = []
    if bad:
        n_bad, good = int(found.counts()[bad].sum()), values[~np.isnan(values)]
        if not len(good) or not (choice.kind or _are_slips(n_bad, len(bad), good)):
            return None
        where = f"{quoted(found.cells[bad[0]])} in row {found.first_row(bad[0]) + 1:,}"
        notes.append(
            f"{quoted(column.name)} has {counted(n_bad, 'cell')} that cannot be read as a "
            f"{column.kind}, treated as missing: {where}{', and others' if n_bad > 1 else ''}."
        )
        if len(bad) > _MOST_MALFORMED:
            column = replace(column, lenient=True)
        else:
            column = replace(
                column, missing=(*column.missing, *sorted({fold(found.cells[i]) for i in bad}))
            )
    if n_infinite := int(np.isinf(values).sum()):
        notes.append(
            f"{quoted(column.name)} has {counted(n_infinite, 'infinite value')}, treated as missing."
        )
    return Parsed(column, without_gaps(column, values), notes=notes)


def _are_slips(n_bad: int, n_different: int, good: np.ndarray) -> bool:
    """Whether unreadable cells are slips among values, rather than levels such as "3+"."""
    if n_bad == 1 and len(good) >= 3:
        return True
    share = n_bad / (n_bad + len(good))
    if len(np.unique(good[:10_000])) <= 12:
        return share <= 0.01 or (share <= 0.1 and n_bad == n_different)
    return share <= 0.2 or n_different <= 3
