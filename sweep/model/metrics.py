"""Scores, in numpy: scikit-learn's input checks cost more than training a small network does.

Tests hold each of these to scikit-learn's. A score that is undefined on some rows is NaN.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ..messages import quoted
from .decision import Decision
from .spec import KEYS


class Truth(NamedTuple):
    """Of some rows."""

    y: np.ndarray  # (rows,) the standardised target, or the classes' places
    weights: np.ndarray | None = None  # (rows,) None if all count alike

    def rows(self, rows: Any) -> "Truth":
        return Truth(self.y[rows], None if self.weights is None else self.weights[rows])

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values.astype(np.float64, copy=False), weights=self.weights))

    def quantile(self, values: np.ndarray, share: float) -> float:
        if self.weights is None:
            return float(np.quantile(values, share))
        return float(np.quantile(values, share, weights=self.weights, method="inverted_cdf"))


@dataclass(frozen=True)
class Amounts:
    """A regression's predictions beside the truth, both as (amount - mean) / scale."""

    truth: Truth
    predicted: np.ndarray  # (rows,)
    mean: float
    scale: float

    @cached_property
    def errors(self) -> np.ndarray:
        """Standardised, so that their squares cannot overflow."""
        return np.subtract(self.predicted, self.truth.y, dtype=np.float64)

    @cached_property
    def actual(self) -> np.ndarray:
        """In the target's own units."""
        amounts = self.truth.y.astype(np.float64) * self.scale + self.mean
        # Standardising in float32 leaves an amount of 0 this near to 0, on either side.
        amounts[np.abs(amounts) < 1e-7 * abs(self.mean)] = 0
        return amounts


@dataclass(frozen=True)
class Labels:
    """A classifier's probabilities and chosen labels beside the truth."""

    truth: Truth
    probabilities: np.ndarray  # (rows, classes)
    decision: Decision
    positive: int | None  # of two classes, the one that is looked for

    @cached_property
    def counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each class: the rows rightly given it, those that have it, and those given it."""
        given = self.decision.labels(self.probabilities, self.positive)
        n_classes, right = self.probabilities.shape[1], self.truth.rows(given == self.truth.y)
        return (
            np.bincount(right.y, right.weights, n_classes),
            np.bincount(self.truth.y, self.truth.weights, n_classes),
            np.bincount(given, self.truth.weights, n_classes),
        )

    @cached_property
    def rankings(self) -> tuple[float, float]:
        """The AUC and the average precision, which share their sorting."""
        present = np.flatnonzero(self.counts[1]).tolist()
        if len(present) < 2:
            return np.nan, np.nan
        scored = present if self.positive is None else [self.positive]
        each = [_rankings(self.truth, self.probabilities[:, place], place) for place in scored]
        area, precision = np.mean(each, 0).tolist()
        return area, precision


def rmse(rows: Amounts) -> float:
    return rows.truth.mean(rows.errors**2) ** 0.5 * rows.scale


def mae(rows: Amounts) -> float:
    return rows.truth.mean(np.abs(rows.errors)) * rows.scale


def r2(rows: Amounts) -> float:
    truth = rows.truth
    if truth.y.min() == truth.y.max():
        return np.nan
    variance = truth.mean((truth.y.astype(np.float64) - truth.mean(truth.y)) ** 2)
    return 1 - truth.mean(rows.errors**2) / variance


def mape(rows: Amounts) -> float:
    if rows.actual.min() <= 0:
        return np.nan
    return rows.truth.mean(np.abs(rows.errors) * (rows.scale / rows.actual))


def rmsle(rows: Amounts) -> float:
    if rows.actual.min() < 0:
        return np.nan
    predicted = np.maximum(rows.actual + rows.errors * rows.scale, 0)
    return rows.truth.mean((np.log1p(predicted) - np.log1p(rows.actual)) ** 2) ** 0.5


def log_loss(rows: Labels) -> float:
    chosen = rows.probabilities[np.arange(len(rows.truth.y)), rows.truth.y]
    return rows.truth.mean(-np.log(np.maximum(chosen, np.finfo(np.float32).eps)))


def accuracy(rows: Labels) -> float:
    right, actual, _ = rows.counts
    return float(right.sum() / actual.sum())


def balanced_accuracy(rows: Labels) -> float:
    right, actual, _ = rows.counts
    return float((right[actual > 0] / actual[actual > 0]).mean())


def f1(rows: Labels) -> float:
    right, actual, given = rows.counts
    occurs = actual + given > 0
    each = 2 * right / np.where(occurs, actual + given, 1)
    return float(each[occurs].mean() if rows.positive is None else each[rows.positive])


def precision(rows: Labels) -> float:
    right, _, given = (count[rows.positive] for count in rows.counts)
    return float(right / given) if given else np.nan


def recall(rows: Labels) -> float:
    right, actual, _ = (count[rows.positive] for count in rows.counts)
    return float(right / actual) if actual else np.nan


def auc(rows: Labels) -> float:
    return rows.rankings[0]


def average_precision(rows: Labels) -> float:
    return rows.rankings[1]


def _rankings(truth: Truth, probabilities: np.ndarray, place: int) -> tuple[float, float]:
    """The AUC and the average precision of one class against the rest."""
    members, of_members = _in_order(truth, probabilities, truth.y == place)
    rest, of_rest = _in_order(truth, probabilities, truth.y != place)
    member_weights = np.diff(of_members)
    rest_below = of_rest[np.searchsorted(rest, members, "left")]
    rest_not_above = of_rest[np.searchsorted(rest, members, "right")]
    beaten = (rest_below + rest_not_above) / 2 / of_rest[-1]  # a tie counts for half
    # With the cut at each member's probability: the rows that are flagged rightly, and wrongly.
    right = of_members[-1] - of_members[np.searchsorted(members, members, "left")]
    wrong = of_rest[-1] - rest_below
    precisions = right / np.maximum(right + wrong, np.finfo(float).tiny)
    area, precision = np.average([beaten, precisions], 1, member_weights)
    return area, precision


def _in_order(truth: Truth, values: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, ...]:
    """The chosen rows' values, least first, and the weight of the first 0, 1, 2... of them."""
    values = values[chosen]
    if truth.weights is None:  # sorting values is several times quicker than finding their order
        return np.sort(values), np.arange(len(values) + 1)
    order = np.argsort(values)
    return values[order], np.append(0, truth.weights[chosen][order].cumsum(dtype=np.float64))


