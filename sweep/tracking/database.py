"""The local store's SQLite file: makes it, keeps it right after a move, and writes trials fast."""

import math
import os
import sqlite3
import sys
import tempfile
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from zlib import crc32

import psutil
from filelock import FileLock

from sweep.tracking.folder import write_whole
from sweep.tracking.runs import Run
from sweep.tracking.store import artifact_root, database_uri

# Every column in which MLflow keeps an absolute path.
_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)
_NETWORKED = ("nfs", "cifs", "smb", "afs", "lustre", "gpfs", "beegfs", "ceph", "9p", "fuse.")


def connection(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=60, check_same_thread=False)


def prepare(store: Path) -> Path:
    path = store / "mlflow.db"
    store.mkdir(parents=True, exist_ok=True)
    if path.exists() and not os.access(store, os.W_OK):
        return path  # mounted read-only, for serving
    with FileLock(store / ".lock"):
        if not path.exists():
            for leftover in store.glob(f"{path.name}-*"):
                leftover.unlink()
            write_whole(path, _empty_database())
        with closing(connection(path)) as database:
            # With WAL the UI never blocks a write, but it needs memory that all users share.
            mode = "delete" if is_networked(store) else "wal"
            if database.execute("PRAGMA journal_mode").fetchone() != (mode,):
                database.execute(f"PRAGMA journal_mode={mode}")
            if database.execute("PRAGMA user_version").fetchone() != (_mlflow_mark(),):
                _upgrade(database, path)
            _relocate(database, artifact_root(store).as_uri())
    return path


def is_networked(folder: Path) -> bool:
    mounts = [m for m in psutil.disk_partitions(all=True) if folder.is_relative_to(m.mountpoint)]
    nearest = sorted(mounts, key=lambda mount: len(mount.mountpoint))[-1:]
    return any(mount.fstype.lower().startswith(_NETWORKED) for mount in nearest)


def _mlflow_mark() -> int:
    return crc32(version("mlflow").encode()) >> 1


def _empty_database() -> bytes:
    """MLflow takes a second to make one, so the user's cache keeps a copy."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "tabsweep"
    kept = cache / f"mlflow-{version('mlflow')}.db"
    with suppress(OSError):
        return kept.read_bytes()
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "mlflow.db")
        SqlAlchemyStore(database_uri(path), artifact_root(path.parent).as_uri()).engine.dispose()
        with closing(connection(path)) as database:
            database.execute(f"PRAGMA user_version={_mlflow_mark()}")
        content = path.read_bytes()
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"):
            write_whole(kept, content)
    return content


def _upgrade(database: sqlite3.Connection, path: Path) -> None:
    """Another release of MLflow wrote it. A copy is migrated, since a migration is not atomic."""
    from mlflow.store.db import utils

    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".upgrade") as scratch:
        draft = Path(scratch, path.name)
        with closing(connection(draft)) as copy:
            database.backup(copy)
            engine = utils.create_sqlalchemy_engine(database_uri(draft))
            before = utils._get_schema_version(engine)
            utils._upgrade_db(engine)
            if utils._get_schema_version(engine) != before:
                copy.backup(database)
            engine.dispose()
    database.execute(f"PRAGMA user_version={_mlflow_mark()}")


def _relocate(database: sqlite3.Connection, root: str) -> None:
    """Point the paths of a store that was moved or copied at its own artifacts."""
    ours = database.execute(
        "SELECT artifact_location FROM experiments WHERE experiment_id = 0 OR experiment_id IN "
        "(SELECT experiment_id FROM experiment_tags WHERE key = 'sweep.id')"
    )
    roots = {location.rpartition("/")[0] for (location,) in ours}
    with database:
        for old in roots - {root}:
            if not (old.startswith("file:") and old.endswith("/artifacts")):
                continue  # MLflow's own tools made this database, with a layout of theirs
            for table, column in _PATHS:
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": f"{old}/", "new": f"{root}/"},
                )


def insert_run(
    database: sqlite3.Connection, experiment_id: str, run_id: str, artifacts: Path, run: Run
) -> None:
    """The rows that MlflowClient would write, in one transaction and a fraction of its time.

    So a trial is in the store whole or not at all, and is never seen as RUNNING.
    """
    started, ended = int(run.started * 1000), int(run.ended * 1000)
    tags = run.tags | {"sweep.key": run.key, "mlflow.runName": run.name}
    points = [(run_id, key, float(value), ended, int(step)) for key, value, step in run.metrics]
    with database:
        if not database.execute(
            "INSERT OR IGNORE INTO runs (run_uuid, name, status, start_time, end_time, "
            "artifact_uri, experiment_id, source_type, source_name, entry_point_name, user_id, "
            "source_version, lifecycle_stage) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, 'UNKNOWN', '', '', 'unknown', '', 'active')",
            (run_id, run.name, run.status, started, ended, artifacts.as_uri(), int(experiment_id)),
        ).rowcount:
            return
        for table, values in (("params", run.params), ("tags", tags)):
            database.executemany(
                f"INSERT INTO {table} (run_uuid, key, value) VALUES (?, ?, ?)",
                [(run_id, key, str(value)) for key, value in values.items()],
            )
        latest = {point[1]: point for point in points}  # a curve's points are in order
        for table, rows in (("metrics", points), ("latest_metrics", list(latest.values()))):
            # One statement for all rows: each statement gives up the interpreter and waits for it.
            database.execute(
                f"INSERT INTO {table} (run_uuid, key, value, timestamp, step, is_nan) VALUES "
                + ", ".join(["(?, ?, ?, ?, ?, ?)"] * len(rows)),
                [cell for row in rows for cell in _cells(row)],
            )


def _cells(point: tuple[str, str, float, int, int]) -> tuple[object, ...]:
    """As MLflow stores them: NaN as a flag, and infinity as the largest float."""
    run_id, key, value, stamp, step = point
    is_nan = math.isnan(value)
    finite = 0.0 if is_nan else max(-sys.float_info.max, min(value, sys.float_info.max))
    return run_id, key, finite, stamp, step, is_nan
