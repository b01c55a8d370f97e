"""What a model does past the range of its training rows, where a network alone would only guess.

The network sees the value held at the edge of the range, and a straight line adds the rest.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


class Trend(nn.Module):
    """Where all folds have the same range, the first axis of its tensors has length 1."""

    low: Tensor  # (folds, 1, numbers); infinite for a number that is never held
    high: Tensor
    slope: Tensor  # (folds, numbers, 1) of the standardised target; 0 for classes
    reach: Tensor  # (numbers,) a value further out than this is more likely a slip than a trend

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name in Trend.__annotations__:
            self.register_buffer(name, tensors[name])
        self.is_per_fold, self.has_slope = len(self.low) > 1, bool(self.slope.any())

    def held(self, numbers: Tensor, folds: slice) -> Tensor:
        """From (rows, numbers) to (folds, rows, numbers). Gaps stay gaps."""
        folds = folds if self.is_per_fold else slice(None)
        held = numbers.maximum(self.low[folds]).minimum(self.high[folds])
        return torch.where(numbers.isnan(), numbers, held)  # ONNX leaves that open

    def rise(self, numbers: Tensor, held: Tensor, folds: slice) -> Tensor:
        """What the line adds to the network's answer: (folds, rows, 1)."""
        beyond = torch.where(numbers.isnan(), 0.0, numbers - held)
        beyond = beyond.minimum(self.reach).maximum(-self.reach)
        return beyond @ self.slope[folds if self.is_per_fold else slice(None)]
