"""The scikit-learn estimators, and predicting from a result that was never promoted."""

import inspect
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from optuna.samplers import RandomSampler
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from torch import nn

import sweep
from sweep import Classifier, Regressor
from sweep.columns.options import ReadOptions
from sweep.train import trial

pytestmark = pytest.mark.filterwarnings("ignore::sweep.model.answers.DataWarning")
ROOT = Path(__file__).parent.parent
MANUAL = (ROOT / "docs" / "scikit-learn.md").read_text()
QUICK = {"trials": 1, "folds": 2, "set": "epochs=20"}
TARGETS = ["regression", "binary", "multiclass"]
X = np.random.default_rng(0).normal(size=(90, 3))
Y = 2 * X[:, 0] + X[:, 1]


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    """The working folder, and the one for temporary files."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def test_the_parameters_are_those_of_run():
    parameters = inspect.signature(sweep.run).parameters
    defaults = {name: each.default for name, each in parameters.items()}
    defaults |= {field.name: field.default for field in fields(ReadOptions)}
    absent = {"data", "reading", "target", "task", "test", "sheet", "header", "replay"}
    expected = {name: value for name, value in defaults.items() if name not in absent}
    expected |= {"jobs": 1, "test_size": 0.0, "quiet": True}
    assert Classifier().get_params() == expected
    del expected["positive"], expected["threshold"]
    assert Regressor().get_params() == expected


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_a_result_predicts_as_its_promoted_model_does(swept, task):
    result = swept(task)
    table = pd.read_csv(result.record.data.path)
    inputs, store = table.drop(columns=task), result.folder.store
    promoted = sweep.load(sweep.promote(result, as_=f"unpromoted-{task}"), store=store)
    interval = 0.8 if task == "regression" else None
    expected = promoted.predict(inputs, interval=interval)
    pd.testing.assert_frame_equal(result.predict(inputs, interval=interval), expected)
    assert list(result.predict(inputs.iloc[0].to_dict())) == list(promoted.predict(inputs))


@pytest.mark.slow
@pytest.mark.parametrize("task", TARGETS)
def test_the_winner_is_that_of_run(shop, run, task):
    table = shop.drop(columns=TARGETS).assign(**{task: shop[task]})
    inputs, weights = table.drop(columns=task), 1.0 + np.arange(len(table)) % 3
    options = {"trials": 3, "seed": 4, "set": "epochs=15"}
    result = run(table.assign(w=weights), task, weight="w", test_size=0, **options)
    kind = Regressor if task == "regression" else Classifier
    estimator, expected = kind(**options).fit(inputs, table[task], weights), result.predict(inputs)
    np.testing.assert_array_equal(estimator.predict(inputs), expected["prediction"])
    if kind is Classifier:
        columns = [f"probability_{label}" for label in estimator.classes_]
        np.testing.assert_array_equal(estimator.predict_proba(inputs), expected[columns])


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "B", "10", "9"],
        ["Yes", "yes", "NA"],
        ["", "nan", " x", "x"],
        ["?", "!"],
        [True, False],
        [7, -1, 10**6],
        pd.to_datetime(["2024-01-01", "2023-01-01"]),
    ],
    ids=str,
)
def test_labels_come_back_as_they_were(labels):
    places = np.arange(80) % len(labels)
    inputs, y = np.eye(len(labels))[places] + X[:80, :1] / 50, np.asarray(labels)[places]
    classifier = Classifier(**QUICK, missing="?").fit(inputs, pd.Series(y).convert_dtypes())
    np.testing.assert_array_equal(classifier.classes_, np.unique(y))
    np.testing.assert_array_equal(classifier.predict(inputs), y)
    assert classifier.predict(inputs).dtype.kind == y.dtype.kind.replace("U", "O")
    likeliest = classifier.classes_[classifier.predict_proba(inputs).argmax(1)]
    np.testing.assert_array_equal(likeliest, y)


def test_predict_follows_the_threshold_of_the_positive_class():
    y = np.where(Y + X[:, 2] > 0, "", "other")
    classifier = Classifier(**QUICK, drop=2, positive="", threshold=0.2).fit(X, y)
    chances = classifier.predict_proba(X)[:, 0]
    assert ((chances > 0.2) & (chances < 0.5)).any()
    np.testing.assert_array_equal(classifier.predict(X) == "", chances >= 0.2)


def test_the_class_sets_the_task():
    assert len(set(Regressor(**QUICK).fit(X, Y > 0).predict(X))) > 10
    with pytest.raises(ValueError, match="continuous"):
        Classifier(**QUICK).fit(X, Y)


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, lambda a: a.astype(str).tolist()])
def test_no_column_of_an_array_is_taken_for_an_id_or_a_date(wrap):
    count = np.arange(90)
    inputs = wrap(np.column_stack([count, 20200101 + count % 28, np.ones(90, int)]))
    regressor = Regressor(**QUICK).fit(inputs, count / 2)
    kinds = {column.name: column.kind for column in regressor.model_.encoder.columns}
    assert kinds == {"x0": "number", "x1": "number"}
    assert regressor.n_features_in_ == 3 and regressor.score(inputs, count / 2) > 0.95


def test_a_frame_is_read_as_a_table_without_its_index(shop):
    inputs = shop.drop(columns=TARGETS).rename(columns={"size": "y", "weight": "sample_weight"})
    inputs = inputs.assign(customer_id=range(400)).set_axis(shop["binary"])
    before = inputs.copy()
    regressor = Regressor(**QUICK, drop=[3]).fit(inputs, shop["regression"].values, np.ones(400))
    assert regressor.model_.columns == ["y", "sample_weight", "colour", "day"]
    assert list(regressor.feature_names_in_) == list(inputs)
    assert regressor.score(inputs, shop["regression"]) > 0.7
    pd.testing.assert_frame_equal(inputs, before)


def test_a_row_gets_the_same_digits_alone():
    regressor = Regressor(**QUICK | {"set": "epochs=100"}).fit(X, np.abs(Y))
    alone = [regressor.predict(X[i : i + 1])[0] for i in range(16)]
    np.testing.assert_array_equal(alone, regressor.predict(X[:16]))


@pytest.mark.parametrize(
    ("options", "y", "weights", "message"),
    [
        ({}, np.where(Y > 2, np.nan, Y), None, "y has no value at position"),
        ({}, np.ones(90), None, "only one value"),
        ({}, Y, -np.ones(90), "none negative"),
        ({"weight": 2}, Y, np.ones(90), "Keep one"),
        ({"drop": [3]}, Y, None, "no column 3. Give a position from 0 to 2"),
        ({"drop": [True, False, False]}, Y, None, "by name or by position"),
        ({"metric": "auc"}, Y, None, "must be one of|for classes"),
    ],
)
def test_bad_input_leaves_no_model_and_no_file(empty_folder, options, y, weights, message):
    regressor = Regressor(**QUICK, **options)
    with pytest.raises(sweep.InputError, match=message):
        regressor.fit(X, y, weights)
    with pytest.raises(NotFittedError):
        regressor.predict(X)
    assert not list(empty_folder.iterdir())


def test_a_fit_leaves_the_process_as_it_was(empty_folder, monkeypatch, capfd):
    monkeypatch.setenv("SWEEP_STORE", str(empty_folder / "store"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{empty_folder}/runs.db")
    monkeypatch.setattr(trial.explicit, "can_train", lambda *_: False)  # autograd seeds torch
    n_threads, random_state = torch.get_num_threads(), torch.get_rng_state()
    regressor = Regressor(**QUICK).fit(X, Y)
    assert torch.get_num_threads() == n_threads and torch.get_rng_state().equal(random_state)
    assert (torch.tensor(1e-38) / 100).item() > 0
    assert not list(empty_folder.glob("[!t]*"))  # torch has a cache, which starts with its name
    assert capfd.readouterr() == ("", "")
    with pytest.raises(AttributeError, match="fit with a `store`"):
        _ = regressor.result_


def test_ctrl_c_leaves_no_file_and_no_training(empty_folder, monkeypatch, capfd):
    run_trial, trainers = trial.run_trial, []

    def interrupted(*arguments):
        trainers.append(threading.current_thread())
        os.kill(os.getpid(), signal.SIGINT)
        return run_trial(*arguments)

    monkeypatch.setattr(trial, "run_trial", interrupted)
    with pytest.raises(KeyboardInterrupt) as raised:
        Regressor(trials=5, set="epochs=100000", prune=False).fit(X, Y)
    assert "kept" not in str(raised.value) and "resume" not in capfd.readouterr().err
    trainers[0].join(5)
    assert not trainers[0].is_alive() and not list(empty_folder.iterdir())


@pytest.mark.slow
def test_with_a_store_it_is_an_ordinary_sweep(tmp_path):
    y = pd.Series(np.where(Y > 0, "high", "low"), name="level")
    fitted = Classifier(**QUICK, store=tmp_path, name="kept", tag="team=a").fit(X, y)
    result = pickle.loads(pickle.dumps(fitted)).result_
    assert (result.name, result.record.target, result.record.tags) == (
        "kept",
        "level",
        {"team": "a"},
    )
    promoted = sweep.load(sweep.promote(result), store=tmp_path)
    answers = promoted.predict(pd.DataFrame(X, columns=["x0", "x1", "x2"]))
    np.testing.assert_array_equal(answers["prediction"], fitted.predict(X))


@pytest.mark.slow
def test_a_fresh_process_predicts_from_a_pickle_and_fits_without_mlflow(shop, empty_folder):
    inputs = shop.drop(columns=TARGETS)
    fitted = Classifier(**QUICK).fit(inputs, shop["binary"])
    pickled = pickle.dumps((fitted, inputs, fitted.predict_proba(inputs)))
    assert b"torch" not in pickled
    script = (
        "import pickle, sys\n"
        "fitted, inputs, expected = pickle.load(sys.stdin.buffer)\n"
        "assert (fitted.predict_proba(inputs) == expected).all()\n"
        "fitted.fit(inputs, fitted.predict(inputs))\n"
        "assert 'mlflow' not in sys.modules\n"
    )
    subprocess.run([sys.executable, "-c", script], input=pickled, check=True, cwd=ROOT)


@pytest.mark.slow
def test_a_users_network_and_loss_are_not_needed_to_predict():
    def build(trial, n_inputs, n_outputs):
        width = trial.suggest_int("width", 16, 32)
        return nn.Sequential(
            nn.Linear(n_inputs, width), nn.BatchNorm1d(width), nn.Linear(width, n_outputs)
        )

    fitted = Regressor(
        model=build, loss=lambda predicted, actual: (predicted - actual).abs(), trials=2, folds=2
    )
    fitted.set_params(sampler=RandomSampler(0), ensemble=False).fit(X, Y)
    assert fitted.score(X, Y) > 0.9 and fitted.leaderboard_["width"].between(16, 32).all()
    copy = pickle.loads(pickle.dumps(fitted.set_params(model=None, loss=None)))
    np.testing.assert_array_equal(copy.predict(X), fitted.predict(X))


@pytest.mark.slow
def test_pipelines_searches_and_parallel_fits():
    pipeline = make_pipeline(StandardScaler(), Regressor(**QUICK))
    scores = cross_val_score(pipeline, X, Y, cv=2)
    assert scores.min() > 0.9
    np.testing.assert_array_equal(cross_val_score(pipeline, X, Y, cv=2, n_jobs=2), scores)
    search = GridSearchCV(pipeline, {"regressor__drop": [0, 2]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"regressor__drop": 2}
    with ThreadPoolExecutor(2) as threads:
        one, other = threads.map(lambda each: clone(each).fit(X, Y), [pipeline] * 2)
    np.testing.assert_array_equal(one.predict(X), other.predict(X))


@pytest.mark.slow
def test_the_manuals_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], {})
    assert "prediction_upper" in capsys.readouterr().out


def test_the_manual_lists_each_check_that_cannot_pass():
    listed = dict(re.findall(r"^\| `(check_\w+)` \| (.*) \|$", MANUAL, re.MULTILINE))
    assert listed == Regressor.expected_failed_checks == Classifier.expected_failed_checks


@pytest.mark.slow
@estimator_checks.parametrize_with_checks(
    [Regressor(trials=1), Classifier(trials=1)],
    expected_failed_checks=lambda estimator: estimator.expected_failed_checks,
    xfail_strict=True,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_scikit_learns_check_of_column_names(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind(**QUICK))
