"""Points out columns that are read as they were written, but may still mislead a model."""

from collections.abc import Iterable

import numpy as np

from ..messages import as_typed, counted, listed, quoted
from .column import Detected
from .number import NumberColumn

_GAP_CODES = frozenset({-99999, -9999, -999, -200, -99, -9, -1, 99, 999, 9999, 99999, 999999})
_LEAK_ROWS, _FEWEST_LEAK_ROWS = 4000, 30  # that are looked at
_ALMOST_ALONE = 0.95  # the share of the target's variation that one column must explain


def gap_code_notes(columns: list[Detected]) -> list[str]:
    """Values such as -999 that repeat, far from all the others in their column."""
    suspects: dict[int, dict[str, int]] = {}
    for detected in columns:
        if isinstance(detected.column, NumberColumn):
            for code in _GAP_CODES.intersection(detected.bounds):
                n = np.count_nonzero(detected.values == code)
                sample = detected.values[:: 1 + len(detected.values) // 20_000]
                rest = np.unique(sample[(sample != code) & ~np.isnan(sample)])
                if n > 1 and len(rest) > 3 and _is_apart(code, rest):
                    suspects.setdefault(int(code), {})[detected.column.name] = int(n)
    notes = []
    for code, counts in suspects.items():
        name, alone = next(iter(counts)), len(counts) == 1
        where = quoted(name) if alone else f"{counted(len(counts), 'column')} ({listed([*counts])})"
        notes.append(
            f"{code} occurs {sum(counts.values()):,} times in {where}, far from the other values. "
            "If it stands for a missing value, add "
            f"{as_typed('--missing', f'{name}={code}' if alone else str(code))}."
        )
    return notes


def _is_apart(code: float, rest: np.ndarray) -> bool:
    low, high = float(rest.min()), float(rest.max())
    if code == -1:
        return low >= 0 and (low >= 2 or high > 20)
    if code < 0:
        return low >= 0 or low - code > (high - low) / 2
    return code - high > (high - low) / 2


def find_leaks(inputs: list[Detected], target: Detected, groups: np.ndarray | None) -> list[str]:
    """The names of up to three columns that give the target away.

    With the rows sorted by such a column, neighbouring rows have nearly the same target.
    """
    n_rows = len(target.values)
    rows = np.random.default_rng(0).choice(n_rows, min(n_rows, _LEAK_ROWS), replace=False)
    # Copies of a row, and rows of one group, are alike in every column, so only one of them counts.
    if groups is None:
        records = row_hashes((column.values[rows] for column in inputs), len(rows))
    else:
        records = groups[rows]
    first_of_each = np.sort(np.unique(records, return_index=True)[1])
    if len(first_of_each) >= _FEWEST_LEAK_ROWS or groups is not None:
        rows = rows[first_of_each]
    if len(rows) < _FEWEST_LEAK_ROWS:
        return []
    y = target.values[rows] / (np.abs(target.values[rows]).max() or 1)  # squares must not overflow

    def roughness(order: np.ndarray) -> float:
        steps = np.diff(y[order])
        return float(np.mean(steps != 0 if target.keys else steps**2))

    limit = (1 - _ALMOST_ALONE) * roughness(np.arange(len(y)))
    orders = (
        (each.column.name, each.values[rows].argsort(kind="stable"))
        for each in inputs
        if each.column.kind != "text"  # sorting it would only group texts by their first words
    )
    return [name for name, order in orders if roughness(order) < limit][:3]


def leak_note(name: str) -> str:
    return (
        f"The column {quoted(name)} predicts the target almost alone. If it is not known at the "
        f"time of a prediction, add {as_typed('--drop', name)}."
    )


def row_hashes(columns: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """Equal for equal rows. All gaps count as one value, and so do the two zeros."""
    hashes = np.zeros(n_rows, np.uint64)
    for column in columns:
        bits = np.where(np.isnan(column), np.inf, column + 0.0).astype(np.float64).view(np.uint64)
        hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes
