"""Columns of labels, and the code that each label gets."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..messages import as_typed, counted, listed, quoted
from .cells import BOOLEANS, NOT_NUMBERS, Cells
from .column import DIGEST_MARK, Detected, Fitted, exact_digest
from .levels import MANY_LEVELS, MOST_LEVELS, n_common
from .oddities import Oddity
from .options import Choice
from .pieces import pieces_of
from .spellings import are_different_labels, as_written, label_key, strict_key
from .spreadsheets import as_text
from .text import SENTENCE, are_spelt_out, n_words
from .typos import Typos
from .vocabulary import WordedColumn

if TYPE_CHECKING:
    from .dialect import Dialect

_FEW_LEVELS = 20  # up to this many, even a level that was seen once gets a code
_STOCK_ANSWER = 10  # rows; a sentence that so many have, among few levels, is nobody's own
_GAP_OR_LABEL = ("", "na", "n/a", "none")  # pandas and R turn these into one another
_LABEL_NAME = re.compile(r"(^|[\W_])(version|ip.?address|zip|(zip|post|postal).?code)$", re.I)
_VERSION = re.compile(r"\d+\.(\d|[123]\d)")
_BOOLEAN_FAMILIES = (
    {"true", "false", "t", "f", "1", "0"},
    {"true", "false", "yes", "no", "y", "n", "1", "0"},
)


@dataclass(frozen=True)
class CategoryColumn(WordedColumn):
    """Its parsed values are codes. Many labels that are spelt out have tokens after those."""

    kind: str = "category"
    by_letters: bool = True
    boolean: bool = False  # yes, Y, TRUE and 1 are one label
    # Keys, commonest first; "" is a gap. One that may be private is stored as its digest.
    levels: Sequence[str] = field(default=(), repr=False)
    complete: bool = True  # False if training had levels too rare to keep
    apart: Sequence[str] = ()  # keys whose spellings are different labels, as AA, Aa and aa are
    exact: bool = False  # every spelling is a different label
    n_common: int | None = None  # of the levels; None if all are
    mends_typos: bool = False  # an unseen label gets the code of a level that is one slip away

    json_types = ("string", "number", "boolean")

    def key(self, cell: Any) -> str:
        key = label_key(cell)
        if not key or key in self.missing:
            return ""
        if self.exact:
            return as_written(cell)
        if key in self._apart:
            return strict_key(cell)
        return str(BOOLEANS.get(key, key)).lower() if self.boolean else key

    @cached_property
    def _apart(self) -> frozenset[str]:
        return frozenset(self.apart)

    @property
    def n_codes(self) -> int:
        return len(self.levels) + 1

    @property
    def n_common_codes(self) -> int:
        return self.n_codes if self.n_common is None else self.n_common + 1

    def to_codes(self, values: Any) -> Any:
        return np.asarray(values)[:, 0] if self.slots else values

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

    @property
    def readable_levels(self) -> list[str]:
        """With "" in place of each digest."""
        return ["" if level.startswith(DIGEST_MARK) else level for level in self.levels]

    def fit(self, detected: Detected, rows: np.ndarray) -> Fitted:
        counts = np.bincount(detected.values[rows], minlength=len(detected.keys))
        n_seen = int(np.count_nonzero(counts))
        kept = np.argsort(-counts, kind="stable")[: min(n_seen, MOST_LEVELS)].tolist()
        is_spelt_out = n_seen > _FEW_LEVELS and are_spelt_out([detected.keys[p] for p in kept])
        has_many = n_seen > MANY_LEVELS
        # Levels seen once train code 0, which unseen labels will get. Among many codes they are
        # kept for the hints, whereas a label that is spelt out has its tokens to speak for it.
        if n_seen > _FEW_LEVELS and (is_spelt_out or not has_many):
            kept = [place for place in kept if counts[place] > 1]

        def stored(place: int) -> str:
            key, is_among_few = detected.keys[place], n_seen <= _FEW_LEVELS
            is_one_off = counts[place] == 1 and not is_among_few
            is_stock_answer = is_among_few and counts[place] >= _STOCK_ANSWER
            is_private = is_one_off or (not is_stock_answer and n_words(key) >= SENTENCE)
            return exact_digest(key) if key and is_private else key

        levels = tuple(map(stored, kept))
        labels = (
            str(detected.spellings[place]).strip()
            for place, level in zip(kept, levels, strict=True)
            if level and level == detected.keys[place]
        )
        column = replace(
            self,
            levels=levels,
            complete=len(kept) == n_seen,
            n_common=n_common(counts[kept]) if has_many else None,
            mends_typos=is_spelt_out and not self.exact,
        )
        if has_many and is_spelt_out:
            column = column.with_vocabulary(detected, rows)
        return Fitted(column, next(labels, None), np.zeros(0))

    def training_values(self, detected: Detected) -> np.ndarray:
        codes = [self._code(key) or self._mended_code(key) for key in detected.keys]
        values = self.with_tokens(codes, detected.pieces) if self.slots else codes
        return np.asarray(values, np.int32)[detected.values]

    def parse(self, cells: Any, dialect: "Dialect", first_row: int, oddities: list[Oddity]) -> Any:
        found = Cells.of(cells)
        keys = list(map(self.key, found.distinct))
        codes = list(map(self._code, keys))
        if 0 in codes:
            triples = zip(keys, found.distinct, codes, strict=True)
            unseen = {key: cell if key else "" for key, cell, code in triples if code == 0}
            mended = {key: self._mended_code(key) for key in unseen}
            codes = [code or mended[key] for key, code in zip(keys, codes, strict=True)]
            how = "unseen" if self.complete else "rare or unseen"
            text = f"{how} in training: {listed(list(unseen.values()))}."
            if any(mended.values()):
                text += " A label that is a typo away from a known one is read as that one."
            oddities.append(self.oddity("unseen labels", text))
        values = self.with_tokens(codes, pieces_of(keys, self.by_letters)) if self.slots else codes
        return found.per_row(values, np.int32)

    def _code(self, key: str) -> int:
        return self.level_codes.get(key) or self.level_codes.get(exact_digest(key), 0)

    def _mended_code(self, key: str) -> int:
        place = self._typos.nearest(key) if self.mends_typos else None
        return 0 if place is None else place + 1

    @cached_property
    def _typos(self) -> Typos:
        return Typos(self.readable_levels)

    def describe(self, detected: Detected) -> dict[str, Any]:
        counts = np.bincount(detected.values[~detected.gaps])
        n_distinct = int(np.count_nonzero(counts))
        top = np.argsort(-counts, kind="stable")[: min(3, n_distinct)].tolist()
        commonest = [str(detected.spellings[place]).strip() for place in top]
        merged = {"merged": detected.merged} if detected.merged else {}
        return {"distinct": n_distinct, "commonest": commonest, **merged}


def as_category(name: str, cells: Cells, choice: Choice) -> Detected:
    """Any column can be read as labels, so this is what is left when no other kind fits."""
    column = CategoryColumn(name, missing=tuple(map(label_key, choice.missing)), exact=choice.exact)
    keys = list(map(column.key if column.missing or column.exact else label_key, cells.distinct))
    if choice.exact:
        return _detected(column, cells, keys)
    if len(keys) < 100 and _are_booleans(set(keys) - NOT_NUMBERS):
        column = replace(column, boolean=True)
    else:
        counts = _spelling_counts(cells, keys, strict_key)
        column = replace(
            column, apart=tuple(k for k in sorted(counts) if are_different_labels(k, counts[k]))
        )
    if column.boolean or column.apart:
        keys = list(map(column.key, cells.distinct))
    counts = _spelling_counts(cells, keys, as_written)
    merged = [
        [text for text, _ in counts[key].most_common()]
        for key in sorted(counts)
        if len(counts[key]) > 1
    ]
    notes = []
    if merged:
        notes.append(
            f"{quoted(name)} has {counted(len(merged), 'label')} with several spellings, which "
            f"`sweep inspect` lists. To keep them apart, add {as_typed('--exact', name)}."
        )
    if column.apart:
        notes.append(
            f"{quoted(name)} has labels that differ only in case or zeros, which are kept apart. "
            "If they mean the same, spell them alike."
        )
    return replace(_detected(column, cells, keys), merged=merged, notes=notes)


def as_groups(series: Any) -> Detected:
    """For --group-by. All spellings are merged, since too large a group leaks nothing."""
    cells = Cells.of(series)
    return _detected(CategoryColumn(series.name), cells, list(map(label_key, cells.distinct)))


def _detected(column: CategoryColumn, cells: Cells, keys: list[str]) -> Detected:
    """`keys` has the key of each distinct cell."""
    commonest_last = np.argsort(-cells.counts(), kind="stable")[::-1].tolist()
    spellings = {keys[i]: cells.distinct[i] for i in commonest_last}
    places = {key: place for place, key in enumerate(sorted(spellings))}
    values = cells.per_row([places[key] for key in keys], np.int32)
    return Detected(column, values, list(places), [spellings[key] for key in places])


def _spelling_counts(
    cells: Cells, keys: list[str], spell: Callable[[Any], str]
) -> dict[str, Counter[str]]:
    """For each key that several cells share, the number of rows that have each spelling."""
    counts = {key: Counter[str]() for key, n_cells in Counter(keys).items() if key and n_cells > 1}
    if counts:
        for cell, key, n_rows in zip(cells.distinct, keys, cells.counts().tolist(), strict=True):
            if key in counts:
                counts[key][spell(cell)] += n_rows
    return counts


def _are_versions(series: Any) -> bool:
    """Whether 3.10 recurs as what follows 3.9, or beside 3.1 among a few labels."""
    cells, n_rows = Cells.of(series), Counter[str]()
    for cell, n in zip(cells.distinct, cells.counts().tolist(), strict=True):
        n_rows[as_written(cell) if label_key(cell) else ""] += n
    texts = n_rows.keys() - {""}
    tens = [text for text in texts if re.search(r"\.\d0$", text)]
    if not all(map(_VERSION.fullmatch, texts)) or sum(n_rows[text] for text in tens) < max(
        2, 0.01 * len(series)
    ):
        return False
    counts_past_9 = any(f"{text[:-2]}{digit}" in texts for text in tens for digit in "789")
    return counts_past_9 or (len(texts) <= 6 and any(text[:-1] in texts for text in tens))


def are_meant_as_labels(series: Any, sample: list[Any]) -> bool:
    """Whether a column is labels although its cells would pass for numbers."""
    if _LABEL_NAME.search(series.name):
        return True
    if series.dtype.name == "category":
        return series.dtype.categories.dtype.kind in "iub"
    if sample and all(isinstance(cell, bool | np.bool_) for cell in sample):
        return True
    texts = [cell.strip() for cell in sample if isinstance(cell, str)]
    if texts and all(map(_VERSION.fullmatch, texts)) and _are_versions(series):
        return True
    return (  # digits padded to one length with zeros, as postcodes are
        len({len(text) for text in texts}) == 1
        and all(len(text) >= 5 and text.isdecimal() for text in texts)
        and any(text.startswith("0") for text in texts)
    )


def _are_booleans(words: set[str]) -> bool:
    """Two spellings are enough. More must belong together: f, n and y may be letter codes."""
    if not words <= BOOLEANS.keys() or len({BOOLEANS[word] for word in words}) < 2:
        return False
    return len(words) == 2 or any(words <= family for family in _BOOLEAN_FAMILIES)
