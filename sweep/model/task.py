"""What is being predicted. A task knows its outputs, loss, link, metrics and answer columns.

A network's `outputs` go through the task's link and become `predicted` values, which are scored,
averaged over folds and members, and turned into answers. Tensors are only handled through their
methods, so that this file needs no torch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from ..columns.target import Target
from .decision import MOST_PROBABLE, Decision
from .metrics import METRICS, Amounts, Labels, Truth

if TYPE_CHECKING:
    from torch import Tensor

# These count an error by its ratio to the amount. Each takes logarithms of the amount plus this.
RELATIVE_METRICS = {"mape": 0.0, "rmsle": 1.0}
# How far past training's greatest logarithm an output may go. Or a wild one would be astronomical.
LOG_HEADROOM = 1.0
# For a user's loss, logarithms give only a scale and a start. Those of 0 would ruin both.
LEAST_LOG_FOR_OWN_LOSS = -2.3  # a tenth of a standard deviation
SMALLEST_STANDARDISED = 1e-7  # float32 cannot tell smaller differences in a standardised target


class OwnScore(Protocol):
    """A user's own loss or metric. Those are in `train`, since a stored model has neither."""

    @property
    def name(self) -> str: ...

    @property
    def sign(self) -> int: ...

    def score(
        self, task: "Task", truth: Truth, predicted: np.ndarray, decision: Decision
    ) -> float: ...


class OwnLossScore(OwnScore, Protocol):
    @property
    def least(self) -> float | None:
        """The least amount that it is given, if it is undefined for amounts of 0 or less."""


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    own_loss_name: str = ""  # known even to those who may not run that loss
    own_loss: OwnLossScore | None = None
    own_metric: OwnScore | None = None

    name: ClassVar[str]
    metrics: ClassVar[tuple[str, ...]]  # that a sweep can optimise; the first is the default
    plain_metric: ClassVar[str]  # the one that people find easiest to read
    keys_of_task: ClassVar[dict[str, Any]]

    @property
    def fixed_keys(self) -> dict[str, Any]:
        """Of the spec. They hold whatever the space says."""
        return self.keys_of_task | ({"loss": self.own_loss_name} if self.own_loss_name else {})

    @property
    def own_scores(self) -> dict[str, OwnScore]:
        return {each.name: each for each in (self.own_metric, self.own_loss) if each}

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @property
    @abstractmethod
    def answer_columns(self) -> list[str]: ...

    @abstractmethod
    def answers(
        self, predicted: np.ndarray, decision: Decision = MOST_PROBABLE
    ) -> list[np.ndarray]:
        """An array for each of `answer_columns`, from (rows, n_outputs)."""

    def named_answers(self, predicted: np.ndarray, decision: Decision) -> dict[str, np.ndarray]:
        return dict(zip(self.answer_columns, self.answers(predicted, decision), strict=True))

    @abstractmethod
    def link(self, outputs: "Tensor", rescaling: "Tensor") -> "Tensor":
        """From (folds, rows, n_outputs) to predicted values of the same shape."""

    def bounded(self, predicted: Any) -> Any:
        """Predicted values, as a tensor or an array, kept to what the target can be."""
        return predicted

    @abstractmethod
    def row_losses(
        self, outputs: "Tensor", y: "Tensor", rescaling: "Tensor", metric: str
    ) -> "Tensor":
        """The loss that all trials are compared by. The outputs are (..., n_outputs, rows)."""

    @abstractmethod
    def loss_name(self, metric: str) -> str: ...

    @abstractmethod
    def smooth_metric(self, metric: str) -> str:
        """The metric to choose a blend by. One that counts right answers would fit noise."""

    def blend_loss(self, metric: str, truth: Truth, predicted: np.ndarray) -> float:
        """What a blend is chosen by."""
        return self.error(self.smooth_metric(metric), truth, predicted)

    def error(self, metric: str, truth: Truth, predicted: np.ndarray) -> float:
        """The score as something to make small, and infinite where it is undefined."""
        sign = (self.own_scores.get(metric) or METRICS[metric]).sign
        score = self.score_or_nan(metric, truth, predicted)
        return sign * score if np.isfinite(score) else np.inf

    @abstractmethod
    def best_constant(self, truth: Truth, metric: str) -> np.ndarray:
        """The predicted values, (n_outputs,), that do best with no inputs."""

    def log_origin(self, metric: str) -> float | None:
        """The standardised target from which a metric or a loss wants logarithms, or else None."""
        return None

    @abstractmethod
    def beside(self, truth: Truth, predicted: np.ndarray, decision: Decision) -> Amounts | Labels:
        """The predictions beside the truth, as the task's metrics take them."""

    @property
    def reported_metrics(self) -> tuple[str, ...]:
        return self.metrics

    @property
    def positive_name(self) -> str | None:
        return None

    def score(
        self, metric: str, truth: Truth, predicted: np.ndarray, decision: Decision = MOST_PROBABLE
    ) -> float:
        if own := self.own_scores.get(metric):
            return own.score(self, truth, predicted, decision)
        return METRICS[metric].score(self.beside(truth, predicted, decision))

    def score_or_nan(
        self, metric: str, truth: Truth, predicted: np.ndarray, decision: Decision = MOST_PROBABLE
    ) -> float:
        """A user's function may raise where it is undefined, as on rows of one class."""
        try:
            return self.score(metric, truth, predicted, decision)
        except Exception:
            if metric not in self.own_scores:
                raise
            return np.nan

    def scores(
        self, truth: Truth, predicted: np.ndarray, decision: Decision = MOST_PROBABLE
    ) -> dict[str, float]:
        """Every metric of the task that is defined on these rows."""
        if not len(truth.y):
            return {}
        rows = self.beside(truth, predicted, decision)
        values = {n: self.score_or_nan(n, truth, predicted, decision) for n in self.own_scores}
        values |= {name: METRICS[name].score(rows) for name in self.reported_metrics}
        # Float32 predictions give seven digits, and MLflow's tables show all that they are given.
        return {name: float(f"{value:.7g}") for name, value in values.items() if np.isfinite(value)}


