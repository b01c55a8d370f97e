"""Takes a sweep's test rows from another table, as `run --test` asks."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sweep.api.seen import describe_overlap, find_overlap, group_keys, order_values
from sweep.data.options import ReadOptions
from sweep.data.splits import units_of_test_file
from sweep.data.table import read_frame
from sweep.model import names
from sweep.model.encoder import Encoded, Encoder
from sweep.model.errors import InputError
from sweep.model.folds import TEST
from sweep.model.names import counted, quoted
from sweep.tracking.records import SeenRecord
from sweep.train.dataset import Dataset


def with_test_file(
    data: Dataset, encoder: Encoder, seen: SeenRecord, test: Any, reading: ReadOptions
) -> tuple[Dataset, list[str]]:
    """The data with the rows of `test` that can be scored fairly, and notes on the others."""
    try:
        frame = read_frame(test, reading)
        _check_split_columns(frame, seen)
        encoded, y = encoder.encode_frame(frame), encoder.encode_target(frame)
    except InputError as error:
        raise InputError(f"--test: {error}") from None

    notes = []
    has_target = y >= 0 if encoder.target.classes else np.isfinite(y)
    if not has_target.any():
        target = quoted(encoder.target.name)
        raise InputError(f"--test has no row with a known {target}. Fill that column.")
    if n_without := np.count_nonzero(~has_target):
        notes.append(f"Left out {counted(n_without, 'row')} of --test with no known target.")
    frame, y = frame[has_target], y[has_target]
    encoded = Encoded(encoded.numbers[has_target], encoded.codes[has_target], [])

    overlap = find_overlap(data, seen, frame, encoded, y)
    causes = describe_overlap(overlap, seen)
    if overlap.any.all():
        raise InputError(
            f"--test has only rows that the sweep would train on, or may not be scored on: "
            f"{causes}. Give new rows, or leave out --test to hold out a part of the table."
        )
    if overlap.any.any():
        notes.append(f"Left out {counted(overlap.any.sum(), 'row')} of --test: {causes}.")
    is_new = ~overlap.any
    frame, y = frame[is_new], y[is_new]
    numbers, codes = encoded.numbers[is_new], encoded.codes[is_new]

    groups, order = _group_numbers(seen, frame), order_values(seen, frame)
    units = units_of_test_file([*numbers.T, *codes.T], y, groups, order)
    joined = replace(
        data,
        numbers=np.concatenate([data.numbers, numbers]),
        codes=np.concatenate([data.codes, codes]),
        y=np.concatenate([data.y, y]),
        fold=np.concatenate([data.fold, np.full(len(y), TEST, data.fold.dtype)]),
        units=np.concatenate([data.units, data.units.max() + 1 + units]),
    )
    return joined, notes


def _check_split_columns(frame: pd.DataFrame, seen: SeenRecord) -> None:
    order_name = seen.order_column["name"] if seen.order_column else None
    for option, name in (("--group-by", seen.group_column), ("--order-by", order_name)):
        if name is not None and names.find(name, frame.columns) is None:
            raise InputError(
                f"The table has no column {quoted(name)}, which {option} needs to tell new rows "
                "from training's. Add it."
            )


def _group_numbers(seen: SeenRecord, frame: pd.DataFrame) -> np.ndarray | None:
    """A row with no value is a group by itself."""
    if (keys := group_keys(seen, frame)) is None:
        return None
    return np.where(keys == "", len(keys) + np.arange(len(keys)), pd.factorize(keys)[0])
