"""How a classifier's probabilities become a label. `train/cuts.py` chooses that."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Decision:
    """With neither field, a row gets its most probable class."""

    threshold: float | None = None  # of two classes, the positive one is given from here up
    class_factors: tuple[float, ...] = ()  # of more, each probability counts this many times

    def __post_init__(self) -> None:
        object.__setattr__(self, "class_factors", tuple(self.class_factors))  # JSON has a list

    @property
    def flags_from(self) -> float:
        """The threshold, where the more probable of two classes counts as one of a half."""
        return 0.5 if self.threshold is None else self.threshold

    def labels(self, probabilities: np.ndarray, positive: int | None) -> np.ndarray:
        """The place of each row's class, from (rows, classes)."""
        if self.threshold is not None:
            assert positive is not None
            # In float64, as the probabilities are written out, so that a caller finds the same.
            is_flagged = probabilities[:, positive].astype(np.float64) >= self.threshold
            return np.where(is_flagged, positive, 1 - positive)
        if self.class_factors:
            return (probabilities * np.array(self.class_factors)).argmax(1)
        return probabilities.argmax(1)


MOST_PROBABLE = Decision()
