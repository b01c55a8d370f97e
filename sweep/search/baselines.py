"""A constant and a linear model on the sweep's own split, to measure the winner against."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sweep.messages import one_line
from sweep.model.storage import Member
from sweep.model.task import Classification
from sweep.search.linear import Line, as_member, fit_line
from sweep.tracking.records import LINEAR
from sweep.train.dataset import Dataset, sample_rows
from sweep.train.scoring import score

MOST_TRIED_ROWS = 50_000
Predictions = dict[str, np.ndarray]  # on the `train` sample, and the `val` and `test` rows


@dataclass(frozen=True)
class Baselines:
    predictions: dict[str, Predictions] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # on each one that is missing
    linear: Member | None = None  # that baseline as a part of a model, in case no trial beats it


@dataclass(frozen=True)
class Constant:
    values: np.ndarray  # (n_outputs,)

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return np.tile(self.values.astype(np.float32), (len(rows), 1))


def fit_baselines(data: Dataset, metric: str) -> Baselines:
    predictions, notes, linear = {}, [], None
    for name, fit in (("constant", _constants), (LINEAR, _lines)):
        try:
            by_fold = fit(data, metric)
            parts = _predictions(by_fold, data)
            if not all(np.isfinite(part).all() for part in parts.values()):
                raise ArithmeticError("its predictions overflow")
            score(data, None, {"val": parts["val"]})  # a correlation, say, has none for a constant
        except Exception as error:  # the sweep's own result must not be lost over a baseline
            notes.append(f"The {name} baseline failed, so it is left out ({one_line(error)}).")
        else:
            predictions[name] = parts
            linear = as_member(by_fold, data) if name == LINEAR else None
    return Baselines(predictions, notes, linear)


def _constants(data: Dataset, metric: str) -> list[Any]:
    """One for all folds. Were each fold's a little different, a cut could part them by chance."""
    task, rows = data.task, data.seen_rows
    if task.own_scores:  # its constant is found by trying many
        rows = sample_rows(rows, MOST_TRIED_ROWS)
    values = task.best_constant(data.truth(rows), metric)
    if task.own_loss and isinstance(task, Classification):  # a line with no inputs
        from scipy.special import softmax

        from sweep.search.own_line import fit_to_own_loss

        x, weight = np.zeros((len(rows), 0)), np.zeros((0, task.n_outputs))
        _, logits = fit_to_own_loss(task, x, data.truth(rows), weight, np.log(values + 1e-9))
        values = softmax(logits)
    return [Constant(values)] * data.n_folds


def _lines(data: Dataset, metric: str) -> list[Any]:
    """The final folds all have the same rows, and so the same line."""
    lines = [fit_line(data, rows, metric) for rows in data.train_rows[: data.n_val_folds + 1]]
    return lines + lines[-1:] * (data.n_folds - len(lines))


def _predictions(by_fold: list[Constant] | list[Line], data: Dataset) -> Predictions:
    """Laid out as a trial's are."""

    def each_by_its_fold(rows_by_fold: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([by_fold[k].predict(data, r) for k, r in enumerate(rows_by_fold)])

    on_test = [model.predict(data, data.test_rows) for model in by_fold[data.first_served :]]
    parts = {
        "train": each_by_its_fold(data.train_sample_rows),
        "val": each_by_its_fold(data.val_rows),
        "test": np.mean(on_test, 0),
    }
    return {name: data.task.bounded(predicted) for name, predicted in parts.items()}
