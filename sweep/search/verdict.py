"""Picks the winner on validation scores, and only then looks at the test rows."""

from threading import Event

import numpy as np

from sweep.columns.suspicions import leak_note
from sweep.messages import counted
from sweep.model.metrics import sign
from sweep.model.storage import StoredModel
from sweep.search.baselines import Baselines, fit_baselines
from sweep.search.ensemble import blended, build_ensemble, candidates_of
from sweep.tracking.folder import SweepFolder
from sweep.tracking.logger import Logger
from sweep.tracking.records import (
    LINEAR,
    Baseline,
    EnsembleRecord,
    MemberKey,
    Outcome,
    TrialRecord,
    rank_of,
    ranked,
)
from sweep.tracking.text import number, val_name
from sweep.train.dataset import Dataset

RESAMPLES = 200
FEWEST_TO_RESAMPLE = 3  # groups or stretches of time; fewer say nothing of how a score varies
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
    sweep, test_y = folder.record(), data.test_y
    metric, notes = sweep.metric, []
    if n_deleted := sum(trial.run_deleted for trial in trials):
        notes.append(f"{counted(n_deleted, 'trial')} cannot win: deleted for good in MLflow.")
    if not any(trial.has_model for trial in trials):
        return outcome.but(notes=notes)

    best = ranked(trials, metric)[0]
    winner: int | str = best.number
    shares: dict[MemberKey, float] = {best.number: 1.0}
    val = best.val
    ensemble = _ensemble(folder, data, trials, baselines) if sweep.space["ensemble"] else None
    if ensemble and rank_of(ensemble.val, metric) < rank_of(val, metric):
        winner, shares, val = "ensemble", ensemble.members, ensemble.val
    if LINEAR in shares:
        how = "is that model" if len(shares) == 1 else "has that model in its blend"
        notes.append(f"No network validated as well as a linear model, so the winner {how}.")

    predicted = blended(folder, shares, "test")
    test = data.task.scores(test_y, predicted)
    scored = {
        name: Baseline(
            val=data.task.scores(data.val_y, p["val"]), test=data.task.scores(test_y, p["test"])
        )
        for name, p in baselines.predictions.items()
    }
    draws, interval = None, None
    if metric in test and len(np.unique(data.units[data.test_rows])) >= FEWEST_TO_RESAMPLE:
        rivals = [predicted, *(p["test"] for p in baselines.predictions.values())]
        draws = _resampled_scores(metric, data, rivals)
        interval = tuple(np.quantile(draws[:, 0], [0.025, 0.975]).tolist())

    notes += map(leak_note, sweep.data.leaks)
    for place, (name, baseline) in enumerate(scored.items(), 1):
        if list(shares) == [name]:
            continue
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


def _ensemble(
    folder: SweepFolder, data: Dataset, trials: list[TrialRecord], baselines: Baselines
) -> EnsembleRecord | None:
    """The best blend, if there is one. The linear baseline joins it only where it would win."""
    metric = folder.record().metric
    candidates = candidates_of(trials, data, metric)
    blend = build_ensemble(folder, data, candidates, metric)
    of_networks = min(rank_of(each.val, metric) for each in (blend, ranked(trials, metric)[0]))
    if linear := baselines.linear:
        predictions = baselines.predictions[LINEAR]
        if rank_of(data.task.scores(data.val_y, predictions["val"]), metric) < of_networks:
            folder.save_model(LINEAR, StoredModel(folder.encoder(), [linear]))
            folder.save_predictions(LINEAR, predictions)
            alone: dict[MemberKey, int] = {LINEAR: sum(t.size for t in linear.tensors.values())}
            # A blend is chosen by a smooth loss on a sample, so it may yet rank below the baseline.
            blends = [build_ensemble(folder, data, c, metric) for c in (alone, candidates | alone)]
            return min(blends, key=lambda each: rank_of(each.val, metric))
    return blend if len(blend.members) > 1 else None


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
    y, rng = data.test_y, np.random.default_rng(0)
    units = np.unique(data.units[data.test_rows], return_inverse=True)[1]
    n_units = units.max() + 1
    draws = [[data.task.score(metric, y, predicted) for predicted in rivals]]
    for _ in range(min(RESAMPLES, max(40, 10**7 // rivals[0].size))):
        counts = np.bincount(rng.integers(0, n_units, n_units), minlength=n_units)
        rows = np.repeat(np.arange(len(y)), counts[units])
        draws.append([data.task.score(metric, y[rows], predicted[rows]) for predicted in rivals])
    return np.array([draw for draw in draws if np.isfinite(draw).all()])


def log_outcome(
    folder: SweepFolder, outcome: Outcome, logger: Logger, deadline: float, stop: Event
) -> Outcome:
    """Gives the outcome that stands. `deadline` and `stop` are as for `Logger.finish`.

    Weights live in MLflow, where a user may delete a trial's run for good. That comes to light
    only here, since MLflow may be out of reach while the winner is chosen.
    """
    while True:
        folder.save_outcome(outcome)
        logger.log(outcome)
        logger.finish(deadline, stop)
        if logger.waiting or all(folder.trial(n).has_model for n in outcome.needed_trials):
            return outcome
        data = folder.dataset()
        baselines = fit_baselines(data, folder.record().metric)
        undecided = Outcome(state=outcome.state, seconds=outcome.seconds)
        outcome = conclude(folder, data, folder.trials(), baselines, undecided)
