"""Tells a difference from what chance gives, by Student's t."""

import math
import statistics
from collections.abc import Sequence

FALSE_ALARMS = 0.05  # how often chance alone may be called a difference


def margin(deviation: float, n_samples: int, n_questions: int = 1) -> float:
    """How large a difference chance can give, if it has this standard deviation.

    That was estimated from `n_samples`. Where several differences are looked at, they share the
    false alarms among them (Bonferroni).
    """
    from scipy.special import stdtrit

    return deviation * float(stdtrit(n_samples - 1, 1 - FALSE_ALARMS / 2 / n_questions))


def margin_of_seeds(scores: Sequence[float]) -> float:
    """How far from the mean of these runs' scores one more run of the same spec may land."""
    deviation = statistics.stdev(scores) * math.sqrt(1 + 1 / len(scores))
    return margin(deviation, len(scores))
