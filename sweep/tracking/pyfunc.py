"""Wraps a stored model as an MLflow model, with no pickle and no need for `sweep`."""

import tempfile
import warnings
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from sweep.model.predictor import Predictor
from sweep.serving.runtime import copy_runtime, requirements


def save_pyfunc(model: Predictor, run_id: str, folder: Path) -> None:
    # MLflow's own types refuse 7 where training had 7.0, or a null, so the encoder does the checks.
    inputs = Schema([ColSpec(AnyType(), name) for name in model.columns])
    answer = ColSpec(AnyType() if model.classes else "double", "prediction")
    outputs = Schema([answer, *(ColSpec("double", name) for name in model.output_columns[1:])])
    # MLflow asks for an example, which it would then import the model's code to run.
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        scratch = Path(name)
        model.stored.save(scratch / "model")
        package = copy_runtime(scratch)
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=f"{package}.pyfunc",
            data_path=str(scratch / "model"),
            code_paths=[str(scratch / package)],
            mlflow_model=Model(run_id=run_id),
            signature=ModelSignature(inputs, outputs),
            pip_requirements=requirements("mlflow", "torch"),
        )
