"""A fraud team's job: a rare class, a stated recall, and one cut on every interface."""

import re
import subprocess
import sys

import httpx
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import sweep
from sweep import InputError
from sweep.tracking.database import uri_of
from sweep.tracking.experiment import Experiment
from tests.made_up import claims

ROWS = claims(6000)
SMALL = {"trials": 2, "jobs": 1, "quiet": True, "set": ["width=16", "epochs=8"]}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("fraud") / "mlruns"


@pytest.fixture(scope="module")
def fraud(store):
    return sweep.run(ROWS, "y", name="fraud", store=store, **SMALL)


def recall_of(answers):
    return sk.recall_score(ROWS.y[answers.index], answers.prediction, pos_label="fraud")


def test_a_winner_that_flags_almost_none_says_so_and_its_advice_works(fraud, store, cli):
    assert fraud.to_dict()["positive"] == "fraud" and fraud.winner.test["f1"] < 0.2
    shown = cli("show", "--store", store).stdout
    assert 'flags almost none of "fraud"' in shown and 'f1 of "fraud"' in " ".join(shown.split())
    assert 'always guessing "legit" gets 95.' in shown and "recall=0.8" in shown
    advice = re.search(r"sweep promote fraud --threshold (\S+)", shown)[1]
    move = sweep.promote(fraud, threshold=advice, as_="advised")
    assert move.threshold == float(advice) and move.scores["val_f1"] > 0.2


def test_each_cut_is_a_version_and_the_test_rows_choose_nothing(fraud, store):
    plain = sweep.promote(fraud, as_="cuts")
    move = sweep.promote(fraud, as_="cuts", threshold="recall=0.8")
    assert (plain.threshold, move.version, move.previous) == (0.5, 2, 1)
    out_of_fold = fraud.out_of_fold_predictions
    of_frauds = out_of_fold.probability_fraud[ROWS.y[out_of_fold.index] == "fraud"]
    assert 0.8 <= (of_frauds >= move.threshold).mean() < 0.81
    answers = sweep.load("cuts", store=store).predict(ROWS.loc[fraud.test_predictions.index])
    assert move.scores["test_recall"] == pytest.approx(recall_of(answers))
    assert sweep.promote(fraud, as_="cuts", threshold="recall=0.8").version == 2
    assert sweep.promote(fraud, as_="cuts").version == 2
    with pytest.raises(InputError, match=r"No cut gives precision=0\.99"):
        sweep.promote(fraud, as_="cuts", threshold="precision=0.99")
    assert sweep.rollback("cuts", store=store).threshold == 0.5


def test_only_two_classes_take_a_threshold(swept):
    for task, found in (("regression", "amounts"), ("multiclass", "3 classes")):
        with pytest.raises(InputError, match=f"this one has {found}"):
            sweep.promote(swept(task), threshold=0.3, as_="never")


@pytest.mark.slow
def test_f1_ranks_every_trial_on_a_real_cut_which_its_model_holds(store):
    result = sweep.run(ROWS, "y", metric="f1", store=store, **SMALL)
    assert result.verdict[0].startswith("It finds ")
    assert all(trial.val["f1"] > 0.2 for trial in result.trials)
    assert result.outcome.baselines["linear"].val["f1"] > 0.2
    for part, answers in (
        ("val", result.out_of_fold_predictions),
        ("test", result.test_predictions),
    ):
        f1 = sk.f1_score(ROWS.y[answers.index], answers.prediction, pos_label="fraud")
        assert getattr(result.winner, part)["f1"] == pytest.approx(f1)
    for each in filter(None, [*result.trials, result.outcome.ensemble]):
        assert Experiment(result.folder).model(each.run_id).decision == each.decision
    assert sweep.promote(result, as_="f1").scores["test_f1"] == result.winner.test["f1"]

    other = sweep.run(ROWS, "y", metric="f1", positive="legit", store=store, **SMALL)
    with pytest.raises(InputError, match='is of "fraud", and this one\'s of "legit"'):
        sweep.promote(other, as_="f1")
    new = claims(2000, seed=1)
    given = sweep.load("f1", store=store).predict(new).prediction
    compared = sweep.promote(other, as_="f1", test=new).comparison
    assert compared.champion == pytest.approx(sk.f1_score(new.y, given, pos_label="legit"))


