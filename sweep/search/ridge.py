"""Many ridge regressions on one sparse matrix, each on its own rows, solved side by side.

One product with the matrix serves them all, where scikit-learn would make one for each.
"""

from typing import Any

import numpy as np

_FEWEST_STEPS, _MOST_STEPS = 6, 25
_MULTIPLICATIONS = 1.5e9  # in all, about a second. A large table gets fewer steps
_MOST_AT_ONCE = 48  # fits times targets. More would take memory, and save no time


def ridge_weights(x: Any, y: np.ndarray, uses: np.ndarray, penalty: float) -> np.ndarray:
    """(columns, fits, targets), by conjugate gradients.

    `x` is sparse (rows, columns), `y` is (rows, fits, targets) and centred, and `uses` is
    (rows, fits): the row's weight where a fit has that row, and else 0.
    """
    n_fits, n_targets = y.shape[1:]
    affordable = _MULTIPLICATIONS / (2 * max(1, x.nnz) * n_fits * n_targets)
    n_steps = int(np.clip(affordable, _FEWEST_STEPS, _MOST_STEPS))
    weights = np.empty((x.shape[1], n_fits, n_targets), np.float32)
    n_at_once = max(1, _MOST_AT_ONCE // n_targets)
    for first in range(0, n_fits, n_at_once):
        fits = slice(first, first + n_at_once)
        weights[:, fits] = _solved(x, y[:, fits], uses[:, fits], penalty, n_steps)
    return weights


def _solved(x: Any, y: np.ndarray, uses: np.ndarray, penalty: float, n_steps: int) -> np.ndarray:
    n_fits, n_targets = y.shape[1:]
    uses_flat, x_t = np.repeat(uses, n_targets, 1), x.T
    # Dividing by the diagonal puts rare and common columns on one footing, which saves most steps.
    diagonal = np.repeat(x.power(2).T @ uses, n_targets, 1) + np.float32(penalty)
    left = x_t @ (y.reshape(len(y), -1) * uses_flat)  # the part of the equations not yet met
    weights, direction = np.zeros_like(left), left / diagonal
    size = _dots(left, direction)
    for _ in range(n_steps):
        effect = x_t @ (x @ direction * uses_flat) + np.float32(penalty) * direction
        stride = size / _dots(direction, effect)
        weights += stride * direction
        left -= stride * effect
        scaled = left / diagonal
        size, last_size = _dots(left, scaled), size
        direction = scaled + size / last_size * direction
    return weights.reshape(-1, n_fits, n_targets)


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of each pair of columns. Never quite 0, or a fit that is solved would divide by that."""
    return np.einsum("ij,ij->j", a, b) + np.float32(1e-20)
