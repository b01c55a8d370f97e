"""Cuts text into pieces: words, pairs of words, and runs of three letters.

A piece is known only by its CRC-32, and a model keeps those in numerical order, so it holds none of
the text. Stored models depend on every detail here: a change needs a new model format.
"""

import re
from array import array
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np

MOST_CHARACTERS = 20_000  # of one cell; the rest of a longer one is not read

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words, and nor do emoji.
# There each character counts as a word, and the pairs of words do the rest.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U0001f000-\U0003ffff"
)
# Words are what lies between these. `\w` would not do, since it lacks the vowel signs of Hindi.
_BETWEEN_WORDS = (
    r"\s!-/:-@\[-`{-~"
    "\xa1\xab\xbb\xbf\u060c\u061b\u061f\u0964\u2010-\u205e\u3001-\u303f\uff01-\uff0f\uff1a-\uff1f"
)
_WORD = re.compile(f"[^{_BETWEEN_WORDS}{UNSPACED}]+|[{UNSPACED}!?$%#@+]")


class Pieces(NamedTuple):
    """Of several texts. Within a text each piece is listed once, with the words first."""

    hashes: np.ndarray  # uint32, one text's after another's
    owners: np.ndarray  # for each hash, the place of its text
    n_texts: int


def words_in(text: str) -> list[str]:
    return _WORD.findall(text, 0, MOST_CHARACTERS)


def pieces_of(texts: Iterable[str], by_letters: bool) -> Pieces:
    """`texts` are in lower case. `by_letters` adds the runs of letters, which outlast a typo."""
    hashes, lengths = array("I"), []
    for text in texts:
        words = words_in(text)
        pieces = [*words, *map(" ".join, pairwise(words))]
        if by_letters and words:
            padded = f" {' '.join(words)} "
            pieces.append(padded)  # the whole text, which may recur as a label does
            pieces += [f"~{padded[start : start + 3]}" for start in range(len(padded) - 2)]
        distinct = dict.fromkeys(pieces)
        # JSON can carry half of a surrogate pair, which plain UTF-8 refuses.
        hashes.extend([crc32(piece.encode("utf-8", "replace")) for piece in distinct])
        lengths.append(len(distinct))
    owners = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    return Pieces(np.frombuffer(hashes, np.uint32), owners, len(lengths))
