"""Finds the numbers that act on the target in a straight line, and those that drift with time.

Only such a line is carried on past the training range. `model/trend.py` does the carrying.
"""

from dataclasses import replace

import numpy as np

from sweep.model.task import Regression
from sweep.train.dataset import Dataset, sample_rows

_MOST_ROWS, _MOST_NUMBERS = 20_000, 300  # that a line is fitted to
_LEAST_DRIFT = 0.9  # the correlation of a number with the rows' rank in time
_BINS = 8
_MOST_BEND = 0.1  # of the variance that the line explains; a parabola from 0 has 0.07
_LEAST_EVIDENCE = 25  # the square of a slope over its standard error
_LONGEST_TAILS = 8  # the range over the interquartile range. Far out in longer ones lie slips
_PENALTY = 1e-4  # just enough to settle columns that repeat each other


def with_slopes(data: Dataset, times: np.ndarray | None) -> Dataset:
    """`times` has each row's place in time, if the split is by that."""
    n_numbers = data.numbers.shape[1]
    # Only under a split by time do folds have ranges of their own, which validation rows lie past.
    # Under a random one, a slope changes no validation row's answer, so all seen rows may fit it.
    rows_by_fold = [data.seen_rows] if times is None else data.train_rows
    drift = np.zeros(n_numbers) if times is None else _drift(data, times)
    drifting = drift > _LEAST_DRIFT
    slopes = np.zeros((len(rows_by_fold), n_numbers))
    if isinstance(data.task, Regression) and n_numbers:
        clock = int(drift.argmax()) if drifting.any() else None
        for fold, rows in enumerate(rows_by_fold):
            slopes[fold] = _slopes(data, sample_rows(rows, _MOST_ROWS), drifting, clock)
    ranges = np.zeros((2, *slopes.shape), np.float32)
    for number in np.flatnonzero(drifting | slopes.any(0)):
        for fold, rows in enumerate(rows_by_fold):
            values = data.numbers[rows, number]
            ranges[:, fold, number] = np.fmin.reduce(values), np.fmax.reduce(values)
    return replace(data, drifting=drifting, slopes=slopes, ranges=np.nan_to_num(ranges))


def _drift(data: Dataset, times: np.ndarray) -> np.ndarray:
    """How closely each number rises with time, from -1 to 1."""
    rows = sample_rows(data.seen_rows, _MOST_ROWS)
    x, _ = _standardised(data.numbers[rows])
    ranks, _ = _standardised(np.searchsorted(np.sort(times[rows]), times[rows])[:, None])
    moments, _ = _standardised(times[rows, None])
    # By rank as well, since a long gap in the rows bends a count of them away from the clock.
    return np.maximum(x.T @ ranks, x.T @ moments)[:, 0] / len(rows)


def _slopes(data: Dataset, rows: np.ndarray, drifting: np.ndarray, clock: int | None) -> np.ndarray:
    """The `clock` gets its slope whether or not that is straight, since backtests will judge it."""
    x, deviations = _standardised(data.numbers[rows])
    y = data.y[rows] - data.y[rows].mean(dtype=np.float64)
    alone = x.T @ y / len(y)  # each number's slope, were it the only one
    is_clock = np.arange(len(alone)) == clock
    strength = np.where(is_clock, np.inf, np.where(drifting, 0, np.abs(alone)))
    used = np.argsort(-strength)[: min(_MOST_NUMBERS, 1 + len(y) // 5, np.count_nonzero(strength))]
    weights = _line(x[:, used], y)
    # Numbers that nearly repeat each other get large slopes of opposite signs, which are only safe
    # together. Without the ones that turned against their own slope, the others are safe alone.
    is_candidate = (weights * alone[used] > 0) | is_clock[used]
    errors = y - x[:, used] @ weights
    safe_weights = np.zeros(len(used))
    safe_weights[is_candidate] = _line(x[:, used[is_candidate]], y)
    slopes = np.zeros(len(alone))
    for number, weight, safe in zip(used, weights, safe_weights, strict=True):
        smaller = min(weight, safe, key=abs) if weight * safe > 0 else 0.0
        if is_clock[number]:
            slopes[number] = weight / deviations[number]
        elif _is_straight(x[:, number], smaller, errors):
            slopes[number] = smaller / deviations[number]
    return slopes


def _line(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.linalg.solve(x.T @ x + _PENALTY * len(y) * np.eye(x.shape[1]), x.T @ y)


def _is_straight(x: np.ndarray, slope: float, errors: np.ndarray) -> bool:
    """`x` is standardised, and `errors` are what the lines of all numbers leave."""
    noise = errors.var()
    if slope**2 * len(x) <= _LEAST_EVIDENCE * noise:
        return False
    edges = np.quantile(x, np.linspace(0, 1, _BINS + 1))
    has_long_tails = np.ptp(x) > _LONGEST_TAILS * (edges[_BINS * 3 // 4] - edges[_BINS // 4])
    if has_long_tails or len(np.unique(edges)) < 4:
        return False
    bins = np.searchsorted(edges[1:-1], x)
    bend = (np.bincount(bins, errors) ** 2 / np.bincount(bins).clip(1)).sum() - _BINS * noise
    return bool(bend / len(x) < _MOST_BEND * slope**2)


def _standardised(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With gaps at the median, which the encoder has made 0. And the standard deviations."""
    x = np.nan_to_num(numbers.astype(np.float64))
    deviations = np.where(np.ptp(x, axis=0) > 0, x.std(0), 1)
    return (x - x.mean(0)) / deviations, deviations
