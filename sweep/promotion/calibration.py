"""Fits the intervals of `model/intervals.py` to a model's out-of-fold errors.

This is conformal prediction, with each error divided by the size that is usual for such a row. It
is done at promotion and for the report, so it takes nothing from a sweep's budget.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from sweep.model.intervals import Curve, Intervals, source_values
from sweep.model.metrics import Truth
from sweep.model.task import Regression
from sweep.train.dataset import Dataset, sample_rows

MOST_CURVES, MOST_CANDIDATES = 12, 60
MOST_KNOTS, ROWS_A_KNOT = 16, 80
MOST_ERRORS = 3999  # that a model stores; enough for an interval of 0.9995
FEWEST_ROWS, MOST_ROWS, MOST_CELLS = 2000, 50_000, 3_000_000  # that the curves are fitted to
CHANCE = 0.1  # that any curve is fitted to errors whose size is the same everywhere
PRIOR_ROWS = 10  # each step of a factor is damped as if this many more rows wanted no change
STRETCHES = 20  # of time, into which the validation rows of a split by time are cut
PASSES = 4  # over all curves, after each new one


class _Placed(NamedTuple):
    curve: Curve
    places: np.ndarray  # (rows,) of each row among the curve's factors
    # The rows of one unit, such as a stretch of time, err together. So those of them that are
    # nearest to one knot are a cluster, and count as one piece of evidence.
    clusters: np.ndarray  # (rows,)
    knot_of_cluster: np.ndarray  # (clusters,)

    @classmethod
    def of(cls, curve: Curve, values: np.ndarray, units: np.ndarray) -> "_Placed":
        places, n_factors = curve.places(values), len(curve.factors)
        pairs = units.astype(np.int64) * n_factors + (places + 0.5).astype(np.int64)
        distinct, clusters = np.unique(pairs, return_inverse=True)
        return cls(curve, places, clusters, distinct % n_factors)


def calibrate(data: Dataset, out_of_fold: np.ndarray) -> Intervals | None:
    """None for classes, and for a table so small that it validated on its training rows."""
    if not isinstance(data.task, Regression) or not data.has_validation:
        return None
    rows, n_columns = data.rows_of["val"], data.numbers.shape[1] + data.codes.shape[1]
    n_rows = int(np.clip(MOST_CELLS // max(1, n_columns), FEWEST_ROWS, MOST_ROWS))
    some = sample_rows(np.arange(len(rows)), n_rows)
    predicted, truth = out_of_fold[some], data.truth(rows[some])
    numbers, codes = data.numbers[rows[some]], data.codes[rows[some]]
    errors = truth.y.astype(np.float64) - predicted[:, 0]

    candidates, units = [], _units(data, rows[some])
    for source in range(1 + n_columns):
        values = source_values(source, predicted, numbers, codes)
        for knots in _knots(values):
            curve = Curve(source, knots, np.ones(len(knots) + 1))
            candidates.append(_Placed.of(curve, values, units))
    weights = np.ones(len(some)) if truth.weights is None else truth.weights.astype(np.float64)
    # Scaled so that they add up to the number of equal rows that would tell as much.
    weights = weights * weights.sum() / (weights**2).sum()
    uncalibrated = Intervals(_fitted_curves(candidates, errors, weights), np.zeros(0))
    relative = errors / uncalibrated.sizes(predicted, numbers, codes)
    return replace(uncalibrated, errors=_evenly_spread(relative, truth, round(weights.sum())))


def _units(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """A number for each row. Rows with the same one tend to err together."""
    if not data.is_by_time:
        return data.units[rows]
    # Where no input rises with time, the rows' own order within their windows stands in for it.
    moments = data.numbers[rows, data.drifting.argmax()] if data.drifting.any() else rows
    ranks = np.lexsort((moments, data.fold[rows])).argsort()
    return ranks * STRETCHES // len(rows)


def _knots(values: np.ndarray) -> list[np.ndarray]:
    """For a coarse curve, which few rows can prove, and for a fine one."""
    if values.dtype.kind == "i":  # codes, commonest first, so the rare ones share the last knot
        is_common = np.bincount(values)[1:] >= ROWS_A_KNOT // 4
        return [np.arange(2.0 + np.count_nonzero(is_common))]
    known = values[~np.isnan(values)].astype(np.float64)
    if not len(known):
        return []
    counts = {3, int(np.clip(len(known) // ROWS_A_KNOT, 3, MOST_KNOTS))}
    return [np.unique(np.quantile(known, np.linspace(0.01, 0.99, n))) for n in sorted(counts)]


def _fitted_curves(
    candidates: list[_Placed], errors: np.ndarray, weights: np.ndarray
) -> list[Curve]:
    """Adds the curve that explains most of what is left, for as long as that is more than chance.

    They are fitted to the square roots of the errors, which a few huge ones do not outweigh.
    """
    left = np.sqrt(np.abs(errors))
    if not left.any():
        return []
    left /= np.average(left, weights=weights)  # each row's root over what the curves expect of it
    threshold, chosen = CHANCE / len(candidates), list[_Placed]()
    while candidates and len(chosen) < MOST_CURVES:
        evidence = [_evidence(each, left, weights) for each in candidates]
        order = sorted(range(len(candidates)), key=evidence.__getitem__)
        if evidence[order[0]][0] > threshold:
            break
        best, *candidates = (candidates[place] for place in order[:MOST_CANDIDATES])
        chosen.append(best)
        for _ in range(PASSES):
            for number, (curve, places, *_) in enumerate(chosen):
                better = replace(curve, factors=curve.factors * _step(curve, places, left, weights))
                left *= curve.at(places) / better.at(places)
                chosen[number] = chosen[number]._replace(curve=better)
    return [replace(each.curve, factors=each.curve.factors**2) for each in chosen]


def _evidence(placed: _Placed, left: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The chance that the means of `left` near each knot differ so much by luck alone.

    Such chances soon round to 0, so a second number tells those apart. Lower is stronger.
    """
    deviations = weights * (left - np.average(left, weights=weights))
    of_clusters = np.bincount(placed.clusters, deviations)
    totals = np.bincount(placed.knot_of_cluster, of_clusters)
    variances = np.bincount(placed.knot_of_cluster, of_clusters**2)
    chi_square = (totals[variances > 0] ** 2 / variances[variances > 0]).sum()
    n_free = np.count_nonzero(variances) - 1
    if n_free < 1:
        return 1.0, 0.0
    return float(chdtrc(n_free, chi_square)), float(n_free - chi_square)


def _step(curve: Curve, places: np.ndarray, left: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of `left` around each knot. A row between two counts most for the nearer."""
    lower, n_factors = places.astype(np.int64), len(curve.factors)
    of_upper = weights * (places - lower)
    knots = np.concatenate([lower, np.minimum(lower + 1, n_factors - 1)])
    shares = np.concatenate([weights - of_upper, of_upper])
    totals = np.bincount(knots, shares * np.tile(left, 2), n_factors)
    return (totals + PRIOR_ROWS) / (np.bincount(knots, shares, n_factors) + PRIOR_ROWS)


def _evenly_spread(errors: np.ndarray, truth: Truth, n_rows: int) -> np.ndarray:
    """As many equally weighted errors as there are rows, up to MOST_ERRORS, in order."""
    n_kept = min(n_rows, MOST_ERRORS)
    shares = np.arange(1, n_kept + 1) / (n_kept + 1)
    return np.quantile(errors, shares, weights=truth.weights, method="inverted_cdf")
