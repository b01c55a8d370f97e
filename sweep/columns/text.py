"""Columns of text: reviews, descriptions and names, whose cells are too varied to be labels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .cells import Cells
from .column import Detected, Fitted
from .oddities import Oddity
from .options import Choice
from .pieces import UNSPACED, pieces_of, words_in
from .spellings import label_key
from .vocabulary import WordedColumn

if TYPE_CHECKING:
    from .dialect import Dialect

SENTENCE = 6  # words; cells that have this many on average are prose, however often they repeat
_MOST_WORDS_BY_LETTERS = 12  # on average. Longer cells have words enough to outlast a typo
_SAMPLE = 1000  # different cells
_HAS_NO_SPACES = re.compile(f"[{UNSPACED}]")


@dataclass(frozen=True)
class TextColumn(WordedColumn):
    """The value that comes before its tokens is the cell's length."""

    kind: str = "text"

    json_types = ("string",)
    feature_names = ("log_length",)

    def key(self, cell: Any) -> str:
        key = label_key(cell)
        return "" if key in self.missing else key

    def fit(self, detected: Detected, rows: np.ndarray) -> Fitted:
        lengths = np.array(list(map(len, detected.keys)))[detected.values[rows]]
        # A model's example row is shown to its callers, so it has none of the table's text.
        return Fitted(self.with_vocabulary(detected, rows), "some text", lengths[:, None])

    def training_values(self, detected: Detected) -> np.ndarray:
        return self.with_tokens(list(map(len, detected.keys)), detected.pieces)[detected.values]

    def parse(self, cells: Any, dialect: "Dialect", first_row: int, oddities: list[Oddity]) -> Any:
        found = Cells.of(cells)
        if isinstance(cells, list) and any(isinstance(cell, list | dict) for cell in cells):
            oddities.append(self.oddity("lists for text", "a list is read as the text it prints."))
        keys = list(map(self.key, found.distinct))
        values = self.with_tokens(list(map(len, keys)), pieces_of(keys, self.by_letters))
        return found.per_row(values, np.int32)

    def to_numbers(self, values: np.ndarray) -> list[np.ndarray]:
        return [np.log1p(np.asarray(values)[:, 0], dtype=np.float64)]

    def describe(self, detected: Detected) -> dict[str, Any]:
        filled = [key for key in detected.keys if key]
        return {"distinct": len(filled), "words": round(words_per_cell(filled))}


def as_text_column(name: str, cells: Cells, choice: Choice) -> Detected:
    column = TextColumn(name, missing=tuple(map(label_key, choice.missing)))
    keys = list(map(column.key, cells.distinct))
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    column = replace(column, by_letters=words_per_cell(keys) <= _MOST_WORDS_BY_LETTERS)
    return Detected(column, cells.per_row([places[key] for key in keys], np.int32), list(places))


def words_per_cell(cells: Sequence[Any]) -> float:
    """Of the filled cells."""
    counts = list(map(n_words, _sample(cells)))
    return float(np.mean(counts)) if counts else 0.0


def n_words(text: str) -> float:
    """In a script without spaces, a word is about two characters."""
    spaced, n_unspaced = _HAS_NO_SPACES.subn(" ", text)
    return len(spaced.split()) + n_unspaced / 2


def are_mostly_digits(cells: Sequence[Any]) -> bool:
    """As account and phone numbers are, however many groups they are written in."""
    characters = "".join(_sample(cells)).replace(" ", "")
    return sum(map(str.isdigit, characters)) > len(characters) / 2


def share_words(cells: Sequence[Any]) -> bool:
    """Whether different cells have words in common, which IDs do not.

    A word that nearly all of them have, as in "Order 1234", tells no cell from another.
    """
    sample = [{word for word in words_in(key) if _is_wordlike(word)} for key in _sample(cells)]
    n_cells = Counter(word for words in sample for word in words)
    shared = {word for word, n in n_cells.items() if 1 < n < 0.95 * len(sample)}
    return sum(not shared.isdisjoint(words) for words in sample) > 0.3 * len(sample)


def are_spelt_out(cells: Sequence[Any]) -> bool:
    """Whether labels are made of words, as towns are, and not of codes such as N14228 or LGA."""
    sample = _sample(cells)
    n_spelt_out = sum(
        len(key) > 3 and sum(map(str.isdigit, key)) < 0.1 * len(key) for key in sample
    )
    return n_spelt_out > len(sample) / 2


def _is_wordlike(word: str) -> bool:
    return not any(map(str.isdigit, word)) and (len(word) > 2 or not word.isascii())


def _sample(cells: Sequence[Any]) -> list[str]:
    """The keys of some filled cells, from all over."""
    return [key for key in map(label_key, cells[:: 1 + len(cells) // _SAMPLE]) if key]
