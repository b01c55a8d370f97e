"""What is being predicted. A task knows its outputs, loss, link, metrics and answer columns.

A network's `outputs` go through the task's link and become `predicted` values, which are scored,
averaged over folds and members, and turned into answers. Tensors are only handled through their
methods, so that this file needs no torch.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..columns.target import Target
from .metrics import METRICS

if TYPE_CHECKING:
    from torch import Tensor


class Task(ABC):
    name: ClassVar[str]
    metrics: ClassVar[tuple[str, ...]]  # the first is the default objective
    plain_metric: ClassVar[str]  # the one that people find easiest to read
    fixed_keys: ClassVar[dict[str, Any]]  # of the spec; they hold whatever the space says

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @property
    @abstractmethod
    def answer_columns(self) -> list[str]: ...

    @abstractmethod
    def answers(self, predicted: np.ndarray) -> list[np.ndarray]:
        """An array for each of `answer_columns`, from (rows, n_outputs)."""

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

    @abstractmethod
    def best_constant(self, y: np.ndarray, metric: str) -> np.ndarray:
        """The predicted values, (n_outputs,), that do best with no inputs."""

    def score(self, metric: str, y: np.ndarray, predicted: np.ndarray) -> float:
        return METRICS[metric](y, predicted)

    def scores(self, y: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
        """Every metric of the task that is defined on these rows."""
        values = {name: self.score(name, y, predicted) for name in self.metrics if len(y)}
        # Float32 predictions give seven digits, and MLflow's tables show all that they are given.
        return {name: float(f"{value:.7g}") for name, value in values.items() if np.isfinite(value)}


@dataclass(frozen=True)
class Regression(Task):
    """The one predicted value is the standardised target: (amount - mean) / scale."""

    mean: float = 0.0
    scale: float = 1.0
    floor: float | None = None  # the least amount that is predicted

    name = "regression"
    metrics = ("rmse", "mae", "r2")
    plain_metric = "r2"
    fixed_keys: ClassVar[dict[str, Any]] = {"calibration": "none"}

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def answer_columns(self) -> list[str]:
        return ["prediction"]

    def answers(self, predicted: np.ndarray) -> list[np.ndarray]:
        # Undoing a log can overflow on a wild row, and JSON has no infinity.
        finite = np.minimum(predicted[:, 0], np.finfo(np.float32).max, dtype=np.float64)
        amounts = finite * self.scale + self.mean
        # Again, since float32 rounding could leave a bounded value just below 0.
        return [amounts if self.floor is None else np.maximum(amounts, self.floor)]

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
        errors = self.link(outputs, rescaling) - self.link(y, rescaling)
        return errors.abs_() if metric == "mae" else errors.square_()

    def loss_name(self, metric: str) -> str:
        return (
            f"mean {'absolute' if metric == 'mae' else 'squared'} error of the standardised target"
        )

    def smooth_metric(self, metric: str) -> str:
        return "mae" if metric == "mae" else "rmse"

    def best_constant(self, y: np.ndarray, metric: str) -> np.ndarray:
        return np.array([np.median(y) if metric == "mae" else y.mean()])

    def score(self, metric: str, y: np.ndarray, predicted: np.ndarray) -> float:
        """Errors are in the target's own units."""
        return METRICS[metric](y, predicted) * (1 if metric == "r2" else self.scale)


@dataclass(frozen=True)
class Classification(Task):
    """The predicted values are the classes' probabilities."""

    classes: tuple[Any, ...]
    class_names: tuple[str, ...] = ()  # as text; by default as Python prints them

    name = "classes"
    metrics = ("log_loss", "accuracy", "balanced_accuracy", "f1", "auc")
    plain_metric = "accuracy"
    fixed_keys: ClassVar[dict[str, Any]] = {"loss": "cross_entropy", "target_scaling": "standard"}

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    @property
    def answer_columns(self) -> list[str]:
        return [
            "prediction",
            *(f"probability_{label}" for label in self.class_names or self.classes),
        ]

    def answers(self, predicted: np.ndarray) -> list[np.ndarray]:
        return [np.array(self.classes, object)[predicted.argmax(1)], *predicted.T.astype(float)]

    def link(self, outputs: "Tensor", rescaling: "Tensor") -> "Tensor":
        return outputs.softmax(2)

    def row_losses(
        self, outputs: "Tensor", y: "Tensor", rescaling: "Tensor", metric: str
    ) -> "Tensor":
        return -outputs.log_softmax(-2).gather(-2, y.expand(*outputs.shape[:-2], -1, -1))

    def loss_name(self, metric: str) -> str:
        return "log loss"

    def smooth_metric(self, metric: str) -> str:
        return "log_loss"

    def best_constant(self, y: np.ndarray, metric: str) -> np.ndarray:
        return np.bincount(y, minlength=self.n_outputs) / len(y)


def task_of(target: Target) -> Task:
    if target.task == "regression":
        return Regression(target.mean, target.scale, target.floor)
    return Classification(tuple(target.classes), tuple(target.class_names))
