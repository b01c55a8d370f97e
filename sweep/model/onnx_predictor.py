"""An exported model, ready to predict with ONNX Runtime. It needs no PyTorch."""

from pathlib import Path

import numpy as np
import onnxruntime

from .answers import BasePredictor
from .storage import StoredModel

GRAPH = "model.onnx"
_ROWS_PER_PASS = 256


class OnnxPredictor(BasePredictor):
    def __init__(self, folder: Path) -> None:
        super().__init__(StoredModel.load(folder))
        self.session = onnxruntime.InferenceSession(folder / GRAPH)

    def predict_encoded(
        self, numbers: np.ndarray, codes: np.ndarray, tokens: np.ndarray
    ) -> np.ndarray:
        outputs = np.empty((len(numbers), self.task.n_outputs), np.float32)
        arrays = {"numbers": numbers, "codes": codes, "tokens": tokens}
        for start in range(0, len(numbers), _ROWS_PER_PASS):
            rows = slice(start, start + _ROWS_PER_PASS)
            feed = {name: array[rows] for name, array in arrays.items() if array.shape[1]}
            outputs[rows] = self.session.run(["outputs"], feed)[0]
        return outputs
