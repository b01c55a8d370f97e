"""Opens MLflow: the SQLite store in a folder, or the server in MLFLOW_TRACKING_URI."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from filelock import FileLock

if TYPE_CHECKING:
    from mlflow import MlflowClient


def server() -> str | None:
    """The team's server, with no credentials, or None where the local store is used."""
    if not (uri := os.environ.get("MLFLOW_TRACKING_URI")):
        return None
    parts = urlsplit(uri)
    if "@" not in parts.netloc and not parts.query:
        return uri.rstrip("/")
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl().rstrip("/")


def database_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix())}"


def artifact_root(store: Path) -> Path:
    return store / "artifacts"


def connect(store: Path) -> "MlflowClient":
    from mlflow import MlflowClient

    uri = os.environ.get("MLFLOW_TRACKING_URI") or database_uri(local_database(store))
    return MlflowClient(uri, uri)


def local_database(store: Path) -> Path:
    """The store's database, made if need be. A half-made one never opens, hence the draft."""
    path, draft = store / "mlflow.db", store / ".mlflow.db.part"
    if path.exists():
        return path
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    store.mkdir(parents=True, exist_ok=True)
    with FileLock(store / ".lock"):
        if not path.exists():
            for leftover in store.glob(f"{draft.name}*"):
                leftover.unlink()
            SqlAlchemyStore(database_uri(draft), artifact_root(store).as_uri()).engine.dispose()
            with closing(sqlite3.connect(draft)) as database:
                database.execute("PRAGMA journal_mode=WAL")  # so that the UI never blocks a write
            draft.replace(path)
    return path
