"""The column of `--weight`: how much each row counts."""

from typing import Any

import numpy as np

from ..messages import InputError, counted, quoted
from .cells import filled_sample
from .column import Detected
from .dialect import Dialect
from .number import detect_numbers
from .options import Choice

_WIDEST_RANGE = 1e30  # between the greatest weight and the least, which float32 must hold


def read_weights(series: Any, dialect: Dialect, counted_rows: np.ndarray) -> Detected:
    """Each of `counted_rows`, a mask, must have a weight. The others may hold anything."""
    found = detect_numbers(series, filled_sample(series, ()), Choice("number"), dialect)
    weights = np.full(len(series), np.nan) if found is None else found.values
    check_weights(series.name, weights, counted_rows)
    assert found
    return found


def check_weights(column_name: str, weights: np.ndarray, counted_rows: np.ndarray) -> None:
    name, is_bad = quoted(column_name), counted_rows & ~(weights >= 0)
    if not counted_rows.any():
        raise InputError("No row has a known target. Fill that column.")
    if is_bad.any():
        row, n_more = int(is_bad.argmax()), int(is_bad.sum()) - 1
        cause = "a negative weight" if weights[row] < 0 else "no number"
        more = f" ({counted(n_more, 'more row')} too)" if n_more > 0 else ""
        raise InputError(
            f"--weight: {name} has {cause} in row {row + 1:,}{more}. "
            "Give each row a weight of 0 or more."
        )
    used = weights[counted_rows & (weights > 0)]
    if not len(used):
        raise InputError(f"--weight: {name} is 0 in every row, so none would count. Leave it out.")
    if used.max() / _WIDEST_RANGE > used.min():
        raise InputError(
            f"--weight: {name} ranges from {used.min():g} to {used.max():g}, so its least count "
            "for nothing. Set those to 0, or correct the greatest."
        )


def with_mean_of_one(weights: np.ndarray) -> np.ndarray:
    """As float32. Only their ratios matter, and so a loss keeps the size that it has without."""
    weights = weights / weights.max()  # or their sum could overflow
    return (weights / weights.mean()).astype(np.float32)
