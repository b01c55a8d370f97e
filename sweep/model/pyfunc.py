"""The loader module of a registered model: MLflow calls it where `sweep` may be absent."""

from typing import Any

import numpy as np
import pandas as pd

from .predictor import Predictor


class _Pyfunc(Predictor):
    def predict(self, rows: Any) -> pd.DataFrame:
        # MLflow turns a dict whose values are all lists of text into one row of lists.
        if isinstance(rows, pd.DataFrame) and len(rows) == 1:
            cells = rows.iloc[0].to_dict()
            if all(isinstance(cell, list | tuple | np.ndarray) for cell in cells.values()):
                return super().predict(cells)
        return super().predict(rows)


def _load_pyfunc(data_path: str) -> Predictor:
    return _Pyfunc.load(data_path)