@pytest.mark.slow
def test_a_retrained_model_keeps_the_champions_threshold(fraud, store):
    sweep.promote(fraud, as_="monthly", threshold="recall=0.8")
    later = sweep.run(claims(6000, seed=2), "y", store=store, **SMALL)
    move = sweep.promote(later, as_="monthly", force=True)
    assert move.scores["val_recall"] == pytest.approx(0.8, abs=0.01)
    assert "keeps the champion's cut, recall=0.8" in move.notes[0]

    other = sweep.run(ROWS, "y", positive="legit", store=store, **SMALL)
    with pytest.raises(InputError, match='has a cut for "fraud", and this one looks for "legit"'):
        sweep.promote(other, as_="monthly")
    sweep.promote(fraud, as_="monthly", threshold=0.5, force=True)
    by_f1 = sweep.run(ROWS, "y", metric="f1", store=store, **SMALL)
    assert sweep.promote(by_f1, as_="monthly").threshold == by_f1.winner.decision.threshold
    assert sweep.promote(fraud, as_="monthly", force=True).scores["val_f1"] > 0.2


@pytest.mark.slow
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_every_interface_gives_the_same_labels(cli, tmp_path, agree, task):
    import mlflow.pyfunc
    import onnxruntime

    table, new, store = claims(6000), claims(4000, seed=1), tmp_path / "mlruns"
    options = ["--threshold", "recall=0.8"]
    if task == "multiclass":
        table.loc[(table.y == "legit") & (table.age > 0), "y"] = "old"
        options = ["--metric", "balanced_accuracy"]
    table.to_csv(tmp_path / "claims.csv", index=False)
    new.to_csv(tmp_path / "new.csv", index=False)
    ran = cli("run", "claims.csv", "--target", "y", "--trials", 2, *options, "--json").json
    name = cli("promote", ran["name"], "--json").json["model"]
    model = sweep.load(name, store=store)
    answers = model.predict(new)
    found = (answers.prediction[new.y == "fraud"] == "fraud").mean()
    assert found == pytest.approx(0.8, abs=0.08) if task == "binary" else found > 0.3

    cli("predict", name, "new.csv", "-o", "out.csv")
    agree(pd.read_csv(tmp_path / "out.csv")[list(answers)], answers)
    with sweep.serve(name, port=0, store=store, wait=False) as server:
        records = new.to_dict("records")
        body = httpx.post(f"{server.url}/predict", json=records).json()
        assert body["predictions"] == answers.prediction.tolist()
        body = httpx.post(f"{server.url}/invocations", json={"dataframe_records": records}).json()
        agree(body["predictions"], answers)
    for form in ("torch", "onnx"):
        folder = sweep.export(name, tmp_path / form, format=form, store=store).path
        words = [sys.executable, "predict.py", "../new.csv", "-o", "out.csv"]
        subprocess.run(words, cwd=folder, check=True)
        agree(pd.read_csv(folder / "out.csv")[list(answers)], answers)
    numbers = model.encoder.encode(model.encoder.parse(new).values).numbers
    graph = onnxruntime.InferenceSession(folder / "model.onnx")
    [places] = graph.run(["prediction"], {"numbers": numbers})
    assert np.array(model.classes)[places].tolist() == answers.prediction.tolist()
    client = mlflow.MlflowClient(uri_of(store / "mlflow.db"))
    pyfunc = mlflow.pyfunc.load_model(client.get_model_version_download_uri(name, "1"))
    agree(pyfunc.predict(new), answers)
