"""The list of kinds, and the order in which they are tried on a column."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..messages import InputError, quoted
from .category import CategoryColumn, are_meant_as_labels, as_category
from .cells import Cells, filled_sample, is_blank
from .column import Column, Detected
from .date import DateColumn, as_dates, detect_dates, stand_for_dates
from .dialect import Dialect
from .identifiers import (
    AN_ID,
    are_email_addresses,
    do_many_recur,
    is_named_like_a_person,
    is_named_like_an_id,
    is_surely_unique,
    is_too_varied,
    why_numbers_are_a_key,
)
from .number import NumberColumn, detect_numbers, mixed_units_note
from .options import Choice
from .text import (
    SENTENCE,
    TextColumn,
    are_mostly_digits,
    as_text_column,
    share_words,
    words_per_cell,
)

KINDS: dict[str, type[Column]] = {
    "number": NumberColumn,
    "date": DateColumn,
    "category": CategoryColumn,
    "text": TextColumn,
}
_SAMPLED_TEXTS = 1000
_MOST_STOCK_ANSWERS = 20  # so few different sentences are labels, as the choices of a survey are


def column_from_dict(stored: Mapping[str, Any]) -> Any:
    return KINDS[stored["kind"]](**stored)


def detect_measured(series: Any, choice: Choice, dialect: Dialect) -> Detected | None:
    """The column as numbers or dates, or None if it holds neither."""
    if choice.kind in ("category", "text"):
        return None
    sample = filled_sample(series, choice.missing)
    if choice.kind is None and are_meant_as_labels(series, sample):
        return None
    detected = None if choice.kind == "date" else detect_numbers(series, sample, choice, dialect)
    if detected and choice.kind is None and stand_for_dates(detected):
        return as_dates(series, choice, dialect) or detected
    if detected is None and choice.kind != "number" and sample:
        detected = detect_dates(series, sample, choice, dialect)
    if detected is None and choice.kind is not None and sample:
        raise InputError(
            f"--{choice.kind} names {quoted(series.name)}, but its cells, such as "
            f"{quoted(sample[0])}, are not {choice.kind}s. Leave the option out."
        )
    return detected


def as_input(series: Any, measured: Detected | None, choice: Choice) -> Detected | str:
    """An input column in its final kind, or the reason to ignore it.

    `measured` is what `detect_measured` found. A kind that the user chose is kept.
    """
    name, detected, is_chosen = series.name, measured, choice.kind is not None
    if detected and detected.column.kind == "number" and not is_chosen:
        if reason := why_numbers_are_a_key(detected):
            return reason
        if is_named_like_an_id(name) and not (np.fmod(detected.values, 1) > 0).any():
            detected = None  # these are labels: store 12 is not twice store 6
    if detected is None:
        if not is_chosen and is_surely_unique(series) and not _is_text(series):
            return AN_ID
        cells = Cells.of(series)
        kind = choice.kind or _kind_of_strings(series, cells)
        if kind is None:
            return AN_ID
        if kind == "text":
            detected = as_text_column(name, cells, choice)
        else:
            detected = as_category(name, cells, choice)
            if not is_chosen:
                detected = replace(detected, notes=detected.notes + mixed_units_note(detected))
    if detected.gaps.all():
        return "empty"
    low, high = detected.bounds
    return "constant" if low == high and not is_chosen and not detected.gaps.any() else detected


def _kind_of_strings(series: Any, cells: Cells) -> str | None:
    """`text`, `category`, or None for IDs."""
    if is_too_varied(cells):
        if _is_text(series):
            return "text"
        is_personal = is_named_like_a_person(series.name) or are_email_addresses(cells)
        return "category" if do_many_recur(cells) and not is_personal else None
    is_prose = (
        len(cells.distinct) > _MOST_STOCK_ANSWERS and words_per_cell(cells.distinct) >= SENTENCE
    )
    return "text" if is_prose and not are_mostly_digits(cells.distinct) else "category"


def _is_text(series: Any) -> bool:
    """For a column whose cells rarely repeat, and so are either text or IDs."""
    if is_named_like_an_id(series.name) or is_named_like_a_person(series.name):
        return False
    filled = series[~(series.isna().to_numpy() | is_blank(series))]
    sample = Cells.of(filled.iloc[:: 1 + len(filled) // _SAMPLED_TEXTS]).distinct
    if are_mostly_digits(sample):
        return False
    n_words = words_per_cell(sample)
    return n_words >= SENTENCE or (n_words >= 1.5 and share_words(sample))
