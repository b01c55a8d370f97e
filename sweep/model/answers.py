"""Raw rows in, answers out. Every way to predict goes through this class."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..columns.dialect import NO_DIALECT, Dialect
from ..columns.encoder import Encoded, Encoder, Parsed
from ..messages import InputError
from . import intervals
from .storage import StoredModel
from .task import task_of

if TYPE_CHECKING:
    import pandas as pd


class DataWarning(UserWarning):
    """A row got an answer, but it is unlike the rows that the model was trained on."""


class BasePredictor(ABC):
    """All of predicting but the networks, which PyTorch or ONNX Runtime runs."""

    def __init__(self, stored: StoredModel) -> None:
        self.stored, self.encoder = stored, Encoder.from_dict(stored.encoder)
        self.target, self.task = self.encoder.target, task_of(self.encoder.target)
        self.classes = list(self.target.classes)
        self.columns = [column.name for column in self.encoder.columns]
        self.intervals = None
        if stored.intervals:
            self.intervals = intervals.Intervals.from_tensors(stored.intervals)

    @property
    def positive(self) -> Any:
        """Of two classes, the one that is looked for. Otherwise None."""
        return None if self.target.positive is None else self.classes[self.target.positive]

    @property
    def threshold(self) -> float | None:
        """The probability of the positive class from which a row gets it."""
        return None if self.target.positive is None else self.stored.decision.flags_from

    def predict(
        self, rows: Any, dialect: Dialect = NO_DIALECT, *, interval: float | None = None
    ) -> "pd.DataFrame":
        """`prediction`, then `probability_<class>` for each class, on the index of `rows`.

        `rows` is a DataFrame, one row as a dict, a list of those, or a dict of columns. For
        amounts, `interval=0.9` adds the bounds that hold 90% of the true ones.
        """
        import pandas as pd

        level = self.checked_level(interval)
        if isinstance(rows, Mapping | pd.Series):
            rows = rows_of(dict(rows))
        if not isinstance(rows, pd.DataFrame | list | tuple):
            raise InputError(
                f"The rows are a {type(rows).__name__}, which has no column names. Give a pandas "
                "DataFrame, a dict, or a list of dicts."
            )
        parsed = self.encoder.parse(rows, dialect)
        for message in parsed.warnings:
            warnings.warn(message, DataWarning, stacklevel=2)
        return self.answers(parsed, rows.index if isinstance(rows, pd.DataFrame) else None, level)

    def answers(
        self, parsed: Parsed, index: Any = None, level: float | None = None
    ) -> "pd.DataFrame":
        import pandas as pd

        encoded = self.encoder.encode(parsed.values)
        columns = self.answer_columns(encoded, self.predict_encoded(*encoded), level)
        return pd.DataFrame(columns, index=index).infer_objects()

    def answer_columns(
        self, encoded: Encoded, predicted: np.ndarray, level: float | None = None
    ) -> dict[str, np.ndarray]:
        """By name. `level` must have passed `checked_level`."""
        columns = self.task.named_answers(predicted, self.stored.decision)
        if level is not None:
            assert self.intervals
            bounds = self.intervals.bounds(level, predicted, encoded.numbers, encoded.codes)
            for name, bound in zip(intervals.COLUMNS, bounds, strict=True):
                [columns[name]] = self.task.answers(bound)
        return columns

    def checked_level(self, interval: Any) -> float | None:
        """The level of the interval that a caller asked for, if this model can give it."""
        if interval is None:
            return None
        level = intervals.parse_level(interval)
        if self.classes:
            raise InputError(
                "An interval is for amounts, and this model predicts classes. Leave it out: the "
                "probabilities say how sure each answer is."
            )
        if self.intervals is None:
            raise InputError(
                "This model has no intervals: its table had no rows to spare for validation, or it "
                "was promoted by version 0.1.0. Sweep a larger table, or promote the sweep again "
                "under another name, with --as."
            )
        self.intervals.check(level)
        return level

    @abstractmethod
    def predict_encoded(
        self, numbers: np.ndarray, codes: np.ndarray, tokens: np.ndarray
    ) -> np.ndarray:
        """The task's predicted values for encoded rows: (rows, n_outputs), in float32."""


def rows_of(columns: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The rows in a dict that is either one row, or a list of cells for each column."""
    cells = list(columns.values())
    if not cells or not all(
        isinstance(c, list | tuple) or getattr(c, "ndim", 0) == 1 for c in cells
    ):
        return [columns]
    if len(lengths := {len(column) for column in cells}) > 1:
        raise InputError(
            f"The columns have from {min(lengths):,} to {max(lengths):,} cells. "
            "Give each the same number."
        )
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
