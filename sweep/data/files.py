"""Reads a file of any format as DataFrames that hold the cells as they were found."""

import json
import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from sweep.data import layout, limits, rows
from sweep.data.bulk import read_in_bulk
from sweep.data.delimited import Delimited
from sweep.data.hints import hints
from sweep.data.options import ReadOptions
from sweep.data.source import Source
from sweep.model import names
from sweep.model.columns import HINTS
from sweep.model.errors import InputError
from sweep.model.names import listed, quoted

_CHUNK_ROWS = 50_000
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


class Chunks:
    """A file's rows as a stream of DataFrames, all with the same columns. Iterate it once.

    `fraction` is the share of the file read so far. `notes` is complete after the last chunk.
    """

    def __init__(self, path: str | Path, options: ReadOptions) -> None:
        self.fraction = 0.0
        self.notes: list[str] = []
        self.separator: str | None = None  # of a text file
        self.types: dict[str, pa.DataType] = {}  # of a Parquet file
        self._source = Source(path)
        self._options = options
        self._whole, self._as_written = False, True
        self._hints: str | None = None

    def __iter__(self) -> Iterator[pd.DataFrame]:
        padding, before = None, 0.0
        for frame in self._frames():
            padding = _padding(frame) if padding is None else padding
            if set(padding) - set(_padding(frame)):
                raise InputError("A column with no name has cells far down the file. Name it.")
            frame, after = self.hinted(frame.drop(columns=padding)), self.fraction
            for start in range(0, len(frame), _CHUNK_ROWS):
                share = min(1, (start + _CHUNK_ROWS) / len(frame))
                self.fraction = before + share * (after - before)
                yield frame.iloc[start : start + _CHUNK_ROWS].reset_index(drop=True)
            before = after

    def hinted(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Marks a frame with how the file writes numbers and dates, for an encoder to see."""
        if self._hints is None and len(frame):
            self._hints = hints(frame, self.separator, self._options)
        frame.attrs[HINTS] = self._hints or "{}"
        return frame

    def whole(self, as_written: bool = True) -> pd.DataFrame:
        """All the rows at once, if they fit in memory. Unless `as_written`, some may be parsed."""
        self._whole, self._as_written = True, as_written
        frames, n_rows, n_bytes = [], 0, 0
        for frame in self._frames():
            frames.append(frame)
            n_rows, n_bytes = n_rows + len(frame), n_bytes + _size(frame)
            # The share read so far tells the whole size long before the whole is in memory.
            share = self.fraction if n_bytes > 2**25 and self.fraction else 1.0
            limits.check_size(int(n_rows / share), int(n_bytes / share))
        frame = pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0]
        return frame.drop(columns=padding) if (padding := _padding(frame)) else frame

    def _frames(self) -> Iterator[pd.DataFrame]:
        shown, n_rows = self._source.shown, 0
        try:
            kind = self._source.format
            if self._options.sheet is not None and kind != "workbook":
                self.notes.append(f"--sheet has no effect: {shown} is not a workbook.")
            for frame in getattr(self, f"_{kind}")():
                n_rows += len(frame)
                yield frame
        except PermissionError:
            raise InputError(f"No permission to read {shown}. Change that, or copy it.") from None
        except UnicodeError:
            raise InputError(f"{shown} mixes text encodings. Save it again as UTF-8.") from None
        except _DAMAGE as error:
            raise _damaged(shown, error) from None
        if not n_rows:
            raise InputError(f"The table in {shown} is empty: it has no rows. Add some.")
        self.fraction = 1.0

    def _delimited(self) -> Iterator[pd.DataFrame]:
        reader = Delimited(self._source, self._options)
        self.separator = reader.separator
        self.notes += reader.layout.notes
        left_out: Counter[str] = Counter()
        parsed = None if self._as_written else read_in_bulk(reader, self._options)
        batches = reader.batches() if parsed is None else iter([parsed])
        batch = next(batches, None)
        while batch is not None:
            self.fraction = max(self.fraction, self._source.fraction_read)
            following = next(batches, None)
            yield rows.data_rows(batch, reader.layout, left_out, last=following is None)
            batch = following
        self.notes += reader.notes + rows.left_out_note(left_out)

    def _workbook(self) -> Iterator[pd.DataFrame]:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            with self._source.binary() as stream:
                grid = self._sheet(CalamineWorkbook.from_filelike(stream))
        except CalamineError as error:
            raise _damaged(self._source.shown, error) from None
        head = grid[: layout.HEAD_ROWS + (self._options.header or 0)]
        found = layout.find_layout(head, self._options)
        left_out: Counter[str] = Counter()
        frame = pd.DataFrame(grid[found.start :], columns=found.names, dtype=object)
        frame = rows.data_rows(frame, found, left_out, last=True)
        self.notes += found.notes + rows.left_out_note(left_out)
        yield frame

    def _sheet(self, book: Any) -> list[list[Any]]:
        sheets, wanted = book.sheet_names, self._options.sheet
        if wanted is None:
            # A cover or a sheet of notes often comes first, so take the one with the most cells.
            shown = [s.name for s in book.sheets_metadata if str(s.visible).endswith(".Visible")]
            loaded = [
                book.get_sheet_by_name(name, load_merged_cells=False) for name in shown or sheets
            ]
            sheet = max(loaded, key=lambda s: s.height * s.width)
            if others := [s.name for s in loaded if s is not sheet and s.height]:
                self.notes.append(
                    f"Read the largest sheet, {quoted(sheet.name)}, not {listed(others)}. "
                    "--sheet chooses another."
                )
        else:
            place = names.find(wanted, sheets)
            if place is None and wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
                place = int(wanted) - 1
            if place is None:
                hint = names.suggestion(wanted, sheets)
                raise InputError(f"The workbook has no sheet {quoted(wanted)}. {hint}")
            sheet = book.get_sheet_by_index(place, load_merged_cells=False)
        if not sheet.height:
            return []
        # Empty columns at the left go. Empty rows on top stay, to keep the sheet's row numbers.
        margin = sheet.start[1]
        return [list(map(_cell, row[margin:])) for row in sheet.to_python(skip_empty_area=False)]

    def _parquet(self) -> Iterator[pd.DataFrame]:
        import pyarrow.parquet

        with self._source.binary() as stream:
            file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False)
            n_rows, n_columns, n_done = file.metadata.num_rows, len(file.schema_arrow), 0
            limits.check_columns(n_columns)
            if self._whole:
                limits.check_size(n_rows, 4 * n_rows * n_columns)
            columns = layout.unique_names(file.schema_arrow.names, self._options, self.notes)
            self.types = dict(zip(columns, file.schema_arrow.types, strict=True))
            # Integers with gaps stay integers, so that they come back as they were written.
            nullable = {pa.int64(): pd.Int64Dtype(), pa.int32(): pd.Int32Dtype()}
            for batch in file.iter_batches(_CHUNK_ROWS):
                n_done += batch.num_rows
                self.fraction = n_done / n_rows
                named = batch.rename_columns(columns)
                yield named.to_pandas(ignore_metadata=True, types_mapper=nullable.get)

    def _json(self) -> Iterator[pd.DataFrame]:
        # A key may be absent from any record, so the columns take a pass of their own.
        keys = list(dict.fromkeys(key for record in self._records() for key in record))
        limits.check_columns(len(keys))
        columns = layout.unique_names(keys, self._options, self.notes)
        records = self._records()
        while some := list(islice(records, _CHUNK_ROWS)):
            self.fraction = self._source.fraction_read
            grid = [[record.get(key) for key in keys] for record in some]
            yield pd.DataFrame(grid, columns=columns, dtype=object)

    def _records(self) -> Iterator[dict[str, Any]]:
        with self._source.text() as text:
            for number, line in enumerate(text, 1):
                if not line.strip() or line.startswith(("#", "//")):
                    continue
                is_array = line.lstrip().startswith("[")
                try:
                    found = json.loads(line + text.read()) if is_array else [json.loads(line)]
                except (ValueError, RecursionError) as error:
                    number += getattr(error, "lineno", 1) - 1 if is_array else 0
                    found = [None]
                if not all(isinstance(record, dict) for record in found):
                    raise InputError(
                        f"Line {number:,} of {self._source.shown} is not a JSON object. "
                        "Write one object per line, or one array of objects."
                    )
                yield from found


def _cell(cell: Any) -> Any:
    """A workbook keeps every number as a float, but shows 7, not 7.0."""
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 1e15 else cell


def _padding(frame: pd.DataFrame) -> list[str]:
    """The columns with neither a name nor a cell."""
    unnamed = filter(layout.UNNAMED.fullmatch, frame.columns)
    return [name for name in unnamed if rows.is_blank(frame[name]).all()]


def _size(frame: pd.DataFrame) -> int:
    return sum(column.array.nbytes for _, column in frame.items())


def _damaged(shown: str, error: Exception) -> InputError:
    cause = names.printable(error)[:200]
    return InputError(f"{shown} cannot be read ({cause}). Download or save it again.")
