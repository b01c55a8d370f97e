"""The list of kinds, and the order in which they are tried on a column."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..messages import InputError, quoted
from .category import CategoryColumn, are_meant_as_labels, as_category
from .cells import Cells, filled_sample
from .column import Column, Detected
from .date import DateColumn, as_dates, detect_dates, stand_for_dates
from .dialect import Dialect
from .identifiers import (
    is_named_like_an_id,
    is_surely_unique,
    is_too_varied,
    text_or_id,
    why_numbers_are_a_key,
)
from .number import NumberColumn, detect_numbers, mixed_units_note
from .options import Choice

KINDS: dict[str, type[Column]] = {
    "number": NumberColumn,
    "date": DateColumn,
    "category": CategoryColumn,
}


def column_from_dict(stored: Mapping[str, Any]) -> Any:
    return KINDS[stored["kind"]](**stored)


def detect_measured(series: Any, choice: Choice, dialect: Dialect) -> Detected | None:
    """The column as numbers or dates, or None if it holds neither."""
    if choice.kind == "category":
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
        if not is_chosen and is_surely_unique(series):
            return text_or_id(series.iloc[:200].tolist())
        cells = Cells.of(series)
        if not is_chosen and is_too_varied(cells):
            return text_or_id(cells.distinct[:200])
        detected = as_category(name, cells, choice)
        if not is_chosen:
            detected = replace(detected, notes=detected.notes + mixed_units_note(detected))
    if detected.gaps.all():
        return "empty"
    low, high = detected.bounds
    return "constant" if low == high and not is_chosen and not detected.gaps.any() else detected
