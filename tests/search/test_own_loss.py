"""A user's own loss: what it is given, what it leads to, and who may run it."""

import runpy
import subprocess
import sys
import urllib.request
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss
from torch import nn
from torch.nn import functional

import sweep
from sweep import InputError
from sweep.columns.options import ReadOptions
from sweep.model.spec import Spec
from sweep.search.baselines import fit_baselines
from sweep.search.objective import choose_objective
from sweep.search.prepare import prepare
from sweep.search.space_file import load_space
from sweep.surroundings import single_threaded
from sweep.train.losses import batch_loss
from sweep.train.plan import TrialPlan
from sweep.train.trial import Trial, run_trial

EXAMPLE = Path(__file__).parents[2] / "examples" / "pinball.py"
pinball = runpy.run_path(str(EXAMPLE))["pinball"]
N = 803  # so that the folds and their batches differ in size


@pytest.fixture(autouse=True)
def one_thread():
    with single_threaded():
        yield


def table(kind):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, N))
    frame = pd.DataFrame({"x": x, "w": rng.integers(1, 9, N)})
    if kind == "rising":
        days = pd.date_range("2020", periods=N)
        return frame.assign(day=days, y=100 + np.arange(N) / 5 + 3 * x + 2 * noise)
    targets = {
        "prices": (2e5 + 2e4 * x + 1e4 * noise).round(),
        "counts": rng.poisson(np.exp(x - 0.5)),
        "labels": np.where(x + noise > 1, "yes", "no"),
    }
    return frame.assign(y=targets[kind])


@cache
def dataset(kind, **reading):
    reading |= {"task": "regression"} if kind == "counts" else {}
    return prepare(table(kind), ReadOptions(target="y", **reading), None, None, None, 0).data


def choose(loss, data, metric=None):
    return choose_objective(metric, loss, None, load_space("default", ()), data)


def with_loss(loss, data):
    chosen = choose(loss, data)
    return data.with_loss(chosen.code["loss"]), chosen


def trained(data, chosen, **keys):
    keys = {"widths": (8,), "epochs": 12, "lr": 0.02, "batch_size": 64, "averaging": 0.2} | keys
    return run_trial(data, TrialPlan(Spec(**keys), metric=chosen.metric))


def covered(data, predictions, part="val"):
    return np.mean(data.truth_of[part].y <= predictions[part][:, 0])


@pytest.mark.parametrize("scaling", ["standard", "log"])
def test_a_pinball_loss_gives_its_quantile(scaling):
    data, chosen = with_loss(f"{EXAMPLE}:pinball", dataset("prices"))
    result = trained(data, chosen, target_scaling=scaling)
    assert covered(data, result.predictions) == pytest.approx(0.9, abs=0.025)
    [amounts] = data.task.answers(result.predictions["val"])
    actual = table("prices")["y"][data.rows_of["val"]]
    assert result.val["pinball"] == pytest.approx(mean_pinball_loss(actual, amounts, alpha=0.9))
    of_curve = result.history.best_loss * data.task.own_loss.span
    assert of_curve == pytest.approx(result.val["pinball"], rel=1e-4)


def test_the_baselines_and_a_trend_aim_at_that_quantile_too():
    data, chosen = with_loss(pinball, dataset("prices", drop=("w",)))
    baselines = fit_baselines(data, chosen.metric).predictions
    assert covered(data, baselines["constant"]) == pytest.approx(0.9, abs=0.003)
    x, y = data.numbers[data.train_rows[0]], data.y[data.train_rows[0]]
    exact = QuantileRegressor(quantile=0.9, alpha=0).fit(x, y).predict(data.numbers[data.test_rows])
    assert np.abs(baselines["linear"]["test"][:, 0] - exact).mean() < 0.04

    data, chosen = with_loss(pinball, dataset("rising", order_by="day"))
    result = trained(data, chosen, trend="straight")
    assert covered(data, result.predictions, "test") == pytest.approx(0.9, abs=0.08)


