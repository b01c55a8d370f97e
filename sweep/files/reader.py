"""Reads a file of any format as DataFrames that hold the cells as they were written."""

import copy
import lzma
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa

from sweep.columns.cells import is_blank
from sweep.columns.dialect import NO_DIALECT, find_dialect
from sweep.columns.identifiers import UNNAMED
from sweep.columns.names import as_saved, unique_names
from sweep.columns.options import ReadOptions
from sweep.columns.table import RawTable
from sweep.files import layout, limits, rows
from sweep.files.delimited import Delimited
from sweep.files.json_records import json_keys, json_records
from sweep.files.source import Source, table_name
from sweep.messages import InputError, printable

_CHUNK_ROWS = 50_000
_CHUNK_CELLS = 5_000_000
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


def read_raw(data: str | Path | pd.DataFrame, options: ReadOptions) -> RawTable:
    """All the rows at once, if they fit in memory."""
    if not isinstance(data, pd.DataFrame):
        reader = Reader(data, options)
        frame = reader.whole()
        places = reader.left_out.other_places()
        return RawTable(table_name(Path(data)), frame, reader.dialect, reader.notes, places)
    if data.empty:
        raise InputError("The table is empty. It needs columns and rows.")
    limits.check_columns(data.shape[1])
    limits.check_size(len(data), 4 * data.size)
    notes: list[str] = []
    frame = as_saved(data, options.target, notes)
    return RawTable("table", frame, find_dialect(frame, None, options), notes, data.index)


