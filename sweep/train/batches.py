"""One pass over each fold's rows, as batches of one shape."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sweep.train.inputs import Inputs

CHUNK_VALUES = 2**18  # inputs are gathered this many at a time, to stay in the processor's cache


class Batch(NamedTuple):
    x: Tensor  # (folds, batch, inputs)
    x_t: Tensor
    table_rows: Tensor  # (folds, batch, embedded columns)
    y: Tensor  # (folds, 1, batch)
    share: Tensor  # (folds, 1, batch) each row's share of its batch's loss; 0 for padding
    out: Tensor  # (folds, outputs, batch) where the step leaves the network's outputs


class Batches:
    """Rows are spread evenly over the batches, so no last batch is left with a row or two.

    Places left over hold padding that counts for nothing, which lets folds differ in size.
    """

    def __init__(
        self, inputs: Inputs, rows: list[np.ndarray], most: int, n_outputs: int, like: Tensor
    ) -> None:
        self.inputs, self.rows, folds = inputs, [own.copy() for own in rows], len(rows)
        longest = max(map(len, rows))
        self.n_steps = -(-longest // most)
        size = min(most, -(-longest // (self.n_steps * 8)) * 8)
        self.index = np.empty((self.n_steps, folds, size), np.int64)
        share = np.zeros(self.index.shape, np.float32)
        self.places = []
        for fold, own in enumerate(rows):
            place, step = np.divmod(np.arange(len(own)), self.n_steps)
            self.places.append((step * folds + fold) * size + place)
            self.index[:, fold] = own[0]
            self.index.ravel()[self.places[-1]] = own
            share.ravel()[self.places[-1]] = 1 / np.bincount(step)[step]
        self.share = torch.from_numpy(share)[:, :, None].to(like.device)
        self.mean_weight = (self.share > 0) / sum(map(len, rows))
        width, n_embedded = inputs.features.width, len(inputs.features.embedded)
        n = min(self.n_steps, max(1, CHUNK_VALUES // (folds * size * max(width, n_outputs, 16))))
        self.x = like.new_empty(n, folds, size, width)
        self.table_rows = like.new_empty(n, folds, size, n_embedded, dtype=torch.int64)
        self.y = inputs.y.new_empty(n, folds, 1, size)
        self.out = self.share.new_empty(n, folds, n_outputs, size)
        self.batches = [
            Batch(
                self.x[i],
                self.x[i].mT,
                self.table_rows[i],
                self.y[i],
                self.share[step],
                self.out[i],
            )
            for step, i in ((step, step % n) for step in range(self.n_steps))
        ]
        self.gathered = False

    def shuffle(self, rng: np.random.Generator) -> None:
        if self.n_steps > 1:
            for own, places in zip(self.rows, self.places, strict=True):
                rng.shuffle(own)
                self.index.ravel()[places] = own
            self.gathered = False

    def chunks(self) -> Iterator[tuple[list[Batch], slice]]:
        """A few batches at a time with their steps' range. Each chunk overwrites the last."""
        for start in range(0, self.n_steps, len(self.x)):
            steps = slice(start, min(start + len(self.x), self.n_steps))
            if not self.gathered:
                self._gather(steps)
            yield self.batches[steps], steps
        self.gathered = len(self.x) == self.n_steps

    def _gather(self, steps: slice) -> None:
        rows = torch.from_numpy(self.index[steps].ravel()).to(self.x.device)
        n = steps.stop - steps.start
        self.inputs.gather(rows, self.x[:n].flatten(0, 2))
        torch.index_select(self.inputs.y.view(-1), 0, rows, out=self.y[:n].view(-1))
        if self.table_rows.numel():
            self.table_rows[:n].flatten(0, 2).copy_(self.inputs.table_rows(rows))
