"""Recognises columns that only tell the rows apart: IDs, names and row numbers.

Where tables were joined, a row number repeats, and its size tells which table a row came from.
A model would learn that, score well on the test rows, and be of no use on new ones.
"""

import math
import re
from typing import Any

import numpy as np

from .cells import Cells
from .column import Detected
from .names import words_of
from .spellings import label_key

ROW_NUMBER = "a row number"
AN_ID = "an ID or a name: values rarely repeat"
UNNAMED = re.compile(r"Unnamed: \d+")  # as pandas calls them, so that its frames match our files
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]"
    r"|(customer|user|order|product|item|client|patient|member|account|passenger|employee"
    r"|student|store|row|record|^p|^u)id$)|[a-z](Id|ID)$"
)
_KEY_NAME = re.compile(
    r"(^|[\W_])(no|nr|key|#)\.?$|^(serial|row)$"
    r"|^(serial|account|order|invoice|phone|ticket|record)[\W_]?(number|num|index)$",
    re.I,
)
_PERSON_NAME = re.compile(
    r"(first|last|full|given|family|sur|user|customer|client|patient|passenger|employee|student"
    r"|member|contact|person)[\W_]?name",
    re.I,
)
# What pandas calls an index with no name, in Parquet and in other files.
_SAVED_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)*")
# What pandas, R, Spark and Polars call an index that was turned into a column.
_INDEX_NAME = re.compile(
    r"index|idx|level_\d+|unnamed[:_. ]*\d+(\.\d+)*|\.\.\.1|_c0"
    r"|_?row[\W_]?(id|no|nr|num|number|index|names?)_?",
    re.I,
)
_SERIAL_NAME = re.compile(r"(s|sl|sr|serial)?[\W_]*(id|no|nr|#)\.?", re.I)
_TIME_WORD = re.compile(
    r"t|age|doy|time(stamp|step)?|(day|week)of(year|month)|weekday|[ymw]day"
    r"|(second|minute|hour|day|week|month|year|cycle|step|period|epoch|frame|round|lap)s?"
)
_MOST_JOINED_TABLES = 30  # with more, a count is more often a position within each group
_SHORTEST_USUAL_TABLE = 20  # rows; shorter counts are more often positions, such as floor 1 to 12


def is_named_like_an_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def is_named_like_a_person(name: str) -> bool:
    return bool(_PERSON_NAME.fullmatch(name))


def is_named_like_a_key(name: str) -> bool:
    is_key = _ID_NAME.search(name) or _KEY_NAME.search(name) or UNNAMED.fullmatch(name)
    return bool(is_key) or _is_named_like_an_index(name)


def why_numbers_are_a_key(numbers: Detected) -> str | None:
    """Whole numbers are a key if they number the rows, or all differ under a key's name."""
    name, head = numbers.column.name, numbers.values[:1000]
    if (np.fmod(head, 1) != 0)[~np.isnan(head)].any():
        return None
    # A count of days is a measurement, though it may number the rows as well.
    if any(map(_TIME_WORD.fullmatch, words_of(name))) and not is_named_like_an_id(name):
        return None
    values = numbers.values[~numbers.gaps] if numbers.gaps.any() else numbers.values
    if len(values) < 2:
        return None
    # A column that is mostly empty is no count of the rows, whatever its few cells look like.
    is_mostly_filled = len(values) > len(numbers.values) / 2
    could_count_rows = is_mostly_filled or _is_named_like_an_index(name)
    if could_count_rows and _is_row_number(name, values):
        return ROW_NUMBER
    if is_mostly_filled and is_named_like_a_key(name) and _are_all_different(values):
        return "an ID: named like one, and different in every row"
    return None


def is_surely_unique(series: Any) -> bool:
    """Whether a sample shows that a long column rarely repeats, which spares counting all of it.

    If each value occurred just twice, a sample of this size would hold about 200 such pairs.
    """
    if len(series) < 20_000 or len(Cells.of(series.iloc[:500]).distinct) < 490:
        return False
    size = 20 * math.isqrt(len(series))
    rows = np.unique(np.random.default_rng(0).integers(len(series), size=size))
    return len(rows) - len(Cells.of(series.iloc[rows]).distinct) < 20


def is_too_varied(cells: Cells) -> bool:
    counts = cells.counts()
    # Gaps are among the commonest cells, so only those need a look.
    gaps = [i for i in np.argsort(-counts)[:5].tolist() if not label_key(cells.distinct[i])]
    n_filled, n_different = int(counts.sum() - counts[gaps].sum()), len(counts) - len(gaps)
    return n_different == n_filled >= 3 or (
        n_different > 20 and int((counts == 1).sum()) > n_filled / 2
    )


def are_email_addresses(cells: Cells) -> bool:
    sample = cells.distinct[:200]
    return sum("@" in str(cell) for cell in sample) > len(sample) / 2


def do_many_recur(cells: Cells) -> bool:
    """In a long table, even a minority of rows whose value recurs is plenty to learn from."""
    counts = cells.counts()
    recurring = np.flatnonzero(counts > 1).tolist()
    n_rows = sum(int(counts[place]) for place in recurring if label_key(cells.distinct[place]))
    return len(recurring) >= 200 and n_rows >= max(1000, np.count_nonzero(counts == 1) / 4)


def _is_named_like_an_index(name: str) -> bool:
    return bool(_SAVED_INDEX.fullmatch(name) or _INDEX_NAME.fullmatch(name))


def _is_row_number(name: str, values: np.ndarray) -> bool:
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
    return bool(is_long_enough and is_dense and _are_all_different(values))


def _are_all_different(values: np.ndarray) -> bool:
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
    if low not in (0, 1) or high > len(values):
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
