"""Finds the few targets that lie so far from all others that they would drown them out."""

import numpy as np

from ..messages import quoted, readable
from .column import Detected

_GAP = 10  # a wild target is this many times as far from the median as any other
_MOST_SHARE = 0.02  # of the rows; more are a part of the table's nature
_FEWEST_ROWS = 20  # of the table
_MOST_SLIPS = 3  # or one row in 1,000. Past that, they count for too much of a mean to be left out
_MOST_NAMED = 5  # rows


def wild_rows(y: np.ndarray) -> np.ndarray:
    """For each amount, whether it is wild."""
    return _are_far(y) if len(y) >= _FEWEST_ROWS else np.zeros(len(y), bool)


def _are_far(y: np.ndarray) -> np.ndarray:
    distances = np.abs(y / 2 - np.median(y / 2))  # halved, so that no difference overflows
    n_candidates = max(min(_MOST_SLIPS, len(y) // 10), int(_MOST_SHARE * len(y)))
    farthest = np.sort(np.partition(distances, -n_candidates - 1)[-n_candidates - 1 :])
    # Where all the other amounts are the same, as claims of 0 are, the few are the whole signal.
    has_gap_above = (farthest[1:] / _GAP > farthest[:-1]) & (farthest[0] > 0)
    if not has_gap_above.any():
        return np.zeros(len(y), bool)
    return distances > farthest[has_gap_above.argmax()]


def slips(y: np.ndarray, inputs: list[Detected], rows: np.ndarray, by_median: bool) -> np.ndarray:
    """Those of `rows` whose wild targets no network should learn or be chosen by.

    `by_median` says that the metric asks for a median, which no number of them would move.
    """
    if len(y) < _FEWEST_ROWS:
        return rows[:0]
    is_wild = _are_far(y[rows])  # among these rows alone, since test rows have no say
    n_wild = np.count_nonzero(is_wild)
    if not n_wild or not (by_median or n_wild <= max(_MOST_SLIPS, len(rows) / 1000)):
        return rows[:0]
    # Wild targets that lie together along some column are real, and can be predicted.
    shuffled = np.random.default_rng(0).permutation(len(rows))
    for each in inputs if n_wild > 2 else ():
        in_order = is_wild[shuffled][np.argsort(each.values[rows[shuffled]], kind="stable")]
        if np.count_nonzero(in_order[1:] & in_order[:-1]) >= max(2, 0.4 * n_wild):
            return rows[:0]
    return rows[is_wild]


def wild_note(name: str, y: np.ndarray, is_wild: np.ndarray, row_numbers: np.ndarray) -> str:
    numbers, others = row_numbers[is_wild].tolist(), y[~is_wild]
    named = ", ".join(f"row {number:,}" for number in numbers[:_MOST_NAMED])
    more = f" and {len(numbers) - _MOST_NAMED:,} more" if len(numbers) > _MOST_NAMED else ""
    return (
        f"The target {quoted(name)} is wild in {named}{more}: all other rows have "
        f"{readable(others.min())} to {readable(others.max())}. If that is a slip, correct it."
    )
