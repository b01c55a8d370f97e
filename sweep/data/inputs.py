"""Decides which columns can teach a model anything."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweep.data import row_numbers
from sweep.data.choices import Choice
from sweep.data.kinds import as_category
from sweep.data.layout import UNNAMED
from sweep.data.parsed import Parsed
from sweep.model import batch, cells
from sweep.model.columns import NumberColumn

ROW_NUMBER = "a row number"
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


def as_input(name: str, series: pd.Series, measured: Parsed | None, choice: Choice) -> Parsed | str:
    """The parsed column, or the reason to ignore it. A kind that the user chose is kept."""
    parsed = measured
    if parsed is not None and choice.kind is None and isinstance(parsed.column, NumberColumn):
        if reason := _why_a_key(parsed):
            return reason
        if _ID_NAME.search(name) and not (np.fmod(parsed.values, 1) > 0).any():
            parsed = None  # store 12 is not twice store 6
    if parsed is None:
        if choice.kind is None and _sample_is_unique(series):
            return _text_or_id(series.iloc[:200].tolist())
        found = batch.distinct(series)
        if choice.kind is None and _is_too_varied(found):
            return _text_or_id(found.cells[:200])
        parsed = as_category(name, found, choice)
    if parsed.gaps.all():
        return "empty"
    if choice.kind is None and parsed.bounds[0] == parsed.bounds[1] and not parsed.gaps.any():
        return "constant"
    return parsed


def is_named_like_a_key(name: str) -> bool:
    is_key = _ID_NAME.search(name) or _KEY_NAME.search(name) or UNNAMED.fullmatch(name)
    return bool(is_key) or row_numbers.is_named_like_an_index(name)


def _why_a_key(parsed: Parsed) -> str | None:
    """Whole numbers are a key if they number the rows, or all differ under a key's name."""
    name, head = parsed.column.name, parsed.values[:1000]
    if (np.fmod(head, 1) != 0)[~np.isnan(head)].any():
        return None
    values = parsed.values[~parsed.gaps] if parsed.gaps.any() else parsed.values
    if len(values) < 2:
        return None
    # A column that is mostly empty is no count of the rows, whatever its few cells look like.
    is_mostly_filled = len(values) > len(parsed.values) / 2
    could_count_rows = is_mostly_filled or row_numbers.is_named_like_an_index(name)
    if could_count_rows and row_numbers.is_row_number(name, values):
        return ROW_NUMBER
    if is_mostly_filled and is_named_like_a_key(name) and row_numbers.are_all_different(values):
        return "an ID: named like one, and different in every row"
    return None


def _sample_is_unique(series: pd.Series) -> bool:
    """Spares a long column of IDs a full count. Were it made of pairs, 200 would meet here."""
    if len(series) < 20_000 or len(batch.distinct(series.iloc[:500]).cells) < 490:
        return False
    size = 20 * math.isqrt(len(series))
    rows = np.unique(np.random.default_rng(0).integers(len(series), size=size))
    return len(rows) - len(batch.distinct(series.iloc[rows]).cells) < 20


def _is_too_varied(found: batch.Batch) -> bool:
    counts = found.counts()
    # Gaps are among the commonest cells, so only those need a look.
    gaps = [i for i in np.argsort(-counts)[:5].tolist() if not cells.label_key(found.cells[i])]
    n_filled, n_different = int(counts.sum() - counts[gaps].sum()), len(counts) - len(gaps)
    return (
        n_different == n_filled >= 3
        or (n_different > 20 and int((counts == 1).sum()) > n_filled / 2)
        or (n_different > max(50, n_filled / 5) and _words_per_cell(found.cells[:200]) >= 6)
    )


def _text_or_id(sample: Sequence[object]) -> str:
    return "free text" if _words_per_cell(sample) >= 4 else "an ID or a name: values rarely repeat"


def _words_per_cell(sample: Sequence[object]) -> float:
    return sum(len(str(cell).split()) for cell in sample) / len(sample)
