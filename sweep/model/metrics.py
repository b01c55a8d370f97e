"""Scores, in numpy: scikit-learn's input checks cost more than training a small network does.

Tests hold each of these to scikit-learn's.
"""

from collections.abc import Callable

import numpy as np

Metric = Callable[[np.ndarray, np.ndarray], float]  # (truth (rows,), predicted (rows, outputs))


def rmse(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.square(predicted[:, 0] - y, dtype=np.float64).mean()))


def mae(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.abs(predicted[:, 0] - y).mean(dtype=np.float64))


def r2(y: np.ndarray, predicted: np.ndarray) -> float:
    variance = float(y.var(dtype=np.float64))
    return 1 - rmse(y, predicted) ** 2 / variance if variance else float("nan")


def log_loss(y: np.ndarray, predicted: np.ndarray) -> float:
    chosen = np.maximum(predicted[np.arange(len(y)), y], np.finfo(np.float32).eps)
    return float(-np.log(chosen).mean(dtype=np.float64))


def accuracy(y: np.ndarray, predicted: np.ndarray) -> float:
    return float((predicted.argmax(1) == y).mean())


def _counts(y: np.ndarray, predicted: np.ndarray) -> list[np.ndarray]:
    """For each class: the rows rightly given it, those that have it, and those given it."""
    labels = predicted.argmax(1)
    return [np.bincount(v, minlength=predicted.shape[1]) for v in (y[labels == y], y, labels)]


def balanced_accuracy(y: np.ndarray, predicted: np.ndarray) -> float:
    right, actual, _ = _counts(y, predicted)
    return float((right[actual > 0] / actual[actual > 0]).mean())


def f1(y: np.ndarray, predicted: np.ndarray) -> float:
    """Of the second class where there are two; otherwise the mean over the classes."""
    right, actual, given = _counts(y, predicted)
    each = 2 * right / np.maximum(actual + given, 1)
    return float(each[1] if len(each) == 2 else each[actual + given > 0].mean())


def auc(y: np.ndarray, predicted: np.ndarray) -> float:
    """The mean over the classes present of each against the rest."""
    present = np.unique(y)
    if len(present) < 2:
        return float("nan")
    areas = []
    for label in present[1:] if predicted.shape[1] == 2 else present:
        members = np.sort(predicted[y == label, label])
        rest = np.sort(predicted[y != label, label])
        # For each member, twice the others that it ranks above. A tie counts for half.
        beaten = np.searchsorted(rest, members, "left") + np.searchsorted(rest, members, "right")
        areas.append(beaten.mean() / (2 * len(rest)))
    return float(np.mean(areas))


_LOWER_IS_BETTER = (rmse, mae, log_loss)
_HIGHER_IS_BETTER = (r2, accuracy, balanced_accuracy, f1, auc)
METRICS: dict[str, Metric] = {f.__name__: f for f in (*_LOWER_IS_BETTER, *_HIGHER_IS_BETTER)}


def sign(metric: str) -> int:
    """1 where lower is better, -1 where higher is."""
    return 1 if METRICS[metric] in _LOWER_IS_BETTER else -1
