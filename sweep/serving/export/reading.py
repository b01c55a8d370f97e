"""How `train.py` reads the user's table: one call to pandas, then one short function a column.

Where the swept file is still there, each choice is tried on it and held to our own reading.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sweep.columns.category import CategoryColumn
from sweep.columns.column import Column, MeasuredColumn
from sweep.columns.date import DateColumn
from sweep.columns.date_cells import counted_from
from sweep.columns.encoder import Encoder
from sweep.columns.kinds import column_from_dict
from sweep.columns.number import NumberColumn
from sweep.columns.options import ReadOptions
from sweep.columns.zones import UTC_ZONE
from sweep.messages import InputError, listed, quoted
from sweep.serving.export import cell_readers
from sweep.serving.export.file_reading import FileReading, find_file_reading
from sweep.serving.export.literals import Call
from sweep.serving.export.origin import Origin

_MOST_TRIED = 2000  # different cells of a column
_MOST_MISREAD = 0.01  # of a column's rows, before the export says so


@dataclass(frozen=True)
class Reading:
    file: Call | None  # None where the file is not known, so that the script must guess
    readers: dict[str, Call]  # for each column that the script needs
    gap_codes: dict[str, list[float]]
    classes: dict[str, int]  # the class of each spelling
    has_total: bool
    notes: list[str]


def plan_reading(encoder: Encoder, origin: Origin) -> Reading:
    columns = _needed_columns(encoder, origin)
    file, notes = _look_at_file(encoder, origin, list(columns))
    readers, misread = {}, []
    for name, column in columns.items():
        if not isinstance(column, MeasuredColumn):
            keeps_case = isinstance(column, CategoryColumn) and (column.exact or column.apart)
            readers[name] = Call(cell_readers.to_label, {"keep_case": True} if keeps_case else {})
        elif file is None:
            readers[name] = _likely_reader(column)
        else:
            readers[name], misread_share = _best_reader(column, file)
            if misread_share > _MOST_MISREAD:
                misread.append(name)
    if misread:
        notes.append(
            f"train.py cannot read every cell of {listed(misread)} as the sweep did. Write them as "
            "plain numbers or as dates like 2024-01-31, or change its read_table."
        )
    return Reading(
        file.call if file else None,
        readers,
        {name: list(column.gap_codes) for name, column in columns.items() if column.gap_codes},
        _classes(encoder, readers[encoder.target.name], file),
        file.has_total if file else False,
        notes,
    )


def _needed_columns(encoder: Encoder, origin: Origin) -> dict[str, Column]:
    columns = {column.name: column for column in (*encoder.columns, encoder.target_column)}
    for stored in filter(None, (origin.order_column, origin.weight_column)):
        columns.setdefault(stored["name"], column_from_dict(stored))
    if origin.group_column is not None:
        columns.setdefault(origin.group_column, CategoryColumn(origin.group_column))
    return columns


def _look_at_file(
    encoder: Encoder, origin: Origin, names: list[str]
) -> tuple[FileReading | None, list[str]]:
    if origin.path is None:
        return None, []
    path, shown = Path(origin.path), quoted(origin.path, 200)
    problem = f"{shown} is gone or has changed, so train.py guesses how it is laid out."
    with suppress(InputError):
        if path.is_file():
            if found := find_file_reading(path, ReadOptions(**origin.options), encoder, names):
                return found, []
            problem = f"pandas alone cannot read {shown} as the sweep did."
    return None, [f"{problem} Give train.py a CSV file in UTF-8, with the names in its first line."]


def _likely_reader(column: MeasuredColumn) -> Call:
    """By what the model knows of the column."""
    if isinstance(column, NumberColumn):
        if column.duration:
            return Call(cell_readers.to_seconds)
        return Call(cell_readers.to_amount, {"decimal": ","} if column.decimal == "," else {})
    assert isinstance(column, DateColumn)
    if column.parts == "time":
        return Call(cell_readers.to_time_of_day)
    if column.order == "day":
        return Call(cell_readers.to_date, {"dayfirst": True})
    is_local = column.zones is not None and not set(column.zones) <= {"", UTC_ZONE}
    return Call(cell_readers.to_local_time if is_local else cell_readers.to_date)


def _best_reader(column: MeasuredColumn, file: FileReading) -> tuple[Call, float]:
    """The simplest of those that agree most with ours, and the share of rows that it misreads."""
    counts = file.cells[column.name].value_counts(sort=False)
    counts = counts.iloc[:: 1 + len(counts) // _MOST_TRIED]
    cells = pd.Series(counts.index, name=column.name)
    ours = column.parse_or_gap(cells, file.dialect)
    likely = _likely_reader(column)
    readers = [likely]
    if isinstance(column, NumberColumn):
        readers = [
            Call(cell_readers.to_number),
            likely,
            Call(cell_readers.to_share, likely.options),
        ]
    elif count := counted_from(cell_readers.to_number(cells).median()):
        readers.append(Call(cell_readers.to_counted_date, {"unit": count[0], "zero": count[1]}))

    def misread_share(reader: Call) -> float:
        values = reader(cells).replace([np.inf, -np.inf, *column.gap_codes], np.nan)
        agrees = np.isclose(values, ours, rtol=1e-9, equal_nan=True)
        return float(np.average(~agrees, weights=counts))

    return min(((reader, misread_share(reader)) for reader in readers), key=lambda pair: pair[1])


def _classes(encoder: Encoder, reader: Call, file: FileReading | None) -> dict[str, int]:
    """The file may have more spellings than the model holds, such as Y beside Yes."""
    spellings = encoder.target.class_names
    places = list(range(len(spellings)))
    if spellings and file:
        cells = file.cells[[encoder.target.name]].drop_duplicates()
        spellings += cells.iloc[:, 0].tolist()
        places += encoder.encode_target(cells, file.dialect)[0].tolist()
    return dict(zip(reader(pd.Series(spellings, dtype=str)), places, strict=True))
