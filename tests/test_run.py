"""`sweep run` and `sweep.run`, end to end."""

import json
import sqlite3

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.tracking.store import connect


def noise(rows, columns=4):
    values = np.random.default_rng(0).normal(size=(rows, columns + 1)).round(4)
    return pd.DataFrame(values, columns=[*(f"x{i}" for i in range(columns)), "y"])


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.main_job
def test_a_default_sweep_learns_and_mlflow_holds_all_of_it(swept, task):
    result = swept(task)
    assert result.task == task
    winner, metric = result.winner, result.metric
    assert winner.test["r2" if task == "regression" else "accuracy"] > 0.75
    assert winner.interval[0] < winner.test[metric] < winner.interval[1]
    assert winner.test[metric] < result.outcome.baselines["constant"].test[metric]
    assert winner.val[metric] <= result.ranked[0].val[metric]

    client = connect(result.folder.store)
    runs = {run.info.run_name: run for run in client.search_runs([result.folder.experiment_id()])}
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    for trial in result.trials:
        logged = runs[trial.name]
        assert logged.data.params["optimizer"] == trial.params["optimizer"]
        assert logged.data.tags["state"] == trial.state == "complete"
        assert logged.data.metrics[f"val_{metric}"] == trial.val[metric]
        assert logged.data.metrics[f"train_{metric}"] == trial.train[metric]
        assert (f"test_{metric}" in logged.data.metrics) == (trial.name == winner.name)
        for key, values in (("loss/train", trial.train_loss), ("loss/val", trial.val_loss)):
            curve = sorted((p.step, p.value) for p in client.get_metric_history(trial.run_id, key))
            assert curve == list(enumerate(values, 1))
        stored = {file.path for file in client.list_artifacts(trial.run_id, "model")}
        assert stored == {"model/model.json", "model/weights.safetensors"}
    summary = runs["summary"]
    assert summary.data.params["fingerprint"] == result.record.data.fingerprint
    assert summary.data.params["version.torch"]
    assert {"space.json", "leaderboard.json"} <= {
        f.path for f in client.list_artifacts(summary.info.run_id)
    }


def test_json_and_plain_progress_and_a_diverged_trial(cli, houses, tmp_path):
    first = [{"lr": 1000, "optimizer": "sgd", "widths": [8]}, {"widths": [8], "lr": 0.01}]
    space = {"extends": "plain", "epochs": 250, "batch_size": "full", "first": first}
    (tmp_path / "space.json").write_text(json.dumps(space))
    done = cli("run", houses, "--target", "Price", "--space", "space.json", "--trials", 2, "--json")
    shown = done.json
    assert (shown["name"], shown["task"], shown["metric"]) == (
        "houses-price-1",
        "regression",
        "rmse",
    )
    assert [trial["state"] for trial in shown["trials"]] == ["diverged", "complete"]
    assert shown["trials"][1]["params"]["widths"] == [8]
    assert shown["trials"][1]["epochs_trained"] == 250
    assert shown["winner"]["run_id"] == shown["trials"][1]["run_id"]
    assert shown["winner"]["test"]["r2"] > 0.9
    assert cli("show", "houses-price-1", "--json").json == shown
    said = done.stderr.splitlines()
    assert said[0] == 'houses-price-1: regression of "price", scored by rmse'
    assert (
        sum(" s  " in line for line in said) <= 2 and len(said) <= 10 and "\x1b" not in done.stderr
    )
    query = "SELECT step FROM metrics WHERE key = 'loss/val' AND run_uuid = ?"
    with sqlite3.connect(tmp_path / "mlruns" / "mlflow.db") as database:
        steps = [row[0] for row in database.execute(query, [shown["winner"]["run_id"]])]
    assert (len(steps), min(steps), max(steps)) == (200, 1, 250)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (None, {}, "table.csv"),
        ("a,y\n1,2\n3,5\n", {"target": "z"}, 'no column "z"'),
        ("a,y\n", {}, "no rows"),
        ("a,y\n1,2\n3,2\n4,2\n", {}, '"y"'),
        ("", {"set": "lr=5..1"}, "min 5.0 above max"),
        ("", {"space": "plian"}, 'Did you mean "plain"'),
        ("", {"time": "soon"}, "--time"),
        ("", {"test_size": 20}, "such as 0.2"),
        ("", {"grop_by": "a"}, 'Did you mean "group_by"'),
        (noise(40).to_csv(index=False), {"metric": "auc"}, "one of rmse, mae, r2"),
        (noise(40).to_csv(index=False), {"name": "../up"}, "cannot name a sweep"),
    ],
    ids=range(11),
)
def test_bad_input_is_refused_before_anything_is_stored(run, tmp_path, text, options, message):
    if text is not None:
        (tmp_path / "table.csv").write_text(text)
    with pytest.raises(sweep.InputError, match=message):
        run(tmp_path / "table.csv", **options)
    assert not (tmp_path / "mlruns").exists()


