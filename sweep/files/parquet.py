"""Reads Parquet in pieces of a bounded size.

A file keeps a repeated text once, so neither its length nor its metadata tells how much memory
its rows will take.
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

PIECE_BYTES = 2**25
# Each read has a fixed cost, so a file of many rows is not read in more parts than this.
_MANY_ROWS, _MOST_READS = 100_000, 20_000

# The first conversion teaches Arrow pandas' periods. Until then it reads one as a count of months.
pa.array(pd.array([], "period[D]"))


def pieces(stream: Any, most_rows: int, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """The rows, in tables of at most `most_rows` that take about PIECE_BYTES or less."""
    # Spark's INT96 dates reach the year 9999, and nanoseconds only 2262.
    file = ParquetFile(stream, pre_buffer=False, coerce_int96_timestamp_unit="us")
    n_rows = file.metadata.num_rows
    fewest_rows = n_rows // _MOST_READS if n_rows > _MANY_ROWS else 1
    batch_rows = min(max(fewest_rows, PIECE_BYTES // _widest_row(stream, file)), most_rows)
    batches: list[pa.RecordBatch] = []
    n_bytes = 0
    for batch in file.iter_batches(batch_rows, columns=columns, use_threads=batch_rows > 1000):
        batches.append(batch)
        n_bytes += sum(map(unpacked_bytes, batch.columns))
        if n_bytes >= PIECE_BYTES or (len(batches) + 1) * batch_rows > most_rows:
            yield pa.Table.from_batches(batches)
            batches, n_bytes = [], 0
    if batches:
        yield pa.Table.from_batches(batches)


def as_frame(piece: pa.Table) -> pd.DataFrame:
    """With every cell as stored: integers with gaps do not become floats, nor lists arrays."""

    def dtype_for(arrow_type: pa.DataType) -> Any:
        is_lossy = pa.types.is_integer(arrow_type) or pa.types.is_nested(arrow_type)
        return pd.ArrowDtype(arrow_type) if is_lossy else None

    return piece.to_pandas(ignore_metadata=True, types_mapper=dtype_for)


def index_columns(schema: pa.Schema) -> tuple[list[str], dict[str, range]]:
    """The columns that were a DataFrame's index, and a named range, which is stored as its ends."""
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = (level for level in levels if isinstance(level, dict) and level["name"] is not None)
    named = {str(r["name"]): range(r["start"], r["stop"], r["step"]) for r in ranges}
    return [level for level in levels if isinstance(level, str)], named


def unpacked_bytes(cells: pa.Array) -> int:
    """With each cell of a dictionary column written out."""
    if not pa.types.is_dictionary(cells.type):
        return cells.nbytes
    lengths = _lengths(cells.dictionary)
    return cells.indices.nbytes + (pc.sum(lengths.take(cells.indices)).as_py() or 0)


def _widest_row(stream: Any, file: ParquetFile) -> int:
    """The bytes that a row could take beyond what it takes in the file, once decompressed."""
    about, widest = file.metadata, 1
    leaves = [file.schema.column(i) for i in range(about.num_columns)]
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    as_dictionaries = ParquetFile(stream, metadata=about, read_dictionary=texts, pre_buffer=False)
    for group_number in range(about.num_row_groups):
        group, n_bytes = about.row_group(group_number), 0
        for place, leaf in enumerate(leaves if group.num_rows else ()):
            chunk = group.column(place)
            if leaf.physical_type != "BYTE_ARRAY":
                longest = max(8, leaf.length)
            elif any(encoding.startswith("DELTA") for encoding in chunk.encodings):
                longest = chunk.total_uncompressed_size  # each cell may repeat the one before
            elif chunk.has_dictionary_page:
                longest = _longest_entry(as_dictionaries, group_number, place)
            else:
                longest = chunk.total_uncompressed_size // max(1, chunk.num_values)
            n_bytes += (longest + 8) * chunk.num_values
        widest = max(widest, n_bytes // max(1, group.num_rows))
    return widest


def _longest_entry(file: ParquetFile, group_number: int, place: int) -> int:
    """Reading one row as a dictionary array brings the whole dictionary with it."""
    chunk = file.metadata.row_group(group_number).column(place)
    if file.schema.column(place).max_repetition_level == 0:
        cells = next(file.iter_batches(1, [group_number], [chunk.path_in_schema])).column(0)
        if pa.types.is_dictionary(cells.type):
            return pc.max(_lengths(cells.dictionary)).as_py() or 0
    return chunk.total_uncompressed_size  # a list or a structure, of which no cell is longer


def _lengths(entries: pa.Array) -> pa.Array:
    if pa.types.is_primitive(entries.type):
        return pa.repeat(8, len(entries))
    return pc.binary_length(entries.cast(pa.large_binary()))
