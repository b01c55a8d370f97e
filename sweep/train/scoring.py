"""Scores a model's predictions. A trial, a blend and a baseline are all scored here."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sweep.model.decision import Decision
from sweep.train.cuts import Cut, decide
from sweep.train.dataset import Dataset


class Scored(NamedTuple):
    decision: Decision
    scores: dict[str, dict[str, float]]  # for each part that was predicted


def score(data: Dataset, cut: Cut | None, predictions: Mapping[str, np.ndarray]) -> Scored:
    """`predictions` has `val`, which alone chooses the decision, and any of `train` and `test`.

    It raises if a score of the user's own is undefined on `val`, which leaves nothing to rank by.
    """
    decision = decide(data.task, cut, data.truth_of["val"], predictions["val"])
    scores = {
        part: data.task.scores(data.truth_of[part], predicted, decision)
        for part, predicted in predictions.items()
    }
    for name in data.task.own_scores.keys() - scores["val"].keys():
        # Once more, so that an error in the user's function comes out with its traceback.
        value = data.task.score(name, data.truth_of["val"], predictions["val"], decision)
        raise ArithmeticError(f"{name} is {value} on the validation rows")
    return Scored(decision, scores)
