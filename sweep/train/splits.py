"""Decides which rows test, and which fold validates on each of the others.

A unit is a set of rows that must stay together: the copies of one record, or a group.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sweep.columns.suspicions import row_hashes
from sweep.messages import InputError
from sweep.train.dataset import ALWAYS_TRAIN, TEST

TEST_SHARE, MOST_TEST_ROWS = 0.2, 10_000
FEWEST_TO_TEST = 20  # with fewer rows, a test score would rest on three or less
FEWEST_TO_VALIDATE = 10
MOST_ROWS_FOR_FOLDS = 60_000  # above this, one long training beats five short ones
# On a small table, the rows that a fold lacks cost more than further trials gain. There three
# networks on all rows had 0.6% less test error than the mean of five folds.
FINALS, MOST_ROWS_FOR_FINALS = 3, 5_000
TIME_BLOCKS = 20  # few enough that a block outlasts a spell of bad luck, and enough to resample
FEWEST_TIME_BLOCKS = 5
BACKTESTS, BACKTESTS_OF_LARGE = 3, 2  # windows of time that validate, each after its training rows
BACKTEST_SHARE = 0.36  # of the seen rows, in all windows together; a single one has 0.2


@dataclass(frozen=True)
class Split:
    fold: np.ndarray  # for each row: the fold that validates on it, TEST or ALWAYS_TRAIN
    units: np.ndarray  # for each row: the set of rows that it stays with
    notes: list[str]


def copies(columns: list[np.ndarray], y: np.ndarray) -> np.ndarray:
    """Numbers the records: rows that are copies of one record get the same number.

    Equal rows are copies only if chance does not explain them. They are merely common if the
    columns' own frequencies make such a row likely, or if they are a large part of the table.
    """
    n, key = len(y), row_hashes(columns, len(y))
    _, alike, n_alike = np.unique(key, return_inverse=True, return_counts=True)
    if len(n_alike) == n:
        return np.arange(n)
    _, equal, n_equal = np.unique(
        row_hashes([alike, y], n), return_inverse=True, return_counts=True
    )
    expected = log_expected_count(columns, n)
    # Rows alike in their inputs are copies whatever their target, if chance rules those out.
    by_inputs = expected < 0
    # Inputs that are common may still carry copies, which show as a repeated rare target.
    by_target = (n_equal[equal] < n_alike[alike]) & (expected + _log_share(y) < -2)
    most = max(10, n // 20)
    record = np.where(by_target & (n_equal[equal] <= most), n + equal, 2 * n + np.arange(n))
    record = np.where(by_inputs & (n_alike[alike] <= most), alike, record)
    return np.unique(record, return_inverse=True)[1]


def log_expected_count(columns: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """For each row, the log of how many like it chance would give, were the columns unrelated."""
    return sum(map(_log_share, columns), np.full(n_rows, np.log(n_rows)))


def _log_share(column: np.ndarray) -> np.ndarray:
    _, index, counts = np.unique(column, return_inverse=True, return_counts=True)
    return np.log(counts / len(column))[index]


def joined_units(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The finest grouping that keeps both groupings whole."""
    from scipy.sparse import coo_array, csgraph

    a, b = (np.unique(codes, return_inverse=True)[1] for codes in (a, b))
    n = a.max() + b.max() + 2
    links = coo_array((np.ones(len(a), bool), (a, a.max() + 1 + b)), shape=(n, n))
    return np.unique(csgraph.connected_components(links)[1][a], return_inverse=True)[1]


def units_of_test_file(
    columns: list[np.ndarray], y: np.ndarray, groups: np.ndarray | None, times: np.ndarray | None
) -> np.ndarray:
    """For each row of a separate test table, the set of rows that it is resampled with."""
    units = copies(columns, y)
    if groups is not None:
        units = joined_units(units, groups)
    return units if times is None else _time_blocks(units, times)


