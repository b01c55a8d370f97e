"""Brings the local database's tables to the revision that the installed MLflow expects."""

import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from zlib import crc32

from sweep.messages import InputError, SweepError


class _OneTransaction(sqlite3.Connection):
    """Ignores the commits and rollbacks of MLflow's migrations, so that all or none are applied."""

    def commit(self) -> None:
        pass

    def rollback(self) -> None:
        pass


def revision(database: sqlite3.Connection) -> str:
    return ",".join(row[0] for row in database.execute("SELECT version_num FROM alembic_version"))


def upgrade(path: Path) -> None:
    """In place and in one transaction: other writers wait, and a kill leaves the old tables."""
    database = sqlite3.connect(path, timeout=60, isolation_level=None, factory=_OneTransaction)
    with closing(database):
        if database.execute("PRAGMA user_version").fetchone() == (_mark(database),):
            return
        from alembic.script import ScriptDirectory
        from mlflow.store.db import utils

        scripts = ScriptDirectory.from_config(utils._get_alembic_config("sqlite://"))
        known = {script.revision for script in scripts.walk_revisions()}
        database.execute("BEGIN IMMEDIATE")
        if revision(database) not in known:
            raise InputError(
                f"A newer MLflow has migrated the store {path.parent}, and MLflow "
                f"{version('mlflow')} cannot open it. Run `pip install --upgrade mlflow`, or give "
                "another --store."
            )
        if revision(database) not in scripts.get_heads():
            _migrate(database, path)
        database.execute(f"PRAGMA user_version={_mark(database)}")
        database.execute("COMMIT")


def _mark(database: sqlite3.Connection) -> int:
    """Stands for "this MLflow has accepted this revision", which spares importing it to ask."""
    return crc32(f"{version('mlflow')} {revision(database)}".encode()) >> 1


def _migrate(database: sqlite3.Connection, path: Path) -> None:
    from mlflow.store.db import utils
    from sqlalchemy import StaticPool, create_engine

    try:
        utils._upgrade_db(
            create_engine("sqlite://", creator=lambda: database, poolclass=StaticPool)
        )
    except Exception as error:  # a migration may raise anything
        raise SweepError(
            f"MLflow {version('mlflow')} could not migrate {path}, which is left as it was: {error}"
        ) from error
