"""One pass over each fold's rows, as batches of one shape."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sweep.train.inputs import Inputs

CHUNK_VALUES = 2**18  # inputs are gathered this many at a time, to stay in the processor's cache


class Batch(NamedTuple):
    x: Tensor  # (folds, batch, inputs)
    x_t: Tensor  # the same, transposed once here since making a view costs a microsecond
    embedding_rows: Tensor | None  # (folds, batch, embedded columns)
    y: Tensor  # (folds, 1, batch)
    share: Tensor  # (folds, 1, batch) each row's share of its batch's loss; 0 for padding
    outputs: Tensor  # (folds, outputs, batch) where a step leaves them
    n_rows: list[int]  # for each fold, how many rows come before its padding
    samples: Tensor  # (folds, batch) on the CPU, the sample in each place; see `Inputs`


class Chunk(NamedTuple):
    """Some batches in a row. Their memory is used again for the next chunk."""

    batches: list[Batch]
    y: Tensor  # (steps, folds, 1, batch)
    outputs: Tensor  # (steps, folds, outputs, batch)
    row_weights: Tensor  # (steps * folds * batch,) each row's part in a mean over the whole pass


class Batches:
    """Rows are spread evenly over the batches, so no last batch is left with a row or two.

    Places left over hold padding that counts for nothing, which lets folds differ in size.
    """

    def __init__(
        self,
        inputs: Inputs,
        rows_by_fold: list[np.ndarray],
        most_rows: int,
        rng: np.random.Generator | None = None,
    ) -> None:
        self.inputs, self.rng = inputs, rng
        self.rows_by_fold = [rows + k * inputs.fold_stride for k, rows in enumerate(rows_by_fold)]
        n_folds, longest = len(rows_by_fold), max(map(len, rows_by_fold))
        self.n_steps = math.ceil(longest / most_rows)
        size = min(most_rows, 8 * math.ceil(longest / self.n_steps / 8))  # fastest for matmuls

        self.index = np.empty((self.n_steps, n_folds, size), np.int64)  # the sample in each place
        share = np.zeros(self.index.shape, np.float32)
        self.places = []  # for each fold, where its rows go in the flattened index
        self.index[:] = np.concatenate(self.rows_by_fold)[0]  # as padding
        for fold, rows in enumerate(self.rows_by_fold):
            place, step = np.divmod(np.arange(len(rows)), self.n_steps)
            self.places.append((step * n_folds + fold) * size + place)
            self.index.ravel()[self.places[-1]] = rows
            share.ravel()[self.places[-1]] = 1 / np.bincount(step)[step]
        n_rows = np.count_nonzero(share, axis=2).tolist()  # (steps, folds)
        self.even_share = share[:, :, None]  # as if all rows counted alike
        self.share = torch.from_numpy(self.even_share * self._weights()).to(inputs.device)
        counts = torch.from_numpy((self.even_share > 0) * self._weights()).to(inputs.device)
        row_weights = (counts / counts.sum()).float()

        values_per_step = n_folds * size * max(inputs.features.width, inputs.n_outputs, 16)
        shape = min(self.n_steps, max(1, CHUNK_VALUES // values_per_step)), n_folds
        self.x = self.share.new_empty(*shape, size, inputs.features.width, dtype=inputs.dtype)
        n_embedded = len(inputs.features.embedded)
        self.embedding_rows = self.share.new_empty(*shape, size, n_embedded, dtype=torch.int64)
        y = inputs.y.new_empty(*shape, 1, size)
        outputs = self.share.new_empty(*shape, inputs.n_outputs, size)
        samples = torch.from_numpy(self.index)  # a view, so it follows each shuffle
        slots = [
            Batch(
                x,
                x.mT,
                self.embedding_rows[i] if n_embedded else None,
                y[i],
                self.share[i],
                outputs[i],
                n_rows[i],
                samples[i],
            )
            for i, x in enumerate(self.x)
        ]
        self.example = slots[0]
        self._chunks: dict[int, Chunk] = {}  # by their first step
        for first in range(0, self.n_steps, len(slots)):
            batches = [
                slot._replace(share=self.share[step], n_rows=n_rows[step], samples=samples[step])
                for step, slot in zip(range(first, self.n_steps), slots, strict=False)
            ]
            n = len(batches)
            self._chunks[first] = Chunk(
                batches, y[:n], outputs[:n], row_weights[first : first + n].view(-1)
            )
        self.is_gathered = False  # only a single chunk can stay so from one pass to the next

    def shuffle(self) -> None:
        if self.rng and self.n_steps > 1:
            for rows, places in zip(self.rows_by_fold, self.places, strict=True):
                self.rng.shuffle(rows)
                self.index.ravel()[places] = rows
            if self.inputs.weights.size:
                self.share.copy_(torch.from_numpy(self.even_share * self._weights()))
            self.is_gathered = False

    def _weights(self) -> np.ndarray | float:
        """How much the row in each place counts."""
        weights = self.inputs.weights
        return weights[self.index[:, :, None] % len(weights)] if weights.size else 1.0

    def chunks(self) -> Iterator[Chunk]:
        for first, chunk in self._chunks.items():
            if not self.is_gathered:
                n = len(chunk.batches)
                rows = torch.from_numpy(self.index[first : first + n].ravel()).to(self.x.device)
                self.inputs.gather(rows, self.x[:n].flatten(0, 2), chunk.y, self.embedding_rows[:n])
            yield chunk
        self.is_gathered = len(self._chunks) == 1