@dataclass(frozen=True)
class Regression(Task):
    """The one predicted value is the standardised target: (amount - mean) / scale."""

    mean: float = 0.0
    scale: float = 1.0
    floor: float | None = None  # the least amount that is predicted

    name = "regression"
    metrics = ("rmse", "mae", "r2", "mape", "rmsle")
    plain_metric = "r2"
    keys_of_task: ClassVar[dict[str, Any]] = {"calibration": "none"}

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def answer_columns(self) -> list[str]:
        return ["prediction"]

    def answers(
        self, predicted: np.ndarray, decision: Decision = MOST_PROBABLE
    ) -> list[np.ndarray]:
        # Undoing a log can overflow on a wild row, and JSON has no infinity.
        finite = np.minimum(predicted[:, 0], np.finfo(np.float32).max, dtype=np.float64)
        amounts = finite * self.scale + self.mean
        # Again, since float32 rounding could leave a bounded value just below 0.
        return [amounts if self.floor is None else np.maximum(amounts, self.floor)]

    def amounts(self, y: np.ndarray) -> np.ndarray:
        """The table's own amounts again, so that a user's function finds 3 and not 2.9999998."""
        near = y.astype(np.float64) * self.scale + self.mean
        rounding = 6e-8 * np.abs(near - self.mean) + 1e-15 * abs(self.mean)  # that float32 brought
        # The finest decimal place that it left sure. Powers of ten are exact up to the 22nd.
        unit = 10 ** np.floor(-np.log10(np.clip(2 * rounding, 1e-22, 1)))
        short = np.round(near * unit) / unit
        return np.select([abs(near) <= rounding, abs(short - near) <= rounding], [0.0, short], near)

    @property
    def least_positive(self) -> float:
        """The prediction that stands for 0 where a user's function is undefined at 0."""
        return self.floor or 1e-6 * self.scale

    def link(self, outputs: "Tensor", rescaling: "Tensor") -> "Tensor":
        """`rescaling` is empty if the network learnt the standardised target itself.

        It has two values if it learnt what a trend leaves of that, and four if the logarithm.
        """
        if not len(rescaling):
            return outputs
        deviation, mean, *of_logarithm = rescaling
        outputs = outputs * deviation + mean
        if not of_logarithm:
            return outputs
        floor, ceiling = of_logarithm
        return outputs.minimum(ceiling).exp() + floor

    def bounded(self, predicted: Any) -> Any:
        if self.floor is None:
            return predicted
        return predicted.clip(min=(self.floor - self.mean) / self.scale)

    def row_losses(
        self, outputs: "Tensor", y: "Tensor", rescaling: "Tensor", metric: str
    ) -> "Tensor":
        predicted, actual = self.link(outputs, rescaling), self.link(y, rescaling)
        if (origin := self.log_origin(metric)) is None:
            errors = predicted - actual
        else:
            ratios = above(self.bounded(predicted), origin) / above(actual, origin)
            errors = ratios.log()
        return errors.abs_() if metric in ("mae", "mape") else errors.square_()

    def loss_name(self, metric: str) -> str:
        size = "absolute" if metric in ("mae", "mape") else "squared"
        target = "target's logarithm" if metric in RELATIVE_METRICS else "standardised target"
        return f"mean {size} error of the {target}"

    def smooth_metric(self, metric: str) -> str:
        return "rmse" if metric == "r2" else metric

    def best_constant(self, truth: Truth, metric: str) -> np.ndarray:
        if metric in self.own_scores:
            return best_amount(truth, partial(self.error, metric, truth))
        if metric not in RELATIVE_METRICS:
            best = truth.quantile(truth.y, 0.5) if metric == "mae" else truth.mean(truth.y)
            return np.array([best])
        origin = self._standardised(-RELATIVE_METRICS[metric])
        if metric == "mape":
            best = origin + factor_for_mape(truth, above(truth.y, origin))
        else:
            best = origin + np.exp(truth.mean(np.log(above(truth.y, origin))))
        return np.array([best])

    def log_origin(self, metric: str) -> float | None:
        if self.own_loss and self.own_loss.least is not None:
            return self._standardised(0.0)
        return self._standardised(-RELATIVE_METRICS[metric]) if metric in RELATIVE_METRICS else None

    def _standardised(self, amount: float) -> float:
        return (amount - self.mean) / self.scale

    def beside(self, truth: Truth, predicted: np.ndarray, decision: Decision) -> Amounts:
        return Amounts(truth, predicted[:, 0], self.mean, self.scale)


