"""Points out columns that are read as they were written, but may still mislead a model."""

import numpy as np

from sweep.data.parsed import Parsed, option
from sweep.model.columns import CategoryColumn, NumberColumn
from sweep.model.names import counted, listed, quoted

_GAP_CODES = frozenset({-99999, -9999, -999, -200, -99, -9, -1, 99, 999, 9999, 99999, 999999})
_LEAK_ROWS = 2000


def gap_code_notes(columns: list[Parsed]) -> list[str]:
    """Values such as -999 that repeat, far from all the others in their column."""
    suspects: dict[int, dict[str, int]] = {}
    for parsed in columns:
        if isinstance(parsed.column, NumberColumn):
            for code in _GAP_CODES.intersection(parsed.bounds):
                n = np.count_nonzero(parsed.values == code)
                sample = parsed.values[:: 1 + len(parsed.values) // 20_000]
                rest = np.unique(sample[(sample != code) & ~np.isnan(sample)])
                if n > 1 and len(rest) > 3 and _is_apart(code, rest):
                    suspects.setdefault(int(code), {})[parsed.column.name] = int(n)
    notes = []
    for code, counts in suspects.items():
        name, alone = next(iter(counts)), len(counts) == 1
        where = quoted(name) if alone else f"{counted(len(counts), 'column')} ({listed([*counts])})"
        notes.append(
            f"{code} occurs {sum(counts.values()):,} times in {where}, far from the other values. "
            "If it stands for a missing value, add "
            f"{option('--missing', f'{name}={code}' if alone else str(code))}."
        )
    return notes


def _is_apart(code: float, rest: np.ndarray) -> bool:
    low, high = float(rest.min()), float(rest.max())
    if code == -1:
        return low >= 0 and (low >= 2 or high > 20)
    if code < 0:
        return low >= 0 or low - code > (high - low) / 2
    return code - high > (high - low) / 2


def leak_notes(columns: list[Parsed], target: Parsed) -> list[str]:
    """Inputs that all but repeat the target."""
    rows = slice(None, None, 1 + len(target.values) // _LEAK_ROWS)
    leaks = []
    for parsed in columns:
        known = ~parsed.gaps[rows]
        x, y = (p.values[rows][known].astype(float) for p in (parsed, target))
        if len(x) < max(20, len(known) / 2) or x.min() == x.max() or y.min() == y.max():
            continue
        if isinstance(target.column, CategoryColumn):
            _, first, level = np.unique(x, return_index=True, return_inverse=True)
            repeats = len(first) <= len(x) / 10 and (y[first][level] == y).all()
        else:
            repeats = isinstance(parsed.column, NumberColumn) and abs(_correlation(x, y)) > 0.99
        if repeats:
            leaks.append(parsed.column.name)
    return [
        f"{quoted(name)} all but gives the target away. If it is not known at the time of "
        f"a prediction, add {option('--drop', name)}."
        for name in leaks[:3]
    ]


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    return float(np.corrcoef(x / abs(x).max(), y / abs(y).max())[0, 1])
