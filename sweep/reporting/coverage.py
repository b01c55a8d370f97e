"""How often the intervals that `promote` would give the winner hold the test rows' true amounts."""

from dataclasses import dataclass

import numpy as np

from sweep.promotion.calibration import calibrate
from sweep.train.dataset import Dataset

LEVELS = (0.5, 0.8, 0.9, 0.95)
FEWEST_IN_A_THIRD = 20  # rows


@dataclass(frozen=True)
class Coverage:
    level: float
    held: float  # the share of the true amounts
    width: float  # the median, in the target's units
    # Among the third of the rows with the narrowest intervals, the middle third and the widest.
    # Empty if all rows get the same width, or are too few.
    held_by_third: list[float]


def coverage(data: Dataset, out_of_fold: np.ndarray, on_test: np.ndarray) -> list[Coverage]:
    """Empty where there are no intervals."""
    if not (intervals := calibrate(data, out_of_fold)):
        return []
    truth, (numbers, codes, _) = data.truth_of["test"], data.encoded(data.test_rows)
    thirds = np.array_split(intervals.sizes(on_test, numbers, codes).argsort(kind="stable"), 3)
    if not intervals.curves or len(thirds[-1]) < FEWEST_IN_A_THIRD:
        thirds = []
    found = []
    for level in (level for level in LEVELS if level <= intervals.highest_level):
        lower, upper = map(data.task.bounded, intervals.bounds(level, on_test, numbers, codes))
        # The truth is float32, so a bound at the floor must be rounded as an amount there was.
        is_held = (lower[:, 0].astype(np.float32) <= truth.y) & (truth.y <= upper[:, 0])
        [lowest], [highest] = data.task.answers(lower), data.task.answers(upper)
        by_third = [truth.rows(rows).mean(is_held[rows]) for rows in thirds]
        width = truth.quantile(highest - lowest, 0.5)
        found.append(Coverage(level, truth.mean(is_held), width, by_third))
    return found
