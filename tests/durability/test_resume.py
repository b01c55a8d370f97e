"""Resuming, and stores that were moved, upgraded or edited in the UI."""

import gc
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pandas as pd
import psutil
import pytest

import sweep
from sweep.tracking import database, store
from sweep.tracking.folder import SweepFolder
from tests.copying import copy_of_store

SMALL = dict(space="plain", set=["epochs=5..20", "width=8..16"], folds=1, jobs=1, quiet=True)


def resume(folder, **options):
    return sweep.resume("s", store=folder.store, jobs=1, quiet=True, **options)


def files_of(root):
    return {p: p.stat().st_size for p in root.rglob("*") if "mlflow.db-" not in p.name}


@pytest.mark.slow
def test_a_resumed_sweep_has_the_trials_of_one_that_ran_through(
    original, houses, folder, check_logged
):
    sweep.run(houses, "price", name="s", trials=9, store=folder.store, **SMALL)
    folder.journal.write_text(folder.journal.read_text()[:-20])
    folder.journal.with_suffix(".journal.lock").symlink_to(folder.journal)
    result = resume(folder, trials=1)
    assert [(t.params, t.val) for t in result.trials] == [
        (t.params, t.val) for t in original.trials
    ]
    assert len(result.study.trials) == 10
    check_logged(folder)


def test_a_sweep_closes_the_stores_database(copy):
    gc.disable()  # which would close one too, but at no known time
    try:
        resume(copy, trials=1)
        open_paths = [Path(file.path) for file in psutil.Process().open_files()]
    finally:
        gc.enable()
    assert [path for path in open_paths if path.parent == copy.store] == []


