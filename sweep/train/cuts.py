"""Chooses a classifier's `Decision` on validation rows, by the rule that the user gave."""

import math
import re
from dataclasses import dataclass

import numpy as np

from sweep.messages import InputError, quoted
from sweep.model.decision import MOST_PROBABLE, Decision
from sweep.model.metrics import Truth
from sweep.model.task import Classification, Task

METRICS_WITH_A_CUT = ("f1", "balanced_accuracy")
_FEWEST_FLAGGED = 10  # rows; the precision of fewer is luck
# With many classes, each probability is divided by its class's share to one of these powers.
_POWERS = {"balanced_accuracy": (1, 0.75, 0.5, 0.25, 0), "f1": (0, 0.25, 0.5, 0.75, 1)}
_ROUNDING = 1e-9  # so that 4 rows of 5 meet a recall of 0.8, however their weights add up


@dataclass(frozen=True)
class Cut:
    """A rule for the threshold: a probability, a recall or a precision, or a metric's best."""

    kind: str  # "probability", "recall", "precision", or one of METRICS_WITH_A_CUT
    value: float = 0.0

    @classmethod
    def parse(cls, given: str | float) -> "Cut":
        """From `--threshold`: `0.3`, `recall=0.8`, `precision=0.5` or `f1`."""
        text = str(given).strip().lower()
        if (metric := text.removeprefix("best ")) in METRICS_WITH_A_CUT:
            return cls(metric)
        pattern = r"(?:(recall|precision) *= *)?(\d*\.?\d+(?:e-\d+)?)"
        if found := re.fullmatch(pattern, text):
            kind, value = found[1] or "probability", float(found[2])
            if 0 < value < 1 or (value == 1 and kind != "probability"):
                return cls(kind, value)
        raise InputError(
            f"--threshold is {quoted(given)}, but must be a probability between 0 and 1, such as "
            "0.3, or a goal, such as recall=0.8, precision=0.5 or f1."
        )

    def __str__(self) -> str:
        if self.kind in METRICS_WITH_A_CUT:
            return f"best {self.kind}"
        return f"{self.value}" if self.kind == "probability" else f"{self.kind}={self.value}"


def check_cut(cut: Cut, task: Task, val: Truth) -> None:
    """For one that the user gave, or one for two classes."""
    if task.n_outputs != 2:
        found = f"{task.n_outputs:,} classes" if isinstance(task, Classification) else "amounts"
        raise InputError(
            f"--threshold needs a target of two classes, but this one has {found}. Leave it out."
        )
    if cut.kind != "probability" and np.ptp(val.y) == 0:
        raise InputError(
            f"No cut can be chosen for {cut}, since all validation rows are of one class. Give "
            "--threshold a probability, such as 0.1, or sweep more rows of the other class. A "
            "split by time may need --shuffle."
        )


def unmet_goal(cut: Cut | None, val: dict[str, float]) -> str | None:
    """What to tell the user where no cut has the precision that they asked for."""
    if cut is None or cut.kind != "precision" or val.get("precision", 0) >= cut.value - 1e-6:
        return None
    return (
        f"No cut gives {cut} on the validation rows: the best precision there is "
        f"{val.get('precision', 0):.2f}. Give --threshold a lower one, or a recall."
    )


def decide(task: Task, cut: Cut | None, truth: Truth, predicted: np.ndarray) -> Decision:
    """`predicted` must be of rows that the model did not train on."""
    if cut is None:
        return MOST_PROBABLE
    assert isinstance(task, Classification)
    if task.positive is None:
        return _with_class_factors(task, cut.kind, truth, predicted)
    if cut.kind == "probability":
        return Decision(cut.value)
    is_positive = truth.y == task.positive
    if is_positive.all() or not is_positive.any():  # `check_cut` has not seen a single fold's rows
        return MOST_PROBABLE
    return Decision(_threshold(cut, is_positive, predicted[:, task.positive], truth.weights))


def _threshold(
    cut: Cut, is_positive: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None
) -> float:
    order = np.argsort(-probabilities)
    weights = np.ones(len(order)) if weights is None else weights[order].astype(np.float64)
    falling = probabilities[order].astype(np.float64)
    following = np.append(falling[1:], 0.0)
    # A cut flags the first so many rows, and cannot part rows of equal probability.
    last_flagged = np.append(np.flatnonzero(falling[:-1] > following[:-1]), len(order) - 1)
    flagged = weights.cumsum()[last_flagged]
    right = (weights * is_positive[order]).cumsum()[last_flagged]
    recalls, wrong = right / right[-1], flagged - right

    if cut.kind == "f1":
        chosen = np.argmax(right / (flagged + right[-1]))
    elif cut.kind == "balanced_accuracy":
        chosen = np.argmax(recalls - wrong / max(wrong[-1], _ROUNDING))
    elif cut.kind == "recall":
        chosen = np.argmax(recalls >= cut.value - _ROUNDING)
    else:
        has_enough_rows = last_flagged + 1 >= min(_FEWEST_FLAGGED, is_positive.sum())
        precisions = right / flagged * has_enough_rows
        # A goal that no cut meets gives way to the best precision that there is.
        is_precise = precisions >= min(cut.value, precisions.max()) - _ROUNDING
        chosen = np.argmax(recalls * is_precise)
    last = last_flagged[chosen]
    return _short_number_between(following[last], falling[last])


def _short_number_between(low: float, high: float) -> float:
    """Near their middle, with few digits so that people can read it and type it."""
    middle, leeway = float(low + high) / 2, (high - low) / 4
    candidates = (float(f"{middle:.{digits}g}") for digits in range(2, 18))
    return next(number for number in candidates if math.isclose(number, middle, abs_tol=leeway))


def _with_class_factors(
    task: Classification, metric: str, truth: Truth, predicted: np.ndarray
) -> Decision:
    """Dividing by the whole share is best for true probabilities, but a rare class's are rough."""
    counts = np.bincount(truth.y, truth.weights, task.n_outputs)
    counts = np.where(counts > 0, counts, counts.max())  # of a class with no rows, nothing is known
    decisions = [
        Decision(class_factors=tuple(((counts.max() / counts) ** power).round(4).tolist()))
        for power in _POWERS[metric]
    ]
    return max(decisions, key=lambda each: task.score(metric, truth, predicted, each))
