"""A stored model, ready to predict with PyTorch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .answers import BasePredictor
from .network import Blend
from .storage import StoredModel, scores_in


class Predictor(BasePredictor):
    def __init__(
        self,
        stored: StoredModel,
        name: str = "",
        version: int | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        """`version` and `tags` are the registry's; the tags hold the scores."""
        super().__init__(stored)
        self.name, self.version, self.tags = name, version, dict(tags or {})
        self.module = Blend(stored, self.task)

    @classmethod
    def load(cls, folder: str | Path) -> "Predictor":
        return cls(StoredModel.load(Path(folder)), Path(folder).resolve().name)

    def predict_encoded(
        self, numbers: np.ndarray, codes: np.ndarray, tokens: np.ndarray, fold: int | None = None
    ) -> np.ndarray:
        """Of the networks that serve, or only of those that validated on `fold`."""
        return self.module.predict(numbers, codes, tokens, fold)

    @property
    def scores(self) -> dict[str, float]:
        return scores_in(self.tags)

    @property
    def title(self) -> str:
        return f"{self.name} version {self.version}" if self.version else self.name

    def __repr__(self) -> str:
        return f"<model {self.title}: {self.target.name} from {len(self.columns)} columns>"


class _Pyfunc(Predictor):
    def predict(self, rows: Any, *arguments: Any, **options: Any) -> pd.DataFrame:
        # MLflow turns a dict whose values are all lists of text into one row of lists.
        if isinstance(rows, pd.DataFrame) and len(rows) == 1:
            cells = rows.iloc[0].to_dict()
            if all(isinstance(cell, list | tuple | np.ndarray) for cell in cells.values()):
                return super().predict(cells, *arguments, **options)
        return super().predict(rows, *arguments, **options)


def _load_pyfunc(data_path: str) -> Predictor:
    """MLflow calls this, by name, in the copy of this package that a registered model carries."""
    return _Pyfunc.load(data_path)