def test_a_finished_sweep_starts_no_worker(copy, original, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    assert resume(copy).to_dict() == original.to_dict()


def test_logging_again_after_a_kill_adds_nothing(copy, check_logged):
    for trial in copy.trials():
        copy.save_trial(trial.but(run_id=None))
    copy.save_outcome(copy.outcome().but(run_id=None))
    resume(copy)
    check_logged(copy)


def test_a_changed_file_is_noticed(copy, tmp_path):
    record, changed = copy.record(), tmp_path / "changed.csv"
    changed.write_text(Path(record.data.path).read_text()[:-40])
    copy.save_record(record.but(data=record.data.but(path=str(changed))))
    with pytest.raises(sweep.InputError, match="has changed"):
        resume(copy, trials=1)
    assert copy.record().trials == 10 and copy.outcome().state == "finished"
    assert len(resume(copy, trials=1, stored_data=True).trials) == 11


@pytest.mark.main_job
def test_a_copy_at_an_odd_path_stands_alone(original, tmp_path, houses, check_logged):
    name = "My Project 100%20 é#?"
    root = copy_of_store(original.folder.store, tmp_path / name / "mlruns")
    before, folder = files_of(original.folder.store), SweepFolder(root / "sweeps" / "s")
    resume(folder, trials=1)
    assert files_of(original.folder.store) == before
    assert [path.name for path in tmp_path.iterdir()] == [root.parent.name]
    client = store.connect(root)
    for run in check_logged(folder).values():
        assert run.info.artifact_uri.startswith(root.as_uri())
        has_files = run.data.tags["state"] in ("complete", "summary")
        assert bool(client.list_artifacts(run.info.run_id)) == has_files
    assert client.get_model_version_download_uri("houses-price", "1").startswith(root.as_uri())
    rows = pd.read_csv(houses).head()
    assert len(sweep.load("houses-price", store=root).predict(rows)) == 5


def test_a_deleted_sweep_frees_its_name_and_a_live_one_does_not(copy, houses):
    options = dict(name="s", trials=1, store=copy.store, **SMALL)
    with pytest.raises(sweep.InputError, match="exists"):
        sweep.run(houses, "price", **options)
    store.connect(copy.store).delete_experiment(copy.experiment_id())
    assert len(sweep.run(houses, "price", **options).trials) == 1
    assert len(list((copy.store / "deleted").glob("s-*/trials/*.json"))) == 10
    assert sweep.load("houses-price", store=copy.store).version == 1


def test_resume_restores_a_deleted_experiment(copy, check_logged):
    store.connect(copy.store).delete_experiment(copy.experiment_id())
    assert len(resume(copy, trials=1).trials) == 11
    check_logged(copy)


def test_resume_refuses_another_server_and_a_purged_experiment(copy, tmp_path, monkeypatch):
    other = database.uri_of(store.local_database(tmp_path / "other"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", other)
    with pytest.raises(sweep.InputError, match="Unset MLFLOW_TRACKING_URI"):
        resume(copy, trials=1)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    copy.save_experiment_id("99")
    with pytest.raises(sweep.InputError, match="deleted for good"):
        resume(copy, trials=1)


def test_the_stored_sweep_opens_and_resumes(released, folder, check_logged):
    stored = sweep.show("s", store=folder.store)
    assert stored.state == "interrupted" and len(stored.trials) == 4
    assert stored.trials[-1].run_id is None
    result = resume(folder)
    assert len(result.trials) == 6
    assert [trial.val for trial in result.trials[:4]] == [trial.val for trial in stored.trials]
    check_logged(folder)
    assert sweep.load("stored", store=folder.store).version == 1
    sweep.promote("s", trial=3, store=folder.store)  # checks it against its stored predictions


def test_every_trial_diverging_is_an_error_with_the_reason(houses, tmp_path):
    settings = ["optimizer=sgd", "lr=10", "epochs=20", "layers=2", "loss=mse"]
    with pytest.raises(sweep.SweepError, match=r"None of 2 trials completed.*blew up"):
        sweep.run(houses, "price", trials=2, store=tmp_path, **SMALL | {"set": settings})


@pytest.mark.slow
def test_cuda_is_refused_before_a_sweep_is_made(houses, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(sweep.InputError, match="no CUDA device"):
        sweep.run(houses, "price", device="cuda", jobs=1, store=tmp_path / "mlruns")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_tpe_learns_to_avoid_what_diverges(houses, tmp_path):
    settings = ["optimizer=sgd", "lr=0.001..10", "epochs=10", "widths=[[16,16]]", "batch_size=32"]
    options = SMALL | {"set": settings, "prune": False}
    trials = sweep.run(houses, "price", trials=80, store=tmp_path, **options).trials
    diverged = [trial.params["lr"] for trial in trials if trial.state == "diverged"]
    late = [trial.state == "diverged" for trial in trials[30:]]
    assert diverged and sum(late) / len(late) < 0.15  # by chance, about a third would


@pytest.mark.slow
def test_three_first_sweeps_at_once_beside_a_reader(start, houses, tmp_path, check_logged, until):
    words = ["run", houses, "--target=price", "--trials=3", "--jobs=1", "--set=epochs=3"]
    started = [start(*words, env={"XDG_CACHE_HOME": str(tmp_path / "cache")}) for _ in range(3)]
    until((tmp_path / "mlruns" / "mlflow.db").exists)
    with closing(sqlite3.connect(store.local_database(tmp_path / "mlruns"))) as reader:
        reader.execute("BEGIN")  # as the UI holds during a slow query
        reader.execute("SELECT * FROM runs").fetchall()
        for process in started:
            process.end(0)
    folders = SweepFolder.all(tmp_path / "mlruns")
    assert sorted(own.name for own in folders) == [f"houses-price-{n}" for n in (1, 2, 3)]
    for own in folders:
        check_logged(own)


@pytest.mark.slow
def test_a_script_with_no_guard_runs_two_sweeps_and_leaves_nothing(houses, tmp_path):
    (tmp_path / "script.py").write_text(
        "import psutil, sweep\n"
        "print('start')\n"
        "for _ in range(2):\n"
        f"    print(sweep.run({str(houses)!r}, 'price', trials=2, set='epochs=3').name)\n"
        "print(psutil.Process().children(recursive=True))\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"start", b"houses-price-1", b"houses-price-2", b"[]"], done


def test_a_sweep_runs_off_the_main_thread_and_records_its_command(houses, tmp_path):
    options = SMALL | {"set": {"epochs": 3, "optimizer": ["adam", "sgd"]}, "ensemble": False}
    options |= {"trials": 1, "store": tmp_path, "drop": ["age"]}
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(sweep.run, houses, "price", **options).result()
    assert result.state == "finished" and result.winner.test
    assert result.record.command.endswith(
        "--target price --drop age --space plain --set epochs=3 "
        """--set 'optimizer=["adam", "sgd"]' --folds 1 --no-ensemble --trials 1 --jobs 1"""
    )
