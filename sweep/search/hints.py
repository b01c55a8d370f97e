"""Fits the hints of `model/hints.py`, and gives each fold its hints for every row.

A row's hints must not know its own target, or a network would learn to trust them too much. So the
rows that a fold trains on are cut into parts, and each part's hints come from the other parts.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sweep.columns.encoder import Encoder
from sweep.columns.levels import MANY_LEVELS
from sweep.columns.number import NumberColumn
from sweep.search.bags import Bag, as_stored, bags_of, n_topics_of
from sweep.search.ridge import ridge_weights
from sweep.train.dataset import Dataset, HintKind, sample_rows

PARTS = 5
MOST_TARGETS = 16  # more classes than this are folded into this many numbers
MOST_STATISTICS = 120  # hints; past this, the columns with the fewest levels get none
PRIOR_ROWS = 5  # a level's mean is drawn to the overall one as if by this many rows
PENALTY = 1.0  # of the ridge regression
LEVEL_INPUT = 0.3  # what a level is worth to it, where a whole text is worth 1
_MOST_RIDGE_VALUES = 8_000_000  # in its matrix; more rows than hold these are not fitted to
Tensors = dict[str, np.ndarray]


@dataclass(frozen=True)
class Fits:
    """The sets of rows that statistics are taken on. Folds share a set where they can."""

    uses: np.ndarray  # float32 (rows, fits): the row's weight where a fit has that row, else 0
    of_row: np.ndarray  # (folds, rows) the fit that gives a row its hints in that fold
    of_fold: np.ndarray  # (folds,) the fit on all of a fold's training rows, which a model keeps


def with_hints(
    data: Dataset, encoder: Encoder, times: np.ndarray | None
) -> tuple[Dataset, Tensors]:
    """The data with its hints, and the tensors that give a new row its own.

    `times` has each seen row's place in time if the split is by that.
    """
    n_codes = np.array([column.n_codes for column in encoder.coded_columns], np.int64)
    is_number = np.array([isinstance(c, NumberColumn) for c in encoder.coded_columns], bool)
    many = np.flatnonzero((n_codes > MANY_LEVELS + 1) | is_number)
    if not len(many) and not encoder.n_slots:
        return data, {}
    fits, y = _fits(data, times), encoder.target.as_numbers(data.y, MOST_TARGETS)
    y = y * data.is_seen[:, None]  # other rows' targets may be wild enough to overflow
    means = np.einsum("rf,rt->ft", fits.uses, y) / fits.uses.sum(0)[:, None]
    centred = (y[:, None] - means).astype(np.float32)  # (rows, fits, targets)

    counted = np.sort(many[np.argsort(-n_codes[many])][: MOST_STATISTICS // (1 + y.shape[1])])
    statistics = [_statistics(data.codes[:, c], n_codes[c], centred, fits) for c in counted]
    bags = bags_of(data, encoder)
    weights, guesses = _ridge(data, n_codes, bags, centred, fits)

    every_row = np.arange(len(y))
    parts = [t[data.codes[:, c], fits.of_row] for c, t in zip(counted, statistics, strict=True)]
    parts.append(guesses[every_row, fits.of_row])
    parts += [np.tile(bag.matrix @ bag.topics, (data.n_folds, 1, 1)) for bag in bags]
    hints = np.concatenate(parts, 2, dtype=np.float32)  # (folds, rows, hints)
    kinds = [HintKind.COUNT, *[HintKind.MEAN] * y.shape[1]] * len(counted)
    kinds += [HintKind.GUESS] * y.shape[1]
    kinds += [HintKind.TOPIC] * (hints.shape[2] - len(kinds))
    center, scale = _scaling(hints[-1, data.train_rows[-1]])

    def stacked(tables: list[np.ndarray], *row_shape: int) -> np.ndarray:
        return np.concatenate([np.zeros((0, *row_shape)), *tables]).astype(np.float16)

    n_slots = [column.n_slots for column in encoder.worded_columns]
    kept_weights = weights[:, fits.of_fold]
    tensors = {
        "counted": counted,
        "counted_start": _starts(n_codes[counted]),
        "statistics": stacked(
            [table[:, fits.of_fold] for table in statistics], data.n_folds, 1 + y.shape[1]
        ),
        "code_start": _starts(n_codes),
        "level_weights": kept_weights[: n_codes.sum()],
        "piece_weights": kept_weights[n_codes.sum() :],
        "slot_start": np.repeat(_starts([len(bag.rarity) for bag in bags]), n_slots),
        "slot_edges": np.cumsum([0, *n_slots]),
        "rarity": stacked([bag.rarity for bag in bags]),
        "topics": stacked([bag.topics for bag in bags], n_topics_of(encoder)),
        "center": center,
        "scale": scale,
    }
    hints -= center
    hints /= scale
    is_counted = np.isin(np.arange(len(n_codes)), counted)
    data = replace(
        data, hints=hints, hint_kinds=np.array(kinds), counted=is_counted, number_codes=is_number
    )
    return data, {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}


def _fits(data: Dataset, times: np.ndarray | None) -> Fits:
    # Where there are folds enough, they are the parts too, so that most fits serve two folds.
    part = np.random.default_rng(0).integers(PARTS, size=data.units.max() + 1)[data.units]
    if data.n_val_folds >= PARTS:
        part = np.where(data.fold >= 0, data.fold % PARTS, part)
    places: dict[bytes, int] = {}
    masks: list[np.ndarray] = []

    def place_of(rows: np.ndarray) -> int:
        mask = np.zeros(len(data.y), bool)
        mask[rows] = True
        place = places.setdefault(np.packbits(mask).tobytes(), len(places))
        if place == len(masks):
            masks.append(mask)
        return place

    of_fold = np.array([place_of(rows) for rows in data.train_rows])
    of_row = np.repeat(of_fold[:, None], len(data.y), 1)
    # A table too small for validation is scored on its training rows, as the model answers them.
    for fold, rows in enumerate(data.train_rows if data.has_validation else ()):
        parts = part[rows]
        if times is not None:  # stretches of time, since a neighbour would give the target away
            parts = np.searchsorted(np.sort(times[rows]), times[rows]) * PARTS // len(rows)
        for number in np.unique(parts) if np.ptp(parts) else ():
            of_row[fold, rows[parts == number]] = place_of(rows[parts != number])
    uses = np.stack(masks, 1).astype(np.float32)
    return Fits(uses * data.weights[:, None] if data.weights.size else uses, of_row, of_fold)


def _statistics(codes: np.ndarray, n_codes: int, centred: np.ndarray, fits: Fits) -> np.ndarray:
    """(levels, fits, 1 + targets): the log of a level's rows, then its mean targets."""
    by_level = _one_hot(codes[:, None], np.array([n_codes])).T
    counts = by_level @ fits.uses
    totals = by_level @ (centred * fits.uses[:, :, None]).reshape(len(codes), -1)
    means = totals.reshape(n_codes, *centred.shape[1:]) / (counts[:, :, None] + PRIOR_ROWS)
    # As if every fit had as many rows as the largest, so that a count means the same in all.
    n_rows = fits.uses.sum(0)
    log_counts = np.log1p(counts * n_rows.max() / n_rows)
    return as_stored(np.concatenate([log_counts[:, :, None], means], 2))


