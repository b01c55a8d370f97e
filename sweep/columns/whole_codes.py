"""Recognises whole numbers that are really codes, such as the number of a product or a manager."""

from dataclasses import replace

import numpy as np

from .levels import MOST_LEVELS, n_common
from .number import NumberColumn

_FEWEST_VALUES = 20  # with fewer, a network can give each value its own answer as it is
_MOST_ROWS = 200_000  # that are looked at
_FEWEST_DEVIATIONS = 5.0  # from chance, for the values to count as having effects of their own
_LEAST_ROUGHNESS = 0.5  # codes have about 1, and amounts about 0


def with_code_view(column: NumberColumn, values: np.ndarray, y: np.ndarray) -> NumberColumn:
    """The column with a code for each of its values, if they act like codes on the target.

    `y` is (rows, targets): the amounts, or for each class whether a row has it.
    """
    is_known = ~np.isnan(values)
    values, y = values[is_known], y[is_known]
    step = 1 + len(values) // _MOST_ROWS
    if not _act_like_codes(values[::step], y[::step]):
        return column
    distinct, counts = np.unique(values, return_counts=True)
    kept = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    return replace(column, levels=tuple(map(int, distinct[kept])), n_common=n_common(counts[kept]))


def _act_like_codes(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether rows of one value are alike, while rows of the next value up are not like them."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    n_rows, n_levels = len(values), len(counts)
    if n_levels <= _FEWEST_VALUES or n_rows - n_levels < max(30, 0.1 * n_rows):
        return False
    y = y - y.mean(0)
    means = np.stack([np.bincount(level, target) for target in y.T], 1) / counts[:, None]
    noise = np.square(y - means[level]).sum() / (n_rows - n_levels)
    effects = np.square(y).sum() / (n_rows - 1) - noise  # the variance that the values explain

    # How far each value's mean is from the middle of its two neighbours', beyond what noise gives.
    bends = np.square(means[1:-1] - (means[:-2] + means[2:]) / 2).sum(1)
    noise_factors = 1 / counts[1:-1] + (1 / counts[:-2] + 1 / counts[2:]) / 4
    excess = bends / noise_factors - noise
    roughness = excess.sum() / (1.5 / noise_factors).sum()  # unrelated effects bend by 1.5
    chance = noise * np.sqrt(4 / n_levels + 2 / (n_rows - n_levels))  # the mean excess's deviation
    is_rough = excess.mean() > _FEWEST_DEVIATIONS * chance
    return bool(is_rough and roughness > _LEAST_ROUGHNESS * effects > 0)