def test_a_poisson_loss_gets_whole_counts_and_predictions_above_zero():
    def poisson(predicted, actual):  # torch refuses a count of 2.9999998, and a rate below 0
        return -torch.distributions.Poisson(predicted).log_prob(actual) - 5

    data, chosen = with_loss(poisson, dataset("counts"))
    assert chosen.space.domains["target_scaling"] == ["log"]
    frame = table("counts").iloc[data.rows_of["val"]]
    rates, counts = torch.tensor(np.exp(frame["x"].values - 0.5)), torch.tensor(frame["y"].values)
    of_true_rates = float(poisson(rates, counts).mean())
    for scaling, leeway in (("log", 0.03), ("standard", 0.1)):
        result = trained(data, chosen, target_scaling=scaling)
        assert result.val["poisson"] == pytest.approx(of_true_rates, abs=leeway)
        assert result.val["poisson"] < 0 < min(result.history.val_loss)


def root(predicted, actual):
    return functional.mse_loss(predicted, actual).sqrt()


@pytest.mark.parametrize(
    ("kind", "loss", "weight", "form"),
    [
        ("prices", pinball, "w", "rows"),
        ("prices", nn.HuberLoss(delta=9000), "w", "mean"),
        ("prices", root, None, "batch"),
        ("prices", lambda p, a: (p - a).abs() / a.mean(), None, "batch"),
        ("labels", partial(functional.cross_entropy, label_smoothing=0.1), "w", "mean"),
        ("labels", nn.CrossEntropyLoss(torch.tensor([1.0, 4.0])), None, "batch"),
    ],
)
def test_each_fold_learns_from_its_own_rows_with_their_weights(kind, loss, weight, form):
    data, _ = with_loss(loss, dataset(kind, weight=weight))
    assert data.task.own_loss.form == form
    trial = Trial(data, TrialPlan(Spec(batch_size=100, loss="own", target_scaling="standard")))
    trial.batches.shuffle()
    batch = next(trial.batches.chunks()).batches[-1]
    assert min(batch.n_rows) < batch.y.shape[2]  # it has padding
    outputs, expected = torch.randn(batch.outputs.shape), 0
    y = table(kind)["y"].to_numpy()
    for fold, n in enumerate(batch.n_rows):
        rows, predicted = batch.samples[fold, :n].numpy() % N, outputs[fold, :, :n].T
        if kind == "labels":
            actual = torch.tensor(y[rows] == "yes").long()
        else:
            actual = torch.tensor(y[rows])
            predicted = predicted[:, 0].double() * data.task.scale + data.task.mean
        if weight:
            each = [loss(predicted[i : i + 1], actual[i : i + 1]).item() for i in range(n)]
            expected += np.mean(each * data.weights[rows])
        else:
            expected += loss(predicted, actual).mean().item()
    found = batch_loss(data.task, trial.plan.spec, trial.rescaling)(outputs, batch)
    assert found.item() * data.task.own_loss.span == pytest.approx(expected, rel=1e-5)


def test_a_costly_class_is_flagged_more():
    data, chosen = with_loss(nn.CrossEntropyLoss(torch.tensor([1.0, 9.0])), dataset("labels"))
    assert chosen.metric == "CrossEntropyLoss"
    assert trained(data, chosen, calibration="temperature").val["recall"] > 0.85
    constant = fit_baselines(data, chosen.metric).predictions["constant"]["val"][0]
    n_no, n_yes = np.bincount(data.y[data.seen_rows])
    assert constant[1] == pytest.approx(9 * n_yes / (9 * n_yes + n_no), abs=0.005)


def test_a_loss_that_beats_right_answers_keeps_its_curves_in_order():
    data, chosen = with_loss(lambda p, a: (p - a - 15_000) ** 2, dataset("prices"))
    history = trained(data, chosen).history
    assert 0 < history.best_loss < 1e-6 < history.val_loss[0] and history.best_epoch > 3


