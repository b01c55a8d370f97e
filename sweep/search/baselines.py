"""A constant and a linear model on the sweep's own split, to measure the winner against."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sweep.tracking.autolog import without_autologging
from sweep.train.dataset import Dataset, spread
from sweep.train.threads import single_threaded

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
    constant = _median if metric == "mae" else _mean  # whichever has the least of that error
    for name, fit_and_predict in (("constant", constant), ("linear", _linear)):
        on_val, on_test = [], []
        try:
            for train, val in zip(data.train_rows, data.val_rows, strict=True):
                predicted = fit_and_predict(data, train, np.concatenate([val, data.test_rows]))
                if not np.isfinite(predicted).all():
                    raise ArithmeticError("its predictions overflow")
                on_val.append(predicted[: len(val)])
                on_test.append(predicted[len(val) :])
        except Exception as error:  # the sweep's own result must not be lost over a baseline
            cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
            notes.append(
                f"The {name} baseline failed, so there is no comparison with it ({cause})."
            )
        else:
            predictions[name] = {"val": np.concatenate(on_val), "test": np.mean(on_test, 0)}
    return Baselines(predictions, notes)


def _median(data: Dataset, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.full((len(rows), 1), np.median(data.y[train]), np.float32)


def _mean(data: Dataset, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
    y = data.y[train]
    if data.n_outputs == 1:
        mean = y.mean(keepdims=True)
    else:
        mean = np.bincount(y, minlength=data.n_outputs) / len(y)
    return np.tile(mean.astype(np.float32), (len(rows), 1))


def _linear(data: Dataset, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression, Ridge

    n_columns = data.numbers.shape[1] + data.codes.shape[1]
    most_rows = min(MOST_CELLS // n_columns, MOST_OUTPUTS // data.n_outputs)
    train = spread(train, max(FEWEST_ROWS, most_rows))
    if np.ptp(data.y[train]) == 0:
        return _mean(data, train, rows)
    # Not `catch_warnings`, which is unsafe on a thread. The caller's filters are put back later.
    warnings.filterwarnings("ignore", module="sklearn|scipy")
    scale = np.nan_to_num(data.sorted_sample).std(1) + np.float32(1e-6)
    parts = np.array_split(rows, 1 + len(rows) * n_columns // MOST_CELLS)
    model = Ridge() if data.n_outputs == 1 else LogisticRegression(max_iter=100)
    with without_autologging(), single_threaded():
        model.fit(_inputs(data, scale, train), data.y[train])
        predict = model.predict if data.n_outputs == 1 else model.predict_proba
        outputs = np.concatenate([predict(_inputs(data, scale, part)) for part in parts])
    if data.n_outputs == 1:
        return outputs.astype(np.float32)[:, None]
    predicted = np.zeros((len(rows), data.n_outputs), np.float32)
    predicted[:, model.classes_] = outputs  # a rare class may be missing from these training rows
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
