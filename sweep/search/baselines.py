"""A constant and a linear model on the sweep's own split, to measure the winner against."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sweep.messages import one_line
from sweep.model.task import Regression
from sweep.surroundings import single_threaded
from sweep.tracking.store import without_autologging
from sweep.train.dataset import Dataset, sample_rows

MOST_CELLS = 1_000_000  # a linear model gains little from more rows than hold this many cells
MOST_OUTPUTS = 5_000_000  # rows times classes, which a logistic regression holds several times
FEWEST_ROWS = 2000
Predictions = dict[str, np.ndarray]  # on the `val` and `test` rows


@dataclass(frozen=True)
class Baselines:
    predictions: dict[str, Predictions] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # on each one that is missing


def fit_baselines(data: Dataset, metric: str) -> Baselines:
    predictions, notes = {}, []
    for name, fit_and_predict in (("constant", _constant), ("linear", _linear)):
        on_val, on_test = [], []
        try:
            for train, val in zip(data.train_rows, data.val_rows, strict=True):
                predicted = fit_and_predict(
                    data, metric, train, np.concatenate([val, data.test_rows])
                )
                if not np.isfinite(predicted).all():
                    raise ArithmeticError("its predictions overflow")
                on_val.append(predicted[: len(val)])
                on_test.append(predicted[len(val) :])
        except Exception as error:  # the sweep's own result must not be lost over a baseline
            notes.append(f"The {name} baseline failed, so it is left out ({one_line(error)}).")
        else:
            predictions[name] = {"val": np.concatenate(on_val), "test": np.mean(on_test, 0)}
    return Baselines(predictions, notes)


def _constant(data: Dataset, metric: str, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
    best = data.task.best_constant(data.y[train], metric)
    return np.tile(best.astype(np.float32), (len(rows), 1))


def _linear(data: Dataset, metric: str, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression, Ridge

    n_columns = data.numbers.shape[1] + data.codes.shape[1]
    most_rows = min(MOST_CELLS // n_columns, MOST_OUTPUTS // data.task.n_outputs)
    train = sample_rows(train, max(FEWEST_ROWS, most_rows))
    if np.ptp(data.y[train]) == 0:
        return _constant(data, metric, train, rows)
    # A baseline that has not quite converged is still a fair one. This is not `catch_warnings`,
    # which is unsafe on a thread; the caller's filters are put back when the verb ends.
    warnings.filterwarnings("ignore", module="sklearn|scipy")
    scale = np.nan_to_num(data.sorted_sample).std(1) + np.float32(1e-6)
    parts = np.array_split(rows, 1 + len(rows) * n_columns // MOST_CELLS)
    x, inputs = _inputs(data, scale, train), (_inputs(data, scale, part) for part in parts)
    predicted = np.zeros((len(rows), data.task.n_outputs), np.float32)
    with without_autologging(), single_threaded():
        if isinstance(data.task, Regression):
            model = Ridge().fit(x, data.y[train])
            predicted[:, 0] = np.concatenate(list(map(model.predict, inputs)))
        else:  # a rare class may be missing from these training rows
            model = LogisticRegression(max_iter=100).fit(x, data.y[train])
            predicted[:, model.classes_] = np.concatenate(list(map(model.predict_proba, inputs)))
    return predicted


def _inputs(data: Dataset, scale: np.ndarray, rows: np.ndarray) -> Any:
    """Scaled numbers with gaps at the median, then one input for each level of each category."""
    from scipy import sparse

    numbers, codes = np.nan_to_num(data.numbers[rows]) / scale, data.codes[rows]
    if not codes.shape[1]:
        return numbers
    first_inputs = np.cumsum(data.cardinalities) - data.cardinalities
    row_starts = np.arange(len(rows) + 1) * codes.shape[1]
    one_hot = sparse.csr_matrix(
        (np.ones(codes.size), (codes + first_inputs).ravel(), row_starts),
        (len(rows), data.cardinalities.sum()),
    )
    return sparse.hstack([sparse.csr_matrix(numbers), one_hot], "csr")
