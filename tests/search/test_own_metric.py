"""A metric that is a user's function or a scikit-learn scorer."""

import os
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import sweep
from sweep import InputError
from sweep.columns.options import ReadOptions
from sweep.model.task import Regression
from sweep.search.baselines import fit_baselines
from sweep.search.objective import choose_objective
from sweep.search.prepare import prepare
from sweep.search.space_file import load_space
from sweep.train.own_metric import OwnMetric
from sweep.train.scoring import score


def table(kind, n=400, seed=0):
    rng = np.random.default_rng(seed)
    x, noise, other = rng.normal(size=(3, n))
    targets = {
        "prices": (200 + 20 * x + 10 * noise).round(2),
        "counts": rng.poisson(np.exp(x)),
        "binary": np.where(x + noise > 1, "fraud", "ok"),  # the positive class comes first
        "multiclass": np.array(["low", "mid", "high"])[np.digitize(x + noise, [-1, 1])],
    }
    return pd.DataFrame({"x": x, "other": other, "w": rng.integers(1, 9, n), "y": targets[kind]})


@cache
def dataset(kind, weight=None):
    task = "regression" if kind == "counts" else None
    reading = ReadOptions(target="y", weight=weight, task=task)
    return prepare(table(kind), reading, None, None, None, 0).data


def with_metric(metric, data):
    chosen = choose_objective(metric, None, None, load_space("default", ()), data)
    own = OwnMetric(chosen.metric, chosen.own_metric.sign, chosen.code.get("metric"))
    return replace(data, task=replace(data.task, own_metric=own)), chosen.own_metric


def within_5(y_true, y_pred, sample_weight):
    return np.average(np.abs(y_true - y_pred) < 5, weights=sample_weight)


def cost(y_true, y_pred, sample_weight):
    return np.average((y_true != y_pred) * np.where(y_true == "fraud", 9, 1), 0, sample_weight)


def by_labels(function, **options):
    return lambda y, answers, w: function(y, answers["prediction"], sample_weight=w, **options)


def by_fraud(function):
    return lambda y, answers, w: function(
        y == "fraud", answers["probability_fraud"], sample_weight=w
    )


@pytest.mark.parametrize(
    ("kind", "metric", "name", "sign", "expected"),
    [
        ("prices", within_5, "within_5", -1, by_labels(within_5)),
        (
            "prices",
            partial(sk.mean_pinball_loss, alpha=0.8),
            "mean_pinball_loss",
            1,
            by_labels(sk.mean_pinball_loss, alpha=0.8),
        ),
        (
            "prices",
            "neg_median_absolute_error",
            "neg_median_absolute_error",
            -1,
            lambda *given: -by_labels(sk.median_absolute_error)(*given),
        ),
        ("binary", cost, "cost", 1, by_labels(cost)),
        ("binary", "roc_auc", "roc_auc", -1, by_fraud(sk.roc_auc_score)),
        ("binary", sk.roc_auc_score, "roc_auc_score", -1, by_fraud(sk.roc_auc_score)),
        ("binary", "jaccard", "jaccard", -1, by_labels(sk.jaccard_score, pos_label="fraud")),
        (
            "binary",
            sk.make_scorer(
                sk.brier_score_loss,
                response_method="predict_proba",
                greater_is_better=False,
                pos_label="fraud",
            ),
            "neg_brier_score_loss",
            -1,
            lambda *given: -by_fraud(sk.brier_score_loss)(*given),
        ),
        ("multiclass", "f1_macro", "f1_macro", -1, by_labels(sk.f1_score, average="macro")),
        (
            "multiclass",
            sk.log_loss,
            "own_log_loss",
            1,
            lambda y, answers, w: sk.log_loss(
                y, answers.sort_index(axis=1).iloc[:, 1:], sample_weight=w
            ),
        ),
    ],
)
def test_a_metric_sees_the_tables_own_units_labels_and_weights(kind, metric, name, sign, expected):
    data, objective = with_metric(metric, dataset(kind, "w"))
    assert (objective.name, objective.sign) == (name, sign)
    predicted = fit_baselines(data, name).predictions["linear"]["val"]
    decision, scores = score(data, None, {"val": predicted})
    rows = table(kind).iloc[data.rows_of["val"]]
    answers = pd.DataFrame(data.task.named_answers(predicted, decision))
    wanted = expected(rows["y"].to_numpy(), answers, rows["w"].to_numpy())
    assert scores["val"][name] == pytest.approx(wanted, rel=1e-5)
    assert data.task.metrics[0] in scores["val"]


def test_amounts_come_back_as_the_table_had_them():
    amounts = np.array([0, 3, -7, 0.1, 19.99, 1234.5, 250_000])
    task = Regression(431.7, 977.3)
    assert task.amounts(((amounts - 431.7) / 977.3).astype(np.float32)).tolist() == amounts.tolist()


