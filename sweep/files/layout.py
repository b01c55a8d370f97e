"""Finds where a table starts in a grid of cells, and what its columns are called."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.columns.cells import NOT_NUMBERS
from sweep.columns.date_cells import date_readings, time_of_day
from sweep.columns.names import find_name, unique_names
from sweep.columns.number_cells import number_readings
from sweep.columns.options import ReadOptions
from sweep.files import limits
from sweep.messages import InputError, counted

HEAD_ROWS = 200  # the header is looked for among these

Rows = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Layout:
    names: list[str]
    header: list[str]  # as written, to know it when it is repeated; empty if none
    start: int  # how many rows come before the data
    notes: list[str]


def find_layout(rows: Rows, options: ReadOptions) -> Layout:
    """Decides from the first rows of a file or sheet, blank ones included."""
    texts = [[str(cell).strip() for cell in row] for row in rows]
    if not any(map(any, texts)):
        raise InputError("The table is empty. It needs a line of column names and some rows.")
    if options.header is not None and options.header > len(texts):
        raise InputError(f"--header is {options.header}, but the table ends before that line.")
    top = options.header - 1 if options.header else _top_row(texts, options.target)
    body = [row for row in texts[top + 1 :] if sum(map(bool, row)) >= min(2, len(texts[top]))]
    notes = []
    if n_titles := sum(map(any, texts[:top])):
        notes.append(f"Skipped {counted(n_titles, 'line')} above the table.")
    widths = Counter(map(len, body))
    width = max(len(texts[top]), widths.most_common(1)[0][0] if body else 0)
    limits.check_columns(width)
    numeric = _numeric_columns(body, width)
    if options.header == 0 or (
        options.header is None and _is_data(texts[top], body, numeric, options)
    ):
        notes.append(
            f"Line {top + 1} is read as data, so the columns are named column_1 to column_{width}. "
            f"If it holds the names, add --header {top + 1}."
        )
        return Layout([f"column_{i + 1}" for i in range(width)], [], top, notes)
    header = list(map(str, rows[top]))
    if any(any(row[len(header) :]) for row in body if len(row) == width):
        first = [row[0] for row in body]
        # R's write.table gives row names no heading. They all differ, and are words or count up.
        counts = all(cell.isdecimal() for cell in first) and first == sorted(first, key=int)
        row_names = len(set(first)) == len(first) and (counts or 0 not in numeric)
        if width > len(header) + 1 or not row_names:
            raise InputError(
                f"Line {top + 1} has {counted(len(header), 'name')}, but the rows below have "
                f"{width} cells. Name every column, and quote any cell that holds the separator."
            )
        header = ["", *header]
        notes.append("The header is one name short, so the first column is read as row names.")
    header += [""] * (width - len(header))
    start = top + 1
    if start < len(texts) and _is_units(texts[start], numeric):
        notes.append(f"Skipped line {start + 1}, which holds units or a second row of names.")
        start += 1
    return Layout(unique_names(header, options.target, notes), header, start, notes)


def is_value(text: str) -> bool:
    """Whether a cell is a number, a date or a time, rather than a word or a gap."""
    found = (*number_readings(text), *date_readings(text), time_of_day(text))
    return any(value is not None and not np.isnan(value) for value in found)


def _top_row(texts: list[list[str]], target: str | None) -> int:
    filled = [sum(map(bool, row)) for row in texts]
    counts = sorted(n for n in filled if n > 1) or [1]
    usual = counts[len(counts) * 3 // 4]
    wide = [i for i, n in enumerate(filled) if n > usual / 2]
    top, has_values = wide[0], any(map(is_value, texts[wide[-1]][:50]))
    for later in wide[1:20]:
        above = texts[top]
        if any(map(is_value, texts[later][:50])):
            if filled[later] >= usual > 2:
                break
            continue
        # Lines such as "Author, Ann" are narrower than the header, or set off by a blank line.
        unnamed_index = not above[0] and all(above[1:])
        narrower = filled[top] < filled[later] and not unnamed_index
        set_off = (
            filled[top] <= filled[later]
            and filled[later - 1] == 0
            and (later > top + 2 or (usual == 2 and has_values))
        )
        if (narrower or set_off or above[0].startswith("#")) and _heads_columns(texts, later):
            top = later
    if target is not None and find_name(target, texts[top]) is None:
        naming = (i for i in wide[:20] if find_name(target, texts[i]) is not None)
        top = next((i for i in naming if _heads_columns(texts, i)), top)
    return top


def _heads_columns(texts: list[list[str]], row: int) -> bool:
    """Whether a row of words differs from those below it, as a header does."""
    below = [other for other in texts[row + 1 :] if any(other) and other != texts[row]]
    if texts[row] in texts[:row] or len(below) < min(row, 8):
        return False
    return not any(
        cell and cell in (other[i] for other in below if i < len(other))
        for i, cell in enumerate(texts[row][:50])
    )


def _numeric_columns(body: list[list[str]], width: int) -> list[int]:
    numeric = []
    for i in range(min(width, 100)):
        found = [row[i] for row in body[:12] if i < len(row) and row[i].lower() not in NOT_NUMBERS]
        if found and sum(map(is_value, found)) >= 0.6 * len(found):
            numeric.append(i)
    return numeric


def _is_data(
    row: list[str], body: list[list[str]], numeric: list[int], options: ReadOptions
) -> bool:
    above = [row[i] for i in numeric if i < len(row) and row[i].lower() not in NOT_NUMBERS]
    if not body:
        return sum(map(is_value, row)) > len(row) / 2
    if not above or not all(map(is_value, above)):
        return False
    # Names may be numbers too: years, wavelengths, or the 0, 1, 2 of a frame made from an array.
    if _rises(above) and not _rises([body[0][i] for i in numeric if i < len(body[0])]):
        return False
    place = None if options.target is None else find_name(options.target, row)
    return place is None or any(other[place : place + 1] == [row[place]] for other in body)


def _rises(texts: list[str]) -> bool:
    """Whether numbers go up more steadily than a row of data would by chance."""
    steps = np.diff(np.array([number_readings(text)[0] for text in texts], float))
    if len(steps) >= 7 or (len(steps) >= 3 and np.ptp(steps) == 0):
        return bool((steps > 0).all())
    return len(steps) > 0 and bool((steps == 1).all()) and (texts[0] == "0" or len(texts[0]) == 4)


def _is_units(row: list[str], numeric: list[int]) -> bool:
    """Words above the columns of values. A dash there stands for a column with no unit."""
    found = [row[i] for i in numeric if i < len(row)]
    words = [cell for cell in found if cell.lower() not in NOT_NUMBERS]
    return bool(words) and len(words) + found.count("-") > 1 and not any(map(is_value, words))
