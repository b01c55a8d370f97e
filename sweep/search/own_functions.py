"""Takes in a user's loss or metric, and tries it out before any of the budget is spent."""

import inspect
import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from sweep.messages import InputError, quoted
from sweep.model.decision import MOST_PROBABLE
from sweep.model.metrics import LOSS_MEANING, Objective, Truth, own_name
from sweep.model.task import Regression, Task
from sweep.search.user_files import blaming, names_a_file, take_code
from sweep.train.dataset import Dataset, sample_rows
from sweep.train.own_metric import OwnMetric, is_scorer, loaded, parameters_of
from sweep.train.user_code import UserCode

_TRIED_ROWS = 20_000
_TIE = 1e-5  # a share of the largest difference between scores, which float32's rounding explains


def is_function(given: Any) -> bool:
    return callable(given) or names_a_file(given)


def take_function(option: str, given: Any) -> UserCode:
    code = take_code(option, given)
    with blaming(option):
        is_class = inspect.isclass(loaded(code))
    if is_class:
        raise InputError(f"{option} is a class. Give an instance of it, as in {code.name}().")
    return code


def check_loss(code: UserCode, data: Dataset) -> Objective:
    """Gives what would rank the trials if there is no metric."""
    import torch

    from sweep.train.own_loss import OwnLoss

    task, truth = data.task, data.truth_of["val"]
    gets = "" if isinstance(task, Regression) else ", called as nn.CrossEntropyLoss would be,"
    with blaming(f"--loss {code.name}{gets}"), torch.enable_grad():
        loss = OwnLoss.fitted(code, data)
        predicted, actual = loss.example(task, data.truth(data.seen_rows))
        whole = loaded(code)(predicted.requires_grad_().clone(), actual)
        [slopes] = torch.autograd.grad(whole.sum(), predicted) if whole.requires_grad else [None]
        perfect = loss.perfect(task, truth)
    if not (whole.isfinite().all() and math.isfinite(loss.span + perfect)):
        raise InputError(
            f"--loss {code.name} gives NaN or infinity on this table, for a right answer, a wrong "
            f"one or a constant. {_range_of(data)}Guard what it divides by or takes a logarithm of."
        )
    if slopes is None or not slopes.any() or not slopes.isfinite().all():
        raise InputError(
            f"--loss {code.name} has no usable gradient, so nothing can learn from it. Write it in "
            "torch operations that vary smoothly with `predicted`, or give it as --metric."
        )
    if loss.span <= 0:
        raise InputError(
            f"--loss {code.name} is no lower for right answers than for a constant. Training makes "
            "it small, so check its sign, and that it takes (predicted, actual)."
        )
    if data.weights.size and loss.form == "batch" and whole.numel() == 1:
        raise InputError(
            f"--weight needs a loss for each row, but {code.name} gives one for a whole batch. "
            'Return the rows\' values, as reduction="none" does.'
        )
    return Objective(loss.name, 1, LOSS_MEANING, perfect=_tidy(perfect, loss.span), source="loss")


def check_metric(given: str | UserCode, data: Dataset) -> Objective:
    """`given` is the name of a scorer, or the user's own function or scorer."""
    if isinstance(given, str):
        perfect, _ = _tried(OwnMetric(given, -1), data)
        meaning = "scikit-learn's scorer of that name"
        return Objective(given, -1, meaning, perfect=perfect, source="scorer")
    name, function = _metric_name(given, data.task), loaded(given)
    parameters = parameters_of(function)
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    if data.weights.size and "sample_weight" not in parameters and not takes_any:
        raise InputError(
            f"--weight needs a metric that takes weights. Give {quoted(given.name)} a third "
            "parameter, sample_weight."
        )
    perfect, gaps = _tried(OwnMetric(name, -1, given), data)
    if is_scorer(function):
        return Objective(name, -1, "your own scorer", perfect=perfect, source="function")
    sign = _direction(name, gaps)
    meaning = f"your own metric, on which right answers score {'low' if sign > 0 else 'high'}"
    return Objective(name, sign, meaning, perfect=perfect, source="function")


