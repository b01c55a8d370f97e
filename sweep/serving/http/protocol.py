"""Request bodies to rows, and outputs to response bodies, for `/predict` and `/invocations`."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl

import numpy as np
from pydantic_core import from_json, to_json

from sweep.columns.encoder import Parsed
from sweep.columns.names import unique_names
from sweep.messages import InputError, listed, quoted
from sweep.model.answers import rows_of
from sweep.model.predictor import Predictor

MOST_BYTES, MOST_ROWS = 16 * 2**20, 100_000
MOST_UNPACKED = 4 * MOST_BYTES
MOST_VALUES = 5_000_000  # rows times the model's columns and classes
_SLOTS_A_VALUE = 10  # a text's tokens count too, at about the memory that they take
JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
_FORMS = ("dataframe_records", "dataframe_split", "instances", "inputs")

Rows = Sequence[Mapping[str, Any]]
Answers = dict[str, np.ndarray]  # each of a model's answer columns


class Refusal(Exception):
    """A request that gets a 4xx status and this message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def predict_rows(body: bytes, _media_type: str) -> Rows:
    """Whatever the media type, since `curl -d` calls JSON a form."""
    found = _json(body)
    if not isinstance(found, dict | list):
        raise InputError("Send one row as a JSON object of columns and values, or a list of them.")
    return [found] if isinstance(found, dict) else found


def invocation_rows(body: bytes, media_type: str) -> Rows:
    if (read := _READERS.get(media_type)) is None:
        raise Refusal(415, f"Content-Type is {quoted(media_type)}. Use {listed([*_READERS])}.")
    return read(body)


def parse_rows(model: Predictor, rows: Rows) -> Parsed:
    n_values = len(model.columns + model.classes) + model.encoder.n_slots // _SLOTS_A_VALUE
    _check_rows(len(rows), min(MOST_ROWS, MOST_VALUES // n_values))
    parsed = model.encoder.parse(rows)
    if parsed.oddities:  # a category column takes a list for a label that it has not seen
        for number, row in enumerate(rows, 1):
            for name in (column.name for column in model.encoder.columns):
                if isinstance(row.get(name), list | dict):
                    raise InputError(
                        f"Column {quoted(name)}, row {number:,}: a list or an object is not a "
                        "cell. Give text, a number or null."
                    )
    return parsed


def interval_in(query: bytes) -> str | None:
    """What `?interval=0.9` asks for."""
    return dict(parse_qsl(query.decode("latin-1"), True)).get("interval") if query else None


def predict_body(model: Predictor, answers: Answers, warnings: list[str]) -> bytes:
    prediction, *others = (column.tolist() for column in answers.values())
    labels, chances, bounds = model.target.class_names, [], {}
    if labels:
        chances = [dict(zip(labels, row, strict=True)) for row in zip(*others, strict=True)]
    else:
        bounds = dict(zip(list(answers)[1:], others, strict=True))
    return to_json(
        {
            "predictions": prediction,
            **bounds,
            "probabilities": chances,
            "warnings": warnings,
            "model": model.name,
            "version": model.version,
        }
    )


def invocation_body(model: Predictor, answers: Answers, warnings: list[str]) -> bytes:
    """What `mlflow models serve` gives for the same model, plus any warnings."""
    columns = [column.tolist() for column in answers.values()]
    rows = [dict(zip(answers, row, strict=True)) for row in zip(*columns, strict=True)]
    return to_json({"predictions": rows} | ({"warnings": warnings} if warnings else {}))


def _json(body: bytes) -> Any:
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"))  # it takes NaN, as Python writes it
    except ValueError as error:
        raise Refusal(400, f"The body is not JSON: {error}.") from None


def _check_rows(n_rows: int, most: int = MOST_ROWS) -> None:
    if n_rows > most:
        raise Refusal(
            413, f"A request may hold {most:,} rows. Send several, or use `sweep predict`."
        )


def _json_rows(body: bytes) -> Rows:
    found = _json(body)
    forms = [form for form in _FORMS if form in found] if isinstance(found, dict) else []
    if len(forms) != 1:
        raise Refusal(400, f"Send a JSON object with exactly one of {listed(_FORMS, 4)}.")
    content = found[forms[0]]
    if forms[0] == "dataframe_split":
        names, cells = (content.get(k) if type(content) is dict else 0 for k in ("columns", "data"))
        if not (isinstance(names, list) and isinstance(cells, list)):
            raise Refusal(400, '"dataframe_split" needs the lists "columns" and "data".')
        return _named(names, cells)
    if isinstance(content, dict):
        _check_rows(max((len(c) for c in content.values() if isinstance(c, list)), default=0))
        return rows_of(content)
    if not isinstance(content, list):
        raise Refusal(400, f'"{forms[0]}" must be a list of rows, each a JSON object.')
    return content


def _named(names: list[Any], cells: list[Any]) -> Rows:
    _check_rows(len(cells))
    for number, row in enumerate(cells, 1):
        if not isinstance(row, list) or len(row) != len(names):
            raise InputError(f"Row {number:,} must have one cell for each of {len(names)} columns.")
    keys = unique_names(names)
    return [dict(zip(keys, row, strict=True)) for row in cells]


def _csv_rows(body: bytes) -> Rows:
    try:
        lines = filter(None, csv.reader(io.StringIO(body.decode("utf-8-sig"), newline="")))
        names, *cells = islice(lines, MOST_ROWS + 2)
    except (ValueError, csv.Error) as error:
        raise Refusal(400, f"The body is not UTF-8 CSV with a line of names: {error}.") from None
    if not cells:
        raise Refusal(400, "The CSV has only one line. Send a line of column names, then the rows.")
    return _named(names, cells)


def _parquet_rows(body: bytes) -> Rows:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from sweep.files import parquet

    too_large = Refusal(413, f"Parquet may unpack to {MOST_UNPACKED // 2**20} MiB. Send less.")
    try:
        file = pq.ParquetFile(pa.BufferReader(body))
        about = file.metadata
        _check_rows(about.num_rows, min(MOST_ROWS, MOST_VALUES // max(about.num_columns, 1)))
        groups = map(about.row_group, range(about.num_row_groups))
        if sum(group.total_byte_size for group in groups) > MOST_UNPACKED:
            raise too_large
        # No model takes a list or a structure, and a single one may hold any number of values.
        flat = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
        tables, n_bytes = [], 0
        for table in parquet.pieces(pa.BufferReader(body), MOST_ROWS, flat):
            n_bytes += sum(
                parquet.unpacked_bytes(c) for cells in table.columns for c in cells.chunks
            )
            if n_bytes > MOST_UNPACKED:
                raise too_large
            tables.append(table)
        return [row for table in tables for row in parquet.as_frame(table).to_dict("records")]
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise Refusal(400, f"The body is not Parquet: {error}") from None


_READERS: dict[str, Callable[[bytes], Rows]] = {
    JSON: _json_rows,
    CSV: _csv_rows,
    PARQUET: _parquet_rows,
}
