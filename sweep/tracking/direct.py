"""Writes a trial straight into the local store's tables, in a fraction of MLflow's time."""

import math
import sqlite3
import sys
from pathlib import Path

from sweep.tracking import schema
from sweep.tracking.runs import Run

# A test holds these writes equal to MlflowClient's on this revision of MLflow's tables.
# On any other, the client writes.
TESTED_REVISION = "a8f7c2d654e9"


def is_tested(database: sqlite3.Connection) -> bool:
    return schema.revision(database) == TESTED_REVISION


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
        if database.execute("SELECT 1 FROM runs WHERE run_uuid = ?", [run_id]).fetchone():
            return
        database.execute(
            "INSERT INTO runs (run_uuid, name, status, start_time, end_time, "
            "artifact_uri, experiment_id, source_type, source_name, entry_point_name, user_id, "
            "source_version, lifecycle_stage) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, 'UNKNOWN', '', '', 'unknown', '', 'active')",
            (run_id, run.name, run.status, started, ended, artifacts.as_uri(), int(experiment_id)),
        )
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
