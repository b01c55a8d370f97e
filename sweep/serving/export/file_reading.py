"""Finds the one call to pandas that reads a user's file as the sweep read it."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from python_calamine import CalamineWorkbook

from sweep.columns.dialect import Dialect
from sweep.columns.encoder import Encoder
from sweep.columns.options import ReadOptions
from sweep.files.delimited import Delimited
from sweep.files.layout import HEAD_ROWS, find_layout
from sweep.files.reader import Reader
from sweep.files.rows import TOTAL_ROW
from sweep.files.source import Source
from sweep.files.workbooks import read_sheet
from sweep.serving.export.literals import Call

_AS_TEXT = {"dtype": str, "keep_default_na": False}


@dataclass(frozen=True)
class FileReading:
    call: Call
    cells: pd.DataFrame  # as trimmed text, of the rows that have a target
    dialect: Dialect
    has_total: bool  # the last of those rows sums up the others


def find_file_reading(
    path: Path, options: ReadOptions, encoder: Encoder, names: list[str]
) -> FileReading | None:
    """None if no call gives these columns and the same rows. Raises if our own reader fails."""
    reader = Reader(path, options)
    frame = reader.whole()
    n_rows = encoder.encode_target(frame, reader.dialect)[1].sum()
    may_have_total = TOTAL_ROW in reader.left_out.kinds.values()
    for call in _calls(Source(path), options):
        # pandas and the libraries below it have many kinds of error for a file that does not suit.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            cells = call(path)
            if "keep_default_na" not in call.options:  # Parquet may hold a column as the index
                cells = cells.reset_index()
            cells = cells.rename(columns=lambda name: str(name).strip())
            cells = cells[names].astype(str).fillna("").apply(lambda column: column.str.strip())
            cells = cells[encoder.encode_target(cells, reader.dialect)[1]]
            if cells.columns.is_unique and len(cells) in (n_rows, n_rows + may_have_total):
                return FileReading(call, cells, reader.dialect, len(cells) > n_rows)
    return None


def _calls(source: Source, options: ReadOptions) -> Iterator[Call]:
    """The simplest first."""
    if source.format == "parquet":
        yield Call(pd.read_parquet)
    elif source.format == "json":
        for layout in ({"lines": True}, {}):
            yield Call(pd.read_json, layout | {"dtype": False})
    elif source.format == "workbook":
        yield from _workbook_calls(source, options)
    else:
        yield from _delimited_calls(source, options)


def _delimited_calls(source: Source, options: ReadOptions) -> Iterator[Call]:
    text = Delimited(source, options)
    dialect: dict[str, object] = {}
    if text.separator != ",":
        dialect["sep"] = r"\s+" if text.separator == " " else text.separator
    if text.is_padded:
        dialect["skipinitialspace"] = True
    if source.encoding != "utf_8_sig":
        dialect["encoding"] = source.encoding
    for layout in _layouts(text.lines_above, text.layout.names):
        yield Call(pd.read_csv, dialect | layout | _AS_TEXT)
        yield Call(pd.read_csv, dialect | layout | _AS_TEXT | {"index_col": False})


def _workbook_calls(source: Source, options: ReadOptions) -> Iterator[Call]:
    with source.binary() as stream:
        grid = read_sheet(stream, options.sheet, [])
        stream.seek(0)
        sheets = CalamineWorkbook.from_filelike(stream).sheet_names
    found = find_layout(grid[: HEAD_ROWS + (options.header or 0)], options)
    for sheet in sheets:
        with source.binary() as stream:
            if read_sheet(stream, sheet, []) != grid:
                continue
        for layout in _layouts(found.start, found.names):
            yield Call(
                pd.read_excel, {"sheet_name": sheet, "engine": "calamine"} | layout | _AS_TEXT
            )


def _layouts(n_lines_above: int, names: list[str]) -> Iterator[dict[str, object]]:
    """The header is just above the rows, or above a line of units, or else names must be given."""
    for n_skipped in (n_lines_above - 1, n_lines_above - 2):
        if n_skipped >= 0:
            yield {"skiprows": n_skipped} if n_skipped else {}
    yield {"skiprows": n_lines_above, "header": None, "names": names}
