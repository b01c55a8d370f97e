"""How many levels a column keeps, whether they are labels or whole numbers."""

import numpy as np

MOST_LEVELS = 100_000  # of one column; rarer levels share code 0
MANY_LEVELS = 50  # a column with more gets hints, since a network learns rare levels badly
_MOST_COMMON = 1_000  # levels with weights of their own, each of which every training step updates


def n_common(counts: np.ndarray) -> int:
    """How many of a column's many levels a network learns one by one, given each one's rows."""
    return min(_MOST_COMMON, int(np.count_nonzero(counts > 1)))
