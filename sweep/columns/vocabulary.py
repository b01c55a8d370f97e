"""What text and wordy labels have in common: a vocabulary of pieces, and a row's tokens in it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .column import Column, Detected
from .pieces import Pieces

MOST_PIECES = 30_000  # of one column; the commonest are kept
_MOST_SLOTS = 2_000  # tokens of one cell
_MOST_TOKENS = 200_000_000  # slots of one column over all its rows, which take 800 MB
_FEWEST_SLOTS = 32


@dataclass(frozen=True)
class WordedColumn(Column):
    """Its parsed values are int32 (rows, 1 + n_slots): one value of its own, then the tokens.

    A token is a piece's place in `pieces`, from 1. Slots that are left over hold 0.
    """

    pieces: Sequence[int] = field(default=(), repr=False)  # hashes, in rising order
    by_letters: bool = False
    slots: int = 0

    @property
    def n_slots(self) -> int:
        return self.slots

    @property
    def n_pieces(self) -> int:
        return len(self.pieces)

    def to_tokens(self, values: Any) -> np.ndarray:
        return np.asarray(values)[:, 1:]

    def with_vocabulary(self, detected: Detected, rows: np.ndarray) -> Self:
        """Of the pieces that two or more of these rows have, since one row can teach nothing."""
        found = detected.pieces
        n_rows = np.bincount(detected.values[rows], minlength=found.n_texts)
        hashes, counts = np.unique(
            np.repeat(found.hashes, np.minimum(n_rows, 2)[found.owners]), return_counts=True
        )
        commonest = np.argsort(-counts, kind="stable")[:MOST_PIECES]
        kept = np.sort(hashes[commonest[counts[commonest] > 1]])
        if not len(kept):
            return self
        # Every row pays for the slots, so a few very long cells do not set their number.
        lengths = np.bincount(found.owners, minlength=found.n_texts)[n_rows > 0]
        wanted = min(int(lengths.max()), 1.5 * float(np.quantile(lengths, 0.95)))
        allowed = min(_MOST_SLOTS, _MOST_TOKENS // len(detected.values))
        slots = max(_FEWEST_SLOTS, int(min(wanted, allowed)))
        return replace(self, pieces=tuple(kept.tolist()), slots=slots)

    def with_tokens(self, own_values: Sequence[int], found: Pieces) -> np.ndarray:
        """The parsed values of the texts that these pieces are from."""
        values = np.zeros((found.n_texts, 1 + self.slots), np.int32)
        values[:, 0] = own_values
        if self.slots:
            # The last hash is left out of the search, so that no place lies past the end.
            places = self._hashes[:-1].searchsorted(found.hashes)
            is_known = self._hashes[places] == found.hashes
            owners, tokens = found.owners[is_known], places[is_known] + 1
            n_known = np.bincount(owners, minlength=found.n_texts)
            slots = np.arange(len(owners)) - (n_known.cumsum() - n_known)[owners]
            has_room = slots < self.slots
            values[owners[has_room], 1 + slots[has_room]] = tokens[has_room]
        return values

    @cached_property
    def _hashes(self) -> np.ndarray:
        return np.array(self.pieces, np.uint32)