def _ridge(
    data: Dataset, n_codes: np.ndarray, bags: list[Bag], centred: np.ndarray, fits: Fits
) -> tuple[np.ndarray, np.ndarray]:
    """One regression on all levels and words: its weights, and each fit's guess for each row."""
    from scipy import sparse

    levels = _one_hot(data.codes, n_codes)
    x = sparse.hstack([levels * np.float32(LEVEL_INPUT), *(bag.matrix for bag in bags)], "csr")
    rows = sample_rows(data.seen_rows, _MOST_RIDGE_VALUES * len(centred) // max(1, x.nnz))
    weights = ridge_weights(x[rows], centred[rows], fits.uses[rows], PENALTY)
    weights[: n_codes.sum()] *= LEVEL_INPUT
    weights = weights.astype(np.float16)  # as a model stores them
    x = sparse.hstack([levels, *(bag.matrix for bag in bags)], "csr")
    guesses = [x @ of_fit.astype(np.float32) for of_fit in weights.swapaxes(0, 1)]
    return weights, np.stack(guesses, 1)


def _one_hot(codes: np.ndarray, n_codes: np.ndarray) -> Any:
    from scipy import sparse

    row_starts = np.arange(len(codes) + 1) * codes.shape[1]
    layout = np.ones(codes.size, np.float32), (codes + _starts(n_codes)).ravel(), row_starts
    return sparse.csr_array(layout, (len(codes), int(n_codes.sum())))


def _scaling(hints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """To about the spread of the encoder's numbers, whose interquartile range is 1."""
    scale = 1.35 * hints.std(0, dtype=np.float64)
    # A hint that hardly varies holds only rounding errors, which must not be magnified.
    scale = np.where(scale > 1e-3, scale, 1)
    return hints.mean(0, dtype=np.float64).astype(np.float32), scale.astype(np.float32)


def _starts(sizes: Any) -> np.ndarray:
    return np.cumsum([0, *sizes], dtype=np.int64)[:-1]
