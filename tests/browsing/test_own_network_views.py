"""How a sweep of a user's own network, loss and metric is shown."""

import json
import re
from html import unescape

import pytest
from playwright.sync_api import expect

import sweep
from sweep.model.metrics import Objective
from sweep.model.spec import Spec
from sweep.reporting import influence
from sweep.tracking import runs, view
from sweep.tracking.experiment import Experiment
from sweep.tracking.records import TrialRecord
from tests.browsing.views import printed, text_of

# Whoever unpickles one of its functions leaves a file behind.
SOURCE = """
from pathlib import Path
import optuna
from torch import nn

class Trace:
    def __reduce__(self):
        return Path(__file__).with_name("was_run").touch, ()

TRACE = Trace()

def build(trial, n_inputs, n_outputs, trace=TRACE):
    width = trial.suggest_categorical("width", [4, 8, 500])
    if width == 500:
        raise optuna.TrialPruned("too wide")
    layers = [nn.Linear(n_inputs, width), nn.ReLU(), nn.Linear(width, n_outputs)]
    if trial.suggest_categorical("drops", ["<b>yes", None]):
        layers.insert(2, nn.Dropout(trial.suggest_categorical("dropout", [0.1, 0.2])))
    return nn.Sequential(*layers)

def below_zero(predicted, actual, trace=TRACE):
    return (predicted - actual).abs() - 1000

def worst_miss(actual, predicted, trace=TRACE):
    return abs(actual - predicted).max()
"""


@pytest.fixture(scope="module")
def own(shop, tmp_path_factory):
    """A grid of seven cells, one of which is pruned before it trains."""
    home = tmp_path_factory.mktemp("own")
    (file := home / "net.py").write_text(SOURCE)
    code = dict(model=f"{file}:build", loss=f"{file}:below_zero", metric=f"{file}:worst_miss")
    options = dict(sampler="grid", set="epochs=3", folds=2, jobs=1, max_weights=5000, quiet=True)
    options["ensemble"] = False  # or the linear baseline would beat networks that train so little
    table = shop[["size", "weight", "regression"]]
    return sweep.run(table, "regression", name="own", store=home / "mlruns", **code, **options)


def test_conditional_none_and_true_values_are_axes_of_their_own():
    def trial(number):
        norm = [None, True, "layer"][number % 3]
        asked = {"norm": norm, "width": 8 + number % 5} | ({"dropout": number / 99} if norm else {})
        params, val = Spec(model="build", asked=asked).to_dict(), {"rmse": 1 if norm else 9}
        return TrialRecord(number=number, state="complete", params=params, val=val)

    trials = list(map(trial, range(30)))
    axes = influence.axes(trials, {})
    values = {axis.name: axis.values[:3] for axis in axes}
    assert values == {
        "norm": ["None", "True", "layer"],
        "width": [8, 9, 10],
        "dropout": [None, 1 / 99, 2 / 99],
    }
    shares = influence.importances(trials, axes, Objective.built_in("rmse"))
    assert next(iter(shares)) == "norm"


def test_a_long_network_is_shown_as_text_within_the_width(hostile, altered):
    asked = {"a": "[red]\x1b<b>", **{f"width_{i}": 128 for i in range(40)}}
    params = Spec(model="build", asked=asked).to_dict()
    result = altered(hostile, [hostile.ranked[0].but(number=0, params=params)])
    result.folder.save_record(hostile.record.but(functions={"model": "net.py:build"}))
    assert "\n  a=[red]\\x1b<b> width_0=128 " in printed(result, "show")
    assert "width_39=128" in printed(result, "show", "--trial", 0)
    note = runs.trial_run(result.folder.record(), result.trials[0]).tags[runs.NOTE]
    assert "<b>" not in note and "build(a=[red]\\x1b<b> width_0=128 " in unescape(note)


@pytest.mark.slow
def test_the_terminal_has_each_trials_values_and_the_one_that_never_trained(own):
    text = printed(own, "show")
    assert all(trial.spec.shape in text for trial in own.trials)
    [pruned] = [trial for trial in own.trials if not trial.epochs_trained]
    assert "Pruned before it trained: " in printed(own, "show", "--trial", pruned.number)
    best = own.ranked[0]
    text = " ".join(printed(own, "show", "--trial", best.number).split())
    assert f"inputs -> build({best.spec.shape}) -> 1 output" in text and "The below_zero, " in text


@pytest.mark.slow
def test_mlflow_has_the_values_the_functions_and_a_copy_of_the_file(own, tmp_path):
    client = Experiment(own.folder).client
    for trial in own.trials:
        params = client.get_run(trial.run_id).data.params
        assert params["width"] == str(trial.spec.asked["width"]) and "layers" not in params
        assert ("dropout" in params) == (params.get("drops") == "<b>yes")
    summary = client.get_run(own.outcome.run_id).data.params
    assert summary["function.loss"].endswith("net.py:below_zero")
    assert (summary["sampler"], summary["max_weights"]) == ("grid", "5000")
    for run_id in (own.outcome.run_id, own.winner.run_id):
        client.download_artifacts(run_id, "code/model/net.py", tmp_path)
        assert (tmp_path / "code" / "model" / "net.py").read_text() == SOURCE
    table = json.loads(
        runs.summary_run(own.record, own.trials, own.outcome, 0).files["leaderboard.json"]
    )
    assert {"width", "dropout", "n_weights"} <= set(table["columns"])
    *_, parallel = view.view_state(own.record, [], own.ranked)["compareRunCharts"]
    assert parallel["selectedParams"] == ["width", "drops", "optimizer", "lr"]


@pytest.mark.slow
def test_the_report_and_the_ui_show_it_and_run_none_of_it(own, cli, start, page, tmp_path):
    store = own.folder.store
    (trace := store.with_name("was_run")).unlink()
    for words in (["show"], ["list"], ["report", "-o", "r.html"]):
        cli(*words, "--store", store)
    html = (tmp_path / "r.html").read_text("utf-8")
    text = text_of(html)
    assert "Your network" in text and "The network of trial" not in html and "<b>yes" not in html
    assert "keeps a copy of net.py" in text and "Which columns matter" in text
    assert "Not shown: 1 trial with no score." in text and "the limit, 5,000" in text
    assert re.search(r"against width, which took 2 values", html)

    ui = start("sweep", "ui", "--no-browser", "--store", store)
    page.goto(ui.stdout.readline().strip())
    for column in ("metrics.`val_worst_miss`", "metrics.`n_weights`", "params.`width`"):
        expect(page.locator(f'.ag-header-cell[col-id="{column}"]')).to_be_in_viewport(ratio=0.95)
    assert not trace.exists()
