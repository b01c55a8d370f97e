"""Picks the winner on validation scores, and only then looks at the test rows."""

from collections.abc import Iterator

import numpy as np

from sweep.model.encoder import Encoder
from sweep.search.baselines import Predictions
from sweep.search.ensemble import blended, build_ensemble
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import Baseline, Outcome, TrialRecord
from sweep.tracking.runs import ranked
from sweep.train.dataset import Dataset, spread
from sweep.train.metrics import score, scores, sign

RESAMPLES = 200
ALMOST_ALONE = 0.95  # the share of the target's variance that one column must explain


def conclude(
    folder: SweepFolder,
    data: Dataset,
    trials: list[TrialRecord],
    baselines: dict[str, Predictions],
    outcome: Outcome,
) -> Outcome:
    """The outcome, with its winner, test scores, baselines and notes filled in."""
    sweep, test_y = folder.record(), data.y[data.test_rows]
    metric, best = sweep.metric, ranked(trials, sweep.metric)[:1]
    if not best or best[0].state != "complete":
        return outcome
    ensemble = build_ensemble(folder, data, trials, metric) if sweep.space["ensemble"] else None
    shares, val, winner = {best[0].number: 1.0}, best[0].val, best[0].number
    wins = bool(ensemble and sign(metric) * (ensemble.val[metric] - val[metric]) < 0)
    if ensemble and wins:
        shares, val = ensemble.members, ensemble.val
    predicted = blended(folder, shares, "test")
    test = scores(test_y, predicted, data.scale)
    scored = {
        name: Baseline(
            val=scores(data.val_y, p["val"], data.scale), test=scores(test_y, p["test"], data.scale)
        )
        for name, p in baselines.items()
    }
    notes, interval = list(_leaks(data, Encoder.from_dict(folder.encoder()))), None
    if metric in test:
        rivals = [predicted, *([baselines["linear"]["test"]] if baselines else [])]
        draws = _resampled_scores(metric, data, rivals)
        low, high = np.quantile(draws[:, 0], [0.025, 0.975])
        interval = (float(low), float(high))
        if baselines and np.quantile(sign(metric) * (draws[:, 1] - draws[:, 0]), 0.05) <= 0:
            notes.append(
                f"The winner is no better than a linear model, "
                f"as far as {len(test_y):,} test rows can tell."
            )
    elif baselines:
        linear = scored["linear"].val[metric]
        if sign(metric) * (linear - val[metric]) <= 0.01 * abs(linear):
            notes.append("The winner is no better than a linear model.")
    return outcome.but(
        winner="ensemble" if wins else winner,
        ensemble=ensemble,
        test=test,
        interval=interval,
        baselines=scored,
        notes=notes,
    )


def _resampled_scores(metric: str, data: Dataset, rivals: list[np.ndarray]) -> np.ndarray:
    """A bootstrap of the test rows that keeps groups and copies whole: (resamples, rivals)."""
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
