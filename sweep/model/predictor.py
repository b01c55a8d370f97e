"""A stored model, ready to predict with PyTorch."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from .answers import Answerer
from .blend import Blend
from .storage import StoredModel, scores_in


class Predictor(Answerer):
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
        self.module = Blend(stored.members)

    @classmethod
    def load(cls, folder: str | Path) -> "Predictor":
        return cls(StoredModel.load(Path(folder)), Path(folder).resolve().name)

    def outputs(
        self, numbers: np.ndarray, codes: np.ndarray, fold: int | None = None
    ) -> np.ndarray:
        """Of all folds' networks, or only of those that validated on `fold`."""
        outputs = np.empty((len(numbers), len(self.classes) or 1), np.float32)
        with torch.inference_mode():
            for start in range(0, len(numbers), self.module.rows_per_pass):
                rows = slice(start, start + self.module.rows_per_pass)
                inputs = torch.from_numpy(numbers[rows]), torch.from_numpy(codes[rows])
                outputs[rows] = self.module.forward(*inputs, fold).numpy()
        return outputs

    @property
    def scores(self) -> dict[str, float]:
        return scores_in(self.tags)

    @property
    def title(self) -> str:
        return f"{self.name} version {self.version}" if self.version else self.name

    def __repr__(self) -> str:
        return f"<model {self.title}: {self.target.name} from {len(self.columns)} columns>"
