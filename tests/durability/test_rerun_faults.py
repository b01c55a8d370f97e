"""`sweep rerun` with Ctrl-C, a worker that dies, a failed trial, an outage and an old sweep."""

import signal
from unittest.mock import patch

import psutil
import pytest

import sweep
from sweep.tracking import reruns, store
from sweep.tracking.experiment import Experiment

pytestmark = pytest.mark.slow


def on_disk(folder):
    return list(folder.path.glob("reruns/*/rerun-*.json"))


def in_mlflow(folder):
    client = store.connect(folder.store)
    return client.search_runs([folder.experiment_id()], "tags.state = 'rerun'")


def test_a_lost_worker_costs_no_run_and_ctrl_c_keeps_the_finished(copy, start, until):
    process = start("rerun", "s", "--seeds", 1000, "--jobs", 1)
    until(lambda: on_disk(copy))
    for worker in psutil.Process(process.pid).children(recursive=True):
        worker.kill()
    n_before = len(on_disk(copy))
    until(lambda: len(on_disk(copy)) > n_before + 2)
    process.send_signal(signal.SIGINT)
    said = process.end(130)
    assert f"Stopped after {len(on_disk(copy))} of 1,000 runs" in said
    runs = in_mlflow(copy)
    places = sorted(int(run.info.run_name.rpartition("-")[2]) for run in runs)
    assert places == list(range(len(on_disk(copy))))
    assert {run.info.status for run in runs} == {"FINISHED"}


def test_a_trial_that_ctrl_c_cut_short_repeats(houses, folder, start, until):
    words = ["--space", "plain", "--folds", 1, "--trials", 1, "--set", "epochs=100000"]
    words += ["--set", "widths=8", "--set", "lr=0.001", "--set", "optimizer=adam"]
    process = start("run", houses, "--target", "price", "--name", "s", *words)
    until(folder.exists)
    (worker,) = psutil.Process(process.pid).children()
    until(lambda: "y.npy" in str(worker.memory_maps()))  # it has its trial
    process.send_signal(signal.SIGINT)
    process.end(130)
    trial = folder.trial(0)
    assert trial.cut_short
    result = sweep.rerun("s", seeds=2, store=folder.store, quiet=True)
    assert result.is_exact and result.runs[1].epochs_done == trial.epochs_done


def test_runs_that_mlflow_missed_are_sent_by_the_next_rerun(copy):
    with (
        patch.object(Experiment, "_log", side_effect=ConnectionError("down")),
        pytest.raises(sweep.SweepError, match="The finished runs are on disk"),
    ):
        sweep.rerun("s", trial=0, seeds=2, store=copy.store, quiet=True)
    assert len(reruns.unlogged(copy)) == 2 and not in_mlflow(copy)
    sweep.rerun("s", trial=1, store=copy.store, quiet=True)
    assert len(in_mlflow(copy)) == 3 and not reruns.unlogged(copy)


def test_a_failed_trial_is_tried_again(copy):
    trial = copy.trial(1)
    copy.save_trial(trial.but(state="failed", note="its worker died twice", val={}))
    result = sweep.rerun("s", trial=1, store=copy.store, quiet=True)
    assert result.runs[0].val == trial.val and "had failed" in result.verdict[0]
    copy.save_trial(trial.but(params=trial.params | {"optimizer": "unknown"}))
    with pytest.raises(sweep.SweepError, match=r"(?s)rerun of trial-001 failed.*Traceback"):
        sweep.rerun("s", trial=1, store=copy.store, quiet=True)


def test_a_sweep_of_format_1_trains_again_and_says_why_it_differs(released):
    result = sweep.rerun("s", trial=1, store=released.store, quiet=True)
    assert result.runs[0].val["rmse"] == pytest.approx(released.trial(1).val["rmse"], rel=0.3)
    assert result.is_exact or "An earlier version" in result.verdict[0]
    assert len(in_mlflow(released)) == 1
