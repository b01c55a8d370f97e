"""Which hyperparameters mattered, and which ranges were too narrow."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution, json_to_distribution
from scipy.stats import rankdata
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import KFold

from sweep.model.metrics import Objective
from sweep.model.spec import KEYS, Key, Spec
from sweep.search.domains import Domain, Range
from sweep.tracking.records import TrialRecord, rank_of

ENOUGH_TRIALS = 20  # with fewer, luck ranks the hyperparameters
EDGE = 0.12  # the share of a range, at each end, that counts as its edge
SHUFFLES = 5


@dataclass(frozen=True)
class Axis:
    """A hyperparameter that varied."""

    name: str
    domain: Domain
    values: list[Any]  # one for each trial; None where it had no effect
    is_asked: bool = False  # by a user's own network, so it is none of `KEYS`, whatever its name


def has_trained(trial: TrialRecord) -> bool:
    """One that failed, or was pruned before it began, tells nothing of its hyperparameters."""
    return trial.state != "failed" and (trial.state != "pruned" or trial.epochs_trained > 0)


def axes(trials: list[TrialRecord], domains: dict[str, Domain]) -> list[Axis]:
    """Those that a user's own network asked for, and then those of `domains`."""
    specs = [trial.spec for trial in trials]
    found = [
        Axis(name, _asked_from(name, trials), [_asked(name, spec) for spec in specs], is_asked=True)
        for name in dict.fromkeys(name for spec in specs for name in spec.asked)
    ]
    found += [
        Axis(name, domain, [_value(name, spec) for spec in specs])
        for name, domain in domains.items()
    ]
    return [axis for axis in found if len(set(axis.values) - {None}) > 1]


def _asked(name: str, spec: Spec) -> float | str | None:
    """A number, or a word for any other value, such as `None` or `True`. None if not asked for."""
    if name not in spec.asked:
        return None
    value = spec.asked[name]
    return value if type(value) in (int, float) and math.isfinite(value) else str(value)


def _asked_from(name: str, trials: list[TrialRecord]) -> Domain:
    """The range that covers those of all trials, which may differ. A choice gives an empty list."""
    stored = {trial.distributions[name] for trial in trials if name in trial.distributions}
    distributions = [json_to_distribution(each) for each in stored]
    ranges = [d for d in distributions if isinstance(d, FloatDistribution | IntDistribution)]
    if not ranges or len(ranges) < len(distributions):
        return []
    low, high = min(each.low for each in ranges), max(each.high for each in ranges)
    return Range(low, high, all(each.log for each in ranges))


def _value(name: str, spec: Spec) -> Any:
    if name in KEYS and not KEYS[name].has_effect(spec):
        return None
    if name == "width":
        return float(np.mean(spec.widths))
    return {"layers": len(spec.widths), "widths": spec.shape}.get(name, getattr(spec, name, None))


def importances(
    trials: list[TrialRecord], varied: list[Axis], objective: Objective
) -> dict[str, float]:
    """Each one's share, largest first; or nothing, where the trials cannot tell.

    A forest learns the trials' ranks. A hyperparameter matters as far as shuffling it spoils the
    ranks of trials that the forest has not seen. Optuna's evaluators have no such check on luck.
    """
    if len(trials) < ENOUGH_TRIALS or not varied:
        return {}
    worst_if_none = [rank_of(trial.val, objective)[0] for trial in trials]
    y, rng = rankdata(worst_if_none), np.random.default_rng(0)
    blocks = [_inputs(axis) for axis in varied]
    x, owner = np.hstack(blocks), np.repeat(range(len(blocks)), [b.shape[1] for b in blocks])
    errors = np.zeros(1 + len(varied))  # unshuffled, then with each one shuffled
    for seen, unseen in KFold(5, shuffle=True, random_state=0).split(x):
        forest = ExtraTreesRegressor(60, min_samples_leaf=2, max_features=0.6, random_state=0)
        rows = np.tile(unseen, SHUFFLES)
        others = x[rng.integers(len(x), size=len(rows))]
        shuffled = [np.where(owner == i, others, x[rows]) for i in range(-1, len(varied))]
        predicted = forest.fit(x[seen], y[seen]).predict(np.vstack(shuffled))
        errors += np.square(predicted.reshape(len(errors), -1) - y[rows]).sum(1) / SHUFFLES
    harm = np.maximum(errors[1:] - errors[0], 0)
    luck = np.clip(10 / len(y), 0.03, 0.15)  # the share of the variance that it may explain
    if errors[0] >= (1 - luck) * y.var() * len(y) or not harm.any():
        return {}
    return {varied[i].name: float(harm[i] / harm.sum()) for i in np.argsort(-harm, kind="stable")}


def _inputs(axis: Axis) -> np.ndarray:
    """(trials, inputs). A value without effect stands in the middle, so it gives nothing away."""
    known = [value for value in axis.values if value is not None]
    if any(isinstance(value, str) for value in known):
        levels = list(dict.fromkeys(known))
        rows = [[value == level for level in levels] for value in axis.values]
        return np.array([row if any(row) else np.eye(len(levels))[0] for row in rows], float)
    middle = np.median(known)
    return rankdata([middle if value is None else value for value in axis.values])[:, None]


@dataclass(frozen=True)
class Edge:
    name: str
    end: str  # "top" or "bottom"
    domain: Range
    setting: str | None  # for `--set`; None where only the user's code knows what is allowed


def edges(trials: list[TrialRecord], varied: list[Axis]) -> list[Edge]:
    """The ranges at one end of which most of the best trials sit. `trials` are best first."""
    n_best = min(max(5, len(trials) // 10), 15, sum(t.state == "complete" for t in trials))
    found = (_edge(axis, n_best) for axis in varied if len(trials) >= ENOUGH_TRIALS)
    return [edge for edge in found if edge]


def _edge(axis: Axis, n_best: int) -> Edge | None:
    best = [value for value in axis.values[:n_best] if isinstance(value, int | float)]
    if not isinstance(domain := axis.domain, Range) or len(best) < max(3, n_best / 2):
        return None
    low, high = domain.min, domain.max
    # What a user's network asks for is nearly always a count, from 1 up, or an amount, from 0 up.
    key = Key(low=1 if isinstance(low, int) else 0) if axis.is_asked else KEYS[axis.name]
    scale = np.log if domain.log else np.asarray
    place = np.interp(scale(np.clip(best, low, high)), scale([low, high]), [0, 1])
    if np.mean(place >= 1 - EDGE) >= 0.6 and high < key.high:
        end, high = "top", high * 4 if domain.log else high + (high - low) / 2
    elif np.mean(place <= EDGE) >= 0.6 and low > key.low:
        end, low = "bottom", low / 4 if domain.log else low - (high - low) / 2
    else:
        return None
    if axis.is_asked:
        return Edge(axis.name, end, domain, None)
    low, high = max(low, key.low), min(high, key.high)
    if key.kind is int:
        return Edge(axis.name, end, domain, f"{axis.name}={int(low)}..{int(np.ceil(high))}")
    return Edge(axis.name, end, domain, f"{axis.name}={low:g}..{high:g}")