class Metric(NamedTuple):
    score: Callable[[Any], float]
    sign: int  # 1 where lower is better, -1 where higher is
    meaning: str
    is_of_positive: bool = False  # of two classes, it depends on which is the positive one


METRICS = {
    metric.score.__name__: metric
    for metric in (
        Metric(rmse, 1, "the typical error, with large errors counting more"),
        Metric(mae, 1, "the average error"),
        Metric(r2, -1, "the share of the variation that is explained, 0 for a constant"),
        Metric(mape, 1, "the average error as a share of the true amount, so 0.1 is 10%"),
        Metric(rmsle, 1, "the typical error as a ratio, so 0.1 is about 10%"),
        Metric(log_loss, 1, "how far the probabilities are from the truth, 0 if sure and right"),
        Metric(accuracy, -1, "the share of rows that get the right label"),
        Metric(balanced_accuracy, -1, "the share of each class that is found, on average"),
        Metric(f1, -1, "precision and recall in one, from 0 to 1", True),
        Metric(precision, -1, "the share of the flagged rows that are right", True),
        Metric(recall, -1, "the share of the class that is flagged", True),
        Metric(auc, -1, "how often a row of the class ranks above another, 0.5 by chance"),
        Metric(average_precision, -1, "the precision, averaged over all cuts", True),
    )
}


LOSS_MEANING = "your own loss, which the networks train on"


class Objective(NamedTuple):
    """What ranks a sweep's trials: one of `METRICS`, or a metric of the user's own."""

    name: str
    sign: int  # 1 where lower is better, -1 where higher is
    meaning: str
    is_of_positive: bool = False
    perfect: float = 0.0  # the score of predictions that are all right
    # Its function is in `METRICS`, a scorer that scikit-learn knows by `name`, or the user's code.
    source: Literal["built_in", "scorer", "function", "loss"] = "built_in"

    @classmethod
    def built_in(cls, name: str) -> "Objective":
        _, sign, meaning, is_of_positive = METRICS[name]
        return cls(name, sign, meaning, is_of_positive, 0.0 if sign > 0 else 1.0)

    def error_of(self, score: float) -> float:
        """How far a score is from perfect."""
        return self.sign * (score - self.perfect)


def own_name(given: str, role: str) -> str:
    """What to call a user's `loss` or `metric`, from its name or from `FILE.py:NAME`.

    It is fit for a key in MLflow, and never that of anything built in.
    """
    name = re.sub(r"\W+", "_", given.rpartition(":")[2], flags=re.ASCII).strip("_")[:60]
    if name in ("", "lambda", "loss", "metric", "score"):
        return f"own_{role}"
    return f"own_{name}" if name in (*METRICS, *KEYS["loss"].words, "cross_entropy") else name


def name_with_class(metric: str, positive_name: str | None) -> str:
    """`f1 of "fraud"`: a metric's name, and the class if the score depends on that."""
    if positive_name is None or metric not in METRICS or not METRICS[metric].is_of_positive:
        return metric
    return f"{metric} of {quoted(positive_name)}"
