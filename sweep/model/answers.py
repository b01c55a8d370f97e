"""Raw rows in, answers out. Every way to predict goes through this class."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .encoder import Encoder
from .errors import InputError
from .storage import StoredModel

if TYPE_CHECKING:
    import pandas as pd


class DataWarning(UserWarning):
    """A row got an answer, but it is unlike the rows that the model was trained on."""


class Answerer(ABC):
    """All of predicting but the networks, which PyTorch or ONNX Runtime runs."""

    def __init__(self, stored: StoredModel) -> None:
        self.stored, self.encoder = stored, Encoder.from_dict(stored.encoder)
        self.target, self.classes = self.encoder.target, list(self.encoder.target.classes)
        self.columns = [column.name for column in self.encoder.columns]
        self.output_columns = ["prediction", *(f"probability_{label}" for label in self.classes)]

    def predict(self, rows: Any) -> "pd.DataFrame":
        """`prediction`, then `probability_<class>` for each class, on the index of `rows`.

        `rows` is a DataFrame, one row as a dict, a list of those, or a dict of columns.
        """
        import pandas as pd

        if isinstance(rows, Mapping | pd.Series):
            rows = rows_of(dict(rows))
        if isinstance(rows, pd.DataFrame):
            encoded, index = self.encoder.encode_frame(rows), rows.index
        elif isinstance(rows, list | tuple):
            encoded, index = self.encoder.encode_rows(rows), None
        else:
            raise InputError(
                f"The rows are a {type(rows).__name__}, which has no column names. Give a pandas "
                "DataFrame, a dict, or a list of dicts."
            )
        for message in encoded.warnings:
            warnings.warn(message, DataWarning, stacklevel=2)
        return self.frame(self.outputs(encoded.numbers, encoded.codes), index)

    @abstractmethod
    def outputs(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The standardised target (rows, 1), or probabilities (rows, classes), in float32."""

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        """In the target's units, or its labels."""
        if self.classes:
            return np.array(self.classes, object)[outputs.argmax(1)]
        # Undoing a log can overflow on a wild row, and JSON has no infinity.
        finite = np.minimum(outputs[:, 0], np.finfo(np.float32).max, dtype=np.float64)
        return finite * self.target.scale + self.target.mean

    def frame(self, outputs: np.ndarray, index: Any = None) -> "pd.DataFrame":
        import pandas as pd

        columns = [self.predictions(outputs), *(outputs.T.astype(float) if self.classes else ())]
        named = dict(zip(self.output_columns, columns, strict=True))
        return pd.DataFrame(named, index=index).infer_objects()

    def example_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The module's inputs for the row of medians and modes."""
        encoded = self.encoder.encode_rows([self.encoder.example])
        return encoded.numbers, encoded.codes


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
