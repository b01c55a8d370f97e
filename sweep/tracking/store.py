"""Opens MLflow: the SQLite store in a folder, or the server in MLFLOW_TRACKING_URI."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from sweep.model.errors import SweepError

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.store.artifact.artifact_repo import ArtifactRepository


def server() -> str | None:
    """The team's server, with no credentials, or None where the local store is used."""
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    return re.sub(r"(?<=://).*@|\?.*", "", uri).rstrip("/") if uri else None


def without_secrets(text: str) -> str:
    """For a library's error, which may quote the address that it was given."""
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    login = re.search(r"(?<=://)(.*)@", uri)
    secrets = [os.environ.get(f"MLFLOW_TRACKING_{name}", "") for name in ("PASSWORD", "TOKEN")]
    secrets += [login[1], login[1].partition(":")[2]] if login else []
    secrets += [uri.partition("?")[2]]
    for secret in filter(None, secrets):
        text = text.replace(secret, "***").replace(unquote(secret), "***")
    return text


def cannot_write(store: Path, reason: str) -> SweepError:
    """NumPy and SQLite report a full disk in ways that cannot be told from other faults."""
    return SweepError(
        f"Cannot write to {store} ({reason}). If the disk is full, free some space. "
        "Else check that the folder may be written to."
    )


def database_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix())}"


def artifact_root(store: Path) -> Path:
    return store / "artifacts"


def connect(store: Path) -> "MlflowClient":
    from mlflow import MlflowClient

    uri = os.environ.get("MLFLOW_TRACKING_URI") or database_uri(local_database(store))
    return MlflowClient(uri, uri)


def files(client: "MlflowClient", uri: str) -> "ArtifactRepository":
    """By address: the client remembers a run's folder by its id, even once the store has moved."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(uri, client.tracking_uri)


def local_database(store: Path) -> Path:
    """The store's database, ready for MLflow to open where it lies now."""
    from sweep.tracking.database import prepare

    return prepare(store)
