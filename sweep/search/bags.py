"""Each worded column as a bag of its pieces: a TF-IDF matrix, and the topics in it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.columns.encoder import Encoder
from sweep.train.dataset import Dataset, sample_rows

TOPICS, MOST_TOPICS = 12, 96  # for one column, and for all
_MOST_TOPIC_ROWS = 5_000


@dataclass(frozen=True)
class Bag:
    """One worded column. Its token 0, which stands for none, has a place but no weight."""

    matrix: Any  # sparse (rows, 1 + pieces): TF-IDF, with rows of length 1
    rarity: np.ndarray  # (1 + pieces,)
    topics: np.ndarray  # (1 + pieces, topics)


def bags_of(data: Dataset, encoder: Encoder) -> list[Bag]:
    from scipy import sparse

    bags, end = [], 0
    for column in encoder.worded_columns:
        tokens, end = data.tokens[:, end : end + column.n_slots], end + column.n_slots
        lengths, pieces = np.count_nonzero(tokens, 1), tokens[tokens > 0]
        is_seen = np.repeat(data.is_seen, lengths)
        n_rows = np.bincount(pieces[is_seen], minlength=1 + column.n_pieces)
        rarity = as_stored(1 + np.log((1 + len(data.seen_rows)) / (1 + n_rows)))
        rarity[0] = 0
        layout = rarity[pieces], pieces, np.append(0, lengths.cumsum())
        matrix = sparse.csr_array(layout, (len(tokens), len(rarity)))
        matrix.data /= np.repeat(np.sqrt(matrix.power(2).sum(1)), lengths)
        sample = matrix[sample_rows(data.seen_rows, _MOST_TOPIC_ROWS)]
        bags.append(Bag(matrix, rarity, as_stored(_topics(sample, n_topics_of(encoder)))))
    return bags


def n_topics_of(encoder: Encoder) -> int:
    return max(1, min(TOPICS, MOST_TOPICS // max(1, len(encoder.worded_columns))))


def _topics(matrix: Any, n_topics: int) -> np.ndarray:
    """Its first right singular vectors, roughly, by a few rounds of subspace iteration.

    scikit-learn's `randomized_svd` does the same, but importing it takes a second of the budget.
    """
    rng = np.random.default_rng(0)
    basis = rng.standard_normal((matrix.shape[0], n_topics + 6), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
    directions = matrix.T @ basis
    strengths, turn = np.linalg.eigh((directions.T @ directions).astype(np.float64))
    strongest = np.flatnonzero(strengths > 1e-4 * strengths[-1])[::-1][:n_topics]
    topics = directions @ turn[:, strongest] / np.sqrt(strengths[strongest])
    return np.pad(topics, ((0, 0), (0, n_topics - len(strongest))))


def as_stored(table: np.ndarray) -> np.ndarray:
    """Rounded to float16 as a model stores it, so that training sees what serving will."""
    return table.astype(np.float16).astype(np.float32)