def test_a_deviance_is_defined_where_the_prediction_is_zero():
    data, objective = with_metric("neg_mean_poisson_deviance", dataset("counts"))
    predicted = fit_baselines(data, objective.name).predictions["linear"]["val"]
    assert data.task.answers(predicted - 1e-6)[0].min() == 0
    assert data.task.scores(data.truth_of["val"], predicted - 1e-6)[objective.name] < 0


def test_the_constant_and_the_blend_go_by_the_metric_in_its_direction():
    data, objective = with_metric(partial(sk.d2_pinball_score, alpha=0.8), dataset("prices"))
    assert (objective.sign, objective.perfect) == (-1, 1)
    truth, baselines = data.truth_of["val"], fit_baselines(data, objective.name).predictions
    assert np.mean(truth.y <= baselines["constant"]["val"][0]) == pytest.approx(0.8, abs=0.005)
    loss, mean = partial(data.task.blend_loss, objective.name, truth), baselines["linear"]["val"]
    assert loss(mean + 0.3) < loss(mean) < loss(mean * np.nan)


def test_a_score_that_right_answers_make_infinite_has_a_direction():
    def decibels(y_true, y_pred):
        return -10 * np.log10(np.mean((y_true - y_pred) ** 2))

    assert with_metric(decibels, dataset("prices"))[1].sign == -1


@pytest.mark.parametrize(
    ("kind", "metric", "message"),
    [
        ("binary", "mathews_corcoef", 'Did you mean "matthews_corrcoef"'),
        ("binary", "recall", "must be one of log_loss"),
        ("prices", "roc_auc", "for regression it must be one of rmse"),
        ("prices", lambda t, p: np.mean(p - t), "no telling which way is better"),
        ("prices", lambda t, p: 1.0, "no telling which way is better"),
        ("prices", lambda t, p: np.nan, "NaN or infinity on the validation rows"),
        ("prices", lambda t, p: np.abs(t - p), "must return one number, but it returned 320"),
        ("prices", lambda t, p: None, "it returned None"),
        ("prices", lambda t, p: t.no_such_method(), r"(?s)test_own_metric.py.*no_such_method"),
        ("multiclass", "jaccard", "Target is multiclass"),
    ],
)
def test_a_metric_that_cannot_work_is_refused(kind, metric, message):
    with pytest.raises(InputError, match=message):
        with_metric(metric, dataset(kind))


def test_weights_are_never_dropped_in_silence():
    with pytest.raises(InputError, match="a third parameter, sample_weight"):
        with_metric(lambda t, p: np.abs(t - p).max(), dataset("prices", "w"))


@pytest.mark.slow
def test_a_correlation_ranks_a_sweep_although_a_constant_has_none(run):
    coordinator = os.getpid()

    def correlation(y_true, y_pred):
        from sys import modules

        assert os.getpid() == coordinator or "sklearn" not in modules
        return np.corrcoef(y_true, y_pred)[0, 1] if np.ptp(y_pred) else np.nan

    result = run(table("prices"), metric=correlation, trials=3, set="epochs=8")
    assert result.winner.val["correlation"] >= max(t.val["correlation"] for t in result.trials)
    low, high = result.winner.interval
    assert low < result.winner.test["correlation"] < high
    assert [*result.outcome.baselines] == ["linear"]
    assert "correlation is nan" in " ".join(result.outcome.notes)
    assert result.verdict[0].startswith("Its correlation is 0.")


@pytest.mark.slow
def test_the_gate_scores_the_champion_by_the_new_metric(run, tmp_path):
    frame, new = table("prices"), table("prices", seed=1)
    frame.to_csv(path := tmp_path / "prices.csv", index=False)

    def swept(alpha, **options):
        metric = partial(sk.mean_pinball_loss, alpha=alpha)
        return run(path, metric=metric, trials=1, ensemble=False, **options)

    first = swept(0.5, set="epochs=8")
    sweep.promote(first, as_="m")
    champion = sweep.load("m", store=first.folder.store)
    # Its metric has the same name, and its encoder has other columns.
    second = swept(0.95, drop=["other"], set=["epochs=1", "lr=1e-6"])
    for test, rows in ((None, frame.loc[second.test_predictions.index]), (new, new)):
        with pytest.raises(InputError, match="It is worse: mean_pinball_loss") as refusal:
            sweep.promote(second, as_="m", test=test)
        theirs = sk.mean_pinball_loss(rows["y"], champion.predict(rows)["prediction"], alpha=0.95)
        shown = str(refusal.value).split("the champion's ")[1].partition(",")[0]
        assert float(shown) == pytest.approx(theirs, rel=1e-4)
