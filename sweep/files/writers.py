"""Writes a stream of DataFrames as one file, whole or not at all."""

import base64
import gzip
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweep.columns import spreadsheets
from sweep.columns.cells import holds_mixed_objects, plain
from sweep.messages import InputError, SweepError, quoted

SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": ",", "": ","}
_FORMATS = (*SEPARATORS, ".parquet", ".jsonl", ".ndjson")
# Looked up by a cell's first byte. The full-width signs begin with 0xEF.
_MAY_START_A_FORMULA = np.isin(range(256), list(b"-+=@ \t\n\f\r\xef"))


def output_format(output: Path | None) -> str:
    suffix = Path(output.name.lower().removesuffix(".gz")).suffix if output else ""
    if suffix not in _FORMATS:
        raise InputError(
            f"Predictions cannot be written as {suffix}. Use .csv, .tsv, .parquet or .jsonl; "
            "add .gz to compress."
        )
    if output and output.is_dir():
        raise InputError(f"{quoted(output, 200)} is a folder. Give -o a file's name.")
    if output and not output.parent.is_dir():
        raise InputError(f"There is no folder {quoted(output.parent, 200)}. Create it first.")
    return suffix


@contextmanager
def whole_or_nothing(output: Path | None) -> Iterator[Any]:
    """A draft that becomes the output only if all goes well."""
    try:
        if output is None or (output.exists() and not output.is_file()):  # a pipe or a device
            with tempfile.TemporaryFile() as spool, ExitStack() as stack:
                yield spool
                spool.seek(0)
                stream = stack.enter_context(output.open("wb")) if output else sys.stdout.buffer
                shutil.copyfileobj(spool, stream)
            return
        path = output.resolve()
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as scratch:
            with (draft := Path(scratch, path.name)).open("wb") as file:
                if output.suffix.lower() == ".gz":
                    with gzip.open(file, "wb", compresslevel=1) as packed:
                        yield packed
                else:
                    yield file
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SweepError(
            f"{output or 'The output'} cannot be written: {error.strerror}."
        ) from error


def write_text(frames: Iterator[pd.DataFrame], file: IO[bytes], separator: str) -> None:
    for i, frame in enumerate(frames):
        if i == 0:
            file.write(_lines([pa.array([name]) for name in frame.columns], separator))
        file.write(_lines([_texts(column) for _, column in frame.items()], separator))


def _texts(column: pd.Series) -> pa.Array:
    if column.dtype.kind not in "iuf":
        column = _as_text(column)
    return pa.chunked_array(pa.array(column)).combine_chunks()


def _as_text(column: pd.Series) -> pd.Series:
    """Lists and records become JSON, whole."""
    if not holds_mixed_objects(column):
        return column.astype("str")

    def text(cell: Any) -> str | None:
        if isinstance(cell, list | dict):
            return json.dumps(cell, default=_for_json, ensure_ascii=False)
        return None if cell is None else _for_json(cell)

    return pd.Series(map(text, _cells(column)), dtype="str")


def _cells(column: pd.Series) -> list[Any]:
    """As Python objects, with None for a null."""
    pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
    return [None if is_null else plain(cell) for cell, is_null in pairs]


def _for_json(cell: Any) -> str:
    return base64.b64encode(cell).decode() if isinstance(cell, bytes) else str(cell)


def _lines(columns: list[pa.Array], separator: str) -> pa.Buffer:
    """Quotes only the cells that need it. Arrow's writer quotes all text, and pandas' is slow."""

    def text(value: str) -> pa.Scalar:
        return pa.scalar(value, pa.large_string())

    cells, special = [], f'{separator}"\r\n'
    for column in columns:
        is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        column = column.cast(pa.large_string()).fill_null("")
        column = column if is_number else _kept_as_text(column)
        raw = column.buffers()[2].to_pybytes()
        if any(character in raw for character in special.encode()):
            doubled = pc.replace_substring(column, '"', '""')
            wrapped = pc.binary_join_element_wise(text('"'), doubled, text('"'), text(""))
            column = pc.if_else(pc.match_substring_regex(column, f"[{special}]"), wrapped, column)
        cells.append(column)
    cells[-1] = pc.binary_join_element_wise(cells[-1], text("\n"), text(""))
    lines = pc.binary_join_element_wise(*cells, text(separator))
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _kept_as_text(column: pa.Array) -> pa.Array:
    """`spreadsheets.as_text` for a whole column."""
    _, offsets, characters = column.buffers()
    if not characters:
        return column
    # Most cells are cleared by their first byte, far faster than by a regular expression.
    starts = np.frombuffer(offsets, np.int64)[column.offset : column.offset + len(column)]
    suspect = _MAY_START_A_FORMULA[np.frombuffer(characters, np.uint8).take(starts, mode="clip")]
    cells = column.filter(suspect)
    starts_one = pc.match_substring_regex(cells, spreadsheets.STARTS_A_FORMULA)
    runs = pc.and_not(starts_one, pc.match_substring_regex(cells, spreadsheets.RUNS_NOTHING))
    if not pc.any(runs).as_py():
        return column
    marked = pc.if_else(runs, pc.utf8_replace_slice(cells, 0, 0, spreadsheets.MARK), cells)
    return pc.replace_with_mask(column, pa.array(suspect), marked)


def write_json(frames: Iterator[pd.DataFrame], file: IO[bytes]) -> None:
    for frame in frames:
        columns = [_cells(column) for _, column in frame.items()]
        rows = (dict(zip(frame.columns, row, strict=True)) for row in zip(*columns, strict=True))
        lines = (json.dumps(row, default=_for_json, ensure_ascii=False) + "\n" for row in rows)
        file.write("".join(lines).encode())


def write_parquet(
    frames: Iterator[pd.DataFrame], file: IO[bytes], types: dict[str, pa.DataType]
) -> None:
    """`types` has those of the columns that came from Parquet."""
    import pyarrow.parquet

    with ExitStack() as stack:
        writer = None
        for frame in frames:
            columns = [
                # A column of JSON or of a workbook may mix types, and change them between chunks.
                pa.array(cells, types[name]).cast(types[name])  # without it, a period is an integer
                if name in types
                else pa.array(_as_text(cells) if cells.dtype == object else cells)
                for name, cells in frame.items()
            ]
            table = pa.table(columns, names=list(frame.columns))
            writer = writer or stack.enter_context(
                pyarrow.parquet.ParquetWriter(file, table.schema)
            )
            writer.write_table(table.cast(writer.schema))