class Reader:
    """Reads a file once, either by `chunks` or `whole`. Its attributes fill in as it goes."""

    def __init__(self, path: str | Path, options: ReadOptions) -> None:
        self.fraction = 0.0  # the share of the file that is read
        self.notes: list[str] = []
        self.left_out = rows.LeftOut()
        self.dialect = NO_DIALECT
        self.types: dict[str, pa.DataType] = {}  # of a Parquet file
        self._source, self._options = Source(path), options
        self._separator: str | None = None
        self._could_be_data: rows.CouldBeData | None = None
        self._index_names: list[str] = []  # of a Parquet file that pandas wrote

    def chunks(self, could_be_data: rows.CouldBeData | None = None) -> Iterator[pd.DataFrame]:
        """In flat memory. The dialect is decided before the first, and holds for all."""
        self._could_be_data = could_be_data
        padding, before = None, 0.0
        for frame in self._frames():
            padding = _padding(frame) if padding is None else padding
            if set(padding) - set(_padding(frame)):
                raise InputError("A column with no name has cells far down the file. Name it.")
            frame, after = frame.drop(columns=padding), self.fraction
            if self.dialect is NO_DIALECT and len(frame):
                with closing(self._read_ahead()) as later:
                    self.dialect = find_dialect(frame, self._separator, self._options, later)
            for start in range(0, len(frame), _CHUNK_ROWS):
                share = min(1, (start + _CHUNK_ROWS) / len(frame))
                self.fraction = before + share * (after - before)
                yield frame.iloc[start : start + _CHUNK_ROWS].reset_index(drop=True)
            before = after

    def whole(self) -> pd.DataFrame:
        self._source.is_held_whole = True
        frames, n_rows, n_bytes = [], 0, 0
        for frame in self._frames():
            frames.append(frame)
            n_rows, n_bytes = n_rows + len(frame), n_bytes + _size(frame)
            # The share read so far tells the whole size long before the whole is in memory.
            share = self.fraction if n_bytes > 2**25 and self.fraction else 1.0
            limits.check_size(int(n_rows / share), int(n_bytes / share))
        frame = pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0]
        frame = as_saved(frame.drop(columns=_padding(frame)))
        if index := [
            name for name in self._index_names if name in frame
        ]:  # first, as in a CSV file
            frame = frame[[*index, *frame.columns.drop(index)]]
        self.dialect = find_dialect(frame, self._separator, self._options)
        return frame

    def _read_ahead(self) -> Generator[pd.DataFrame]:
        """The frames after the first, through a second reader. A workbook comes in one frame."""
        if self._source.format != "workbook":
            ahead = copy.copy(self)
            ahead._source, ahead.notes = copy.copy(self._source), []
            yield from islice(ahead._frames(), 1, None)

    def _frames(self) -> Iterator[pd.DataFrame]:
        shown, n_rows = self._source.shown, 0
        try:
            kind = self._source.format
            if self._options.sheet is not None and kind != "workbook":
                self.notes.append(f"--sheet has no effect: {shown} is not a workbook.")
            readers = {
                "delimited": self._delimited,
                "workbook": self._workbook,
                "parquet": self._parquet,
                "json": self._json,
            }
            for frame in readers[kind]():
                n_rows += len(frame)
                yield frame
        except PermissionError:
            raise InputError(f"No permission to read {shown}. Change that, or copy it.") from None
        except MemoryError:
            raise InputError(f"{shown} does not fit in memory. Use a sample of it.") from None
        except UnicodeError:
            raise self._source.undecodable() from None
        except _DAMAGE as error:
            raise _damaged(shown, error) from None
        if not n_rows:
            raise InputError(f"The table in {shown} is empty: it has no rows. Add some.")
        self.fraction = 1.0

    def _delimited(self) -> Iterator[pd.DataFrame]:
        reader = Delimited(self._source, self._options)
        self._separator = reader.separator
        self.notes += reader.layout.notes
        self.left_out = left_out = rows.LeftOut()  # afresh, for a copy that reads ahead
        batches = reader.frames()
        batch = next(batches, None)
        while batch is not None:
            self.fraction = max(self.fraction, self._source.fraction_read)
            following = next(batches, None)
            yield rows.data_rows(
                batch, reader.layout, left_out, following is None, self._could_be_data
            )
            batch = following
        self.notes += reader.notes + left_out.notes

    def _workbook(self) -> Iterator[pd.DataFrame]:
        from python_calamine import CalamineError

        from sweep.files.workbooks import read_sheet

        try:
            with self._source.binary() as stream:
                grid = read_sheet(stream, self._options.sheet, self.notes)
        except (CalamineError, KeyError, SyntaxError) as error:
            raise _damaged(self._source.shown, error) from None
        head = grid[: layout.HEAD_ROWS + (self._options.header or 0)]
        found = layout.find_layout(head, self._options)
        frame = pd.DataFrame(grid[found.start :], columns=found.names, dtype=object)
        frame = rows.data_rows(frame, found, self.left_out, True, self._could_be_data)
        self.notes += found.notes + self.left_out.notes
        yield frame

    def _parquet(self) -> Iterator[pd.DataFrame]:
        import pyarrow.parquet

        from sweep.files.parquet import as_frame, index_columns, pieces

        with self._source.binary() as stream:
            file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False)
            n_rows, n_columns, n_done = file.metadata.num_rows, len(file.schema_arrow), 0
            limits.check_columns(n_columns)
            if self._source.is_held_whole:
                limits.check_size(n_rows, 4 * n_rows * n_columns)
            columns = unique_names(file.schema_arrow.names, self._options.target, self.notes)
            self._index_names, ranges = index_columns(file.schema_arrow)
            for piece in pieces(stream, _CHUNK_ROWS):
                self.types = dict(zip(columns, piece.schema.types, strict=True))
                frame = as_frame(piece.rename_columns(columns))
                for name, numbers in ranges.items():
                    if name not in frame and len(numbers) == n_rows:
                        frame.insert(0, name, numbers[n_done : n_done + len(frame)])
                n_done += len(frame)
                self.fraction = n_done / n_rows
                yield frame

    def _json(self) -> Iterator[pd.DataFrame]:
        keys = json_keys(self._source)
        columns = unique_names(keys, self._options.target, self.notes)
        records = json_records(self._source)
        while some := list(islice(records, min(_CHUNK_ROWS, _CHUNK_CELLS // max(1, len(keys))))):
            self.fraction = self._source.fraction_read
            grid = [[record.get(key) for key in keys] for record in some]
            yield pd.DataFrame(grid, columns=columns, dtype=object)


def _padding(frame: pd.DataFrame) -> list[str]:
    """The columns with neither a name nor a cell."""
    unnamed = filter(UNNAMED.fullmatch, frame.columns)
    return [name for name in unnamed if is_blank(frame[name]).all()]


def _size(frame: pd.DataFrame) -> int:
    n_objects = len(frame) * int((frame.dtypes == "object").sum())
    n_bytes = sum(column.array.nbytes for _, column in frame.items())
    return n_bytes + n_objects * (limits.BYTES_PER_OBJECT - 8)  # `nbytes` counts their addresses


def _damaged(shown: str, error: Exception) -> InputError:
    cause = printable(error)[:200]
    return InputError(f"{shown} cannot be read ({cause}). Download or save it again.")
