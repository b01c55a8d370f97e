"""A short cut for training on a large, clean CSV file: pandas parses its plain numbers directly.

Anything that this might read differently from the careful route gives None instead.
"""

import re
import warnings
from dataclasses import replace

import pandas as pd

from sweep.data import limits
from sweep.data.delimited import Delimited
from sweep.data.options import ReadOptions
from sweep.data.rows import is_blank
from sweep.model import batch, cells, names

LEAST_BYTES = 5_000_000
_GAPS = ["", "NA", "NaN", "nan", "null", "NULL", "?"]
_PLAIN, _SURE_POINT = re.compile(batch.PLAIN), re.compile(batch.SURE_POINT)
_INTEGER = re.compile(r"-?(0|[1-9]\d{0,14})")


def read_in_bulk(reader: Delimited, options: ReadOptions) -> pd.DataFrame | None:
    source, columns = reader.source, reader.layout.names
    unsaid = replace(options, target=None, task=None, drop=(), order_by=None, header=None)
    if source.size < LEAST_BYTES or unsaid != ReadOptions() or reader.separator not in ",\t|":
        return None
    types = _column_types(reader, options)
    numeric = [name for name, kind in types.items() if kind != "str"]
    if not numeric or reader.padded or not source.is_plain_utf8:
        return None
    n_rows = source.size * len(reader.head) // sum(len(",".join(row)) + 1 for row in reader.head)
    if n_rows > limits.MOST_ROWS / 2 or not limits.fits_in_memory(3 * source.size):
        return None
    try:
        with warnings.catch_warnings(action="error"):
            frame = pd.read_csv(
                source.path,
                sep=reader.separator,
                header=None,
                names=columns,
                skiprows=reader.lines_above,
                dtype=types,
                keep_default_na=False,
                na_values=dict.fromkeys(numeric, _GAPS),
                compression=None,
            )
    except (ValueError, Warning):
        return None
    return frame if _was_regular(frame, reader, numeric) else None


def _column_types(reader: Delimited, options: ReadOptions) -> dict[str, str]:
    """Numeric types for the columns whose first cells are numbers with only one reading.

    Columns of words get no type: pandas finds that they are text far quicker than it obeys "str".
    """
    columns = reader.layout.names
    if not reader.head or any(len(row) != len(columns) for row in reader.head):
        return {}
    target = None if options.target is None else names.find(options.target, columns)
    types = {}
    for place, found in enumerate(zip(*reader.head, strict=True)):
        name, filled = columns[place], set(found) - set(_GAPS)
        if cells.shown_mark(cells.number_readings(cell) for cell in filled if "," in cell) == ",":
            return {}  # decimal commas, so a point may group thousands
        plain = all(map(_PLAIN.search, filled))
        if filled and all(map(_INTEGER.fullmatch, filled)):
            # Classes keep their spelling, so a target's 1 must not become 1.0.
            exact = "str" if set(found) - filled else "int64"
            types[name] = exact if place == target else "float64"
        elif plain and any(map(_SURE_POINT.search, filled)):
            types[name] = "str" if place == target and len(filled) < len(found) / 2 else "float64"
        elif all(_PLAIN.search(c.strip()) or c.lower() in ("true", "false") for c in filled):
            types[name] = "str"
    return types


def _was_regular(frame: pd.DataFrame, reader: Delimited, numeric: list[str]) -> bool:
    """pandas pads short rows, and lets an open quote swallow rows, without a word."""
    for name in frame.columns.difference(numeric):
        text = batch.arrow_text(frame[name])
        if text is None or batch.holds(text, b"\r\n"):
            return False
    if not is_blank(frame.iloc[:, -1]).any():
        return True
    blocks = reader.source.utf8_blocks(reader.lines_above, 1 << 20)
    n_separators = sum(block.count(reader.separator.encode(), 0, end) for block, end in blocks)
    return n_separators == len(frame) * (frame.shape[1] - 1)
