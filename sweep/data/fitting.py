"""Learns, from the training rows alone, the statistics that an encoder needs."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sweep.data.limits import MOST_LEVELS
from sweep.data.parsed import Parsed
from sweep.model import dates
from sweep.model.columns import CategoryColumn, Column, DateColumn, features_of

_MOST_FOR_QUANTILES = 50_000  # rows; more would not move a quartile by 1% of the spread
_FEW_LEVELS = 20
_CYCLES = {  # the days that the rows must span before a cycle says more than the trend does
    "year": (366, ("year_sin", "year_cos")),
    "month": (62, ("month",)),
    "week": (7, ("week", "week_sin", "week_cos")),
    "day": (0, ("day", "day_sin", "day_cos")),
}


class Fitted(NamedTuple):
    column: Column
    scales: list[tuple[float, float]]  # the centre and spread of each of its numbers
    typical: Any  # the median or the mode, as a cell


def fit_column(parsed: Parsed, rows: np.ndarray) -> Fitted:
    column, values = parsed.column, parsed.values[rows]
    if isinstance(column, CategoryColumn):
        return _fit_category(parsed, column, values)
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if np.isnan(low):
        return Fitted(column, [(0.0, 1.0)] * len(column.features), None)
    column = replace(column, low=low, high=high)
    known = values[~np.isnan(values)] if parsed.gaps.any() else values
    if len(known) > _MOST_FOR_QUANTILES:
        known = known[np.random.default_rng(0).integers(len(known), size=_MOST_FOR_QUANTILES)]
    known = np.sort(known)
    median = float(known[len(known) // 2])
    typical: Any
    if isinstance(column, DateColumn):
        column = replace(column, features=_date_features(column, known))
        typical = column.show(median)
    else:
        whole = bool((known == np.floor(known)).all())
        fractions = column.fractions or (not whole and max(-low, high) <= 1)
        column = replace(column, whole=whole, fractions=fractions)
        typical = round(median) if whole and abs(median) < 2**53 else median
    return Fitted(column, [_center_and_spread(f) for f in features_of(column, known)], typical)


def level_codes(parsed: Parsed, column: CategoryColumn) -> np.ndarray:
    codes = column.codes
    return np.array([codes.get(key, 0) for key in parsed.keys], np.int32)[parsed.values]


def _fit_category(parsed: Parsed, column: CategoryColumn, values: np.ndarray) -> Fitted:
    counts = np.bincount(values, minlength=len(parsed.keys))
    n_seen = np.count_nonzero(counts)
    kept = np.argsort(-counts, kind="stable")[: min(n_seen, MOST_LEVELS)].tolist()
    if n_seen > _FEW_LEVELS:  # levels seen once train code 0, which unseen ones will get
        kept = [i for i in kept if counts[i] > 1]
    levels = tuple(parsed.keys[i] for i in kept)
    mode = next((str(parsed.spellings[i]).strip() for i in kept if parsed.keys[i]), None)
    return Fitted(replace(column, levels=levels, complete=bool(len(kept) == n_seen)), [], mode)


def _date_features(column: DateColumn, known: np.ndarray) -> tuple[str, ...]:
    if column.parts == "time":
        return _CYCLES["day"][1]
    span, features = (column.high - column.low) / dates.DAY, ["trend"]
    for cycle, (least, waves) in _CYCLES.items():
        if span >= least and np.ptp(dates.calendar(known, [cycle])) > 0:
            features += waves
    return tuple(features)


def _center_and_spread(values: np.ndarray) -> tuple[float, float]:
    """The median, and the interquartile range or, where that is next to nothing, a wider one."""
    places = np.array([0, 0.01, 0.25, 0.5, 0.75, 0.99, 1]) * (len(values) - 1)
    quantiles = np.interp(places, np.arange(len(values)), np.sort(values) / 2) * 2  # no overflow
    least, low, q1, median, q3, high, most = quantiles.tolist()
    spread = q3 - q1
    if spread <= 1e-3 * (high - low):
        spread = (high - low) / 2 or (most - least) / 2
    return median, spread if 0 < spread < np.inf else 1.0
