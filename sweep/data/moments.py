"""Parses a column as dates or times of day, deciding day and month order from all of its cells."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sweep.data.choices import Choice
from sweep.data.parsed import Habits, Parsed, accepted, option
from sweep.model import batch, cells, dates
from sweep.model.columns import DateColumn
from sweep.model.names import fold, quoted


def as_times(name: str, series: pd.Series, choice: Choice) -> Parsed | None:
    found = batch.distinct(series)
    times = [dates.time_of_day(cell) for cell in found.cells]
    # 10.03.04 is a date as well as a time, but a real clock soon shows a zero or passes 31.
    clocks = (cell for cell, time in zip(found.cells, times, strict=True) if time is not None)
    if all(dates.date_readings(cell) != (None, None) for cell in clocks):
        return None
    column = DateColumn(name, missing=tuple(map(fold, choice.missing)), parts="time")
    return accepted(column, found, times, forced=choice.kind is not None)


def as_dates(name: str, series: pd.Series, choice: Choice, habits: Habits) -> Parsed | None:
    column = DateColumn(name, missing=tuple(map(fold, choice.missing)))
    found = column.gather(series)
    readings = [dates.date_readings(cell) for cell in found.cells]
    shown = dates.shown_order(readings)
    order = (choice.order or shown) if choice.named else (shown or choice.order)
    doubts = list(map(cells.is_ambiguous, readings))
    notes: list[str] = []
    if order is None and any(doubts):
        order, notes = _guess_order(name, found.cells[doubts.index(True)], readings, habits)
    column = replace(column, order=order, fixed=shown is not None and order != shown)
    values = [cells.choose(pair, order == "day") for pair in readings]
    parsed = accepted(column, found, values, forced=choice.kind is not None)
    if parsed is None:
        return None
    assert isinstance(parsed.column, DateColumn)
    days = parsed.values / dates.DAY
    column = replace(parsed.column, parts="datetime" if (days > np.floor(days)).any() else "date")
    return replace(
        parsed, column=column, notes=notes + parsed.notes, shown=shown, unsure=bool(notes)
    )


def _guess_order(
    name: str, example: str, readings: list[dates.Readings], habits: Habits
) -> tuple[str, list[str]]:
    n_month_first = sum(day is None and month is not None for month, day in readings)
    n_day_first = sum(month is None and day is not None for month, day in readings)
    problem = f"is ambiguous: {quoted(example)} could have the day or the month first"
    both = np.array([pair for pair in readings if cells.is_ambiguous(pair)])
    # Monthly rows, such as 01/02/2024 and 01/03/2024, share their day of the month.
    monthly = [
        order
        for order, seconds in zip(dates.ORDERS, both.T, strict=True)
        if len(both) > 2 and np.ptp(dates.calendar(seconds, ["month"])) == 0
    ]
    if n_day_first:
        order = "day" if n_day_first >= n_month_first else "month"
        problem = f"mixes day-first and month-first dates, so {quoted(example)} is ambiguous"
    elif habits.order or monthly:
        order = habits.order or monthly[0]
    else:
        european = habits.separator == ";" or habits.decimal == ","
        order = "day" if european else dates.usual_order(example)
    flag = "--month-first" if order == "day" else "--day-first"
    return order, [
        f"{quoted(name)} {problem}. It is read {order} first; "
        f"if that is wrong, add {option(flag, name)}."
    ]