def _time_blocks(units: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Merges units into stretches of time, since the errors of neighbouring rows go together."""
    by_time = np.argsort(times, kind="stable")
    # Rows of one moment get one rank, and so stay together.
    ranks = np.searchsorted(times[by_time], times)
    blocks = ranks * TIME_BLOCKS // len(times)
    if len(np.unique(blocks)) < FEWEST_TIME_BLOCKS:  # a coarse column, such as the year
        blocks = np.argsort(by_time) * TIME_BLOCKS // len(times)
    first_block = np.full(units.max() + 1, TIME_BLOCKS)
    np.minimum.at(first_block, units, blocks)
    return first_block[units]


def _deal(sequence: np.ndarray, sizes: np.ndarray, shares: list[float]) -> np.ndarray:
    """Deals units out in this order, each to the part that is furthest below its share."""
    if sizes[sequence].max() == 1:  # the same deal without a loop
        due = np.concatenate([(np.arange(len(sequence) * s + 1) + 0.5) / s for s in shares])
        parts = np.repeat(
            np.arange(len(shares)), [np.ceil(len(sequence) * s + 1).astype(int) for s in shares]
        )
        return parts[np.argsort(due, kind="stable")[: len(sequence)]]
    held, dealt = [0.0] * len(shares), []
    for size in sizes[sequence].tolist():
        part = min(range(len(shares)), key=lambda p: (held[p] + 0.5) / shares[p])
        held[part] += size
        dealt.append(part)
    return np.array(dealt)


def split_rows(
    columns: list[np.ndarray],
    y: np.ndarray,
    *,
    classes: bool,
    folds: int | None = None,
    test_size: float | None = None,
    groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
    seed: int = 0,
) -> Split:
    n, notes = len(y), []
    units = copies(columns, y)
    if n_copies := n - int(units.max()) - 1:
        notes.append(f"{n_copies:,} rows repeat another; copies stay on one side of every split.")
    if groups is not None:
        units = joined_units(units, groups)
    n_units = int(units.max()) + 1
    if groups is not None and n_units < 3:
        raise InputError(f"--group-by leaves {n_units} separate groups; it needs at least 3.")
    if test_size is None:
        test_size = min(TEST_SHARE, MOST_TEST_ROWS / n)
        if n < FEWEST_TO_TEST:
            test_size = 0.0
            notes.append(f"{n} rows leave none for a test score.")
    if folds is None and n < FEWEST_TO_VALIDATE and not test_size:
        notes.append("No row can be spared for validation, so trials are scored on training rows.")
        return Split(np.full(n, ALWAYS_TRAIN, np.int8), units, notes)
    if times is not None:
        is_large = n * (1 - test_size) > MOST_ROWS_FOR_FOLDS
        fold = _by_time(
            units, times, test_size, folds or (BACKTESTS_OF_LARGE if is_large else BACKTESTS)
        )
        if (is_test := fold == TEST).any():
            units[is_test] = n_units + _time_blocks(units[is_test], times[is_test])
    else:
        fold = _at_random(units, y, classes, folds, test_size, np.random.default_rng(seed))
    return Split(fold.astype(np.int8), units, notes)


def final_folds(fold: np.ndarray, is_by_time: bool, wanted: int | None) -> int:
    """How many networks of a trial train on all seen rows. `wanted` is None for `auto`."""
    n_val_folds = int(fold.max()) + 1
    if is_by_time and n_val_folds > 0:  # at least one, since no other has seen the latest rows
        return max(1, wanted) if wanted is not None else 2 if n_val_folds >= BACKTESTS else 1
    if wanted is not None:
        return wanted if n_val_folds > 0 else 0
    is_small = np.count_nonzero(fold != TEST) <= MOST_ROWS_FOR_FINALS
    return FINALS if is_small and n_val_folds > 1 else 0


def _at_random(
    units: np.ndarray,
    y: np.ndarray,
    classes: bool,
    folds: int | None,
    test_size: float,
    rng: np.random.Generator,
) -> np.ndarray:
    sizes = np.bincount(units)
    stratum = np.zeros(len(sizes), np.int64)
    part = np.full(len(sizes), ALWAYS_TRAIN)
    free = np.ones(len(sizes), bool)
    if classes:
        rarest_last = np.argsort(-np.bincount(y)[y], kind="stable")
        stratum[units[rarest_last]] = y[rarest_last]  # a unit counts as its rarest class
        # A class held by one or two units must train in every fold to be learnt at all.
        pairs = np.unique(units.astype(np.int64) * (y.max() + 1) + y) % (y.max() + 1)
        free = np.bincount(pairs)[stratum] > 2
        if free.sum() < max(3, len(free) / 2):
            free[:] = True

    def shuffled() -> np.ndarray:
        sequence = rng.permutation(np.flatnonzero(free))
        return sequence[np.argsort(stratum[sequence], kind="stable")]

    if test_size:
        sequence = shuffled()
        tested = sequence[_deal(sequence, sizes, [1 - test_size, test_size]) == 1]
        tested = tested if len(tested) else sequence[-1:]
        part[tested], free[tested] = TEST, False
    sequence = shuffled()
    if folds is None:
        folds = min(5, len(sequence)) if sizes[sequence].sum() <= MOST_ROWS_FOR_FOLDS else 1
    if len(sequence) < max(2, folds):
        raise InputError(
            f"Only {len(sequence)} separate rows or groups are left for {folds} folds. "
            "Lower --folds or --test-size, or add rows."
        )
    if folds > 1:
        part[sequence] = _deal(sequence, sizes, [1 / folds] * folds)
    else:
        held = sequence[_deal(sequence, sizes, [0.8, 0.2]) == 1]
        part[held if len(held) else sequence[-1:]] = 0
    return part[units]


def _by_time(units: np.ndarray, times: np.ndarray, test_size: float, windows: int) -> np.ndarray:
    """Train, the windows, then test, cut only where no unit and no moment lies across."""
    rows = np.argsort(times, kind="stable")
    last = np.zeros(units.max() + 1, np.int64)
    np.maximum.at(last, units[rows], np.arange(len(rows)))
    closed = np.maximum.accumulate(last[units[rows]]) == np.arange(len(rows))
    cuts = np.flatnonzero(closed[:-1] & (np.diff(times[rows]) > 0)) + 1
    if len(cuts) < 1 + bool(test_size):
        raise InputError(
            "--order-by finds no place to cut the rows into earlier and later ones. Its column "
            "needs at least three values, and groups or copies must not span the whole period."
        )
    fold, end = np.full(len(rows), ALWAYS_TRAIN), len(rows)
    if test_size:
        end = int(cuts[1:][np.abs(cuts[1:] - end * (1 - test_size)).argmin()])
        fold[rows[end:]] = TEST
    cuts = cuts[cuts < end]
    share = BACKTEST_SHARE if windows > 1 else 0.2
    wanted = end * np.linspace(1 - share, 1, windows, endpoint=False)
    # With few places to cut, two windows may want the same one, and become one window.
    for window, start in enumerate(np.unique([cuts[np.abs(cuts - w).argmin()] for w in wanted])):
        fold[rows[start:end]] = window
    return fold
