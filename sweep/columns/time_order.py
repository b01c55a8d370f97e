"""Notices rows in order of time whose neighbours give each other's target away.

A random split would test such a row between two that were trained on, which no forecast can do.
"""

import numpy as np

from ..messages import quoted
from .column import Detected
from .date import DateColumn

_FEWEST_ROWS, _FEWEST_MOMENTS = 50, 12
_MOST_ROWS, _MOST_COLUMNS = 20_000, 100  # that are looked at
_IN_ORDER = 0.9  # of the steps in time go one way. The rest may be late entries, or a next shop
_LARGEST_MOMENT = 0.15  # of the rows. One moment cannot be cut, so more would upset the split
_NEIGHBOURS = 10
_LEAST_CORRELATION = 0.2  # at which neighbours explain 4% of the variance
_FEWEST_DEVIATIONS = 4  # from the correlation of rows in random order
_BINS = 16


def telling_date(inputs: list[Detected], rows: np.ndarray, y: np.ndarray) -> Detected | None:
    """The date column to split by, if any. `y` is (rows, targets)."""
    date = next(filter(_is_in_order, inputs), None)
    if date is None or len(rows) < _FEWEST_ROWS:
        return None
    rows, y = rows[-_MOST_ROWS:], y[-_MOST_ROWS:].astype(np.float64)
    others = [each for each in inputs if each.column.kind in ("number", "category")]
    # Where shops or products take turns, their own differences hide what a day has in common.
    unexplained = _without_effects(y, [each.values[rows] for each in others[:_MOST_COLUMNS]])
    least = max(_LEAST_CORRELATION, _FEWEST_DEVIATIONS / np.sqrt(len(rows)))
    # A table of one shop after another has alike neighbours for another reason than time.
    times = date.values[rows]
    is_one_run = np.abs(np.diff(times)).sum() < 2 * np.ptp(times)
    candidates = [unexplained, y] if is_one_run else [unexplained]
    return date if max(map(_neighbour_correlation, candidates)) > least else None


def time_order_note(name: str) -> str:
    return (
        f"The rows are in order of {quoted(name)}, and neighbours have alike targets, so the split "
        "is by time: scores are of rows later than training's. To split at random, add --shuffle."
    )


def _is_in_order(detected: Detected) -> bool:
    column = detected.column
    if not isinstance(column, DateColumn) or column.parts == "time" or detected.gaps.any():
        return False
    steps = np.diff(detected.values)
    n_one_way = max(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
    if n_one_way < _IN_ORDER * np.count_nonzero(steps):
        return False
    _, n_rows = np.unique(detected.values, return_counts=True)
    return bool(len(n_rows) >= _FEWEST_MOMENTS and n_rows.max() <= _LARGEST_MOMENT * n_rows.sum())


def _without_effects(y: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
    """What is left of the target once each column's mean effect is taken out, one after another."""
    left = y - y.mean(0)
    for values in columns:
        if values.dtype.kind == "f":
            in_order = np.sort(values)
            values = np.searchsorted(in_order[:: 1 + len(values) // _BINS], values)
        counts = np.bincount(values) + 1  # one more, so that a rare level is not explained away
        left -= np.stack([np.bincount(values, target) / counts for target in left.T], 1)[values]
    return left


def _neighbour_correlation(y: np.ndarray) -> float:
    """Of each row with the row before it, or with the mean of several, whichever is greater."""
    y = y - y.mean(0)
    totals = np.vstack([np.zeros_like(y[:1]), y.cumsum(0)])
    correlations = []
    for n in (1, _NEIGHBOURS):
        own, before = y[n:], totals[n:-1] - totals[: -n - 1]
        size = np.linalg.norm(own) * np.linalg.norm(before)
        correlations.append(float((own * before).sum() / size) if size else 0.0)
    return max(correlations)
