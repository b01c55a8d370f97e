import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

from sweep.model.metrics import METRICS, sign
from sweep.model.task import Classification, Regression


@settings(max_examples=20)
@given(seed=st.integers(0, 10**6), classes=st.integers(2, 5))
def test_class_scores_match_scikit_learn(seed, classes):
    rng = np.random.default_rng(seed)
    y = np.r_[np.arange(classes), rng.integers(0, classes, 40)]
    p = rng.integers(1, 5, (len(y), classes)).astype(float)  # with ties
    p /= p.sum(1, keepdims=True)
    labels, binary = p.argmax(1), classes == 2
    assert Classification(tuple(range(classes))).scores(y, p) == pytest.approx(
        {
            "log_loss": sk.log_loss(y, p),
            "accuracy": sk.accuracy_score(y, labels),
            "balanced_accuracy": sk.balanced_accuracy_score(y, labels),
            "f1": sk.f1_score(y, labels, average="binary" if binary else "macro"),
            "auc": sk.roc_auc_score(y, p[:, 1] if binary else p, multi_class="ovr"),
        }
    )


def test_regression_scores_are_in_the_targets_units():
    y, p = np.random.default_rng(0).normal(size=(2, 50))
    truth, guess = 7 + 300 * y, 7 + 300 * p
    assert Regression(7, 300).scores(y, p[:, None]) == pytest.approx(
        {
            "rmse": sk.root_mean_squared_error(truth, guess),
            "mae": sk.mean_absolute_error(truth, guess),
            "r2": sk.r2_score(truth, guess),
        }
    )


@pytest.mark.parametrize("metric", METRICS)
def test_sign_ranks_a_right_answer_before_a_wrong_one(metric):
    y = np.array([0, 1, 1, 0])
    right = y[:, None] * 1.0 if metric in ("rmse", "mae", "r2") else np.eye(2)[y]
    assert sign(metric) * METRICS[metric](y, right) < sign(metric) * METRICS[metric](y, 1 - right)


def test_a_score_that_is_undefined_is_left_out():
    assert "auc" not in Classification((0, 1)).scores(np.zeros(3, int), np.full((3, 2), 0.5))
    assert Regression().scores(np.zeros(0), np.zeros((0, 1))) == {}
