"""Whether one sweep's winner is better than another's by more than the noise of the test rows."""

from dataclasses import dataclass
from functools import reduce
from math import comb, sqrt

import numpy as np

from sweep.messages import counted, quoted
from sweep.model.metrics import METRICS, name_with_class
from sweep.search.comparison import FEWEST_TO_RESAMPLE, bootstrap
from sweep.search.luck import margin
from sweep.search.shared_rows import Tested
from sweep.tracking.text import number
from sweep.train.splits import joined_units


@dataclass(frozen=True)
class Difference:
    """Between two winners, on the test rows that they share."""

    sweeps: tuple[str, str]  # the one with the better score is first
    metric: str
    scores: tuple[float, float]
    noise: float | None  # the largest difference that the choice of rows gives; None if unknown
    is_more_than_noise: bool
    sentence: str


def differences(group: list[Tested]) -> tuple[list[Difference], list[str]]:
    """Between the best of sweeps that share their test rows and each of the others, and notes."""
    metrics, notes = _metrics(group)
    units = _units(group)
    # The best one is known only from these scores, so any pair might have been the one to test.
    n_questions = comb(len(group), 2) * len(metrics)
    found = []
    for metric in metrics:
        ranked = sorted(group, key=lambda each: METRICS[metric].sign * each.score(metric))
        noises = _noise(ranked, metric, units, n_questions)
        for other, noise in zip(ranked[1:], noises, strict=True):
            found.append(_difference(ranked[0], other, metric, noise))
    return found, notes


def _metrics(group: list[Tested]) -> tuple[list[str], list[str]]:
    """Each that a sweep optimised, since a sweep is likely to win by its own. And notes."""
    default = group[0].data.task.metrics[0]
    positives = {each.record.positive_name for each in group}
    metrics, notes = [], []
    for each in group:
        metric, instead = each.record.metric, None
        if each.record.own_metric:
            instead = f"{quoted(metric)} is no built-in metric, and compare runs no stored code"
        elif METRICS[metric].is_of_positive and len(positives) > 1:
            instead = f"Their {metric} is of different classes"
        elif not np.isfinite([other.score(metric) for other in group]).all():
            instead = f"{metric} is undefined on their test rows"
        metrics.append(default if instead else metric)
        notes += [f"{instead}, so the test is by {default}."] if instead else []
    return list(dict.fromkeys(metrics)), list(dict.fromkeys(notes))


def _units(group: list[Tested]) -> np.ndarray:
    """Rows that any of the sweeps keeps together are drawn together."""
    each = (tested.data.units[tested.data.test_rows] for tested in group)
    return reduce(lambda a, b: a if np.array_equal(a, b) else joined_units(a, b), each)


def _n_telling_units(tested: Tested, metric: str, units: np.ndarray) -> int:
    """A ranking of one class above another is no surer than the rarer one's rows make it."""
    if metric in ("auc", "average_precision") and tested.data.task.n_outputs == 2:
        return min(len(np.unique(units[tested.truth.y == place])) for place in (0, 1))
    return len(np.unique(units))


def _noise(
    ranked: list[Tested], metric: str, units: np.ndarray, n_questions: int
) -> list[float | None]:
    """For each but the first, how far from the first's score the choice of rows can put it."""
    n_units = _n_telling_units(ranked[0], metric, units)
    if n_units < FEWEST_TO_RESAMPLE:
        return [None] * (len(ranked) - 1)
    draws = bootstrap(  # (resamples, sweeps)
        units, lambda rows: [each.score(metric, rows) for each in ranked], ranked[0].predicted.size
    )
    # A bootstrap of few units varies too little, as a sample's plain variance does.
    deviations = (draws[:, 1:] - draws[:, :1]).std(0, ddof=1) * sqrt(n_units / (n_units - 1))
    n_samples = min(n_units, len(draws))
    return [margin(float(deviation), n_samples, n_questions) for deviation in deviations]


def _difference(best: Tested, other: Tested, metric: str, noise: float | None) -> Difference:
    scores = best.score(metric), other.score(metric)
    gap = abs(scores[0] - scores[1])
    is_level = gap <= 1e-6 * abs(scores[0])  # float32 rounding
    is_more = noise is not None and gap > noise and not is_level
    ours, theirs = quoted(best.name), quoted(other.name)
    name = name_with_class(metric, best.record.positive_name)
    figures = f"test {name} {number(scores[0])} against {number(scores[1])}"
    rows = counted(len(best.predicted), "shared row")
    if is_level:
        sentence = f"{ours} and {theirs} score the same: {figures}, on {rows}."
    elif noise is None:
        sentence = (
            f"{ours} has {figures} for {theirs}, but their test rows are too few, or have too "
            "few groups or rows of a class, to tell that from noise."
        )
    else:
        finding = (
            f"{ours} is better than {theirs} by more than noise"
            if is_more
            else f"{ours} and {theirs} are within noise of each other"
        )
        sentence = (
            f"{finding}: {figures}. The difference is {number(gap)}, and on {rows} noise gives "
            f"up to {number(noise)}."
        )
    return Difference((best.name, other.name), metric, scores, noise, is_more, sentence)
