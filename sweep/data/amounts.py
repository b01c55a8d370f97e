"""Parses a column as numbers, deciding its decimal mark from all of its cells."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from sweep.data.choices import Choice
from sweep.data.parsed import Habits, Parsed, accepted, option
from sweep.model import batch, cells
from sweep.model.columns import NumberColumn
from sweep.model.names import fold, quoted


def as_numbers(
    name: str, series: pd.Series, choice: Choice, habits: Habits, unit: str
) -> Parsed | None:
    found = batch.distinct(series) if choice.decimal == "," else batch.numbers(series)
    readings = [cells.number_readings(cell, unit) for cell in found.cells]
    shown = found.mark or cells.shown_mark(readings)
    mark = (choice.decimal or shown) if choice.named else (shown or choice.decimal)
    notes: list[str] = []
    guessed = shown is None and any(map(cells.is_ambiguous, readings))
    if guessed and mark is None:
        mark, notes = _guess_mark(name, found, readings, habits)
    values = [cells.choose(pair, mark == ",") for pair in readings]
    fractions = _are_fractions(found, values)
    declared = {
        fold(text): cells.choose(cells.number_readings(text), mark == ",")
        for text in choice.missing
    }
    column = NumberColumn(
        name,
        missing=tuple(text for text, code in declared.items() if code is None or "%" in text),
        fixed=shown is not None and mark != shown,
        decimal=mark or ".",
        guessed=guessed,
        unit=unit,
        fractions=fractions,
        codes=tuple(code for code in declared.values() if code is not None and np.isfinite(code)),
    )
    values = cells.as_fractions(found.cells, values) if fractions else values
    parsed = accepted(column, found, values, forced=choice.kind is not None)
    return parsed and replace(parsed, notes=notes + parsed.notes, shown=shown, unsure=guessed)


def _are_fractions(found: batch.Batch, values: list[float | None]) -> bool:
    """Whether 12% is 0.12, as a spreadsheet holds it. Beside a bare 13, it is 12."""
    signed = [isinstance(cell, str) and "%" in cell for cell in found.cells]
    if not any(signed):
        return False
    bare = found.spread([None if sign else v for sign, v in zip(signed, values, strict=True)])
    return not (np.abs(bare[np.isfinite(bare)]) > 1).any()


def _guess_mark(
    name: str, found: batch.Batch, readings: list[cells.Readings], habits: Habits
) -> tuple[str, list[str]]:
    """The decimal mark of a column whose every mark is followed by exactly three digits."""
    doubtful = [i for i, pair in enumerate(readings) if cells.is_ambiguous(pair)]
    example = str(found.cells[doubtful[0]]).strip()
    written, other = (",", ".") if "," in example else (".", ",")
    values = found.spread([pair[0] for pair in readings])
    n_doubtful = int(found.counts()[doubtful].sum())
    n_bare = np.count_nonzero(np.isfinite(values) & (values != 0)) - n_doubtful
    # Fixed decimals leave no bare integers, and trimmed ones would show a 1.25 sooner or later.
    grouped = n_bare > 0 and len(doubtful) >= 30
    is_money = re.search(r"[$£¥€]", example) is not None
    european = habits.decimal == "," or (habits.separator == ";" and habits.decimal is None)
    if written == "." and not (european or grouped or "€" in example):
        return ".", []
    if grouped or is_money:
        mark = other
        if (grouped and is_money) or mark == habits.decimal:
            return mark, []
    elif written == ".":
        mark = "," if habits.decimal == "," and habits.separator != "," else "."
    else:
        mark = "," if european else "."
    value = cells.choose(readings[doubtful[0]], mark == ",")
    flag = "--decimal-point" if mark == "," else "--decimal-comma"
    return mark, [
        f"{quoted(name)} is ambiguous: {quoted(example)} could have a decimal mark or a thousands "
        f"separator. It is read as {value:g}; if that is wrong, add {option(flag, name)}."
    ]
