"""A constant and a linear model on the sweep's own split, to measure the winner against."""

from dataclasses import dataclass, field

import numpy as np

from sweep.messages import one_line
from sweep.model.storage import Member
from sweep.search.linear import Line, as_member, fit_line
from sweep.train.dataset import Dataset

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
    # One for all folds. Were each fold's a little different, a cut could part them by chance.
    constant = Constant(data.task.best_constant(data.truth(data.seen_rows), metric))
    predictions = {"constant": _predictions([constant] * data.n_folds, data)}
    try:
        # The final folds all have the same rows, and so the same line.
        lines = [fit_line(data, rows, metric) for rows in data.train_rows[: data.n_val_folds + 1]]
        lines += lines[-1:] * (data.n_folds - len(lines))
        linear = _predictions(lines, data)
        if not all(np.isfinite(part).all() for part in linear.values()):
            raise ArithmeticError("its predictions overflow")
    except Exception as error:  # the sweep's own result must not be lost over a baseline
        note = f"The linear baseline failed, so it is left out ({one_line(error)})."
        return Baselines(predictions, [note])
    return Baselines(predictions | {"linear": linear}, [], as_member(lines, data))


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
