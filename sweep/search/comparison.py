"""How sure the winner's test score is, and whether it beats each baseline by more than chance."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sweep.messages import one_line
from sweep.model.decision import Decision
from sweep.model.metrics import Objective
from sweep.search.baselines import Baselines, Predictions
from sweep.tracking.records import Baseline, MemberKey, SweepRecord
from sweep.tracking.text import metric_name, number, val_name
from sweep.train.dataset import Dataset
from sweep.train.scoring import Scored, score

RESAMPLES = 200
FEWEST_TO_RESAMPLE = 3  # groups or stretches of time; fewer say nothing of how a score varies
# Shares of a baseline's error. Within the first the winner is level with it, and past the second
# the winner is worse however few the test rows.
LEVEL, FAR_WORSE = 0.01, 0.25
_BASELINE_NAMES = {"constant": "a constant", "linear": "a linear model"}


class Compared(NamedTuple):
    interval: tuple[float, float] | None  # 95%, of the winner's test score
    baselines: dict[str, Baseline]
    notes: list[str]  # on each baseline that the winner does not beat


def compare_with_baselines(
    sweep: SweepRecord,
    data: Dataset,
    predictions: Predictions,
    winner: Scored,
    baselines: Baselines,
    members: list[MemberKey],
) -> Compared:
    """`predictions` and `members` are the winner's. A baseline gets its cut by the same rule."""
    metric = sweep.metric
    part = "test" if metric in winner.scores["test"] else "val"
    rivals = {}
    for name, each in baselines.predictions.items():
        with suppress(Exception):  # a user's metric may be undefined for it
            if metric in (scored := score(data, sweep.cut, each)).scores[part]:
                rivals[name] = scored
    draws, interval = None, None
    if part == "test" and len(np.unique(data.units[data.test_rows])) >= FEWEST_TO_RESAMPLE:
        models = [(predictions["test"], winner.decision)]
        models += [(baselines.predictions[n]["test"], r.decision) for n, r in rivals.items()]
        draws = _resampled_scores(metric, data, models)
        interval = tuple(np.quantile(draws[:, 0], [0.025, 0.975]).tolist())

    records = {}
    notes = [
        f"The {name} baseline is left out, since its {metric} is undefined."
        for name in baselines.predictions
        if name not in rivals
    ]
    if sweep.own_metric and part == "val" and len(data.test_rows):
        notes.append(_why_no_test_score(metric, data, predictions["test"], winner.decision))
    for place, (name, (_, scores)) in enumerate(rivals.items(), 1):
        ours, theirs = winner.scores[part][metric], scores[part][metric]
        gains = None if draws is None else sweep.objective.sign * (draws[:, place] - draws[:, 0])
        standing = compare(sweep.objective, ours, theirs, gains)
        records[name] = Baseline(val=scores["val"], test=scores["test"], standing=standing)
        if standing != "better" and members != [name]:
            rows = "test" if part == "test" else val_name(sweep)
            figures = f"{rows} {metric_name(sweep, metric)} {number(ours)} against {number(theirs)}"
            is_in_doubt = standing == "no better" and gains is not None
            doubt = f", as far as {len(data.test_rows):,} test rows can tell" if is_in_doubt else ""
            notes.append(
                f"The winner is {standing} than {_BASELINE_NAMES[name]}{doubt}: {figures}."
            )
    return Compared(interval, records, notes)


def _why_no_test_score(
    metric: str, data: Dataset, predicted: np.ndarray, decision: Decision
) -> str:
    try:
        cause = f"it is {data.task.score(metric, data.truth_of['test'], predicted, decision)}"
    except Exception as error:
        cause = one_line(error)
    return f"There is no {metric} on the test rows ({cause}), so the scores are of validation."


def compare(objective: Objective, ours: float, theirs: float, gains: np.ndarray | None) -> str:
    """`better`, `no better` or `worse`. `gains` are ours over theirs, in each resample."""
    # A user's likelihood may lie below `perfect`, which was taken on other rows.
    their_error = abs(objective.error_of(theirs))
    gain = objective.sign * (theirs - ours)
    if gains is None:
        is_better = gain > LEVEL * their_error
        is_worse = -gain > LEVEL * their_error
    else:
        least, most = np.quantile(gains, [0.05, 0.95])
        is_better = least > 0
        is_worse = -gain > (LEVEL if most < 0 else FAR_WORSE) * their_error
    return "better" if is_better else "worse" if is_worse else "no better"


def _resampled_scores(
    metric: str, data: Dataset, models: list[tuple[np.ndarray, Decision]]
) -> np.ndarray:
    def scores_on(rows: np.ndarray) -> list[float]:
        drawn = data.truth_of["test"].rows(rows)
        return [data.task.score_or_nan(metric, drawn, p[rows], decision) for p, decision in models]

    return bootstrap(data.units[data.test_rows], scores_on, models[0][0].size)


def bootstrap(
    units: np.ndarray, scores_on: Callable[[np.ndarray], list[float]], n_values: int
) -> np.ndarray:
    """(resamples, models), from a bootstrap of rows that keeps each unit whole.

    `scores_on` takes places among those rows. `n_values` is the size of one model's predictions.
    """
    rng, units = np.random.default_rng(0), np.unique(units, return_inverse=True)[1]
    n_units, every_row = units.max() + 1, np.arange(len(units))
    draws = [scores_on(every_row)]
    for _ in range(min(RESAMPLES, max(40, 10**7 // n_values))):
        counts = np.bincount(rng.integers(0, n_units, n_units), minlength=n_units)
        draws.append(scores_on(np.repeat(every_row, counts[units])))
    return np.array([draw for draw in draws if np.isfinite(draw).all()])
