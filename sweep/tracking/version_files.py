"""A registered version's files: an MLflow model, in a place that outlives its run."""

import tempfile
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.entities import LoggedModel
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from sweep.model.answers import BasePredictor
from sweep.serving.export.runtime import copy_runtime, requirements
from sweep.tracking import locations, naming
from sweep.tracking import store as stores


@dataclass(frozen=True)
class Place:
    uri: str
    model_id: str | None = None  # of the logged model that a server keeps the files under


def put(client: MlflowClient, store: Path, name: str, run_id: str | None, folder: Path) -> Place:
    """Uploads `folder` to a new place, for a version of the model `name`."""
    if stores.model_files_uri(store) is None:
        place = Place(locations.version_folder(store, uuid.uuid4().hex).as_uri())
    else:
        logged = _new_logged_model(client, name, run_id)
        place = Place(logged.artifact_location, logged.model_id)
    stores.files(client, place.uri).log_artifacts(str(folder))
    if place.model_id:
        client.finalize_logged_model(place.model_id, "READY")
    return place


def _new_logged_model(client: MlflowClient, name: str, run_id: str | None) -> LoggedModel:
    """A server registers only files of a run or of a logged model, and a run may be deleted.

    `mlflow gc` spares a logged model that a version uses, and the experiment that holds it. That
    is an experiment apart, so that a sweep's can still be deleted for good.
    """
    tags = {
        "sweep.versions_of": name,
        "mlflow.note.content": "Holds the files of a registered model's versions. Keep it.",
    }
    for experiment_id in naming.experiments_named(client, f"{name} (model files)", tags):
        try:
            return client.create_logged_model(experiment_id, "model", source_run_id=run_id)
        except MlflowException as error:
            if error.error_code != "PERMISSION_DENIED":
                raise
            refusal = error
    raise refusal


@contextmanager
def as_mlflow_model(model: BasePredictor, run_id: str) -> Iterator[Path]:
    """A temporary folder with a pyfunc model that holds no pickle and does not need `sweep`."""
    # MLflow's own types refuse 7 where training had 7.0, or a null, so the encoder does the checks.
    inputs = Schema([ColSpec(AnyType(), name) for name in model.columns])
    prediction, *others = model.task.answer_columns
    first = ColSpec(AnyType() if model.classes else "double", prediction)
    outputs = Schema([first, *(ColSpec("double", name) for name in others)])
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        model.stored.save(scratch / "model")
        package = copy_runtime(scratch)
        # MLflow warns that it has no example row. Given one, it would import the copy to run it.
        with warnings.catch_warnings(action="ignore"):
            mlflow.pyfunc.save_model(
                str(scratch / "pyfunc"),
                loader_module=f"{package}.model.predictor",
                data_path=str(scratch / "model"),
                code_paths=[str(scratch / package)],
                mlflow_model=Model(run_id=run_id),
                signature=ModelSignature(inputs, outputs),
                pip_requirements=requirements("mlflow", "torch"),
            )
        yield scratch / "pyfunc"
