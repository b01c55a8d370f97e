"""Which of a table's codes and hints a spec gives to its network, and in which form."""

import numpy as np

from sweep.model.spec import Spec
from sweep.train.dataset import Dataset, HintKind


def used_hints(data: Dataset, spec: Spec) -> np.ndarray:
    """Their places among the table's hints."""
    return np.flatnonzero((data.hint_kinds == HintKind.TOPIC) | (spec.target_encoding != "none"))


def curved_hints(data: Dataset) -> np.ndarray:
    """For each hint, whether it gets the ramps or cosines that a number does."""
    return data.hint_kinds == HintKind.GUESS  # for the other kinds, they gained nothing


def category_views(data: Dataset, spec: Spec) -> tuple[list[int], list[int]]:
    """The columns of codes that are one-hot inputs, and those that get a learnt embedding."""
    is_used = data.cardinalities > 0
    is_embedded = data.cardinalities - 1 > spec.one_hot_max
    if data.hints.size and spec.target_encoding == "none":
        is_used = ~data.number_codes  # whole numbers are amounts alone
    elif data.hints.size and spec.target_encoding == "instead":
        is_used = ~data.counted
    return (
        np.flatnonzero(is_used & ~is_embedded).tolist(),
        np.flatnonzero(is_used & is_embedded).tolist(),
    )
