"""A metric that is not built in: a user's function, or one of scikit-learn's scorers."""

import inspect
import math
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from sweep.model.decision import Decision
from sweep.model.metrics import Truth
from sweep.model.task import Classification, Regression, Task
from sweep.train.user_code import UserCode

# What scikit-learn's own metrics call their second argument where it is not a label.
_NAMES_OF_PROBABILITIES = ("y_score", "y_prob", "y_proba")
_one_at_a_time = threading.RLock()
loaded = lru_cache(4)(UserCode.fresh_copy)


@contextmanager
def hushed() -> Iterator[None]:
    """For scoring by the user's code, which is also tried on odd rows, such as a constant's.

    Its warnings are dropped, and what it prints goes to standard error, not into --json. Both
    settings belong to the whole process, so two threads must not change them at once.
    """
    with _one_at_a_time, warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr):
        yield


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    with suppress(TypeError, ValueError):  # a function written in C may not tell
        return dict(inspect.signature(function).parameters)
    return {}


def is_scorer(function: Callable[..., Any]) -> bool:
    """As `make_scorer` gives: `(estimator, X, y_true)` in place of `(y_true, y_pred)`."""
    return list(parameters_of(function))[:1] == ["estimator"]


@dataclass(frozen=True)
class OwnMetric:
    name: str
    sign: int  # 1 where lower is better, -1 where higher is
    code: UserCode | None = None  # None where `name` is that of a scorer

    def score(self, task: Task, truth: Truth, predicted: np.ndarray, decision: Decision) -> float:
        with hushed():
            if isinstance(task, Classification):
                return self._of_classes(task, truth, predicted, decision)
            assert isinstance(task, Regression)
            return self._of_amounts(task, truth, predicted)

    def _of_amounts(self, task: Regression, truth: Truth, predicted: np.ndarray) -> float:
        amounts = task.amounts(predicted[:, 0]).clip(task.floor)
        if amounts.min() == task.floor == 0:
            with suppress(Exception):
                score = self._call(task.amounts(truth.y), amounts.copy(), truth.weights)
                if math.isfinite(score):
                    return score
            # Scores such as the Poisson deviance take the logarithm of a prediction.
            amounts = np.maximum(amounts, task.least_positive)
        return self._call(task.amounts(truth.y), amounts, truth.weights)

    def _of_classes(
        self, task: Classification, truth: Truth, predicted: np.ndarray, decision: Decision
    ) -> float:
        if self.code:
            labels = np.array(task.classes)
        else:  # a scorer that has a name looks for the label 1
            labels = np.array([1, 0]) if task.positive == 0 else np.arange(task.n_outputs)
        order = np.argsort(labels)
        probabilities = predicted[:, order].astype(np.float64)
        probabilities /= probabilities.sum(1, keepdims=True)  # scikit-learn checks that in float64
        given = labels[decision.labels(predicted, task.positive)]
        return self._call(labels[truth.y], given, truth.weights, probabilities, labels[order])

    def _call(
        self,
        y_true: np.ndarray,
        y_pred: np.ndarray,
        weights: np.ndarray | None,
        probabilities: np.ndarray | None = None,
        classes: Any = None,
    ) -> float:
        weighting = {} if weights is None else {"sample_weight": weights.astype(np.float64)}
        function = loaded(self.code) if self.code else None
        if function is None or is_scorer(function):
            from sweep.train.scorers import apply_scorer  # it takes a second to import

            scorer = function or self.name
            value = apply_scorer(scorer, y_true, y_pred, probabilities, classes, **weighting)
        else:
            if probabilities is not None and _takes_probabilities(function):
                y_pred = probabilities[:, 1] if len(classes) == 2 else probabilities
            value = function(y_true, y_pred, **weighting)
        if np.size(value) != 1 or value is None or isinstance(value, str):
            found = f"{np.size(value):,} values" if np.size(value) != 1 else repr(value)
            raise TypeError(f"{self.name} must return one number, but it returned {found}.")
        return float(np.asarray(value).item())


def _takes_probabilities(function: Callable[..., Any]) -> bool:
    return any(name in _NAMES_OF_PROBABILITIES for name in list(parameters_of(function))[1:2])
