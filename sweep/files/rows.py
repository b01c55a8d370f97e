"""Tells a table's rows from what else is found among them."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from sweep.columns.cells import NOT_NUMBERS, is_blank
from sweep.columns.names import normalised
from sweep.files.layout import Layout, is_value
from sweep.messages import counted

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean)( ?:| \(.*\))?", re.I)
_BLANK, _HEADER, _REMARK, TOTAL_ROW = "blank row", "repeated header", "remark", "closing total"

# Given one row that looks like a remark or a total, a model says whether it could be data.
CouldBeData = Callable[[pd.DataFrame], bool]


@dataclass
class LeftOut:
    """What is no data among the rows that have been read so far."""

    n_read: int = 0
    kinds: dict[int, str] = field(default_factory=dict)  # by each one's place, from 0

    @property
    def notes(self) -> list[str]:
        parts = ", ".join(counted(n, what) for what, n in Counter(self.kinds.values()).items())
        return [f"Left out {parts}."] if parts else []

    def other_places(self) -> pd.Index | None:
        """Of the rows that are data. None if all are."""
        return pd.RangeIndex(self.n_read).delete(list(self.kinds)) if self.kinds else None


def data_rows(
    frame: pd.DataFrame,
    layout: Layout,
    left_out: LeftOut,
    last: bool,
    could_be_data: CouldBeData | None,
) -> pd.DataFrame:
    """Leaves out, and counts, blank rows, repeated headers, remarks and a closing total."""
    junk = dict.fromkeys(_repeated_headers(frame, layout.header), _HEADER)
    sparse = _few_filled(frame, most=min(1, frame.shape[1] - 1))
    full = np.delete(np.arange(len(frame)), sparse) if len(sparse) else np.arange(len(frame))
    lone = {}
    for row, found in zip(sparse.tolist(), _cells(frame, sparse), strict=True):
        if not any(found):
            junk[row] = _BLANK
        elif found[0] and not is_value(found[0]):
            lone[row] = found[0]
    if lone and len(full):
        _add_remarks(junk, lone, frame.iloc[full, 0], int(full[-1]))
    if last and len(full) > 2 and _is_total(frame, full):
        junk[int(full[-1])] = TOTAL_ROW
    if could_be_data:
        doubtful = [row for row, what in junk.items() if what in (_REMARK, TOTAL_ROW)]
        for row in filter(lambda row: could_be_data(frame.iloc[row : row + 1]), doubtful):
            del junk[row]
    left_out.kinds |= {left_out.n_read + row: what for row, what in junk.items()}
    left_out.n_read += len(frame)
    if not junk:
        return frame
    return frame.drop(index=frame.index[list(junk)]).reset_index(drop=True)


def _cells(frame: pd.DataFrame, rows: np.ndarray) -> list[list[str]]:
    found = frame.iloc[rows].to_numpy().tolist() if len(rows) else []
    return [["" if c != c else str(c).strip().strip("\x1a") for c in row] for row in found]


def _repeated_headers(frame: pd.DataFrame, header: list[str]) -> list[int]:
    named = [place for place, name in enumerate(header) if name.strip()]
    alike = np.zeros(len(frame), bool)
    for place in {*named[:1], *named[-1:]}:
        alike |= (frame.iloc[:, place].astype("str") == header[place]).to_numpy(bool)
    rows, names = np.flatnonzero(alike), list(map(normalised, header))
    # A file joined onto another brings its own BOM, which hides the quotes of its first name.
    return [
        row
        for row, found in zip(rows.tolist(), _cells(frame, rows), strict=True)
        if [normalised(cell).strip('"') for cell in found] == names
        and not all(map(is_value, found))
    ]


def _few_filled(frame: pd.DataFrame, most: int) -> np.ndarray:
    """The rows with at most this many filled cells. A full table costs only two columns."""
    rows, filled = np.arange(len(frame)), np.zeros(len(frame), np.int16)
    for place in range(frame.shape[1]):
        column = frame.iloc[:, place] if len(rows) == len(frame) else frame.iloc[rows, place]
        filled += ~is_blank(column)
        if place >= most:
            few = np.flatnonzero(filled <= most)
            rows, filled = rows[few], filled[few]
        if not len(rows):
            break
    return rows


def _add_remarks(junk: dict[int, str], lone: dict[int, str], others: pd.Series, end: int) -> None:
    """A row with only its first cell filled is a remark if that cell is unlike its column."""
    others = others.astype("str").str.strip()
    known, head = set(others[others.isin(set(lone.values()))]), others.iloc[:20].tolist()
    of_values = sum(map(is_value, head)) > len(head) / 2
    most_words = max(len(text.split()) for text in head)
    for row, text in lone.items():
        if text in known or text.lower() in NOT_NUMBERS:
            continue
        odd = len(text.split()) > most_words or text.startswith(("#", "```")) or ": " in text
        set_off = row > end and junk.get(row - 1) in (_BLANK, _REMARK)
        if of_values or odd or set_off or junk.get(row + 1) == _HEADER:
            junk[row] = _REMARK


def _is_total(frame: pd.DataFrame, full: np.ndarray) -> bool:
    """Whether the last full row starts with a word such as Total, which no other row does."""
    texts = _cells(frame, full[-1:])[0]
    place = next((i for i, text in enumerate(texts) if text), 0)
    if not _TOTAL.fullmatch(texts[place]) or not any(map(is_value, texts)):
        return False
    column = frame.iloc[:, place].astype("str").str.strip()
    return int((column == texts[place]).sum()) == 1
