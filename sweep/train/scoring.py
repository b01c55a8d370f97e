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
    """`predictions` has `val`, which alone chooses the decision, and any of `train` and `test`."""
    decision = decide(data.task, cut, data.truth_of["val"], predictions["val"])
    scores = {
        part: data.task.scores(data.truth_of[part], predicted, decision)
        for part, predicted in predictions.items()
    }
    return Scored(decision, scores)
