"""Which rows of another table a sweep has learnt from, so that no score is taken on them.

`run --test` and `promote --test` both come here.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.columns.category import as_groups
from sweep.columns.column import Detected
from sweep.columns.encoder import Encoded, Encoder
from sweep.columns.kinds import column_from_dict
from sweep.columns.names import find_name
from sweep.columns.suspicions import row_hashes
from sweep.columns.table import RawTable, Table
from sweep.columns.weights import check_weights, with_mean_of_one
from sweep.messages import InputError, quoted
from sweep.tracking.records import SeenRecord
from sweep.train.dataset import Dataset
from sweep.train.splits import log_expected_count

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
    """The groups and the period that the rows outside the test cover, and how weights are read."""
    record = SeenRecord()
    if table.groups is not None:
        keys = table.groups.keys
        codes = np.unique(table.groups.values[seen_rows]).tolist()
        groups = [keys[code] for code in codes if keys[code]]
        record = record.but(group_column=table.groups.column.name, groups=groups)
    if table.order is not None:
        latest = float(table.order.values[seen_rows].max())
        record = record.but(order_column=table.order.column.to_dict(), latest=latest)
    if table.weights is not None:
        record = record.but(weight_column=table.weights.column.to_dict())
    return record


class NewRows(NamedTuple):
    """Another table, as one model reads it."""

    inputs: Encoded
    y: np.ndarray
    has_target: np.ndarray

    @classmethod
    def of(cls, raw: RawTable, encoder: Encoder) -> "NewRows":
        inputs = encoder.encode(encoder.parse(raw.frame, raw.dialect).values)
        return cls(inputs, *encoder.encode_target(raw.frame, raw.dialect))


def find_overlap(data: Dataset, seen: SeenRecord, raw: RawTable, new: NewRows) -> Overlap:
    """`new` is `raw`, through the encoder that made `data`. A row with no target is in no mask."""
    known = new.has_target
    copied, in_seen_group, not_later = np.zeros((3, len(known)), bool)
    inputs = new.inputs.rows(known)
    copied[known] = _are_copies(data, inputs, new.y[known])
    if groups := groups_in(seen, raw):
        in_seen_group = pd.Index(groups.keys).isin(seen.groups)[groups.values] & known & ~copied
    if (order := order_in(seen, raw)) is not None:
        is_later = order > seen.latest  # a row with no time is not known to be later
        not_later = ~is_later & known & ~copied & ~in_seen_group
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


def groups_in(seen: SeenRecord, raw: RawTable) -> Detected | None:
    """The column of --group-by. None if the sweep or this table has no such column."""
    place = find_name(seen.group_column, raw.frame.columns) if seen.group_column else None
    return None if place is None else as_groups(raw.frame.iloc[:, place])


def order_in(seen: SeenRecord, raw: RawTable) -> np.ndarray | None:
    """Each row's place in time. None if the sweep or this table has no such column."""
    column = seen.order_column and column_from_dict(seen.order_column)
    if not column or (place := find_name(column.name, raw.frame.columns)) is None:
        return None
    return column.parse_or_gap(raw.frame.iloc[:, place], raw.dialect)


def weights_in(seen: SeenRecord, raw: RawTable, has_target: np.ndarray) -> np.ndarray | None:
    """The column of --weight, or None if the sweep had none. A row with no target gets 0."""
    if not (column := seen.weight_column and column_from_dict(seen.weight_column)):
        return None
    if (place := find_name(column.name, raw.frame.columns)) is None:
        raise InputError(
            f"The table has no column {quoted(column.name)}, which --weight needs for its scores. "
            "Add it."
        )
    weights = column.parse_or_gap(raw.frame.iloc[:, place], raw.dialect)
    check_weights(column.name, weights, has_target)
    return with_mean_of_one(np.where(has_target, weights, 0))


def compared_columns(
    numbers: np.ndarray, codes: np.ndarray, tokens: np.ndarray
) -> list[np.ndarray]:
    """Columns that are equal where rows' inputs are. One sum of squares stands for all tokens."""
    of_text = [np.einsum("rs,rs->r", tokens, tokens, dtype=np.int64)] if tokens.shape[1] else []
    return [*numbers.T, *codes.T, *of_text]


def _are_copies(data: Dataset, inputs: Encoded, y: np.ndarray) -> np.ndarray:
    """New rows that equal a seen row in every input and the target, other than by chance.

    In a table of a few yes-or-no columns every new row equals some seen row. Leaving those out
    would score a model on the oddest rows alone.
    """
    seen_columns = compared_columns(data.numbers, data.codes, data.tokens)
    seen = row_hashes([*seen_columns, data.y], len(data.y))[data.seen_rows]
    new = row_hashes([*compared_columns(*inputs), y], len(y))
    distinct, first_place, counts = np.unique(seen, return_index=True, return_counts=True)
    place = np.searchsorted(distinct, new).clip(max=len(distinct) - 1)
    is_equal = distinct[place] == new
    is_same_table = np.array_equal(np.sort(new), np.sort(seen))
    if is_same_table or not is_equal.any() or counts.max() == 1:
        return is_equal

    columns = (column[data.seen_rows] for column in seen_columns)
    is_likely = log_expected_count(columns, len(seen))[first_place] >= 0
    # Columns that go together, as a town and its postcode do, make common rows seem unlikely.
    # But among rows that mostly occur once, one that occurs often was oversampled.
    do_rows_repeat = np.count_nonzero(counts == 1) < _FEW * len(seen)
    could_be_chance = is_likely | (do_rows_repeat & (counts >= _COMMON))
    is_chance = is_equal & could_be_chance[place]
    # All rare and unseen levels share code 0, so rows that have one may differ and yet look equal.
    seen_is_exact = data.codes[data.seen_rows[first_place]].all(axis=1)
    new_is_exact = inputs.codes.all(axis=1)
    n_seen, n_new = counts[seen_is_exact].sum(), np.count_nonzero(new_is_exact)
    if n_seen and n_new:
        # A fresh row meets its equal about as often as a seen row meets its equal among the others.
        rate = counts[seen_is_exact & could_be_chance & (counts > 1)].sum() / n_seen
        deviation = np.sqrt(rate * (1 - rate) * (1 / n_new + 2 / n_seen))
        if is_chance[new_is_exact].mean() > rate + 4 * deviation:
            is_chance &= ~new_is_exact
    return is_equal & ~is_chance
