"""Learns, from the training rows alone, the statistics that an encoder needs."""

from dataclasses import replace
from typing import Any

import numpy as np

from sweep.data.kinds import Parsed
from sweep.data.limits import MOST_LEVELS
from sweep.model import dates
from sweep.model.columns import CategoryColumn, Column, DateColumn, features_of

_MOST_FOR_QUANTILES = 100_000  # rows; more would not move a quartile by 1% of the spread
_CYCLES = {  # the days that the rows must span before a cycle says more than the trend does
    "year": (366, ("year_sin", "year_cos")),
    "month": (62, ("month",)),
    "week": (7, ("week", "week_sin", "week_cos")),
    "day": (0, ("day", "day_sin", "day_cos")),
}


def fit_column(parsed: Parsed, rows: np.ndarray) -> tuple[Column, list[tuple[float, float]], Any]:
    """The fitted column, the centre and spread of each of its numbers, and a typical cell."""
    column, values = parsed.column, parsed.values[rows]
    if isinstance(column, CategoryColumn):
        counts = np.bincount(values, minlength=len(parsed.keys))
        seen = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        # Where there are many levels, those seen once train code 0, which unseen ones will get.
        kept = seen if len(seen) <= 20 else [i for i in seen[:MOST_LEVELS] if counts[i] > 1]
        levels = tuple(parsed.keys[i] for i in kept)
        mode = next((str(parsed.spellings[i]).strip() for i in kept if parsed.keys[i]), None)
        return replace(column, levels=levels, complete=len(kept) == len(seen)), [], mode
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if np.isnan(low):
        return column, [(0.0, 1.0)] * len(column.features), None
    column = replace(column, low=low, high=high)
    known = values[~np.isnan(values)]
    if len(known) > _MOST_FOR_QUANTILES:
        known = known[np.random.default_rng(0).integers(len(known), size=_MOST_FOR_QUANTILES)]
    median = float(np.median(known))
    if isinstance(column, DateColumn):
        column = replace(column, features=_date_features(column, known))
        typical: Any = column.show(median)
    else:
        typical = float(f"{median:.6g}") if (known % 1).any() else round(median)
    return column, [_center_and_spread(f) for f in features_of(column, known)], typical


def level_codes(parsed: Parsed, column: CategoryColumn) -> np.ndarray:
    return np.array([column.code_of_key(key) for key in parsed.keys], np.int32)[parsed.values]


def _date_features(column: DateColumn, known: np.ndarray) -> tuple[str, ...]:
    if column.parts == "time":
        return _CYCLES["day"][1]
    span, features = (column.high - column.low) / dates.DAY, ["trend"]
    for cycle, (least, waves) in _CYCLES.items():
        if span >= least and np.ptp(dates.calendar(known, cycle)) > 0:
            features += waves
    return tuple(features)


def _center_and_spread(values: np.ndarray) -> tuple[float, float]:
    """The median, and the interquartile range or, where that is next to nothing, a wider one."""
    least, low, q1, median, q3, high, most = np.quantile(
        values, [0, 0.01, 0.25, 0.5, 0.75, 0.99, 1]
    )
    spread = q3 - q1
    if spread <= 1e-3 * (high - low):
        spread = (high - low) / 2 or (most - least) / 2
    return float(median), float(spread) if 0 < spread < np.inf else 1.0