def test_names():
    def mse(predicted, actual):
        return (predicted - actual) ** 4

    data = dataset("prices")
    assert choose(mse, data).metric == "own_mse"  # or the fast path would train by its own
    assert choose(lambda p, a: mse(p, a), data).metric == "own_loss"
    assert choose(pinball, data, "mae")[:2] == ("mae", None)
    built_in = choose("huber", data)
    assert (built_in.metric, built_in.space.domains["loss"]) == ("rmse", ["huber"])
    assert {entry.get("loss", "huber") for entry in built_in.space.first} == {"huber"}
    assert choose("MAE", data).metric == "mae"


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        ("pinball", "must be mse, mae, huber, or a function"),
        (nn.L1Loss, r"instance of it, as in L1Loss\(\)"),
        (lambda p, a: p.no_such_method(), r"(?s)test_own_loss.py.*no_such_method"),
        (lambda p, a: (p[:, None] - a).abs(), r"For 64 rows it returned \(64, 64\)"),
        (lambda p, a: (p - a).abs().mean().item(), "it returned float"),
        (lambda p, a: (p < a).float(), "no usable gradient"),
        (lambda p, a: -(p - a).abs(), "check its sign"),
        (lambda p, a: (p - a).log(), "NaN or infinity.*The target runs from"),
        (root, "--weight needs a loss for each row"),
    ],
)
def test_a_loss_that_cannot_work_is_refused(loss, message):
    with pytest.raises(InputError, match=message):
        choose(loss, dataset("prices", weight="w"))


class Telltale:
    """A loss, and with `metric` a metric, that leaves a file whenever it is unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __setstate__(self, state):
        vars(self).update(state)
        Path(self.path).touch()

    def __call__(self, predicted, actual):
        return pinball(predicted, actual)

    def metric(self, y_true, y_pred):
        print("this must not spoil --json")
        return mean_pinball_loss(y_true, y_pred, alpha=0.9)


@pytest.mark.slow
def test_only_training_and_promoting_run_stored_code(run, cli, tmp_path):
    telltale = Telltale(sign := tmp_path / "ran")
    table("prices").to_csv(path := tmp_path / "prices.csv", index=False)
    result = run(path, loss=telltale, metric=telltale.metric, name="a", set="epochs=8", trials=1)
    assert result.winner.test["own_metric"] == pytest.approx(result.winner.test["Telltale"])
    run(path, name="b", set="epochs=1", trials=1)
    sign.unlink()
    cli("promote", "a", "--as", "m", "--json")
    sign.unlink()  # so promote ran it

    # In a new process, which has unpickled nothing yet.
    script = """
import sweep
from sweep.cli import app
for words in ("show a", "show a --trial 0", "list", "compare a b", "report a",
              "predict m prices.csv -o out.csv"):
    assert not app(words.split(), standalone_mode=False)
sweep.show("a").test_predictions
sweep.ui("a", browser=False).close()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    command = [sys.executable, "-m", "sweep", "serve", "m", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split(" on ")[1].partition(";")[0]
            headers = {"Content-Type": "application/json"}
            asked = urllib.request.Request(f"{url}/predict", b'{"x": 1, "w": 1}', headers)
            with urllib.request.urlopen(asked) as answer:
                assert b"prediction" in answer.read()
        finally:
            server.terminate()
    assert not sign.exists()
    assert "your own loss" in (tmp_path / "a-report.html").read_text()


@pytest.mark.slow
def test_a_sweep_from_a_file_resumes_on_dask_without_that_file(cli, save, tmp_path):
    from distributed import LocalCluster

    file = save(EXAMPLE.read_text(), "mine.py")
    table("prices").to_csv(tmp_path / "prices.csv", index=False)
    words = "run prices.csv --target y --loss mine.py:pinball --set epochs=8 --name s --jobs 1"
    assert cli(*words.split(), "--trials", 1, "--json").json["metric"] == "pinball"
    file.unlink()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=1, threads_per_worker=1, protocol="tcp", **local) as cluster:
        address, store = cluster.scheduler_address, tmp_path / "mlruns"
        result = sweep.resume("s", trials=2, cluster=address, store=store, quiet=True)
    assert [(t.state, t.params["loss"]) for t in result.trials] == [("complete", "pinball")] * 3
    predicted = result.out_of_fold_predictions["prediction"]
    is_covered = table("prices")["y"][predicted.index] <= predicted
    assert is_covered.mean() == pytest.approx(0.9, abs=0.025)
