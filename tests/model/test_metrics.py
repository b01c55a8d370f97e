import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

from sweep.model.decision import Decision
from sweep.model.metrics import METRICS, Truth
from sweep.model.task import Classification, Regression

BINARY = Classification((0, 1), positive=1)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    classes=st.integers(2, 5),
    positive=st.integers(0, 1),
    is_weighted=st.booleans(),
)
def test_class_scores_match_scikit_learn(seed, classes, positive, is_weighted):
    rng = np.random.default_rng(seed)
    y = np.r_[np.arange(classes), rng.integers(0, classes, 40)]
    p = rng.integers(1, 5, (len(y), classes)).astype(float)  # with ties
    p /= p.sum(1, keepdims=True)
    weights = rng.exponential(size=len(y)) if is_weighted else None
    how, labels = {"sample_weight": weights}, p.argmax(1)
    if classes == 2:
        task, decision = Classification((0, 1), positive=positive), Decision(0.4)
        labels = np.where(p[:, positive] >= 0.4, positive, 1 - positive)
        of_one = how | {"pos_label": positive}
        expected = {
            "f1": sk.f1_score(y, labels, **of_one),
            "precision": sk.precision_score(y, labels, **of_one),
            "recall": sk.recall_score(y, labels, **of_one),
            "auc": sk.roc_auc_score(y, p[:, 1], **how),
            "average_precision": sk.average_precision_score(y, p[:, positive], **of_one),
        }
    else:
        task, decision = Classification(tuple(range(classes))), Decision()
        expected = {
            "f1": sk.f1_score(y, labels, average="macro", **how),
            "auc": sk.roc_auc_score(y, p, multi_class="ovr", **how),
            "average_precision": sk.average_precision_score(y, p, **how),
        }
    expected |= {
        "log_loss": sk.log_loss(y, p, **how),
        "accuracy": sk.accuracy_score(y, labels, **how),
        "balanced_accuracy": sk.balanced_accuracy_score(y, labels, **how),
    }
    assert task.scores(Truth(y, weights), p, decision) == pytest.approx(expected)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_regression_scores_are_in_the_targets_units(is_weighted):
    y, p, weights = np.random.default_rng(0).random((3, 50))
    weights = weights if is_weighted else None
    truth, guess, how = 7 + 300 * y, 7 + 300 * p, {"sample_weight": weights}
    assert Regression(7, 300).scores(Truth(y, weights), p[:, None]) == pytest.approx(
        {
            "rmse": sk.root_mean_squared_error(truth, guess, **how),
            "mae": sk.mean_absolute_error(truth, guess, **how),
            "r2": sk.r2_score(truth, guess, **how),
            "mape": sk.mean_absolute_percentage_error(truth, guess, **how),
            "rmsle": sk.root_mean_squared_log_error(truth, guess, **how),
        }
    )


@pytest.mark.parametrize("metric", METRICS)
def test_sign_ranks_a_right_answer_before_a_wrong_one(metric):
    y = np.array([0, 1, 1, 0])
    task, right = (BINARY, np.eye(2)[y])
    if metric in Regression.metrics:
        task, right = Regression(mean=5), y[:, None] * 1.0
    scores = [
        METRICS[metric].sign * task.score(metric, Truth(y), each) for each in (right, 1 - right)
    ]
    assert scores[0] < scores[1]


def test_a_score_that_is_undefined_is_left_out():
    of_one_class = BINARY.scores(Truth(np.zeros(3, int)), np.full((3, 2), 0.5))
    assert not of_one_class.keys() & {"auc", "average_precision", "precision", "recall"}
    assert Regression().scores(Truth(np.zeros(0)), np.zeros((0, 1))) == {}


@given(mean=st.floats(1e-3, 1e9), spread=st.floats(0.1, 100))
def test_an_amount_of_0_is_still_0_after_standardising(mean, spread):
    y = ((np.array([0, mean]) - mean) / (mean * spread)).astype(np.float32)
    scores = Regression(mean, mean * spread).scores(Truth(y), y[:, None])
    assert "mape" not in scores and scores["rmsle"] == 0


@pytest.mark.parametrize("metric", Regression.metrics)
def test_no_constant_beats_the_best_one(metric):
    rng, task = np.random.default_rng(0), Regression(mean=20, scale=10)
    truth = Truth((rng.lognormal(2, 1, 500) - 20) / 10, rng.exponential(size=500))
    best = task.best_constant(truth, metric)
    errors = [
        METRICS[metric].sign * task.score(metric, truth, np.tile(best + step, (500, 1)))
        for step in (0, -0.02, 0.02)
    ]
    assert errors[0] == min(errors)
