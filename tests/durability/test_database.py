"""The local store's database: direct writes, migrations, and the ways that it is reached."""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from types import SimpleNamespace

import httpx
import mlflow
import pandas as pd
import psutil
import pytest
from alembic import command
from mlflow.store.db import utils
from mlflow.store.tracking.dbmodels.initial_models import Base

import sweep
from sweep.tracking import database, direct, locations, runs, store
from sweep.tracking.experiment import Experiment
from tests.copying import copy_of_store

NEW_EXPERIMENT = (
    "INSERT INTO experiments (name, artifact_location, lifecycle_stage) VALUES (?, '', 'active')"
)


def execute(root, statement, *values):
    with closing(database.connection(root / "mlflow.db")) as connection, connection:
        return connection.execute(statement, values).fetchall()


def resume(folder, **options):
    return sweep.resume("s", store=folder.store, jobs=1, quiet=True, **options)


def test_the_fast_write_equals_mlflows_own(copy):
    experiment, trial = Experiment(copy), copy.trial(0)
    assert direct.is_tested(experiment._database), "once the rest passes, update TESTED_REVISION"
    run = runs.trial_run(copy.record(), trial)
    run.metrics.extend([("nan", float("nan"), 0), ("huge", float("-inf"), 0)])
    ids = [
        write(runs.Run(**vars(run) | {"key": key}), None)
        for key, write in (("fast", experiment._insert), ("slow", experiment._log))
    ]
    with closing(sqlite3.connect(copy.store / "mlflow.db")) as connection:
        tables = connection.execute(
            "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c "
            "WHERE c.name = 'run_uuid'"
        )
        for (table,) in tables.fetchall():
            fast, slow = (
                sorted(
                    repr(row).replace(own, "ID").replace(f"'{key}'", "KEY")
                    for row in connection.execute(f"SELECT * FROM {table} WHERE run_uuid=?", [own])
                )
                for own, key in zip(ids, ("fast", "slow"), strict=True)
            )
            assert fast == slow, table


@pytest.mark.parametrize(("kind", "mode"), [("ext4", "wal"), ("nfs4", "delete")])
def test_wal_is_off_on_a_network_file_system(kind, mode, tmp_path, monkeypatch):
    path = store.local_database(tmp_path)
    mounts = [("/", "ext4"), (str(tmp_path), kind), (f"{tmp_path}-other", "cifs")]
    found = [SimpleNamespace(mountpoint=point, fstype=fstype) for point, fstype in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: found)
    with closing(sqlite3.connect(store.local_database(tmp_path))) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == (mode,)
    assert path.exists()


def test_on_an_untested_revision_mlflows_client_writes(copy, monkeypatch, check_logged):
    monkeypatch.setattr(direct, "TESTED_REVISION", "another")
    monkeypatch.delattr(direct, "insert_run")
    copy.save_record(copy.record().but(prune=False))
    assert len(resume(copy, trials=1).trials) == 11
    check_logged(copy)
    sweep.promote("s", trial=10, force=True, store=copy.store)


def test_a_row_that_the_database_refuses_is_an_error_and_no_trial_is_lost(copy, check_logged):
    execute(
        copy.store,
        "CREATE UNIQUE INDEX refusing ON runs ((1)) WHERE name IN ('trial-000', 'trial-010')",
    )
    with pytest.raises(sweep.SweepError, match="UNIQUE constraint failed") as refusal:
        resume(copy, trials=1)
    assert "disk" not in str(refusal.value) and copy.trial(10).run_id is None
    execute(copy.store, "DROP INDEX refusing")
    resume(copy)
    check_logged(copy)


@pytest.fixture
def older(tmp_path):
    """A store whose tables are many revisions behind."""
    uri = database.uri_of(tmp_path / "mlflow.db")
    engine = utils.create_sqlalchemy_engine(uri)
    Base.metadata.create_all(engine)
    command.upgrade(utils._get_alembic_config(uri), "+20")
    engine.dispose()
    execute(tmp_path, "PRAGMA journal_mode=wal")
    execute(tmp_path, NEW_EXPERIMENT, "old")
    return tmp_path


@pytest.mark.main_job
def test_a_migration_loses_nothing_that_is_written_meanwhile(older):
    written, migrated = ["old"], threading.Event()

    def write():
        while not migrated.wait(0.002):
            execute(older, NEW_EXPERIMENT, name := f"during-{len(written)}")
            written.append(name)

    (writer := threading.Thread(target=write)).start()
    try:
        store.local_database(older)
    finally:
        migrated.set()
        writer.join()
    found = {
        experiment.name for experiment in store.connect(older).search_experiments(max_results=9999)
    }
    assert len(written) > 1 and found - {"Default"} == set(written)


def test_a_migration_that_fails_changes_nothing(older):
    execute(older, "CREATE TABLE logged_models (in_the_way)")
    before = execute(older, "SELECT * FROM sqlite_master, alembic_version")
    with pytest.raises(sweep.SweepError, match=r"could not migrate.*left as it was"):
        store.connect(older)
    assert execute(older, "SELECT * FROM sqlite_master, alembic_version") == before


def test_a_store_of_a_newer_mlflow_is_refused_before_any_training(copy, houses, run):
    execute(copy.store, "UPDATE alembic_version SET version_num = 'ffffffffffff'")
    for verb in (
        lambda: run(houses, "price"),
        lambda: resume(copy, trials=1),
        lambda: sweep.promote("s", store=copy.store),
        lambda: sweep.load("houses-price", store=copy.store),
    ):
        with pytest.raises(sweep.InputError, match=r"A newer MLflow.*upgrade mlflow"):
            verb()
    [listed] = sweep.list(store=copy.store).sweeps
    assert (listed.state, listed.trials) == ("finished", 10)


