"""Opens MLflow: the SQLite store in a folder, or what MLflow's environment variables name."""

import os
import re
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from sweep import surroundings
from sweep.messages import InputError
from sweep.tracking import database, snapshot
from sweep.tracking.folder import SweepFolder, check_name
from sweep.tracking.scratch import is_scratch

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

TRACKING, REGISTRY = "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"


def tracking_uri(store: Path) -> str | None:
    """Where runs go, with any credentials, or None for the local store."""
    return _address_in(TRACKING, store)


def registry_uri(store: Path) -> str | None:
    """Where promoted models go, with any credentials, or None for the local store."""
    return _address_in(REGISTRY if os.environ.get(REGISTRY) else TRACKING, store)


def _address_in(variable: str, store: Path) -> str | None:
    uri = "" if is_scratch(store) else os.environ.get(variable, "")
    if re.match(r"databricks(-uc)?($|:)|uc:", uri):
        raise InputError(
            f"{variable} names Databricks or Unity Catalog, which sweep cannot use: there an "
            "experiment needs a workspace folder, and a model a catalog and a schema. Unset it to "
            "use the local store, or set it to an MLflow server."
        )
    # People set the variable to the local store for the sake of MLflow's own commands.
    if uri.startswith("sqlite:///"):
        written = uri.removeprefix("sqlite:///").partition("?")[0]
        if database.path_in(store) in {
            Path(path).resolve() for path in (written, unquote(written))
        }:
            return None
    return uri or None


def server(store: Path) -> str | None:
    """The team's server, with no credentials, or None where the local store is used."""
    return without_credentials(tracking_uri(store))


def recorded_server(folder: SweepFolder) -> str | None:
    """The server that a sweep's runs went to. Version 0.1 could take the local store for one."""
    record = folder.record()
    is_sqlite = record.server and record.server.startswith("sqlite:")
    return None if is_sqlite and database.holds_sweep(folder.store, record.id) else record.server


def without_credentials(uri: str | None) -> str | None:
    return uri and re.sub(r"(?<=://).*@|\?.*", "", uri).rstrip("/")


def without_secrets(text: str) -> str:
    """For a library's error, which may quote the address that it was given."""
    secrets = [os.environ.get(f"MLFLOW_TRACKING_{name}", "") for name in ("PASSWORD", "TOKEN")]
    for uri in (os.environ.get(variable, "") for variable in (TRACKING, REGISTRY)):
        if login := re.search(r"(?<=://)(.*)@", uri):
            secrets += [login[1], login[1].partition(":")[2]]
        secrets.append(uri.partition("?")[2])
    for secret in filter(None, secrets):
        text = text.replace(secret, "***").replace(unquote(secret), "***")
    return text


def is_read_only(store: Path) -> bool:
    paths = (store, database.path_in(store))
    return any(path.exists() and not os.access(path, os.W_OK) for path in paths)


def check_writable(store: Path) -> None:
    if is_read_only(store):
        raise InputError(
            f"The store {store} is read-only, and this command must write to it. Run the command "
            "where the store can be written to, or on a copy of it."
        )


def check_ready_for_runs(store: Path) -> None:
    """Raises now what would otherwise come to light only after training. It creates nothing."""
    check_writable(store)
    if tracking_uri(store) is None and database.path_in(store).exists():
        database.prepare(store)


def local_database(store: Path) -> Path:
    """The store's database, or a copy of a read-only one, ready for MLflow to open."""
    if is_read_only(store) and database.path_in(store).exists():
        return snapshot.up_to_date(store)
    return database.prepare(store)


def connect(store: Path) -> "MlflowClient":
    """The client for runs."""
    uri = tracking_uri(store) or database.uri_of(local_database(store))
    return _client(uri, uri)


def connect_to_registry(store: Path) -> "MlflowClient":
    """The client for models. Its `tracking_uri` is that of the place that keeps their files."""
    registry = registry_uri(store) or database.uri_of(local_database(store))
    return _client(model_files_uri(store) or database.uri_of(local_database(store)), registry)


def model_files_uri(store: Path) -> str | None:
    """Who keeps the files of promoted models, or None for the local store.

    The registry does, unless it is a bare database, which leaves them where the runs are.
    """
    uri = registry_uri(store)
    return uri if uri is None or uri.startswith(("http://", "https://")) else tracking_uri(store)


def _client(tracking: str, registry: str) -> "MlflowClient":
    from mlflow import MlflowClient

    if "MLFLOW_LOGGING_LEVEL" not in os.environ:
        surroundings.quieten("mlflow")
    surroundings.on_giving_back(partial(_close_files, tracking, registry))
    return MlflowClient(tracking, registry)


def _close_files(*uris: str) -> None:
    """MLflow would keep a SQLite database open for good. It opens one again when it must.

    A process loses its locks on a file when it closes any handle to it, as in making a copy of the
    store. Another process could then remove the write-ahead log from under an open connection.
    """
    for kind in ("tracking", "model_registry"):
        module = sys.modules.get(f"mlflow.store.{kind}.sqlalchemy_store")
        if store := getattr(module, "SqlAlchemyStore", None):  # a thread may be importing it now
            for uri, engine in list(store._engine_map.items()):
                if uri in uris and uri.startswith("sqlite"):
                    engine.dispose()


def files(client: "MlflowClient", uri: str) -> "ArtifactRepository":
    """By address: the client remembers a run's folder by its id, even once the store has moved."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(uri, client.tracking_uri)


def without_autologging() -> AbstractContextManager[None]:
    """It pauses autologging on every thread, so it goes around the fits and no more."""
    if "mlflow" not in sys.modules:  # then nobody has turned it on
        return nullcontext()
    from mlflow.utils.autologging_utils import disable_autologging

    return disable_autologging()


def free_name(store: Path, name: str | None) -> None:
    """Raises if a sweep has this name. One that was deleted in MLflow is moved out of the way."""
    folder = name is not None and SweepFolder(store / "sweeps" / check_name(name, "sweep"))
    if folder and folder.exists():
        from sweep.tracking.experiment import is_deleted

        if not is_deleted(folder):
            raise folder.name_taken()
        folder.set_aside()
