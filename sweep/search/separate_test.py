"""Takes a sweep's test rows from another table, as `run --test` asks."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sweep.columns.encoder import Encoder
from sweep.columns.names import find_name
from sweep.columns.options import ReadOptions
from sweep.columns.table import group_numbers
from sweep.files.reader import read_raw
from sweep.messages import InputError, counted, quoted
from sweep.search.overlap import (
    NewRows,
    compared_columns,
    describe_overlap,
    find_overlap,
    groups_in,
    order_in,
    weights_in,
)
from sweep.tracking.records import SeenRecord
from sweep.train.dataset import TEST, Dataset
from sweep.train.splits import units_of_test_file


def with_test_file(
    data: Dataset, encoder: Encoder, seen: SeenRecord, test: Any, reading: ReadOptions
) -> tuple[Dataset, pd.Index | None, list[str]]:
    """The data with the rows of `test` that can be scored fairly, its index, and notes."""
    try:
        raw = read_raw(test, reading)
        _check_split_columns(raw.frame, seen)
        new = NewRows.of(raw, encoder)
        weights = weights_in(seen, raw, new.has_target)
    except InputError as error:
        raise InputError(f"--test: {error}") from None

    notes = []
    if not new.has_target.any():
        target = quoted(encoder.target.name)
        raise InputError(f"--test has no row with a known {target}. Fill that column.")
    if n_without := np.count_nonzero(~new.has_target):
        notes.append(f"Left out {counted(n_without, 'row')} of --test with no known target.")

    overlap = find_overlap(data, seen, raw, new)
    causes, is_fair = describe_overlap(overlap, seen), new.has_target & ~overlap.any
    if not is_fair.any():
        raise InputError(
            f"--test has only rows that the sweep would train on, or may not be scored on: "
            f"{causes}. Give new rows, or leave out --test to hold out a part of the table."
        )
    if overlap.any.any():
        notes.append(f"Left out {counted(overlap.any.sum(), 'row')} of --test: {causes}.")

    if weights is not None:
        is_fair &= weights > 0
        if not is_fair.any():
            raise InputError("--test has no new row with a weight above 0. Give some.")
        data = replace(data, weights=np.concatenate([data.weights, weights[is_fair]]))

    numbers, codes, tokens, y = (array[is_fair] for array in (*new.inputs, new.y))
    fair = raw._replace(frame=raw.frame[is_fair])
    groups = groups_in(seen, fair)
    units = units_of_test_file(
        compared_columns(numbers, codes, tokens),
        y,
        group_numbers(groups) if groups else None,
        order_in(seen, fair),
    )
    joined = replace(
        data,
        numbers=np.concatenate([data.numbers, numbers]),
        codes=np.concatenate([data.codes, codes]),
        tokens=np.concatenate([data.tokens, tokens]),
        y=np.concatenate([data.y, y]),
        fold=np.concatenate([data.fold, np.full(len(y), TEST, data.fold.dtype)]),
        units=np.concatenate([data.units, data.units.max() + 1 + units]),
        source_rows=np.concatenate([data.source_rows, np.flatnonzero(is_fair)]),
    )
    return joined, raw.row_labels, notes


def _check_split_columns(frame: pd.DataFrame, seen: SeenRecord) -> None:
    order_name = seen.order_column["name"] if seen.order_column else None
    for option, name in (("--group-by", seen.group_column), ("--order-by", order_name)):
        if name is not None and find_name(name, frame.columns) is None:
            raise InputError(
                f"The table has no column {quoted(name)}, which {option} needs to tell new rows "
                "from training's. Add it."
            )
