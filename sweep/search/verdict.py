"""Picks the winner on validation scores, and only then looks at the test rows."""

from collections.abc import Iterator

import numpy as np

from sweep.model.encoder import Encoder
from sweep.model.names import counted
from sweep.search.baselines import Baselines
from sweep.search.ensemble import blended, build_ensemble
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import Baseline, Outcome, TrialRecord
from sweep.tracking.runs import rank_of, ranked
from sweep.tracking.text import number, val_name
from sweep.train.dataset import Dataset, spread
from sweep.train.metrics import score, scores, sign

RESAMPLES = 200
FEWEST_TO_RESAMPLE = 3  # groups or stretches of time; fewer say nothing of how a score varies
ALMOST_ALONE = 0.95  # the share of the target's variance that one column must explain
# Shares of a baseline's error. Within the first the winner is level with it, and past the second
# the winner is worse however few the test rows.
LEVEL, FAR_WORSE = 0.01, 0.25
_BASELINE_NAMES = {"constant": "a constant", "linear": "a linear model"}


def conclude(
    folder: SweepFolder,
    data: Dataset,
    trials: list[TrialRecord],
    baselines: Baselines,
    outcome: Outcome,
) -> Outcome:
    """The outcome, with its winner, test scores, baselines and notes filled in."""
    sweep, test_y = folder.record(), data.y[data.test_rows]
    metric, notes = sweep.metric, []
    if n_deleted := sum(trial.run_deleted for trial in trials):
        notes.append(f"{counted(n_deleted, 'trial')} cannot win: deleted for good in MLflow.")
    if not any(trial.has_model for trial in trials):
        return outcome.but(notes=notes)

    best = ranked(trials, metric)[0]
    winner: int | str = best.number
    shares, val = {best.number: 1.0}, best.val
    ensemble = build_ensemble(folder, data, trials, metric) if sweep.space["ensemble"] else None
    if ensemble and rank_of(ensemble.val, metric) < rank_of(val, metric):
        winner, shares, val = "ensemble", ensemble.members, ensemble.val

    predicted = blended(folder, shares, "test")
    test = scores(test_y, predicted, data.scale)
    scored = {
        name: Baseline(
            val=scores(data.val_y, p["val"], data.scale), test=scores(test_y, p["test"], data.scale)
        )
        for name, p in baselines.predictions.items()
    }
    draws, interval = None, None
    if metric in test and len(np.unique(data.units[data.test_rows])) >= FEWEST_TO_RESAMPLE:
        rivals = [predicted, *(p["test"] for p in baselines.predictions.values())]
        draws = _resampled_scores(metric, data, rivals)
        interval = tuple(np.quantile(draws[:, 0], [0.025, 0.975]).tolist())

    notes += _leaks(data, Encoder.from_dict(folder.encoder()))
    for place, (name, baseline) in enumerate(scored.items(), 1):
        if metric in test:
            part, ours, theirs = "test", test[metric], baseline.test[metric]
        else:
            part, ours, theirs = val_name(sweep), val[metric], baseline.val[metric]
        gains = None if draws is None else sign(metric) * (draws[:, place] - draws[:, 0])
        if (standing := compare(metric, ours, theirs, gains)) != "better":
            figures = f"{part} {metric} {number(ours)} against {number(theirs)}"
            is_in_doubt = standing == "no better" and gains is not None
            doubt = f", as far as {len(test_y):,} test rows can tell" if is_in_doubt else ""
            notes.append(
                f"The winner is {standing} than {_BASELINE_NAMES[name]}{doubt}: {figures}."
            )
    return outcome.but(
        winner=winner,
        ensemble=ensemble,
        test=test,
        interval=interval,
        baselines=scored,
        notes=notes + baselines.notes,
    )


def compare(metric: str, ours: float, theirs: float, gains: np.ndarray | None) -> str:
    """`better`, `no better` or `worse`. `gains` are ours over theirs, in each resample."""
    their_error = theirs if sign(metric) > 0 else 1 - theirs
    gain = sign(metric) * (theirs - ours)
    if gains is None:
        is_better = gain > LEVEL * their_error
        is_worse = -gain > LEVEL * their_error
    else:
        least, most = np.quantile(gains, [0.05, 0.95])
        is_better = least > 0
        is_worse = -gain > (LEVEL if most < 0 else FAR_WORSE) * their_error
    return "better" if is_better else "worse" if is_worse else "no better"


def _resampled_scores(metric: str, data: Dataset, rivals: list[np.ndarray]) -> np.ndarray:
    """A bootstrap of the test rows that keeps each unit whole: (resamples, rivals)."""
    y, rng = data.y[data.test_rows], np.random.default_rng(0)
    units = np.unique(data.units[data.test_rows], return_inverse=True)[1]
    n_units = units.max() + 1
    draws = [[score(metric, y, predicted, data.scale) for predicted in rivals]]
    for _ in range(min(RESAMPLES, max(40, 10**7 // rivals[0].size))):
        counts = np.bincount(rng.integers(0, n_units, n_units), minlength=n_units)
        rows = np.repeat(np.arange(len(y)), counts[units])
        draws.append([score(metric, y[rows], predicted[rows], data.scale) for predicted in rivals])
    return np.array([draw for draw in draws if np.isfinite(draw).all()])


def _leaks(data: Dataset, encoder: Encoder) -> Iterator[str]:
    """In order of a column that gives the target away, neighbouring rows have the same target."""
    rows = np.random.default_rng(0).permutation(spread(data.seen_rows, 4000))
    rows = rows[np.sort(np.unique(data.units[rows], return_index=True)[1])]
    if len(rows) < 30:
        return
    y = data.y[rows]

    def roughness(order: np.ndarray) -> float:
        steps = np.diff(y[order])
        return float(np.mean(steps != 0 if data.n_outputs > 1 else steps**2))

    columns = [*data.numbers[rows].T, *data.codes[rows].T]
    names = [*encoder.number_sources, *encoder.code_sources]
    limit = (1 - ALMOST_ALONE) * roughness(np.arange(len(y)))
    found = (
        n
        for n, c in zip(names, columns, strict=True)
        if roughness(c.argsort(kind="stable")) < limit
    )
    for name in list(dict.fromkeys(found))[:3]:
        yield (
            f'The column "{name}" predicts the target almost alone. If it is not known at the '
            "time of a prediction, leave it out with --drop."
        )
