"""What a sweep optimises: its metric, and the rule by which each classifier gets its cut."""

from typing import Any, NamedTuple

import numpy as np

from sweep.messages import InputError, counted
from sweep.model.decision import MOST_PROBABLE
from sweep.model.metrics import Amounts, Objective
from sweep.model.task import RELATIVE_METRICS
from sweep.search.domains import word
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
    name = choose_metric(metric, data)
    return Chosen(name, None, choose_cut(cut, name, data), space_for(name, space), {})


def choose_metric(given: str | None, data: Dataset) -> str:
    known = data.task.metrics
    named = {name.replace("_", ""): name for name in known}
    metric = named.get(word(given).replace("_", "")) if given else known[0]
    if metric is None:
        raise InputError(
            f'--metric is "{given}", but for {data.task.name} it must be one of {", ".join(known)}.'
        )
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


def space_for(metric: str, space: Space) -> Space:
    """A metric of ratios is best served by learning logarithms, if the space allows that."""
    choices = space.domains["target_scaling"]
    if metric in RELATIVE_METRICS and isinstance(choices, list) and "log" in choices:
        return space.changed({"target_scaling": "log"})
    return space
