"""Builds a trial's `Trend` from the sweep's slopes, as the spec's `trend` asks."""

import numpy as np
import torch

from sweep.model.spec import Spec
from sweep.model.trend import Trend
from sweep.train.dataset import Dataset

REACH = 3.0  # how many times the width of its training range a line goes on for
_SHARE_OF_SLOPE = {"flat": 0.0, "ignored": 0.0, "damped": 0.5, "straight": 1.0}


def fit_trend(data: Dataset, spec: Spec) -> Trend | None:
    """None where no number would be held."""
    if spec.trend == "none" or not data.slopes.size:
        return None
    low, high = data.ranges  # (folds, numbers)
    is_held = data.drifting | data.slopes.any(0)
    if not is_held.any():
        return None
    reach = np.where(is_held, REACH * (high - low).max(0), 0)
    if spec.trend in ("straight", "ignored"):
        low = np.where(data.drifting, high, low)  # to the network, it is always the latest moment
    tensors = {
        "low": np.where(is_held, low, -np.inf)[:, None],
        "high": np.where(is_held, high, np.inf)[:, None],
        "slope": _SHARE_OF_SLOPE[spec.trend] * data.slopes[:, :, None],
        "reach": reach,
    }
    return Trend({name: torch.tensor(t, dtype=torch.float32) for name, t in tensors.items()})
