"""A price that nine houses in ten stay under:

sweep run examples/houses.csv --target price --loss examples/pinball.py:pinball
"""

import torch

QUANTILE = 0.9


def pinball(predicted: torch.Tensor, actual: torch.Tensor) -> torch.Tensor:
    """A guess that is too low costs nine times as much as one that is as much too high."""
    shortfall = actual - predicted
    return torch.maximum(QUANTILE * shortfall, (QUANTILE - 1) * shortfall)