def test_bad_input_exits_2_with_one_message(cli, houses):
    done = cli("run", houses, "--target", "prcie", code=2)
    assert done.stdout == ""
    assert done.stderr.count("\n") == 1 and 'Did you mean "price"?' in done.stderr


@pytest.mark.main_job
def test_a_missing_option_is_named(cli, houses):
    assert "Missing option '--target'" in cli("run", houses, code=2).stderr


def test_help_imports_no_heavy_library(cli):
    imported = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    names = {line.split("|")[-1].strip() for line in imported.splitlines()}
    assert "typer" in names
    assert not names & {"torch", "numpy", "pandas", "mlflow", "optuna", "pydantic"}


@pytest.mark.slow
def test_doubled_noise_scores_nothing_and_says_so(run):
    result = run(pd.concat([noise(300)] * 2), set={"epochs": 100, "patience": 1})
    assert -0.15 < result.winner.test["r2"] < 0.05
    assert result.winner.val["r2"] < 0.05
    assert any("no better than a linear model" in note for note in result.outcome.notes)


@pytest.mark.slow
def test_a_leak_is_named_and_a_test_file_scores_the_winner(run):
    frame = noise(400).assign(copy=lambda own: np.exp(own["y"]))
    result = run(frame[:300], test=frame[300:], metric="r2")
    assert [note for note in result.outcome.notes if "almost alone" in note and '"copy"' in note]
    assert not any('"x0"' in note for note in result.outcome.notes)
    assert result.record.data.test_rows == 100
    assert result.ranked[0].val["r2"] == max(trial.val["r2"] for trial in result.trials)
    assert result.winner.test["r2"] > 0.9


@pytest.mark.slow
def test_the_test_rows_choose_nothing(run):
    frame = noise(300).assign(y=lambda own: own["x0"] * own["x1"] + own["y"] / 5)
    a, b = (run(frame[:200], test=frame[200:] * scale, trials=15) for scale in (1, -40))
    assert [(t.params, t.val) for t in a.trials] == [(t.params, t.val) for t in b.trials]
    assert a.winner.members == b.winner.members
    assert a.winner.test != b.winner.test


@pytest.mark.slow
def test_classes_of_one_and_two_rows_and_columns_with_nothing_in_them(run):
    labels = ["lone", "pair", "pair", *["a", "b"] * 40]
    frame = noise(len(labels)).assign(y=labels, same=1, empty=np.nan)
    result = run(frame, metric="balanced_accuracy")
    assert result.task == "multiclass"
    assert {trial.state for trial in result.trials} == {"complete"}


@pytest.mark.slow
def test_group_by_keeps_a_group_from_giving_its_target_away(run):
    frame = noise(60).reset_index(names="patient").loc[np.arange(600) % 60]
    frame["x0"] += np.random.default_rng(1).normal(0, 0.01, 600)
    assert run(frame, drop="patient").winner.test["r2"] > 0.8
    assert run(frame, group_by="patient").winner.test["r2"] < 0.3