def _metric_name(code: UserCode, task: Task) -> str:
    name, text = code.name, repr(loaded(code))
    # Only its text tells which function a scorer has, and whether it negates that.
    if made := re.match(r"make_scorer\((?:functools\.partial\(<function )?<?(\w+)", text):
        name = f"neg_{made[1]}" if "greater_is_better=False" in text else made[1]
    name = own_name(name, "metric")
    return f"{name}_metric" if name == task.own_loss_name else name


def _tried(metric: OwnMetric, data: Dataset) -> tuple[float, np.ndarray]:
    """The score of right answers, and how far above it those of some poor ones lie."""
    task, val = data.task, data.truth_of["val"]
    truth = val.rows(sample_rows(np.arange(len(val.y)), _TRIED_ROWS))
    score = partial(metric.score, task, truth, decision=MOST_PROBABLE)
    with blaming(f"--metric {metric.name}"):
        poor = [each for each in map(score, _poor(task, truth)) if math.isfinite(each)]
        perfect = _best_score(score, task, truth)
    if not (poor and math.isfinite(perfect)):
        raise InputError(
            f"--metric {metric.name} gives NaN or infinity on the validation rows. "
            f"{_range_of(data)}Mend it, or use another --metric."
        )
    gaps = np.array(poor) - perfect
    return _tidy(perfect, np.abs(gaps).max()), gaps


def _right(task: Task, truth: Truth) -> np.ndarray:
    if isinstance(task, Regression):
        return truth.y[:, None]
    return (truth.y[:, None] == np.arange(task.n_outputs)).astype(np.float32)


def _poor(task: Task, truth: Truth) -> list[np.ndarray]:
    """Predictions that are wrong in several ways, since a metric may be blind to some of them."""
    right = _right(task, truth)
    constant = np.tile(right.mean(0), (len(right), 1))
    shuffled = np.random.default_rng(0).permutation(right)
    if isinstance(task, Regression):
        skewed = [(right + right.min()) / 2, (right + right.max()) / 2]
    else:
        skewed = [np.roll(right, 1, axis=1)]
    return [0.9 * each + 0.1 * constant for each in (shuffled, *skewed)]


def _best_score(score: Callable[[np.ndarray], float], task: Task, truth: Truth) -> float:
    """Of right answers. A score such as a ratio to the error has one only for nearly right ones."""
    right = _right(task, truth)
    with suppress(Exception):
        if math.isfinite(best := score(right)):
            return best
    # Two rows, of the least and the greatest class or amount, swap their answers.
    nearly, rows = right.copy(), np.unique(truth.y, return_index=True)[1][[0, -1]]
    nearly[rows] = right[rows[::-1]]
    return score(0.999 * nearly + 0.001 * right.mean(0))


def _direction(name: str, gaps: np.ndarray) -> int:
    """`gaps` are the scores of poor predictions, less that of right ones."""
    signs = set(np.sign(gaps[np.abs(gaps) > _TIE * np.abs(gaps).max()]).tolist())
    if len(signs) != 1:
        raise InputError(
            f"--metric {name} does not score right answers above poor ones, nor below them, so "
            "there is no telling which way is better. Return a distance from what you want, or say "
            "the way with scikit-learn's make_scorer(function, greater_is_better=...)."
        )
    return int(signs.pop())


def _tidy(perfect: float, span: float) -> float:
    """Without what rounding leaves of a 0."""
    return 0.0 if abs(perfect) < _TIE * span else perfect


def _range_of(data: Dataset) -> str:
    if not isinstance(data.task, Regression):
        return ""
    amounts = data.task.amounts(data.y[data.seen_rows])
    return f"The target runs from {amounts.min():.6g} to {amounts.max():.6g}. "