def above(standardised: Any, origin: float) -> Any:
    """How far a tensor or an array lies above `origin`. Always far enough to have a logarithm."""
    return (standardised - origin).clip(min=SMALLEST_STANDARDISED)


def best_amount(truth: Truth, error: Callable[[np.ndarray], float]) -> np.ndarray:
    """The constant, (1,), with the least `error`, of which nothing is known but its values."""
    candidates = np.unique(np.quantile(truth.y, np.linspace(0, 1, 21)))
    for _ in range(4):  # each round looks between the neighbours of the best so far
        errors = [error(np.full((len(truth.y), 1), each)) for each in candidates]
        place = int(np.argmin(np.nan_to_num(errors, nan=np.inf, posinf=np.inf)))
        best, neighbours = candidates[place], candidates[max(0, place - 1) : place + 2]
        candidates = np.union1d(best, np.linspace(neighbours[0], neighbours[-1], 10))
    return np.array([best])


def factor_for_mape(truth: Truth, ratios: np.ndarray) -> float:
    """What to multiply predictions by for the least MAPE. `ratios` are the truth over them.

    A guess can be 1,000% too high but only 100% too low, so the best one lies below the median.
    """
    weights = (1 if truth.weights is None else truth.weights) / ratios
    return truth._replace(weights=weights).quantile(ratios, 0.5)


@dataclass(frozen=True)
class Classification(Task):
    """The predicted values are the classes' probabilities."""

    classes: tuple[Any, ...]
    class_names: tuple[str, ...] = ()  # as text; by default as Python prints them
    positive: int | None = None  # of two classes, the place of the one that is looked for

    name = "classes"
    metrics = ("log_loss", "accuracy", "balanced_accuracy", "f1", "auc", "average_precision")
    plain_metric = "accuracy"
    keys_of_task: ClassVar[dict[str, Any]] = {"loss": "cross_entropy", "target_scaling": "standard"}

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    @property
    def answer_columns(self) -> list[str]:
        return [
            "prediction",
            *(f"probability_{label}" for label in self.class_names or self.classes),
        ]

    def answers(
        self, predicted: np.ndarray, decision: Decision = MOST_PROBABLE
    ) -> list[np.ndarray]:
        places = decision.labels(predicted, self.positive)
        return [np.array(self.classes, object)[places], *predicted.T.astype(float)]

    def link(self, outputs: "Tensor", rescaling: "Tensor") -> "Tensor":
        return outputs.softmax(2)

    def row_losses(
        self, outputs: "Tensor", y: "Tensor", rescaling: "Tensor", metric: str
    ) -> "Tensor":
        return -outputs.log_softmax(-2).gather(-2, y.expand(*outputs.shape[:-2], -1, -1))

    def loss_name(self, metric: str) -> str:
        return "log loss"

    def smooth_metric(self, metric: str) -> str:
        return self.own_loss.name if self.own_loss else "log_loss"

    def best_constant(self, truth: Truth, metric: str) -> np.ndarray:
        counts = np.bincount(truth.y, truth.weights, self.n_outputs)
        return counts / counts.sum()

    def beside(self, truth: Truth, predicted: np.ndarray, decision: Decision) -> Labels:
        return Labels(truth, predicted, decision, self.positive)

    @property
    def reported_metrics(self) -> tuple[str, ...]:
        """Neither of these two can be optimised alone: flagging every row gives a recall of 1."""
        return self.metrics if self.positive is None else (*self.metrics, "precision", "recall")

    @property
    def positive_name(self) -> str | None:
        return None if self.positive is None else self.class_names[self.positive]


def task_of(target: Target) -> Task:
    if target.task == "regression":
        return Regression(target.mean, target.scale, target.floor)
    return Classification(tuple(target.classes), tuple(target.class_names), target.positive)
