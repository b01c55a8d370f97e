"""Raw rows in, answers out. Every way to predict goes through this class."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..columns.dialect import NO_DIALECT, Dialect
from ..columns.encoder import Encoder, Parsed
from ..messages import InputError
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

    def predict(self, rows: Any, dialect: Dialect = NO_DIALECT) -> "pd.DataFrame":
        """`prediction`, then `probability_<class>` for each class, on the index of `rows`.

        `rows` is a DataFrame, one row as a dict, a list of those, or a dict of columns.
        """
        import pandas as pd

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
        return self.answers(parsed, rows.index if isinstance(rows, pd.DataFrame) else None)

    def answers(self, parsed: Parsed, index: Any = None) -> "pd.DataFrame":
        import pandas as pd

        predicted = self.predict_encoded(*self.encoder.encode(parsed.values))
        named = dict(zip(self.task.answer_columns, self.task.answers(predicted), strict=True))
        return pd.DataFrame(named, index=index).infer_objects()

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
