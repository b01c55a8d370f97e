"""Recognises a column that only numbers the rows.

Where tables were joined, such a column repeats, and its size tells which table a row came from.
A model would learn that, score well on the test rows, and be of no use on new ones.
"""

import re

import numpy as np

# What pandas calls an index with no name, in Parquet and in other files.
_SAVED_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)*")
# What pandas, R, Spark and Polars call an index that was turned into a column.
_INDEX_NAME = re.compile(
    r"index|idx|level_\d+|unnamed[:_. ]*\d+(\.\d+)*|\.\.\.1|_c0"
    r"|_?row[\W_]?(id|no|nr|num|number|index|names?)_?",
    re.I,
)
_SERIAL_NAME = re.compile(r"(s|sl|sr|serial)?[\W_]*(id|no|nr|#)\.?", re.I)
_TIME_NAME = re.compile(
    r"(^|[\W_])(t|age|doy)($|[\W_])"
    r"|time|second|minute|hour|day|week|month|year|cycle|step|period|epoch|frame|round|lap",
    re.I,
)
_MOST_JOINED_TABLES = 30  # with more, a count is more often a position within each group
_SHORTEST_USUAL_TABLE = 20  # rows; shorter counts are more often positions, such as floor 1 to 12


def is_named_like_an_index(name: str) -> bool:
    return bool(_SAVED_INDEX.fullmatch(name) or _INDEX_NAME.fullmatch(name))


def is_row_number(name: str, values: np.ndarray) -> bool:
    """`values` are whole numbers, with no gaps, in the order of the rows."""
    low, high = float(values.min()), float(values.max())
    if _SAVED_INDEX.fullmatch(name) or _counts_each_row_once(values, low, high):
        return True
    if _INDEX_NAME.fullmatch(name):
        return _is_mostly_rising(values) or _has_many_values(values)
    return _counts_joined_tables(name, values, low, high)


def _counts_each_row_once(values: np.ndarray, low: float, high: float) -> bool:
    """In any order. A count that starts past 1 must be long to be told from, say, years."""
    n_rows = len(values)
    is_long_enough = n_rows >= (10 if low in (0, 1) else 200)
    is_dense = high - low < 1.05 * n_rows
    return bool(is_long_enough and is_dense and are_all_different(values))


def are_all_different(values: np.ndarray) -> bool:
    head = values[:1000]  # most columns repeat this early, which spares sorting all of them
    if len(np.unique(head)) < len(head):
        return False
    return bool((np.diff(values) > 0).all()) or len(np.unique(values)) == len(values)


def _is_mostly_rising(values: np.ndarray) -> bool:
    return bool((np.diff(values) > 0).mean() > 0.75)


def _has_many_values(values: np.ndarray) -> bool:
    """As the index of joined tables has, even once the rows are shuffled or filtered."""
    return len(np.unique(values)) >= max(10, len(values) / 10)


def _counts_joined_tables(name: str, values: np.ndarray, low: float, high: float) -> bool:
    """Whether it counts up from 0 or 1 several times, each time to another length."""
    if _TIME_NAME.search(name) or low not in (0, 1) or high > len(values):
        return False
    # Each table holds a number once. This rules out most columns, with no pass over their rows.
    if len(values) > _MOST_JOINED_TABLES * (high - low + 1):
        return False
    lengths = _lengths_in_order(values) or _lengths_in_any_order(values)
    if not 2 <= len(lengths) <= _MOST_JOINED_TABLES or np.mean(lengths) < _SHORTEST_USUAL_TABLE:
        return False
    # Counts of one length are a grid or a cycle, such as 50 positions in each of 8 experiments.
    # Of many, one may be cut short.
    n_full = lengths.count(max(lengths))
    is_grid = n_full == len(lengths) or n_full == len(lengths) - 1 >= 4
    return not is_grid or (len(lengths) == 2 and bool(_SERIAL_NAME.fullmatch(name)))


def _lengths_in_order(values: np.ndarray) -> list[int]:
    """Of each count, where they follow one another. A few of their rows may be missing."""
    steps = np.diff(values)
    if (steps == 1).mean() < 0.9:
        return []
    restarts = np.flatnonzero(steps <= 0) + 1
    if (values[restarts] > 1).any():
        return []
    return values[np.append(restarts - 1, -1)].astype(int).tolist()


def _lengths_in_any_order(values: np.ndarray) -> list[int]:
    """Of each count, where the rows were shuffled: no number is commoner than the one before."""
    times = np.bincount((values - values.min()).astype(np.int64))
    if times[0] > _MOST_JOINED_TABLES or (np.diff(times) > 0).any():
        return []
    return [int((times > n).sum()) for n in range(times[0])]
