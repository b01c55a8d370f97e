"""The loader module of a registered model: MLflow calls it where `sweep` may be absent."""

from .predictor import Predictor


def _load_pyfunc(data_path: str) -> Predictor:
    return Predictor.load(data_path)
