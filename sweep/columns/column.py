"""What every kind of column provides, and what numbers and dates have in common.

A kind is a frozen dataclass whose fields are stored in the model, so they hold every decision that
training made. A function in its file, which `kinds.py` calls, recognises it in a table.
Training then calls `fit`. Every row goes through `parse`, and then `to_numbers`, `to_codes` and
`to_tokens`, as far as the column gives those.
"""

import hashlib
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ..messages import InputError, counted, quoted
from .cells import Cells
from .names import normalised
from .oddities import Oddity
from .pieces import Pieces, pieces_of

if TYPE_CHECKING:
    from .dialect import Dialect

DIGEST_MARK = "sha256:"
_MOST_MALFORMED = 1000  # different malformed cells that a model lists
_MOST_SAMPLED = 50_000  # rows; more would not move a quartile by 1% of the spread


@dataclass(frozen=True)
class Detected:
    """A column of the training table: its kind, and its cells as parsed by that kind."""

    column: "Column"
    values: np.ndarray  # floats, with NaN for a gap; for labels and text, places in `keys`
    keys: Sequence[str] = ()  # the labels or texts, sorted; "" is a gap
    spellings: Sequence[Any] = ()  # the commonest way that each key was written
    notes: list[str] = field(default_factory=list)
    merged: Sequence[list[str]] = ()  # the spellings of each label that has several

    def rows(self, chosen: np.ndarray) -> "Detected":
        return replace(self, values=self.values[chosen])

    @cached_property
    def gaps(self) -> np.ndarray:
        if self.values.dtype.kind == "f":
            return np.isnan(self.values)
        return self.values == (0 if self.keys and self.keys[0] == "" else -1)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value; NaN if there are only gaps."""
        return float(np.fmin.reduce(self.values)), float(np.fmax.reduce(self.values))

    @cached_property
    def pieces(self) -> Pieces:
        """Of each of the keys. Cutting them up is slow, and both fitting and encoding need it."""
        return pieces_of(self.keys, getattr(self.column, "by_letters", False))


class Fitted(NamedTuple):
    column: "Column"
    typical: Any  # the median or the commonest label, as a cell
    sample: np.ndarray  # values without gaps, from which the encoder takes its scaling


@dataclass(frozen=True)
class Column(ABC):
    name: str
    kind: str = ""
    missing: Sequence[str] = ()  # cells that stand for a gap in this column

    json_types: ClassVar[tuple[str, ...]]  # what a request may send for it

    @abstractmethod
    def fit(self, detected: Detected, rows: np.ndarray) -> Fitted:
        """Learns what it needs from these rows alone, so that test rows have no say."""

    @abstractmethod
    def parse(self, cells: Any, dialect: "Dialect", first_row: int, oddities: list[Oddity]) -> Any:
        """A value for each row. Messages call the first row `first_row`."""

    @abstractmethod
    def describe(self, detected: Detected) -> dict[str, Any]:
        """What `sweep inspect` shows of the values."""

    def oddity(self, kind: str, text: str) -> Oddity:
        return Oddity(self.name, kind, f"Column {quoted(self.name)}: {text}")

    def training_values(self, detected: Detected) -> np.ndarray:
        """What `parse` would give for the training table, without reading its cells again."""
        return detected.values

    def to_numbers(self, values: np.ndarray) -> list[np.ndarray]:
        """The numbers that a network gets from parsed values, one array for each feature name."""
        return []

    @property
    def feature_names(self) -> Sequence[str]:
        return ()

    @property
    def n_codes(self) -> int:
        """How many codes its values can take, with 0 for the unseen. 0 if it gives no codes."""
        return 0

    @property
    def n_common_codes(self) -> int:
        """How many of those, from 0 up, a network learns one by one. It sees the rest as 0."""
        return self.n_codes

    def to_codes(self, values: Any) -> Any:
        raise NotImplementedError

    @property
    def n_slots(self) -> int:
        """How many tokens a row can have. 0 if it gives none."""
        return 0

    @property
    def n_pieces(self) -> int:
        """The greatest token."""
        return 0

    def to_tokens(self, values: Any) -> np.ndarray:
        raise NotImplementedError

    @property
    def gap_codes(self) -> Sequence[float]:
        """Numbers that stand for a gap, such as -200."""
        return ()

    def to_dict(self) -> dict[str, Any]:
        """Its fields as JSON has them: lists for tuples, and no infinite bounds."""
        return {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in asdict(self).items()
            if value not in (math.inf, -math.inf)
        }


def digest(cell: Any) -> str:
    """Recognises a cell without holding it: a stray remark among numbers may be private."""
    return exact_digest(normalised(cell))


def exact_digest(text: str) -> str:
    return f"{DIGEST_MARK}{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"


@dataclass(frozen=True)
class MeasuredColumn(Column):
    """Numbers or dates: a cell has a value on a scale, or else it is a gap or malformed.

    `missing` has what the user declared, and a `digest` of each malformed cell of training.
    """

    lenient: bool = False  # training had too many malformed cells to list, so any is a gap
    fixed: bool = False  # the user chose the decimal mark or day order, against what cells show
    low: float = -math.inf  # this and `high` are the training range
    high: float = math.inf

    @abstractmethod
    def read(
        self, column: Any, dialect: "Dialect", oddities: list[Oddity]
    ) -> tuple[Cells, list[float | None]]:
        """The cells, and each distinct one's value: NaN for a gap, None if it is malformed."""

    @abstractmethod
    def show(self, value: float) -> str:
        """A value, for people."""

    @abstractmethod
    def fit_sample(self, known: np.ndarray) -> Fitted:
        """What else this kind learns, from sorted training values that are no gaps."""

    @property
    def expected(self) -> str:
        """What a malformed cell is not."""
        return f"a {self.kind}"

    def accept(self, cells: Cells, values: list[float | None], forced: bool) -> Detected | None:
        """None if too many cells are malformed for this kind. A few become gaps, for good."""
        column, name, notes = self, quoted(self.name), []
        values = self._with_known_gaps(cells, values)
        parsed = cells.per_row(values)
        if malformed := [place for place, value in enumerate(values) if value is None]:
            n_rows, good = int(cells.counts()[malformed].sum()), parsed[~np.isnan(parsed)]
            if not len(good) or not (forced or _are_slips(n_rows, len(malformed), good)):
                return None
            first = malformed[0]
            where = f"{quoted(cells.distinct[first])} in row {cells.first_row(first) + 1:,}"
            notes.append(
                f"{name} has {counted(n_rows, 'cell')} that cannot be read as a {self.kind}, "
                f"treated as missing: {where}{', and others' if n_rows > 1 else ''}."
            )
            if len(malformed) > _MOST_MALFORMED:
                column = replace(self, lenient=True)
            else:
                digests = sorted({digest(cells.distinct[place]) for place in malformed})
                column = replace(self, missing=(*self.missing, *digests))
        if n_infinite := np.count_nonzero(is_infinite := np.isinf(parsed)):
            notes.append(f"{name} has {counted(n_infinite, 'infinite value')}, treated as missing.")
            parsed[is_infinite] = np.nan
        return Detected(column, self._without_gap_codes(parsed), notes=notes)

    def fit(self, detected: Detected, rows: np.ndarray) -> Fitted:
        known = detected.values[rows]
        if detected.gaps.any():
            known = known[~np.isnan(known)]
        if not len(known):
            return Fitted(self, None, known)
        with_range = replace(self, low=float(known.min()), high=float(known.max()))
        if len(known) > _MOST_SAMPLED:
            known = known[np.random.default_rng(0).integers(len(known), size=_MOST_SAMPLED)]
        return with_range.fit_sample(np.sort(known))

    def parse(self, cells: Any, dialect: "Dialect", first_row: int, oddities: list[Oddity]) -> Any:
        found, values = self.read(cells, dialect, oddities)
        values = self._with_known_gaps(found, values)
        if None in values:
            place = values.index(None)
            raise InputError(
                f"Column {quoted(self.name)}, row {first_row + found.first_row(place):,}: "
                f"{quoted(found.distinct[place])} is not {self.expected}. "
                "Correct it, or give no value: an empty cell in a table, or null in JSON."
            )
        parsed = self._without_gap_codes(found.per_row(values))
        least, most = self.usual_range
        if (is_far := (parsed < least) | (parsed > most)).any():
            oddities.append(self._far_oddity(parsed, is_far, first_row))
            parsed[np.isinf(parsed)] = np.nan
        return parsed

    def parse_or_gap(self, cells: Any, dialect: "Dialect") -> np.ndarray:
        """For a target or a time order, where a malformed cell only rules out its own row."""
        return replace(self, lenient=True).parse(cells, dialect, 1, [])

    @cached_property
    def usual_range(self) -> tuple[float, float]:
        """The training range, tripled, and finite. A value beyond it earns a warning."""
        margin, most = self.high - self.low, sys.float_info.max
        return max(self.low - margin, -most), min(self.high + margin, most)

    @cached_property
    def _known_gaps(self) -> frozenset[str]:
        return frozenset(self.missing)

    def _with_known_gaps(self, cells: Cells, values: list[float | None]) -> list[float | None]:
        """NaN for the cells that the user declared as gaps, or that were malformed in training."""
        if not self.missing and not self.lenient:
            return values

        def is_gap(cell: Any, value: float | None) -> bool:
            if normalised(cell) in self._known_gaps:
                return True
            return value is None and (self.lenient or digest(cell) in self._known_gaps)

        pairs = zip(cells.distinct, values, strict=True)
        return [math.nan if is_gap(cell, value) else value for cell, value in pairs]

    def _without_gap_codes(self, values: np.ndarray) -> np.ndarray:
        for code in self.gap_codes:
            values[values == code] = np.nan
        return values

    def _far_oddity(self, values: np.ndarray, is_far: np.ndarray, first_row: int) -> Oddity:
        row, n_more = int(is_far.argmax()), int(is_far.sum()) - 1
        where, value = f"Column {quoted(self.name)}, row {first_row + row:,}", values[row]
        if np.isinf(value):
            text = f"{where}: an infinite value is treated as missing."
        else:
            is_near = self.low > value >= self.low - (self.high - self.low)
            more = f" ({counted(n_more, 'more row')} too)" if n_more else ""
            text = (
                f"{where}: {self.show(value)} is {'negative, and' if is_near else 'far'} outside "
                f"the training range, {self.show(self.low)} to {self.show(self.high)}{more}."
            )
        return Oddity(self.name, "values outside the training range", text)


def _are_slips(n_bad: int, n_different: int, good: np.ndarray) -> bool:
    """Whether unreadable cells are slips among values, rather than levels such as "3+"."""
    if n_bad == 1 and len(good) >= 3:
        return True
    share = n_bad / (n_bad + len(good))
    if len(np.unique(good[:: 1 + len(good) // 10_000])) <= 12:
        return share <= 0.01 or (share <= 0.1 and n_bad == n_different)
    return share <= 0.2 or n_different <= 3
