"""Decides which columns can teach a model anything, and points out those that may mislead it."""

import re

import numpy as np
import pandas as pd

from sweep.data.choices import Choice
from sweep.data.kinds import Parsed, as_category, option
from sweep.data.layout import UNNAMED
from sweep.model import batch
from sweep.model.columns import CategoryColumn, NumberColumn
from sweep.model.names import counted, quoted

ROW_NUMBER = "a row number"
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z](Id|ID)$")
_KEY_NAME = re.compile(
    r"(^|[\W_])(no|nr|key|index|idx|row|row_?names?|row ?number|serial|#)\.?$|^__index_level_"
    r"|(?<!pa|ac|qu|lu)(?<!b)id$",
    re.I,
)
_GAP_CODES = (-99999, -9999, -999, -200, -99, -9, -1, 99, 999, 9999, 99999, 999999)


def as_input(name: str, series: pd.Series, measured: Parsed | None, choice: Choice) -> Parsed | str:
    """The parsed column, or the reason to ignore it. A kind that the user chose is never ignored."""
    parsed = measured
    if parsed is not None and choice.kind is None and isinstance(parsed.column, NumberColumn):
        if reason := _why_a_key(name, parsed.values):
            return reason
        if _ID_NAME.search(name) and not (np.fmod(parsed.values, 1) > 0).any():
            parsed = None  # store 12 is not twice store 6
    if parsed is None:
        found = batch.distinct(series)
        if choice.kind is None and (reason := _why_not_labels(found)):
            return reason
        parsed = as_category(name, found, choice)
    gaps = parsed.gaps
    if gaps.all():
        return "empty"
    if not gaps.any() and parsed.values.min() == parsed.values.max() and choice.kind is None:
        return "constant"
    return parsed


def is_named_like_a_key(name: str) -> bool:
    return bool(_ID_NAME.search(name) or _KEY_NAME.search(name) or UNNAMED.fullmatch(name))


def _why_a_key(name: str, values: np.ndarray) -> str | None:
    head = values[:1000]
    if np.isnan(head).any() or (head % 1).any() or len(values) < 2:
        return None
    if UNNAMED.fullmatch(name) and name.endswith(" 0"):
        return ROW_NUMBER if len(np.unique(head)) > len(head) / 5 else None
    if len(np.unique(head)) < len(head):
        return None
    low, n = values.min(), len(values)
    dense = values.max() - low < 1.05 * n and ((low in (0, 1) and n >= 10) or n >= 200)
    if not (dense or is_named_like_a_key(name)) or not pd.Series(values).is_unique:
        return None
    return ROW_NUMBER if dense else "an ID: named like one, and different in every row"


def _why_not_labels(found: batch.Batch) -> str | None:
    counts = found.counts()
    # Gaps are among the commonest cells, so only those need a look.
    commonest = np.argsort(-counts)[:5].tolist()
    gaps = [i for i in commonest if not CategoryColumn("").key(found.cells[i])]
    n_filled, n_different = int(counts.sum() - counts[gaps].sum()), len(counts) - len(gaps)
    sample = [str(cell) for cell in found.cells[:200]]
    n_words = sum(len(text.split()) for text in sample) / len(sample)
    if n_different == n_filled >= 3:
        return "free text" if n_words >= 4 else "an ID or a name: different in every row"
    if n_different > 20 and int((counts == 1).sum()) > n_filled / 2:
        return "free text" if n_words >= 4 else "an ID or a name: most values occur once"
    if n_different > 50 and n_words >= 6 and n_different > n_filled / 5:
        return "free text"
    return None


def gap_code_notes(columns: list[Parsed]) -> list[str]:
    """Points out values such as -999 that repeat, far from all the others in their column."""
    suspects: dict[int, list[tuple[str, int]]] = {}
    for parsed in columns:
        if isinstance(parsed.column, NumberColumn):
            values = parsed.values
            for code in {np.fmin.reduce(values), np.fmax.reduce(values)} & set(_GAP_CODES):
                rest = values[(values != code) & ~np.isnan(values)]
                n = int((values == code).sum())
                if n > 1 and len(np.unique(rest[:10_000])) > 3 and _is_apart(code, rest):
                    suspects.setdefault(int(code), []).append((parsed.column.name, n))
    notes = []
    for code, found in suspects.items():
        (name, _), n = found[0], sum(count for _, count in found)
        where = quoted(name) if len(found) == 1 else counted(len(found), "column")
        declare = option("--missing", f"{name}={code}" if len(found) == 1 else str(code))
        notes.append(
            f"{code} occurs {n:,} times in {where}, far from the other values. "
            f"If it stands for a missing value, add {declare}."
        )
    return notes


def _is_apart(code: float, rest: np.ndarray) -> bool:
    low, high = rest.min(), rest.max()
    if code == -1:
        return bool(low >= 0 and (low >= 2 or high > 20))
    if code < 0:
        return bool(low >= 0 or low - code > (high - low) / 2)
    return bool(code - high > (high - low) / 2)


def leak_notes(columns: list[Parsed], target: Parsed) -> list[str]:
    """Points out inputs that all but repeat the target."""
    step = max(1, len(target.values) // 5000)
    y, notes = target.values[::step], []
    for parsed in columns:
        x, leaks = parsed.values[::step], False
        known = ~parsed.gaps[::step]
        x, same_y = x[known].astype(float), y[known].astype(float)
        if len(x) < 20 or x.min() == x.max() or same_y.min() == same_y.max():
            continue
        if isinstance(target.column, CategoryColumn):
            n_levels = len(np.unique(x))
            leaks = n_levels <= len(x) / 10 and len(np.unique(x + 1j * same_y)) == n_levels
        elif isinstance(parsed.column, NumberColumn):
            leaks = abs(np.corrcoef(x / abs(x).max(), same_y / abs(same_y).max())[0, 1]) > 0.99
        if leaks:
            name = parsed.column.name
            notes.append(
                f"{quoted(name)} all but gives the target away. If it is not known at the time of "
                f"a prediction, add {option('--drop', name)}."
            )
    return notes
