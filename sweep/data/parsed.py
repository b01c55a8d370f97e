"""A column after parsing, and the rule for cells that fail to parse."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from sweep.model.batch import Batch
from sweep.model.columns import (
    CategoryColumn,
    Column,
    DateColumn,
    NumberColumn,
    digest,
    without_gaps,
)
from sweep.model.names import counted, printable, quoted

_MOST_MALFORMED = 1000  # distinct malformed cells that a model lists


@dataclass(frozen=True)
class Parsed:
    column: Column
    values: np.ndarray  # floats with NaN for gaps; or, for categories, places in `keys`
    keys: Sequence[str] = ()  # sorted; "" is a gap
    spellings: Sequence[Any] = ()  # the commonest way that each key was written
    notes: list[str] = field(default_factory=list)
    shown: str | None = None  # the decimal mark or day order, if the cells leave no doubt of it
    unsure: bool = False  # True if the rest of the table may settle how to read it

    @cached_property
    def gaps(self) -> np.ndarray:
        if not isinstance(self.column, CategoryColumn):
            return np.isnan(self.values)
        return self.values == (0 if self.keys and self.keys[0] == "" else -1)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value; NaN if there are only gaps."""
        return float(np.fmin.reduce(self.values)), float(np.fmax.reduce(self.values))


@dataclass(frozen=True)
class Habits:
    """How the rest of the table is written. It settles only what a column leaves open."""

    separator: str | None = None
    decimal: str | None = None
    order: str | None = None

    @classmethod
    def of(cls, separator: str | None, shown: set[str | None]) -> "Habits":
        marks, orders = shown & {".", ","}, shown & {"day", "month"}
        return cls(separator, *(s.pop() if len(s) == 1 else None for s in (marks, orders)))


def option(flag: str, value: str) -> str:
    """An option as it would be typed."""
    return f"{flag}{'=' if value.startswith('-') else ' '}{shlex.quote(printable(value))}"


def accepted(
    column: NumberColumn | DateColumn, found: Batch, read: list[float | None], forced: bool
) -> Parsed | None:
    """Accepts a reading if few enough cells fail it. Those become gaps, here and in the model."""
    read = column.excuse(found.cells, read)
    values, name, notes = found.spread(read), quoted(column.name), []
    if bad := [i for i, value in enumerate(read) if value is None]:
        n_bad, good = int(found.counts()[bad].sum()), values[~np.isnan(values)]
        if not len(good) or not (forced or _are_slips(n_bad, len(bad), good)):
            return None
        where = f"{quoted(found.cells[bad[0]])} in row {found.first_row(bad[0]) + 1:,}"
        notes.append(
            f"{name} has {counted(n_bad, 'cell')} that cannot be read as a {column.kind}, "
            f"treated as missing: {where}{', and others' if n_bad > 1 else ''}."
        )
        if len(bad) > _MOST_MALFORMED:
            column = replace(column, lenient=True)
        else:
            malformed = sorted({digest(found.cells[i]) for i in bad})
            column = replace(column, missing=(*column.missing, *malformed))
    if n_infinite := np.count_nonzero(np.isinf(values)):
        notes.append(f"{name} has {counted(n_infinite, 'infinite value')}, treated as missing.")
    if n_infinite or column.codes:
        without_gaps(column, values)
    return Parsed(column, values, notes=notes)


def _are_slips(n_bad: int, n_different: int, good: np.ndarray) -> bool:
    """Whether unreadable cells are slips among values, rather than levels such as "3+"."""
    if n_bad == 1 and len(good) >= 3:
        return True
    share = n_bad / (n_bad + len(good))
    if len(np.unique(good[:: 1 + len(good) // 10_000])) <= 12:
        return share <= 0.01 or (share <= 0.1 and n_bad == n_different)
    return share <= 0.2 or n_different <= 3
