"""Hints: what the training rows say of a row's levels and words, as a few numbers.

A network cannot learn a weight for each of 50,000 levels or words from a few rows each. So
`search/hints.py` sums those up once for the whole sweep, in tables that all members of a model
share. Each fold has its own, since no fold's hints may know the targets that it validates on.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding


class Hints(nn.Module):
    """Row 0 of each column's part of a table is for no token, or for an unseen level."""

    counted: Tensor  # the columns of codes that have many levels
    counted_start: Tensor  # where each one's levels start in `statistics`
    statistics: Tensor  # (levels, folds, 1 + targets) the log of its rows, then its mean targets
    code_start: Tensor  # (columns of codes,) where each one's levels start in `level_weights`
    level_weights: Tensor  # (levels, folds, targets) of one ridge regression, with the next
    piece_weights: Tensor  # (pieces, folds, targets)
    slot_start: Tensor  # (slots,) where the pieces of each slot's column start
    slot_edges: Tensor  # (worded columns + 1,) where each one's slots start and end
    rarity: Tensor  # (pieces,) the inverse document frequency
    topics: Tensor  # (pieces, topics) the directions in which each column's cells differ most
    center: Tensor  # (hints,)
    scale: Tensor

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name in Hints.__annotations__:
            is_half = tensors[name].dtype == torch.float16  # which only saves disk
            self.register_buffer(name, tensors[name].float() if is_half else tensors[name])
        slots, edges = torch.arange(len(self.slot_start)), self.slot_edges[:, None]
        self.has_slot = nn.Buffer(((edges[:-1] <= slots) & (slots < edges[1:])).float())
        n_values = self.topics.shape[1] + self.piece_weights[:1].numel() + len(self.has_slot)
        self.values_per_row = len(self.slot_start) * n_values + len(self.center)

    def forward(self, codes: Tensor, tokens: Tensor, folds: slice) -> Tensor:
        """(folds, rows, hints): the levels' statistics, the ridge's guess, then the topics."""
        parts, guesses, topics = [], [], []
        if len(self.counted):
            levels = codes.index_select(1, self.counted) + self.counted_start
            parts.append(
                _looked_up(self.statistics, levels)[:, :, folds].permute(2, 0, 1, 3).flatten(2)
            )
        if len(self.code_start):
            guesses.append(_looked_up(self.level_weights, codes + self.code_start).sum(1))
        if len(self.slot_start):
            pieces = tokens + self.slot_start  # (rows, slots)
            # As TF-IDF weighs them: by rarity, and scaled so that each cell has a length of 1.
            weights = self.rarity.index_select(0, pieces.flatten()).view_as(pieces)
            weights = weights[:, None] * self.has_slot  # (rows, worded columns, slots)
            weights = weights * weights.square().sum(2, keepdim=True).clamp_min(1e-12).rsqrt()
            topics.append((weights @ _looked_up(self.topics, pieces)).flatten(1))
            guess = weights.sum(1, keepdim=True) @ embedding(pieces, self.piece_weights.flatten(1))
            guesses.append(guess[:, 0].unflatten(1, self.piece_weights.shape[1:]))
        guess = sum(guesses[1:], guesses[0])[:, folds].transpose(0, 1)  # (folds, rows, targets)
        parts += [guess, *(each.expand(guess.shape[0], -1, -1) for each in topics)]
        return (torch.cat(parts, 2) - self.center) / self.scale


def _looked_up(table: Tensor, places: Tensor) -> Tensor:
    """The same as `table[places]`, and several times as fast."""
    return embedding(places, table.flatten(1)).unflatten(-1, table.shape[1:])
