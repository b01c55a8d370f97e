"""Decides whether a column holds numbers, dates or categories, and parses it as that."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sweep.data.amounts import as_numbers
from sweep.data.choices import Choice
from sweep.data.moments import as_dates, as_times
from sweep.data.parsed import Habits, Parsed
from sweep.model import batch, cells, dates
from sweep.model.columns import CategoryColumn
from sweep.model.errors import InputError
from sweep.model.names import fold, quoted

_PROBE = 60  # cells that decide whether a kind is worth trying on all of them
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datum|datetime|timestamp)($|[\W_])|_at$)|[a-z]Date$")
_LABEL_NAME = re.compile(r"(^|[\W_])(version|ip.?address|zip|(zip|post|postal).?code)$", re.I)
_WITH_UNIT = re.compile(r"[-+]?[\d.,]+(?: ?([^\W\d]{2}[\w/]*|°[CF]?)| ([^\W\d][\w/]*))")
_BOOLEAN_FAMILIES = (
    {"true", "false", "t", "f", "1", "0"},
    {"true", "false", "yes", "no", "y", "n", "1", "0"},
)


def as_measured(name: str, series: pd.Series, choice: Choice, habits: Habits) -> Parsed | None:
    """The column as numbers or dates, or None if it holds neither."""
    if choice.kind == "category":
        return None
    probe = _probe(series, choice)
    parsed = None
    if choice.kind is None and (_LABEL_NAME.search(name) or _are_labels(series, probe)):
        return None
    unit = _shared_unit(probe)
    if choice.kind == "number" or (
        choice.kind is None and (unit or _mostly(probe, cells.number_readings))
    ):
        parsed = as_numbers(name, series, choice, habits, unit)
        if choice.kind is None and parsed is not None and _stand_for_dates(parsed):
            return as_dates(name, series, choice, habits) or parsed
    if parsed is None and choice.kind != "number" and probe:
        if _mostly(probe, lambda cell: (dates.time_of_day(cell),) * 2):
            parsed = as_times(name, series, choice)
        written = [cell for cell in probe if cells.number_readings(cell) == (None, None)]
        if parsed is None and (choice.kind or (written and _mostly(written, dates.date_readings))):
            parsed = as_dates(name, series, choice, habits)
    if parsed is None and choice.kind is not None and probe:
        raise InputError(
            f"--{choice.kind} names {quoted(name)}, but its cells, such as {quoted(probe[0])}, "
            f"are not {choice.kind}s. Leave the option out."
        )
    return parsed


def as_category(name: str, found: batch.Batch, choice: Choice) -> Parsed:
    column = CategoryColumn(name, missing=tuple(map(cells.label_key, choice.missing)))
    keys = list(map(column.key if column.missing else cells.label_key, found.cells))
    if len(keys) < 100 and _are_booleans(set(keys) - cells.NOT_NUMBERS):
        column = replace(column, boolean=True)
        keys = list(map(column.key, found.cells))
    commonest_last = np.argsort(-found.counts(), kind="stable")[::-1].tolist()
    spellings = {keys[i]: found.cells[i] for i in commonest_last}
    places = {key: place for place, key in enumerate(sorted(spellings))}
    values = np.array([places[key] for key in keys], np.int32)[found.index]
    return Parsed(column, values, list(places), [spellings[key] for key in places])


def _probe(series: pd.Series, choice: Choice) -> list[Any]:
    """Some filled cells from all over the column, repeats included."""
    gaps = cells.NOT_NUMBERS | set(map(fold, choice.missing))
    step, column = max(1, len(series) // _PROBE) | 1, series.array
    # Arrow joins a long column's pieces before any `take`, so picking cells one by one is quicker.
    spread = [column[row] for row in range(0, len(series), step)]
    probe = [cell for cell in spread if fold(cell) not in gaps]
    if len(probe) < _PROBE // 4 and step > 1:
        probe = [cell for cell in batch.distinct(series).cells[:_PROBE] if fold(cell) not in gaps]
    return probe


def _mostly(probe: list[Any], readings: Callable[[Any], tuple]) -> bool:
    different = {str(cell): cell for cell in probe}
    n_bad = sum(readings(cell) == (None, None) for cell in different.values())
    return n_bad <= len(different) / 2


def _shared_unit(probe: list[Any]) -> str:
    """The "kg" of a column in which nearly every cell is like "12 kg"."""
    if not probe or not isinstance(probe[0], str) or not _WITH_UNIT.fullmatch(probe[0].strip()):
        return ""
    found = (_WITH_UNIT.fullmatch(str(cell).strip()) for cell in probe)
    units = [parts[1] or parts[2] for parts in found if parts]
    shared = len(set(units)) == 1 and len(units) >= 0.9 * len(probe)
    return units[0] if shared and units[0].lower() not in ("am", "pm", "th") else ""


def _are_labels(series: pd.Series, probe: list[Any]) -> bool:
    """Whether cells that would pass for numbers are meant as labels."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.dtype.categories.dtype.kind in "iub"
    if probe and all(isinstance(cell, bool | np.bool_) for cell in probe):
        return True
    texts = [cell.strip() for cell in probe if isinstance(cell, str)]
    return (  # digits padded to one length with zeros, as postcodes are
        len({len(text) for text in texts}) == 1
        and all(len(text) >= 5 and text.isdecimal() for text in texts)
        and any(text.startswith("0") for text in texts)
    )


def _are_booleans(words: set[str]) -> bool:
    """Two spellings are enough. More must belong together: f, n and y may be letter codes."""
    if not words <= cells.BOOLEANS.keys() or len({cells.BOOLEANS[word] for word in words}) < 2:
        return False
    return len(words) == 2 or any(words <= family for family in _BOOLEAN_FAMILIES)


def _stand_for_dates(parsed: Parsed) -> bool:
    """Whether numbers look like 20240131, or are serials or Unix times under a date's name."""
    low, high = parsed.bounds
    if _DATE_NAME.search(parsed.column.name) and dates.counted_from(low) is not None:
        return dates.counted_from(low) == dates.counted_from(high)
    if not 19000101 <= low <= high <= 20991231:
        return False
    known = parsed.values[~parsed.gaps]
    day, month = known % 100, known // 100 % 100
    return bool(((known % 1 == 0) & (day >= 1) & (day <= 31) & (month >= 1) & (month <= 12)).all())
