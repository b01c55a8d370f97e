"""Real sweeps on real workers, and the command that repeats each."""

import shlex

import numpy as np
import optuna
import pytest

import sweep
from sweep.messages import InputError

pytestmark = pytest.mark.slow
SMALL = ["--target", "price", "--space", "plain", "--set", "epochs=4..40", "--folds", 1]


def digits(result):
    winner = {key: result["winner"][key] for key in ("name", "members", "val", "test")}
    return winner, [(t["number"], t["state"], t["params"], t["val"]) for t in result["trials"]]


def reproduced(cli, tmp_path, name):
    command = sweep.show(name, store=tmp_path / "mlruns").record.command
    return command, cli(*shlex.split(command)[1:], "--store", "elsewhere", "--json").json


def test_two_workers_and_a_resume_give_what_the_reports_command_gives(cli, houses, tmp_path):
    cli("run", houses, *SMALL, "--name", "a", "--trials", 13, "--jobs", 2)
    resumed = cli("resume", "a", "--trials", 27, "--json").json
    command, again = reproduced(cli, tmp_path, "a")
    assert command.endswith("--trials 40 --jobs 2") and digits(again) == digits(resumed)
    assert "pruned" in {trial["state"] for trial in again["trials"]}
    cli("report", "a", "-o", "a.html")
    assert "--trials 40 --jobs 2" in (tmp_path / "a.html").read_text()


def test_resume_keeps_the_sweeps_own_jobs(run, houses):
    first = run(houses, "price", set="epochs=2", jobs=1)
    store = first.folder.store
    kept = sweep.resume(first.name, trials=2, store=store, quiet=True)
    assert kept.record.command.endswith("--trials 4 --jobs 1")
    widened = sweep.resume(first.name, trials=2, jobs=2, store=store, quiet=True)
    assert "--replay" in widened.record.command


def test_a_timed_sweep_is_replayed_to_the_digit(cli, houses, tmp_path):
    words = ["--target", "price", "--time", "7s", "--set", "epochs=30..30000", "--no-prune"]
    timed = cli("run", houses, *words, "--name", "a", "--json").json
    assert "the time budget shortened it" in {trial["note"] for trial in timed["trials"]}
    command, again = reproduced(cli, tmp_path, "a")
    assert command.endswith("--target price --replay mlruns/sweeps/a")
    assert digits(again) == digits(timed)
    for options, message in [
        ({"seed": 1}, "another --seed"),
        ({"trials": 3}, "leave out --trials"),
    ]:
        with pytest.raises(InputError, match=message):
            sweep.run(houses, "price", replay="a", store=tmp_path / "mlruns", **options)


def test_a_users_sampler_goes_on_after_a_resume(run, houses):
    options = dict(space="plain", set="epochs=2", folds=1)
    whole = run(houses, "price", trials=6, sampler=optuna.samplers.RandomSampler(1), **options)
    part = run(houses, "price", trials=3, sampler=optuna.samplers.RandomSampler(1), **options)
    resumed = sweep.resume(part.name, trials=3, store=part.folder.store, quiet=True)
    assert [t.params for t in resumed.trials] == [t.params for t in whole.trials]
    assert len({trial.spec for trial in whole.trials}) == 6


def test_a_notebooks_loss_and_values_reach_the_command(run, houses, cli, tmp_path):
    settings = {"epochs": list(np.arange(2, 4)), "lr": 1e-6}
    swept = run(houses, "price", name="a", set=settings, loss=lambda p, a: (p - a).abs())
    command, again = reproduced(cli, tmp_path, "a")
    assert "FILE" not in command and again["winner"]["val"] == swept.winner.val
    assert "epochs=[2, 3]" in swept.record.arguments
    # With so low a rate the line wins, and a script that learnt the mean would be another model.
    assert sweep.promote(swept).run == "linear baseline"
    exported = sweep.export("houses-price", tmp_path / "out", store=swept.folder.store)
    assert "train.py" not in exported.files and "your own loss" in " ".join(exported.notes)


def test_max_weights_bounds_the_winner_and_its_blend(run, shop):
    frame = shop.drop(columns=["binary", "multiclass"])
    result = run(frame, "regression", trials=8, max_weights=6000)
    assert {trial.state for trial in result.trials} == {"complete"}
    sizes = {trial.number: trial.n_weights for trial in result.trials}
    assert sum(sizes[member] for member in result.winner.members) == result.winner.n_weights <= 6000