@pytest.mark.parametrize("content", [b"", b"no database" * 1000])
def test_a_damaged_database_is_named(copy, content):
    for path in copy.store.glob("mlflow.db*"):
        path.unlink()
    (copy.store / "mlflow.db").write_bytes(content)
    listing = sweep.list(store=copy.store)
    assert len(listing.sweeps) == 1 and "mlflow.db is damaged" in listing.problems[0]


@pytest.mark.parametrize("address", ["sqlite:///mlruns/mlflow.db", "sqlite:///{}/mlruns/mlflow.db"])
@pytest.mark.main_job
@pytest.mark.slow
def test_a_tracking_uri_that_names_the_store_means_the_store(
    run, houses, tmp_path, monkeypatch, address
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address.format(tmp_path))
    result = run(houses, "price", trials=1, set="epochs=2")
    assert result.record.server is None
    sweep.promote(result)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    moved = shutil.move(tmp_path / "mlruns", tmp_path / "My Project")
    assert len(sweep.resume(result.name, trials=1, store=moved, quiet=True).trials) == 2
    assert sweep.load("houses-price", store=moved).version == 1


def test_a_sweep_that_version_0_1_took_for_a_servers_survives_a_move(released, tmp_path):
    old = f"/old/place/mlruns/{released.experiment_id()}"
    [(location,)] = execute(
        released.store, "SELECT artifact_location FROM experiments WHERE name = 's'"
    )
    for table, column in locations._PATH_COLUMNS:
        statement = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
        execute(released.store, statement, location, old)
    files = released.store / "artifacts" / released.record().id
    files.rename(released.store / released.experiment_id())
    released.save_record(released.record().but(server="sqlite:///mlruns/mlflow.db"))
    assert store.recorded_server(released) is None
    assert sweep.load("stored", store=released.store).version == 1
    assert resume(released).record.server is None
    sweep.promote("s", trial=0, as_="again", store=released.store)


def test_a_registry_in_another_database_is_used(copy, tmp_path, monkeypatch, houses):
    uri = database.uri_of(store.local_database(tmp_path / "registry"))
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", uri)
    first, again = (sweep.promote("s", as_="apart", store=copy.store) for _ in range(2))
    assert (first.version, again.version, again.run_id) == (1, 1, first.run_id)
    assert [model.name for model in sweep.list(store=copy.store).models] == ["apart"]
    assert len(sweep.load("apart", store=copy.store).predict(pd.read_csv(houses)[:3])) == 3
    assert mlflow.MlflowClient(uri, uri).get_registered_model("apart").aliases == {"champion": 1}
    assert execute(copy.store, "SELECT name FROM registered_models") == [("houses-price",)]


@pytest.mark.parametrize("variable", ["MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"])
@pytest.mark.parametrize("address", ["databricks", "databricks://profile", "databricks-uc"])
def test_databricks_is_refused_with_the_reason(copy, monkeypatch, variable, address):
    monkeypatch.setenv(variable, address)
    monkeypatch.delattr(mlflow, "MlflowClient")  # so that no fault here can reach a real workspace
    with pytest.raises(sweep.InputError, match=f"{variable} names Databricks.*workspace folder"):
        sweep.promote("s", store=copy.store)


# Root may write anywhere, until it gives that up.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)


@pytest.fixture
def read_only(original, tmp_path):
    """A copy at another path, with no -wal file, and the words that start `sweep` there."""
    root = copy_of_store(original.folder.store, tmp_path / "mounted")
    execute(root, "PRAGMA wal_checkpoint(TRUNCATE)")
    moved = "replace(source, '/artifacts/', '/gone/artifacts/')"  # the original must not serve
    execute(root, f"UPDATE model_versions SET source = {moved}, storage_location = {moved}")
    assert not list(root.glob("mlflow.db-*"))
    subprocess.check_call(["chmod", "-R", "a-w", root])
    yield root, [*UNPRIVILEGED, sys.executable, "-m", "sweep"]
    subprocess.check_call(["chmod", "-R", "u+w", root])


@pytest.mark.slow
def test_a_read_only_store_is_read_and_never_written(read_only, houses, tmp_path):
    root, program = read_only

    def call(*words, code=0):
        command = [*program, *words, "--store", root]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    assert "Wrote 1,000 rows" in call("predict", "houses-price", houses, "-o", "out.csv")
    assert "version 1 " in call("list") and "Winner" in call("show")
    assert "Which columns matter" in (tmp_path / call("report").strip()).read_text()
    for words in (["promote", "s"], ["rollback", "houses-price"], ["resume", "s"],
                  ["run", houses, "--target=price"]):  # fmt: skip
        assert "is read-only" in call(*words, code=2)


@pytest.mark.slow
@pytest.mark.skipif(not UNPRIVILEGED, reason="only root can write where another may not")
def test_a_server_on_a_read_only_store_follows_its_owners_promotions(read_only, until):
    root, program = read_only
    words = ["serve", "houses-price", "--port=0", "--store", root]
    with subprocess.Popen([*program, *words], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split(" on ")[1].partition(";")[0]
            last = sweep.show("s", store=root).ranked[1].number
            assert sweep.promote("s", trial=last, force=True, store=root).version == 2
            until(lambda: httpx.get(f"{url}/health", trust_env=False).json()["version"] == 2, 60)
        finally:
            server.terminate()
