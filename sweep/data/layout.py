"""Finds the table in a grid of cells: its header, and the rows that are not data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sweep.data import limits
from sweep.data.options import ReadOptions
from sweep.model import cells, dates, names
from sweep.model.errors import InputError
from sweep.model.names import counted, listed, quoted

HEAD_ROWS = 200  # the header is looked for among these
UNNAMED = re.compile(r"Unnamed: \d+")  # as pandas calls them, so that its frames match our files
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean)( ?:| \(.*\))?", re.I)

Rows = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Layout:
    names: list[str]
    header: list[str]  # as written and folded, to know it when it is repeated; empty if none
    start: int  # how many rows come before the data
    notes: list[str]


def find_layout(rows: Rows, options: ReadOptions) -> Layout:
    """Decides from the first rows of a file or sheet, blank ones included."""
    texts = [[str(cell).strip() for cell in row] for row in rows]
    if not any(map(any, texts)):
        raise InputError("The table is empty. It needs a line of column names and some rows.")
    if options.header is not None and options.header > len(texts):
        raise InputError(f"--header is {options.header}, but the table ends before that line.")
    top = options.header - 1 if options.header else _top_row(texts)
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
    header = texts[top]
    if width > len(header) and any(any(row[len(header) :]) for row in body if len(row) == width):
        first = [row[0] for row in body]
        if width > len(header) + 1 or len(set(first)) < len(first):
            raise InputError(
                f"Line {top + 1} has {counted(len(header), 'name')}, but the rows below have {width} "
                "cells. Name every column, and put quotes around cells that hold the separator."
            )
        header = ["", *header]  # R's write.table gives the row names no heading
        notes.append("The header is one name short, so the first column is read as row names.")
    header += [""] * (width - len(header))
    start = top + 1
    if start < len(texts) and _is_units(texts[start], numeric):
        notes.append(f"Skipped line {start + 1}, which holds units or a second row of names.")
        start += 1
    return Layout(unique_names(header, options, notes), list(map(names.fold, header)), start, notes)


def unique_names(header: Sequence[Any], options: ReadOptions, notes: list[str]) -> list[str]:
    written = [str(name).strip() or f"Unnamed: {i}" for i, name in enumerate(header)]
    taken, unique, renamed = set(written), {}, []
    for name in written:
        if name in unique:
            if options.target is not None and names.fold(options.target) == names.fold(name):
                raise InputError(
                    f"Two columns in the header are named {quoted(name)}, the target. Rename one."
                )
            name = next(
                new for n in range(1, len(written) + 1) if (new := f"{name}.{n}") not in taken
            )
            taken.add(name)
            renamed.append(name)
        unique[name] = True
    if renamed:
        notes.append(f"The header repeats names. The later columns are called {listed(renamed)}.")
    return list(unique)


def _is_value(text: str) -> bool:
    """Whether a cell is a number, a date or a time, rather than a word or a gap."""
    found = (*cells.number_readings(text), *dates.date_readings(text), dates.time_of_day(text))
    return any(value is not None and not np.isnan(value) for value in found)


def _top_row(texts: list[list[str]]) -> int:
    filled = [sum(map(bool, row)) for row in texts]
    counts = sorted(n for n in filled if n > 1) or [1]
    usual = counts[len(counts) * 3 // 4]
    wide = [i for i, n in enumerate(filled) if n > usual / 2]
    top = wide[0]
    for later in wide[1:20]:
        above = texts[top]
        if any(map(_is_value, texts[later][:50])):
            if filled[later] >= usual > 2:
                break
            continue
        # Lines such as "Author, Ann" are narrower than the header, or set off by a blank line.
        unnamed_index = not above[0] and all(above[1:])
        narrower = filled[top] < filled[later] and not unnamed_index
        set_off = (
            filled[top] <= filled[later]
            and filled[later - 1] == 0
            and (later > top + 2 or usual == 2)
        )
        if (narrower or set_off or above[0].startswith("#")) and _heads_columns(texts, later):
            top = later
    return top


def _heads_columns(texts: list[list[str]], row: int) -> bool:
    """Whether a row of words differs from those below it, as a header does."""
    below = [other for other in texts[row + 1 :] if any(other) and other != texts[row]]
    if texts[row] in texts[:row] or not below:
        return False
    return not any(
        cell and cell in (other[i] for other in below if i < len(other))
        for i, cell in enumerate(texts[row][:50])
    )


def _numeric_columns(body: list[list[str]], width: int) -> list[int]:
    numeric = []
    for i in range(min(width, 100)):
        found = [
            row[i] for row in body[:12] if i < len(row) and row[i].lower() not in cells.NOT_NUMBERS
        ]
        if found and sum(map(_is_value, found)) >= 0.6 * len(found):
            numeric.append(i)
    return numeric


def _is_data(
    row: list[str], body: list[list[str]], numeric: list[int], options: ReadOptions
) -> bool:
    above = [row[i] for i in numeric if i < len(row) and row[i].lower() not in cells.NOT_NUMBERS]
    if not above or not all(map(_is_value, above)):
        return False
    # Names may be numbers too: years, wavelengths, or the 0, 1, 2 of a frame made from an array.
    if len(above) > 1 and all(cell.isdecimal() and len(cell) < 9 for cell in above):
        steps = set(np.diff([int(cell) for cell in above]).tolist())
        if (
            len(steps) == 1
            and min(steps) > 0
            and (len(above) > 3 or (steps == {1} and (above[0] == "0" or len(above[0]) == 4)))
        ):
            return False
    place = None if options.target is None else names.find(options.target, row)
    return place is None or any(other[place : place + 1] == [row[place]] for other in body)


def _is_units(row: list[str], numeric: list[int]) -> bool:
    found = [row[i] for i in numeric if i < len(row) and row[i].lower() not in cells.NOT_NUMBERS]
    return len(found) > 1 and not any(map(_is_value, found))


def data_rows(
    frame: pd.DataFrame, layout: Layout, left_out: Counter[str], last: bool
) -> pd.DataFrame:
    """Leaves out, and counts, blank rows, repeated headers, remarks and a closing total."""
    if frame.empty:
        return frame
    suspects = np.flatnonzero(_few_filled(frame, 1 if frame.shape[1] > 1 else 0))
    junk: dict[int, str] = {}
    if layout.header:
        place = next((i for i, name in enumerate(layout.header) if name), 0)
        column = frame.iloc[:, place].astype("str")
        # A cheap test on one column first. A file joined onto another may bring its own BOM.
        alike = (
            column.str.lower().str.contains(layout.header[place].split(" ")[0][:1], regex=False)
            if not layout.header[place].isascii()
            else column.str.lower()
            .str.strip('\ufeff \t"')
            .str.startswith(layout.header[place].split(" ")[0])
        )
        rows = np.flatnonzero(alike)
        other = (
            frame.shape[1] - 1 - next((i for i, name in enumerate(layout.header[::-1]) if name), 0)
        )
        if len(rows):
            ends = frame.iloc[rows, other].astype("str").str.split().str.join(" ").str.casefold()
            rows = rows[(ends == layout.header[other]).to_numpy()]
        for row, found in zip(rows.tolist(), frame.iloc[rows].to_numpy().tolist(), strict=True):
            if [names.fold(cell).strip('\ufeff"') for cell in found] == layout.header:
                junk[row] = "repeated header"
    lone = {}
    for row, found in zip(suspects.tolist(), frame.iloc[suspects].to_numpy().tolist(), strict=True):
        texts = [str(cell).strip(" \t\xa0\x1a") for cell in found]
        if not any(texts):
            junk[row] = "blank row"
        elif texts[_first_column(layout)] and not _is_value(text := texts[_first_column(layout)]):
            lone[row] = text
    full = (
        np.setdiff1d(np.arange(len(frame)), suspects, assume_unique=True)
        if len(suspects)
        else np.arange(len(frame))
    )
    if lone and len(full):
        usual = frame.iloc[full, _first_column(layout)].astype("str").str.strip()
        known, head = set(usual[usual.isin(set(lone.values()))]), usual.iloc[:20].tolist()
        of_values = sum(map(_is_value, head)) > len(head) / 2
        most_words = max(len(text.split()) for text in head)
        for row, text in lone.items():
            set_off = row > full[-1] and junk.get(row - 1) in ("blank row", "remark")
            odd = len(text.split()) > most_words or text.startswith("#") or ": " in text
            heading = junk.get(row + 1) == "repeated header"
            if (
                text not in known
                and text.lower() not in cells.NOT_NUMBERS
                and (of_values or odd or set_off or heading)
            ):
                junk[row] = "remark"
    if last and len(full) > 2 and _is_total(frame, full):
        junk[int(full[-1])] = "closing total"
    if not junk:
        return frame
    left_out.update(junk.values())
    return frame.drop(index=frame.index[list(junk)]).reset_index(drop=True)


def _first_column(layout: Layout) -> int:
    """Where a remark would be: in the first column, unless the table is set in from the margin."""
    return 0


def _few_filled(frame: pd.DataFrame, most: int) -> np.ndarray:
    """Marks the rows with at most this many filled cells. Full tables cost only two columns."""
    rows, filled = np.arange(len(frame)), np.zeros(len(frame), np.int8)
    for i in range(frame.shape[1]):
        column = frame.iloc[:, i] if len(rows) == len(frame) else frame.iloc[rows, i]
        filled = filled + ~is_blank(column)
        if (filled > most).any():
            rows, filled = rows[filled <= most], filled[filled <= most]
        if not len(rows):
            break
    marks = np.zeros(len(frame), bool)
    marks[rows] = True
    return marks


def is_blank(column: pd.Series) -> np.ndarray:
    text = column.astype("str")
    return ((text == "") | text.str.isspace()).to_numpy(bool)


def _is_total(frame: pd.DataFrame, full: np.ndarray) -> bool:
    texts = [str(cell).strip() for cell in frame.iloc[full[-1]]]
    place = next(i for i, text in enumerate(texts) if text)
    if not _TOTAL.fullmatch(texts[place]):
        return False
    return int((frame.iloc[:, place].astype("str").str.strip() == texts[place]).sum()) == 1


def left_out_note(left_out: Counter[str]) -> list[str]:
    parts = ", ".join(counted(n, what) for what, n in left_out.items())
    return [f"Left out {parts}."] if parts else []
