"""Columns of labels: which spellings are one label, and the code that each label gets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..messages import listed, quoted
from .cells import BOOLEANS, GAPS, NOT_NUMBERS, Cells
from .column import Column, Detected, Fitted
from .names import normalised
from .spreadsheets import as_text

if TYPE_CHECKING:
    from .dialect import Dialect

MOST_LEVELS = 1_000  # of one column; rarer levels share code 0
_FEW_LEVELS = 20  # up to this many, even a level that was seen once gets a code
_GAP_OR_LABEL = ("", "na", "n/a", "none")  # pandas and R turn these into one another
_WHOLE = re.compile(r"([-+]?)0*(\d+)(?:[.,]0{0,2})?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_FRACTION = re.compile(r"[-+]?\d{0,15}[.,]\d+")
_LABEL_NAME = re.compile(r"(^|[\W_])(version|ip.?address|zip|(zip|post|postal).?code)$", re.I)
_BOOLEAN_FAMILIES = (
    {"true", "false", "t", "f", "1", "0"},
    {"true", "false", "yes", "no", "y", "n", "1", "0"},
)


@dataclass(frozen=True)
class CategoryColumn(Column):
    kind: str = "category"
    boolean: bool = False  # yes, Y, TRUE and 1 are one label
    levels: Sequence[str] = field(default=(), repr=False)  # keys, commonest first; "" is a gap
    complete: bool = True  # False if training had levels too rare to keep

    json_types = ("string", "number", "boolean")

    def key(self, cell: Any) -> str:
        key = label_key(cell)
        if key in self.missing:
            return ""
        return str(BOOLEANS.get(key, key)).lower() if self.boolean else key

    @property
    def n_codes(self) -> int:
        return len(self.levels) + 1

    @cached_property
    def level_codes(self) -> dict[str, int]:
        """The code of each known key, from 1. Code 0 is for rare and unseen labels."""
        codes = {level: code for code, level in enumerate(self.levels, 1)}
        # A label such as "=a" has a mark before it in the CSV files that we write.
        codes |= {as_text(key): code for key, code in codes.items() if as_text(key) not in codes}
        for stand_in in _GAP_OR_LABEL:
            if stand_in in codes:
                return dict.fromkeys(_GAP_OR_LABEL, codes[stand_in]) | codes
        return codes

    def fit(self, detected: Detected, rows: np.ndarray) -> Fitted:
        counts = np.bincount(detected.values[rows], minlength=len(detected.keys))
        n_seen = np.count_nonzero(counts)
        kept = np.argsort(-counts, kind="stable")[: min(n_seen, MOST_LEVELS)].tolist()
        if n_seen > _FEW_LEVELS:  # levels seen once train code 0, which unseen labels will get
            kept = [place for place in kept if counts[place] > 1]
        levels = tuple(detected.keys[place] for place in kept)
        labels = (str(detected.spellings[place]).strip() for place in kept if detected.keys[place])
        column = replace(self, levels=levels, complete=bool(len(kept) == n_seen))
        return Fitted(column, next(labels, None), np.zeros(0))

    def training_values(self, detected: Detected) -> np.ndarray:
        codes = [self.level_codes.get(key, 0) for key in detected.keys]
        return np.array(codes, np.int32)[detected.values]

    def parse(self, cells: Any, dialect: "Dialect", first_row: int, warnings: list[str]) -> Any:
        found = Cells.of(cells)
        codes = [self.level_codes.get(self.key(cell), 0) for cell in found.distinct]
        if 0 in codes:
            pairs = zip(found.distinct, codes, strict=True)
            unseen = {self.key(cell): cell for cell, code in pairs if code == 0}
            labels = [cell if key else "" for key, cell in unseen.items()]
            how = "unseen" if self.complete else "rare or unseen"
            warnings.append(f"Column {quoted(self.name)}: {how} in training: {listed(labels)}.")
        return found.per_row(codes, np.int32)

    def describe(self, detected: Detected) -> dict[str, Any]:
        counts = np.bincount(detected.values[~detected.gaps])
        n_distinct = int(np.count_nonzero(counts))
        top = np.argsort(-counts, kind="stable")[: min(3, n_distinct)]
        commonest = [str(detected.spellings[place]).strip() for place in top]
        return {"distinct": n_distinct, "commonest": commonest}


def as_category(name: str, cells: Cells, declared_gaps: Sequence[str] = ()) -> Detected:
    """Any column can be read as labels, so this is what is left when no other kind fits."""
    column = CategoryColumn(name, missing=tuple(map(label_key, declared_gaps)))
    keys = list(map(column.key if column.missing else label_key, cells.distinct))
    if len(keys) < 100 and _are_booleans(set(keys) - NOT_NUMBERS):
        column = replace(column, boolean=True)
        keys = list(map(column.key, cells.distinct))
    commonest_last = np.argsort(-cells.counts(), kind="stable")[::-1].tolist()
    spellings = {keys[i]: cells.distinct[i] for i in commonest_last}
    places = {key: place for place, key in enumerate(sorted(spellings))}
    values = cells.per_row([places[key] for key in keys], np.int32)
    return Detected(column, values, list(places), [spellings[key] for key in places])


def are_meant_as_labels(series: Any, sample: list[Any]) -> bool:
    """Whether a column is labels although its cells would pass for numbers."""
    if _LABEL_NAME.search(series.name):
        return True
    if series.dtype.name == "category":
        return series.dtype.categories.dtype.kind in "iub"
    if sample and all(isinstance(cell, bool | np.bool_) for cell in sample):
        return True
    texts = [cell.strip() for cell in sample if isinstance(cell, str)]
    return (  # digits padded to one length with zeros, as postcodes are
        len({len(text) for text in texts}) == 1
        and all(len(text) >= 5 and text.isdecimal() for text in texts)
        and any(text.startswith("0") for text in texts)
    )


def label_key(cell: object) -> str:
    """One spelling for every way to write a label: 7, 7.0 and " 07" are "7". A gap is ""."""
    if isinstance(cell, str) and cell.isascii() and cell.isalnum():
        key = cell.lower()  # a quicker way to the same key, since there may be 100,000 labels
    else:
        key = "" if cell is None else normalised(cell)
    if key in GAPS:
        return ""
    if key[0].isalpha():
        return key
    if _GROUPED.fullmatch(key):
        key = key.replace(",", "")
    if whole := _WHOLE.fullmatch(key):
        return ("-" if whole[1] == "-" and whole[2] != "0" else "") + whole[2]
    if _FRACTION.fullmatch(key):
        return repr(float(key.replace(",", "."))).removesuffix(".0")
    return key


def _are_booleans(words: set[str]) -> bool:
    """Two spellings are enough. More must belong together: f, n and y may be letter codes."""
    if not words <= BOOLEANS.keys() or len({BOOLEANS[word] for word in words}) < 2:
        return False
    return len(words) == 2 or any(words <= family for family in _BOOLEAN_FAMILIES)
