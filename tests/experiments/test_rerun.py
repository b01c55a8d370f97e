"""`sweep rerun` gives a trial's digits again, and leaves the sweep as it was."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from scipy import stats

import sweep
from sweep.search.luck import margin_of_seeds
from sweep.tracking import store
from sweep.tracking.folder import SweepFolder

SMALL = dict(space="plain", folds=1, jobs=1, quiet=True)
OWN_NETWORK = """
from torch import nn

def build(trial, n_inputs, n_outputs):
    width = trial.suggest_int("units", 4, 12)
    hidden = nn.Linear(n_inputs, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(0.2)
    return nn.Sequential(*hidden, nn.Linear(width, n_outputs))
"""


@pytest.fixture(scope="module")
def searched(houses, tmp_path_factory):
    """A sweep `s` that has pruned trials."""
    settings = ["epochs=10..20", "width=8..16"]
    root = tmp_path_factory.mktemp("searched")
    return sweep.run(houses, "price", name="s", trials=14, set=settings, store=root, **SMALL)


@pytest.fixture(scope="module")
def repeated(searched):
    return sweep.rerun("s", seeds=3, jobs=1, store=searched.folder.store, quiet=True)


@pytest.fixture
def copied(searched, repeated, tmp_path):
    """The sweep, with those three runs, in the store of `cli`."""
    shutil.copytree(searched.folder.store, tmp_path / "mlruns")
    return SweepFolder(tmp_path / "mlruns" / "sweeps" / "s")


def logged_reruns(folder):
    client = store.connect(folder.store)
    runs = client.search_runs([folder.experiment_id()], "tags.state = 'rerun'")
    return sorted(runs, key=lambda run: run.info.run_name)


def test_the_first_run_is_the_best_trial_and_the_others_differ(searched, repeated):
    found, best = json.loads(json.dumps(repeated.to_dict())), searched.ranked[0]
    assert found["trial"] == best.number and found["is_exact"]
    assert (found["runs"][0]["val"], found["runs"][0]["train"]) == (best.val, best.train)
    scores = [run["val"]["rmse"] for run in found["runs"]]
    assert len(set(scores)) == len({run["seed"] for run in found["runs"]}) == 3
    assert found["mean"]["rmse"] == pytest.approx(np.mean(scores))
    assert found["spread"]["rmse"] == pytest.approx(np.std(scores, ddof=1))
    assert found["gap"]["rival"] == searched.ranked[1].number
    assert "the next best trial" in found["verdict"][1]
    assert max(map(len, repr(repeated).splitlines())) <= 80


def test_the_runs_are_logged_and_do_not_rank(searched, repeated):
    runs = logged_reruns(searched.folder)
    assert [run.info.run_id for run in runs] == [run.run_id for run in repeated.runs]
    client = store.connect(searched.folder.store)
    for logged, run in zip(runs, repeated.runs, strict=True):
        assert logged.data.metrics["val_rmse"] == run.val["rmse"]
        assert not [key for key in logged.data.metrics if key.startswith(("score", "test"))]
        assert logged.data.params["seed"] == str(run.seed) and "lr" in logged.data.params
        curve = client.get_metric_history(logged.info.run_id, "loss/val")
        assert [point.value for point in curve] == run.val_loss
    after = sweep.show("s", store=searched.folder.store)
    assert (after.trials, after.winner) == (searched.trials, searched.winner)


def test_a_gap_is_luck_only_within_the_spread(repeated):
    def with_scores(*gains):
        rival = repeated.sweep.ranked[1].val["rmse"]
        runs = [repeated.runs[0].but(val={"rmse": rival - gain}) for gain in gains]
        return dataclasses.replace(repeated, runs=runs)

    assert with_scores(-900, 100, 1100).gap.is_luck
    assert "1,000 better" in (sure := with_scores(990, 1000, 1010).verdict[-1])
    assert "more than what luck gives" in sure
    assert "1,000 worse" in with_scores(-990, -1000, -1010).verdict[-1]
    assert "no measure of luck" in with_scores(5, 5, 5).verdict[-1]


def test_one_more_run_lands_within_the_margin_19_times_in_20():
    scores = np.random.default_rng(0).normal(size=(2000, 4))
    is_within = [abs(last - np.mean(runs)) <= margin_of_seeds(runs) for *runs, last in scores]
    assert stats.binomtest(sum(is_within), len(scores), 0.95).pvalue > 0.01


def test_other_digits_get_their_likely_cause(repeated, monkeypatch):
    other = dataclasses.replace(repeated, trial=repeated.trial.but(val={"rmse": 1.0}))
    assert not other.is_exact and "another kind of processor" in other.verdict[0]
    record = other.sweep.record
    monkeypatch.setattr(
        other.sweep, "record", record.but(versions=record.versions | {"torch": "1"})
    )
    assert "torch was 1 and is" in other.verdict[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(trial=99), "has no finished trial 99. Its trials are 0 to 13"),
        (dict(trial=-1), "--trial is -1"),
        (dict(seeds=0), "--seeds is 0"),
        (dict(device="tpu"), '--device is "tpu"'),
    ],
)
def test_bad_options_are_refused(searched, options, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.rerun("s", store=searched.folder.store, **options)


def test_a_running_sweep_is_refused(searched):
    folder = SweepFolder(searched.folder.path)
    with folder.locked(), pytest.raises(sweep.InputError, match="Another process is running"):
        sweep.rerun("s", store=folder.store)


@pytest.mark.slow
def test_a_repeat_and_a_resume_leave_one_run_for_each_seed(cli, copied, repeated):
    found = cli("rerun", "s", "--trial", repeated.trial.number, "--seeds", 4, "--json").json
    assert [run["run_id"] for run in found["runs"][:3]] == [run.run_id for run in repeated.runs]
    resumed = sweep.resume("s", trials=1, store=copied.store, quiet=True)
    runs = logged_reruns(copied)
    assert [run.info.run_id for run in runs] == [run["run_id"] for run in found["runs"]]
    assert len(resumed.trials) == 15
    curve = store.connect(copied.store).get_metric_history(runs[0].info.run_id, "loss/val")
    assert len(curve) == len(repeated.runs[0].val_loss)


@pytest.mark.slow
def test_a_pruned_trial_repeats_and_other_seeds_train_as_long(copied):
    pruned = next(trial for trial in copied.trials() if trial.state == "pruned")
    result = sweep.rerun("s", trial=pruned.number, seeds=3, store=copied.store, quiet=True)
    assert result.is_exact and result.runs[0].val == pruned.val
    assert [run.state for run in result.runs] == ["pruned", "complete", "complete"]
    assert {run.epochs_trained for run in result.runs} == {pruned.epochs_trained}


@pytest.mark.slow
def test_a_trial_that_the_clock_hurried_repeats(houses, run):
    settings = ["epochs=50000", "widths=8", "lr=0.001", "optimizer=adam"]
    timed = run(houses, "price", time=1, trials=None, set=settings, **SMALL)
    assert timed.trials[0].pace.catch_ups
    result = sweep.rerun(timed.name, trial=0, seeds=2, store=timed.folder.store, quiet=True)
    assert result.is_exact and result.runs[1].epochs_done == timed.trials[0].epochs_done


@pytest.mark.slow
def test_a_users_network_repeats_without_its_file(houses, run, save):
    path = save(OWN_NETWORK, "net.py")
    own = run(houses, "price", model=f"{path}:build", set="epochs=5", folds=2)
    path.unlink()
    result = sweep.rerun(own.name, seeds=2, store=own.folder.store, quiet=True)
    assert result.is_exact and result.runs[0].val == own.ranked[0].val != result.runs[1].val
