"""Where the local store keeps files, and the absolute paths to them in MLflow's database."""

import re
import shutil
import sqlite3
import uuid
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sweep.tracking.disk import flush

# Every column in which MLflow keeps an absolute path.
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)
_WITHIN_A_RUN = re.compile(r".*/[0-9a-f]{32}/artifacts/registered/[^/]+")
_OUTSIDE_THE_RUNS = re.compile(r"file:.*/artifacts/registered/([0-9a-f]{32})")


def artifact_root(store: Path) -> Path:
    return store / "artifacts"


def version_folder(store: Path, key: str) -> Path:
    """Outside every run and experiment, so that `mlflow gc` never removes it."""
    return artifact_root(store) / "registered" / key


def lies_within_a_run(source: str) -> bool:
    """Version 0.1 of sweep put a promoted model's files among the artifacts of its run."""
    return bool(_WITHIN_A_RUN.fullmatch(source))


def relocate(database: sqlite3.Connection, store: Path) -> None:
    """Points the paths of a store that was moved or copied at the files that it has now."""
    with database:
        for old, new in _moves(database, store).items():
            for table, column in _PATH_COLUMNS if old != new else ():
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                    {"old": old, "new": new},
                )


def _moves(database: sqlite3.Connection, store: Path) -> dict[str, str]:
    """Each folder's address as the database has it, and as it is now."""
    moves = {}
    experiments = database.execute(
        "SELECT experiment_id, artifact_location FROM experiments WHERE experiment_id = 0 OR "
        "experiment_id IN (SELECT experiment_id FROM experiment_tags WHERE key = 'sweep.id')"
    )
    for experiment_id, location in experiments.fetchall():
        parent, _, name = location.rpartition("/")
        if parent.startswith("file:") and parent.endswith("/artifacts"):
            moves[parent] = artifact_root(store).as_uri()
        elif name == str(experiment_id) and (store / name).is_dir():
            # MLflow's own layout, which version 0.1 got if MLFLOW_TRACKING_URI named this store.
            moves[location] = (store / name).as_uri()
    for (source,) in database.execute("SELECT source FROM model_versions").fetchall():
        found = _OUTSIDE_THE_RUNS.fullmatch(source or "")
        if found and version_folder(store, found[1]).is_dir():
            moves[source] = version_folder(store, found[1]).as_uri()
    return moves


def move_versions_out_of_runs(database: sqlite3.Connection, store: Path) -> None:
    """The run keeps its copy, since a server may be reading it at this moment."""
    for (source,) in database.execute("SELECT DISTINCT source FROM model_versions").fetchall():
        if not lies_within_a_run(source or ""):
            continue
        old = Path(unquote(urlsplit(source).path) if source.startswith("file:") else source)
        if not old.is_dir():
            continue
        # The key follows from the source, so a copy that a kill cut short is finished next time.
        new = version_folder(store, uuid.uuid5(uuid.NAMESPACE_URL, source).hex)
        shutil.copytree(old, new, dirs_exist_ok=True)
        flush(*(path for path in new.rglob("*") if path.is_file()))
        with database:
            database.execute(
                "UPDATE model_versions SET source = :new, storage_location = :new "
                "WHERE source = :old",
                {"old": source, "new": new.as_uri()},
            )
