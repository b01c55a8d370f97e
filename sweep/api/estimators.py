"""`Regressor` and `Classifier`: a whole sweep as a scikit-learn estimator's `fit`."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from optuna.samplers import BaseSampler
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from sweep.api import options
from sweep.api.estimator_tables import (
    add_column,
    as_frame,
    as_labels,
    as_weights,
    plain_numbers,
    with_names,
)
from sweep.api.result import SweepResult
from sweep.api.sweeps import Stopped, run
from sweep.columns.dialect import NO_DIALECT
from sweep.columns.options import ReadOptions
from sweep.messages import InputError, counted, quoted
from sweep.model.predictor import Predictor
from sweep.search.space_file import Settings, SpaceSource
from sweep.surroundings import borrowed
from sweep.tracking.folder import SweepFolder
from sweep.tracking.scratch import scratch_store

Column = str | int  # a name, or a position from 0
Columns = Column | Sequence[Column]
_READING_OPTIONS = [field.name for field in fields(ReadOptions)]
_NOT_COLUMNS = ("positive", "shuffle", "missing")  # among those
_FEWEST_ROWS = 16  # below this, the library that multiplies matrices adds up in another order


class SteadyPredictor(Predictor):
    """Gives a row the same digits alone as among others, which scikit-learn expects."""

    def predict_encoded(
        self, numbers: np.ndarray, codes: np.ndarray, tokens: np.ndarray, fold: int | None = None
    ) -> np.ndarray:
        n_rows = len(numbers)
        if 0 < n_rows < _FEWEST_ROWS:
            repeated = np.arange(_FEWEST_ROWS) % n_rows
            numbers, codes, tokens = numbers[repeated], codes[repeated], tokens[repeated]
        return super().predict_encoded(numbers, codes, tokens, fold)[:n_rows]


# A dataclass, so that each parameter is written once. Its `__init__` only stores them, as
# scikit-learn asks.
@dataclass(kw_only=True, eq=False, repr=False)
class SweepEstimator(BaseEstimator):
    """The options of `sweep.run`. Only `jobs`, `test_size` and `quiet` have other defaults."""

    name: str | None = None
    time: str | float | None = None
    trials: int | None = None
    space: SpaceSource = "default"
    set: Settings = ()
    model: str | Callable[..., Any] | None = None
    loss: str | Callable[..., Any] | None = None
    metric: str | Callable[..., Any] | None = None
    sampler: str | BaseSampler = "tpe"
    max_weights: int | None = None
    tag: options.Tags = ()
    note: str = ""
    seed: int = 0
    jobs: int | None = 1  # as in scikit-learn, where `n_jobs` of the caller fills the cores
    device: str = "auto"
    cluster: str | None = None
    folds: int | None = None
    test_size: float | None = 0.0  # the caller holds out the test rows
    prune: bool = True
    ensemble: bool = True
    store: str | Path | None = None
    quiet: bool = True

    drop: Columns = ()
    weight: Column | None = None
    group_by: Column | None = None
    order_by: Column | None = None
    shuffle: bool = False
    number: Columns = ()
    category: Columns = ()
    date: Columns = ()
    text: Columns = ()
    exact: Columns = ()
    missing: str | Sequence[str] = ()
    decimal_comma: Columns = ()
    decimal_point: Columns = ()
    day_first: Columns = ()
    month_first: Columns = ()

    # For `check_estimator` and `parametrize_with_checks`.
    expected_failed_checks: ClassVar[dict[str, str]] = {
        "check_sample_weight_equivalence_on_dense_data": (
            "A weight of 2 counts twice in the loss, but a row that is there twice also changes "
            "the folds and the batches, so the two do not give the same digits."
        )
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run a sweep, and keep its winner. `X` is an array, a list of rows or a DataFrame."""
        for fitted in ("model_", "leaderboard_", "_folder_path"):
            self.__dict__.pop(fitted, None)  # or a fit that fails would leave the last one's model
        frame = as_frame(self, X, is_fitting=True)
        target_name = y.name if isinstance(getattr(y, "name", None), str) else "y"
        y = self._checked_y(y)
        weights = None if sample_weight is None else as_weights(sample_weight, len(frame))
        check_consistent_length(frame, y, weights)
        self._check_varies(y if weights is None else y[weights > 0])

        reading = self._reading(frame)
        reading = self._add_target(frame, target_name, y, reading)
        if weights is not None:
            if self.weight is not None:
                raise InputError("Both `weight` and `sample_weight` weight the rows. Keep one.")
            reading = replace(reading, weight=add_column(frame, "sample_weight", weights))
        self._sweep(frame, reading)
        return self

    def _checked_y(self, y: Any) -> np.ndarray:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        # scikit-learn would make floats of a Series of nullable booleans or whole numbers.
        y = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
        if y.dtype == object:  # which is what pandas makes of many columns of numbers too
            y = pd.Series(y, dtype=object).infer_objects().to_numpy()
        if (is_gap := pd.isna(y)).any():
            raise InputError(f"y has no value at position {is_gap.argmax()}. Leave out such rows.")
        return y

    def _check_varies(self, y: np.ndarray) -> None:
        if (y == y[0]).all():
            raise InputError(
                f"y has only one {'class' if is_classifier(self) else 'value'}, {quoted(y[0])}, in "
                f"the {counted(len(y), 'sample')} that count, so there is nothing to learn."
            )

    def _reading(self, frame: pd.DataFrame) -> ReadOptions:
        given = {name: getattr(self, name) for name in _READING_OPTIONS if hasattr(self, name)}
        for name in given.keys() - _NOT_COLUMNS:
            given[name] = with_names(given[name], frame.columns)
        reading = ReadOptions(**given)
        if hasattr(self, "feature_names_in_"):
            return reading
        # Neither the columns of an array nor the order of its rows has a meaning to guess at.
        numbers = [*reading.number, *plain_numbers(frame, reading)]
        return replace(reading, number=numbers, shuffle=reading.shuffle or reading.order_by is None)

    @abstractmethod
    def _add_target(
        self, frame: pd.DataFrame, name: str, y: np.ndarray, reading: ReadOptions
    ) -> ReadOptions:
        """Puts `y` in the frame, and gives the options that say how to read it."""

    def _sweep(self, frame: pd.DataFrame, reading: ReadOptions) -> None:
        chosen = {
            field.name: getattr(self, field.name)
            for field in fields(self)
            if field.name not in _READING_OPTIONS
        }
        chosen |= {name: value for name, value in vars(reading).items() if value not in (None, ())}
        is_kept = bool(self.store)
        with borrowed(), nullcontext(self.store) if is_kept else scratch_store() as store:
            chosen["store"] = store
            try:
                result = run(frame, **chosen)
            except Stopped:
                if is_kept:
                    raise
                raise KeyboardInterrupt from None  # `Stopped` says that the trials are kept
            self.model_ = SteadyPredictor(result.model.stored)
            self.leaderboard_ = result.leaderboard
        self._folder_path = result.folder.path if is_kept else None

    @property
    def result_(self) -> SweepResult:
        """The sweep, as `sweep.run` gives it. Only with a `store`."""
        check_is_fitted(self)
        if self._folder_path is None:
            raise AttributeError("The sweep was not kept. For a result_, fit with a `store`.")
        return SweepResult(SweepFolder(self._folder_path))

    def _answers(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return self.model_.predict(as_frame(self, X, is_fitting=False))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.non_deterministic = self.time is not None or self.trials is None
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The model goes as its arrays and specs, with no torch module."""
        state = super().__getstate__()
        return state | {"model_": self.model_.stored} if "model_" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "model_" in state:
            self.model_ = SteadyPredictor(state["model_"])


class Regressor(RegressorMixin, SweepEstimator):
    """Finds the best network for amounts. It takes the options of `sweep.run`.

    `fit` sets `model_`, `leaderboard_`, `n_features_in_` and, for a DataFrame, `feature_names_in_`.
    It leaves no file behind, unless there is a `store`, and then `result_` is the sweep.
    """

    def _checked_y(self, y: Any) -> np.ndarray:
        return check_array(super()._checked_y(y), dtype=np.float64, ensure_2d=False, input_name="y")

    def _add_target(
        self, frame: pd.DataFrame, name: str, y: np.ndarray, reading: ReadOptions
    ) -> ReadOptions:
        name = add_column(frame, name, y)
        return replace(reading, target=name, task="regression", number=[*reading.number, name])

    def predict(self, X: Any) -> np.ndarray:
        return self._answers(X)["prediction"].to_numpy(np.float64, copy=True)


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, SweepEstimator):
    """Finds the best network for classes. It takes the options of `sweep.run`.

    `fit` sets `classes_`, and all that a `Regressor`'s does.
    """

    positive: Any = None
    threshold: str | float | None = None

    def _checked_y(self, y: Any) -> np.ndarray:
        y = super()._checked_y(y)
        check_classification_targets(y)
        return y

    def _add_target(
        self, frame: pd.DataFrame, name: str, y: np.ndarray, reading: ReadOptions
    ) -> ReadOptions:
        self.classes_, places = np.unique(y, return_inverse=True)
        name = add_column(frame, name, places)
        missing = reading.choices(list(frame.columns))[name].missing
        self._labels, option = as_labels(self.classes_, missing)
        frame[name] = self._labels[places]
        positive = reading.positive
        if self.positive is not None and self.positive in self.classes_.tolist():
            positive = self._labels[self.classes_.tolist().index(self.positive)]
        as_classes: dict[str, Any] = {option: [*getattr(reading, option), name]}
        return replace(reading, target=name, task="multiclass", positive=positive, **as_classes)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class, by the `threshold` if there is one."""
        labels = self._answers(X)["prediction"]
        return self.classes_[pd.Index(self._in_our_order(self.model_.classes)).get_indexer(labels)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability: (rows, classes), in the order of `classes_`."""
        probabilities = self._answers(X).drop(columns="prediction")
        return probabilities[self._in_our_order(probabilities.columns)].to_numpy(
            np.float32, copy=True
        )

    def _in_our_order(self, for_each_class: Sequence[Any]) -> list[Any]:
        """From the model's order of classes, where "a" is before "B", to that of `classes_`."""
        labels = pd.DataFrame({self.model_.target.name: self._labels})
        places, _ = self.model_.encoder.encode_target(labels, NO_DIALECT)
        return [for_each_class[place] for place in places]
