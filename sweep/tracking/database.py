"""The local store's SQLite file: makes it, and readies it for MLflow each time it is opened."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import psutil
from filelock import FileLock

from sweep.messages import SweepError
from sweep.tracking import locations, schema
from sweep.tracking.disk import cannot_write, is_disk_fault, write_whole

_NETWORKED = ("nfs", "cifs", "smb", "afs", "lustre", "gpfs", "beegfs", "ceph", "9p", "fuse.")


def path_in(store: Path) -> Path:
    return store / "mlflow.db"


def uri_of(path: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=path.as_posix()).render_as_string()


def connection(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=60, check_same_thread=False)


def prepare(store: Path) -> Path:
    path = path_in(store)
    with explaining_errors(store):
        store.mkdir(parents=True, exist_ok=True)
        with FileLock(store / ".lock"):
            if not path.exists():
                for leftover in store.glob(f"{path.name}-*"):
                    leftover.unlink()
                write_whole(path, _empty_database())
            schema.upgrade(path)
            with closing(connection(path)) as database:
                # With WAL the UI never blocks a write, but it needs memory that all users share.
                mode = "delete" if is_networked(store) else "wal"
                if database.execute("PRAGMA journal_mode").fetchone() != (mode,):
                    database.execute(f"PRAGMA journal_mode={mode}")
                locations.relocate(database, store)
                locations.move_versions_out_of_runs(database, store)
    return path


@contextmanager
def explaining_errors(store: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.DatabaseError) as error:
        if isinstance(error, OSError) or is_disk_fault(error):
            raise cannot_write(store, str(error)) from error
        if error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise SweepError(
                f"Another program keeps {path_in(store)} locked. Try again once it has ended."
            ) from error
        raise SweepError(
            f"{path_in(store)} is damaged ({error}). Restore the store from a copy."
        ) from error


def holds_sweep(store: Path, sweep_id: str) -> bool:
    query = "SELECT 1 FROM experiment_tags WHERE key = 'sweep.id' AND value = ?"
    with suppress(sqlite3.Error):
        if path_in(store).exists():
            with closing(connection(path_in(store))) as database:
                return bool(database.execute(query, [sweep_id]).fetchone())
    return False


def is_networked(folder: Path) -> bool:
    mounts = [m for m in psutil.disk_partitions(all=True) if folder.is_relative_to(m.mountpoint)]
    nearest = sorted(mounts, key=lambda mount: len(mount.mountpoint))[-1:]
    return any(mount.fstype.lower().startswith(_NETWORKED) for mount in nearest)


def _empty_database() -> bytes:
    """MLflow takes a second to make one, so the user's cache keeps a copy."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "tabsweep"
    kept = cache / f"empty-mlflow-{version('mlflow')}.db"
    with suppress(OSError):
        return kept.read_bytes()
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory() as scratch:
        path = path_in(Path(scratch))
        artifacts = locations.artifact_root(path.parent)
        SqlAlchemyStore(uri_of(path), artifacts.as_uri()).engine.dispose()
        schema.upgrade(path)
        content = path.read_bytes()
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"):
            write_whole(kept, content)
    return content
