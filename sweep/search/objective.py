"""What a sweep optimises: its loss, its metric, and the rule for each classifier's cut."""

import re
from typing import Any, NamedTuple

import numpy as np

from sweep.messages import InputError, counted, did_you_mean, quoted
from sweep.model.decision import MOST_PROBABLE
from sweep.model.metrics import METRICS, Amounts, Objective
from sweep.model.spec import KEYS
from sweep.model.task import RELATIVE_METRICS, Regression, Task
from sweep.search.domains import word
from sweep.search.own_functions import check_loss, check_metric, is_function, take_function
from sweep.search.space import Space
from sweep.train.cuts import METRICS_WITH_A_CUT, Cut, check_cut
from sweep.train.dataset import TEST, Dataset
from sweep.train.user_code import UserCode


class Chosen(NamedTuple):
    metric: str
    own_metric: Objective | None  # if that is none of the built-in ones
    cut: Cut | None
    space: Space  # with the keys that the metric or the loss decides
    code: dict[str, UserCode]  # the user's own `loss` and `metric`


def choose_objective(
    metric: Any, loss: Any, cut: Cut | None, space: Space, data: Dataset
) -> Chosen:
    """`metric`, `loss` and `cut` are as the user gave them."""
    code, of_loss = {}, None
    if is_function(loss):
        code["loss"] = take_function("--loss", loss)
        of_loss = check_loss(code["loss"], data)
        data = data.with_loss(code["loss"])
    elif loss is not None:
        space = _with_built_in_loss(loss, space, data)
        metric = implied_metric(metric, loss)

    own = None
    if is_function(metric):
        code["metric"] = take_function("--metric", metric)
        own = check_metric(code["metric"], data)
    elif of_loss and metric in (None, of_loss.name):
        own = of_loss
    elif metric and not _built_in(metric, data.task):
        own = check_metric(_scorer_name(metric, data.task), data)
    name = own.name if own else choose_metric(metric, data)
    return Chosen(name, own, choose_cut(cut, name, data), space_for(name, space, data.task), code)


def implied_metric(metric: Any, loss: Any) -> Any:
    """Training for the median would be undone by ranking the trials for the mean."""
    return "mae" if metric is None and isinstance(loss, str) and word(loss) == "mae" else metric


def _with_built_in_loss(given: Any, space: Space, data: Dataset) -> Space:
    fixed = data.task.fixed_keys.get("loss")
    known = (fixed,) if fixed else KEYS["loss"].words
    if word(given) not in known:
        raise InputError(
            f"--loss is {quoted(given)}, but for {data.task.name} it must be {', '.join(known)}, "
            "or a function of your own, as in FILE.py:NAME."
        )
    if "loss" in space.named and space.domains["loss"] != [word(given)]:
        raise InputError("Both --loss and the space give the loss. Keep one.")
    return space if fixed else space.changed({"loss": word(given)})


def _built_in(given: Any, task: Task) -> str | None:
    """However it is spelt."""
    return {name.replace("_", ""): name for name in task.metrics}.get(word(given).replace("_", ""))


def _scorer_name(given: Any, task: Task) -> str:
    from sklearn.metrics import get_scorer_names

    is_of_amounts = re.compile("error|deviance|variance").search
    scorers = [
        name
        for name in get_scorer_names()
        if name not in METRICS and bool(is_of_amounts(name)) == isinstance(task, Regression)
    ]
    if word(given) in scorers:
        return word(given)
    is_known = word(given) in (*METRICS, *get_scorer_names())  # but of no use to this task
    hint = "" if is_known else did_you_mean(str(given), [*task.metrics, *scorers], " ")
    raise InputError(
        f"--metric is {quoted(given)}, but for {task.name} it must be one of "
        f"{', '.join(task.metrics)}, a scikit-learn scorer for that, or a function of your own, as "
        f"in FILE.py:NAME. {hint}".strip()
    )


def choose_metric(given: str | None, data: Dataset) -> str:
    """One of the task's own, by default the first."""
    metric = _built_in(given, data.task) or data.task.metrics[0]
    if metric in RELATIVE_METRICS:
        _check_amounts(metric, data)
    truth = data.truth_of["val"]
    guess = np.zeros((len(truth.y), data.task.n_outputs), np.float32)
    if metric not in data.task.scores(truth, guess):
        other_split = "split at random with --shuffle" if data.is_by_time else "more --folds"
        raise InputError(
            f"{metric} is undefined here, since all validation rows have the same target. "
            f"Use another --metric, or {other_split}."
        )
    return metric


def _check_amounts(metric: str, data: Dataset) -> None:
    every_row = data.task.beside(data.truth(np.arange(len(data.y))), data.y[:, None], MOST_PROBABLE)
    assert isinstance(every_row, Amounts)
    is_bad = every_row.actual <= 0 if metric == "mape" else every_row.actual < 0
    if not is_bad.any():
        return
    first = int(is_bad.argmax())
    # The rows of a --test file come after the table's, and their numbers start again.
    is_of_file = data.fold[first] == TEST and (np.diff(data.source_rows[: first + 1]) <= 0).any()
    row = f"row {data.source_rows[first] + 1:,}{' of --test' if is_of_file else ''}"
    if metric == "mape":
        cause = "divides by the target, which is 0, next to 0 or negative"
    else:
        cause = "takes the logarithm of the target, which is negative"
    others = "mae or rmse" if every_row.actual.min() < 0 else "rmsle or mae"
    raise InputError(
        f"{metric} {cause} in {counted(is_bad.sum(), 'row')}, first in {row}. "
        f"Use --metric {others}."
    )


def choose_cut(given: Cut | None, metric: str, data: Dataset) -> Cut | None:
    """The user's, or else the one that is best by a metric which a cut can better."""
    cut = given or (Cut(metric) if metric in METRICS_WITH_A_CUT else None)
    if cut and (given or data.task.n_outputs == 2):
        check_cut(cut, data.task, data.truth_of["val"])
    return cut


def space_for(metric: str, space: Space, task: Task) -> Space:
    """Ratios, and a loss that needs amounts above 0, are best served by learning logarithms."""
    if "target_scaling" in space.named:
        return space
    choices = space.domains["target_scaling"]
    if task.log_origin(metric) is not None and isinstance(choices, list) and "log" in choices:
        return space.changed({"target_scaling": "log"})
    return space
