"""scikit-learn's gradient boosting on the sweep's rows: the rival that a network has to beat.

It is fitted when a report is written, so it takes nothing from the sweep's budget.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from sweep.model.task import Regression, above
from sweep.tracking.records import Scores
from sweep.train.cuts import Cut, decide
from sweep.train.dataset import Dataset, sample_rows

MOST_WORK = 10_000_000  # rows times columns times trees a round, which take about ten seconds
FEWEST_ROWS = 1000
ROUNDS, MOST_TREES = 100, 3000  # scikit-learn's default, and fewer rounds with many classes
MOST_LEVELS = 255  # of a category, in scikit-learn; rarer ones share the last


@dataclass(frozen=True)
class Boosting:
    predicted: np.ndarray
    scores: Scores
    is_sampled: bool  # it trained on a part of the rows only


def score_boosting(data: Dataset, metric: str, on_test: bool, cut: Cut | None = None) -> Boosting:
    """On the test rows after one fit to all the others, or else on each fold's validation rows."""
    splits = [(fold, data.train_rows[fold], rows) for fold, rows in enumerate(data.val_rows)]
    splits = [split for split in splits if len(split[2])]
    if (
        on_test
    ):  # a cut needs rows that are neither training's nor the test's, and one fold has some
        splits = [*splits[-1:] * bool(cut), (-1, data.seen_rows, data.test_rows)]
    n_columns = _inputs(data, 0, data.seen_rows[:1]).shape[1]
    n_trees = data.task.n_outputs if data.task.n_outputs > 2 else 1
    most_rows = max(FEWEST_ROWS, MOST_WORK // (n_columns * n_trees * len(splits)))
    rounds = min(ROUNDS, MOST_TREES // n_trees)
    with threadpool_limits(1, "openmp"):  # for the reason given at `single_threaded`
        parts = [
            _predict(data, metric, rounds, fold, sample_rows(train, most_rows), scored)
            for fold, train, scored in splits
        ]
    if on_test:
        predicted, truth = data.task.bounded(parts[-1]), data.truth_of["test"]
        decision = decide(data.task, cut, data.truth(splits[0][2]), parts[0])
    else:
        predicted, truth = data.task.bounded(np.concatenate(parts)), data.truth_of["val"]
        decision = decide(data.task, cut, truth, predicted)
    is_sampled = any(len(train) > most_rows for _, train, _ in splits)
    return Boosting(predicted, data.task.scores(truth, predicted, decision), is_sampled)


def _predict(
    data: Dataset, metric: str, rounds: int, fold: int, train: np.ndarray, scored: np.ndarray
) -> np.ndarray:
    x, (y, weights) = _inputs(data, fold, train), data.truth(train)
    varies = np.fmin.reduce(x) < np.fmax.reduce(x)  # scikit-learn fails on a column of gaps
    if not varies.any() or not np.ptp(y):
        return np.tile(data.task.best_constant(data.truth(train), metric), (len(scored), 1))
    options = {
        "max_iter": rounds,
        "categorical_features": (np.arange(x.shape[1]) < data.codes.shape[1])[varies],
        "early_stopping": False,  # its split of the rows fails on a class of one row
        "random_state": 0,
    }
    x, x_scored = x[:, varies], _inputs(data, fold, scored)[:, varies]
    if isinstance(data.task, Regression):
        loss = "absolute_error" if metric in ("mae", "mape") else "squared_error"
        origin = data.task.log_origin(metric)
        y = y if origin is None else np.log(above(y, origin))
        outputs = (
            HistGradientBoostingRegressor(loss, **options).fit(x, y, weights).predict(x_scored)
        )
        return (outputs if origin is None else np.exp(outputs) + origin)[:, None]
    model = HistGradientBoostingClassifier(**options).fit(x, y, weights)
    predicted = np.zeros((len(scored), data.task.n_outputs))
    predicted[:, model.classes_] = model.predict_proba(x_scored)
    return predicted


def _inputs(data: Dataset, fold: int, rows: np.ndarray) -> np.ndarray:
    """Codes, numbers and hints: all that a network gets, so that the comparison is fair.

    No row's hints know its own target, so any fold's serve for a fit to all seen rows.
    """
    hints = [data.hints[fold, rows]] if data.hints.size else []
    codes = np.minimum(data.codes[rows], MOST_LEVELS - 1)
    return np.hstack([codes, data.numbers[rows], *hints], dtype=np.float32)
