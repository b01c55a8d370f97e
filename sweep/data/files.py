"""Reads a file of any format as DataFrames that hold the cells as they were found."""

import json
import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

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

_CHUNK_ROWS = 50_000
_CHUNK_CELLS = 5_000_000
_BLOCK_CHARACTERS = 1 << 22
_BYTES_PER_CHARACTER = 2  # what JSON that is parsed in one piece counts as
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
        self._source.is_held_whole = True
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
        except MemoryError:
            raise InputError(f"{shown} does not fit in memory. Use a sample of it.") from None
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
        from python_calamine import CalamineError

        from sweep.data.workbooks import read_sheet

        try:
            with self._source.binary() as stream:
                grid = read_sheet(stream, self._options.sheet, self.notes)
        except (CalamineError, KeyError, SyntaxError) as error:
            raise _damaged(self._source.shown, error) from None
        head = grid[: layout.HEAD_ROWS + (self._options.header or 0)]
        found = layout.find_layout(head, self._options)
        left_out: Counter[str] = Counter()
        frame = pd.DataFrame(grid[found.start :], columns=found.names, dtype=object)
        frame = rows.data_rows(frame, found, left_out, last=True)
        self.notes += found.notes + rows.left_out_note(left_out)
        yield frame

    def _parquet(self) -> Iterator[pd.DataFrame]:
        import pyarrow.parquet

        from sweep.data.parquet import pieces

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
            for batch in pieces(stream, _CHUNK_ROWS):
                n_done += batch.num_rows
                self.fraction = n_done / n_rows
                named = batch.rename_columns(columns)
                yield named.to_pandas(ignore_metadata=True, types_mapper=nullable.get)

    def _json(self) -> Iterator[pd.DataFrame]:
        # A key may be absent from any record, so the columns take a pass of their own.
        keys = self._keys()
        columns = layout.unique_names(keys, self._options, self.notes)
        records = self._records()
        while some := list(islice(records, min(_CHUNK_ROWS, _CHUNK_CELLS // max(1, len(keys))))):
            self.fraction = self._source.fraction_read
            grid = [[record.get(key) for key in keys] for record in some]
            yield pd.DataFrame(grid, columns=columns, dtype=object)

    def _keys(self) -> list[str]:
        keys: dict[str, Any] = {}
        for n_rows, record in enumerate(self._records(), 1):
            keys |= record
            limits.check_columns(len(keys))
            if self._whole and n_rows % _CHUNK_ROWS == 0:
                n_all = int(n_rows / self._source.fraction_read)
                limits.check_size(n_all, limits.BYTES_PER_OBJECT * n_all * len(keys))
        return list(keys)

    def _records(self) -> Iterator[dict[str, Any]]:
        with self._source.text() as text:
            for number, line in enumerate(self._lines(text), 1):
                if not line.strip() or line.startswith(("#", "//")):
                    continue
                is_array = line.lstrip().startswith("[")
                try:
                    found = json.loads(line) if is_array else [json.loads(line)]
                except (ValueError, RecursionError) as error:
                    number += getattr(error, "lineno", 1) - 1 if is_array else 0
                    found = [None]
                if not all(isinstance(record, dict) for record in found):
                    raise InputError(
                        f"Line {number:,} of {self._source.shown} is not a JSON object. "
                        "Write one object per line, or one array of objects."
                    )
                yield from found

    def _lines(self, text: IO[str]) -> Iterator[str]:
        """The lines of JSON text. One that opens an array takes in the rest of the file."""
        while line := text.readline(_BLOCK_CHARACTERS):
            is_array = line.lstrip().startswith("[")
            if is_array or (len(line) == _BLOCK_CHARACTERS and not line.endswith("\n")):
                self._source.is_held_whole = True
                parts, read = [line], text.read if is_array else text.readline
                while (is_array or line[-1] != "\n") and (line := read(_BLOCK_CHARACTERS)):
                    parts.append(line)
                    n_held = sum(map(len, parts))
                    n_all = n_held / self._source.fraction_read if is_array else n_held
                    limits.check_size(0, int(_BYTES_PER_CHARACTER * n_all))
                line = "".join(parts)
            yield line


def _padding(frame: pd.DataFrame) -> list[str]:
    """The columns with neither a name nor a cell."""
    unnamed = filter(layout.UNNAMED.fullmatch, frame.columns)
    return [name for name in unnamed if rows.is_blank(frame[name]).all()]


def _size(frame: pd.DataFrame) -> int:
    n_objects = len(frame) * int((frame.dtypes == "object").sum())
    n_bytes = sum(column.array.nbytes for _, column in frame.items())
    return n_bytes + n_objects * (limits.BYTES_PER_OBJECT - 8)  # `nbytes` counts their addresses


def _damaged(shown: str, error: Exception) -> InputError:
    cause = names.printable(error)[:200]
    return InputError(f"{shown} cannot be read ({cause}). Download or save it again.")
