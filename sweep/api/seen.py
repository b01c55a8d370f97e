"""Which rows of another table a sweep has learnt from, so that no score is taken on them.

`run --test` and `promote --test` both come here.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweep.data.splits import log_expected_count, row_hashes
from sweep.data.table import Table
from sweep.model import batch, cells, names
from sweep.model.columns import CategoryColumn
from sweep.model.encoder import Encoded, column_from_dict, column_to_dict, read_values
from sweep.model.names import quoted
from sweep.tracking.records import SeenRecord
from sweep.train.dataset import Dataset

_COMMON = 10  # a row that training holds this often is a common case, not one record
_FEW = 0.1  # of the rows


@dataclass(frozen=True)
class Overlap:
    """Masks over the new rows. A row is in the first one that applies to it, and no other."""

    copied: np.ndarray
    in_seen_group: np.ndarray
    not_later: np.ndarray

    @property
    def any(self) -> np.ndarray:
        return self.copied | self.in_seen_group | self.not_later


def record_seen(table: Table, seen_rows: np.ndarray) -> SeenRecord:
    """The groups and the period that the rows outside the test cover."""
    record = SeenRecord()
    if table.groups is not None:
        keys = table.groups.keys
        codes = np.unique(table.groups.values[seen_rows]).tolist()
        groups = [keys[code] for code in codes if keys[code]]
        record = record.but(group_column=table.groups.column.name, groups=groups)
    if table.order is not None:
        latest = float(table.order.values[seen_rows].max())
        record = record.but(order_column=column_to_dict(table.order.column), latest=latest)
    return record


def find_overlap(
    data: Dataset, seen: SeenRecord, frame: pd.DataFrame, inputs: Encoded, y: np.ndarray
) -> Overlap:
    """`inputs` and `y` are `frame`, through the encoder that made `data`."""
    copied = _are_copies(data, inputs, y)
    in_seen_group, not_later = np.zeros((2, len(frame)), bool)
    if (keys := group_keys(seen, frame)) is not None:
        in_seen_group = pd.Index(keys).isin(seen.groups) & ~copied
    if (order := order_values(seen, frame)) is not None:
        is_later = order > seen.latest  # a row with no time is not known to be later
        not_later = ~is_later & ~copied & ~in_seen_group
    return Overlap(copied, in_seen_group, not_later)


def describe_overlap(overlap: Overlap, seen: SeenRecord) -> str:
    """Such as `20 for repeating a training row`, with each further cause after a comma."""
    order_name = seen.order_column["name"] if seen.order_column else ""
    causes = (
        (overlap.copied, "repeating a training row"),
        (overlap.in_seen_group, f"sharing its {quoted(seen.group_column)} with a training row"),
        (overlap.not_later, f"being no later by {quoted(order_name)} than the training rows"),
    )
    return ", ".join(f"{mask.sum():,} for {cause}" for mask, cause in causes if mask.any())


def group_keys(seen: SeenRecord, frame: pd.DataFrame) -> np.ndarray | None:
    """Each row's group, with "" for none. None if the sweep or the frame has no such column."""
    place = names.find(seen.group_column, frame.columns) if seen.group_column else None
    if place is None:
        return None
    found = batch.distinct(frame.iloc[:, place])
    return np.array([cells.label_key(cell) for cell in found.cells], object)[found.index]


def order_values(seen: SeenRecord, frame: pd.DataFrame) -> np.ndarray | None:
    """Each row's place in time. None if the sweep or the frame has no such column."""
    if seen.order_column is None or names.find(seen.order_column["name"], frame.columns) is None:
        return None
    column = column_from_dict(seen.order_column)
    assert not isinstance(column, CategoryColumn)
    return read_values(column, frame)


def _are_copies(data: Dataset, inputs: Encoded, y: np.ndarray) -> np.ndarray:
    """New rows that equal a seen row in every input and the target, other than by chance.

    In a table of a few yes-or-no columns every new row equals some seen row. Leaving those out
    would score a model on the oddest rows alone.
    """
    seen = row_hashes([*data.numbers.T, *data.codes.T, data.y], len(data.y))[data.seen_rows]
    new = row_hashes([*inputs.numbers.T, *inputs.codes.T, y], len(y))
    distinct, first_place, counts = np.unique(seen, return_index=True, return_counts=True)
    place = np.searchsorted(distinct, new).clip(max=len(distinct) - 1)
    is_equal = distinct[place] == new
    is_same_table = np.array_equal(np.sort(new), np.sort(seen))
    if is_same_table or not is_equal.any() or counts.max() == 1:
        return is_equal

    columns = (column[data.seen_rows] for column in (*data.numbers.T, *data.codes.T))
    is_likely = log_expected_count(columns, len(seen))[first_place] >= 0
    # Columns that go together, as a town and its postcode do, make common rows seem unlikely.
    # But among rows that mostly occur once, one that occurs often was oversampled.
    do_rows_repeat = np.count_nonzero(counts == 1) < _FEW * len(seen)
    could_be_chance = is_likely | (do_rows_repeat & (counts >= _COMMON))
    excused = is_equal & could_be_chance[place]
    # All rare and unseen levels share code 0, so rows that have one may differ and yet look equal.
    seen_is_exact = data.codes[data.seen_rows[first_place]].all(axis=1)
    new_is_exact = inputs.codes.all(axis=1)
    n_seen, n_new = counts[seen_is_exact].sum(), np.count_nonzero(new_is_exact)
    if n_seen and n_new:
        # A fresh row meets its equal about as often as a seen row meets its equal among the others.
        rate = counts[seen_is_exact & could_be_chance & (counts > 1)].sum() / n_seen
        deviation = np.sqrt(rate * (1 - rate) * (1 / n_new + 2 / n_seen))
        if excused[new_is_exact].mean() > rate + 4 * deviation:
            excused &= ~new_is_exact
    return is_equal & ~excused
