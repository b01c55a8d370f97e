"""Hands a model's answers to a scikit-learn scorer, which expects an estimator to ask for them."""

from collections.abc import Callable

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer


class _KnownAmounts(RegressorMixin, BaseEstimator):
    def __init__(self, amounts: np.ndarray) -> None:
        self.amounts = amounts

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.amounts[rows]


class _KnownLabels(ClassifierMixin, BaseEstimator):
    def __init__(self, labels: np.ndarray, probabilities: np.ndarray, classes: np.ndarray) -> None:
        self.labels, self.probabilities, self.classes_ = labels, probabilities, classes

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.labels[rows]

    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        return self.probabilities[rows]


def apply_scorer(
    scorer: str | Callable[..., float],
    y_true: np.ndarray,
    y_pred: np.ndarray,
    probabilities: np.ndarray | None,
    classes: np.ndarray,
    **weights: np.ndarray,
) -> float:
    """`probabilities` has a column for each of the sorted `classes`. Amounts have none."""
    estimator = (
        _KnownAmounts(y_pred)
        if probabilities is None
        else _KnownLabels(y_pred, probabilities, classes)
    )
    return get_scorer(scorer)(estimator, np.arange(len(y_true)), y_true, **weights)
