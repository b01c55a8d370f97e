import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweep import InputError
from sweep.model.decision import Decision
from sweep.model.metrics import Truth
from sweep.model.task import Classification
from sweep.train.cuts import Cut, check_cut, decide


@settings(max_examples=30)
@given(seed=st.integers(0, 10**6), positive=st.integers(0, 1), is_weighted=st.booleans())
def test_each_rule_gives_the_best_of_all_thresholds(seed, positive, is_weighted):
    rng, task = np.random.default_rng(seed), Classification(("a", "b"), positive=positive)
    chances = rng.integers(0, 31, 120).astype(np.float32) / 30  # with ties, and both ends
    y = np.where(rng.random(120) < 0.05 + 0.9 * chances, positive, 1 - positive)
    predicted = np.stack([1 - chances, chances][:: 1 if positive else -1], 1)
    truth = Truth(y, rng.exponential(size=120) if is_weighted else None)
    thresholds = np.unique(chances).tolist()
    every = [task.scores(truth, predicted, Decision(each)) for each in thresholds]

    def by(rule):
        return task.scores(truth, predicted, decide(task, rule, truth, predicted))

    for metric in ("f1", "balanced_accuracy"):
        assert by(Cut(metric))[metric] == max(scores[metric] for scores in every)
    for goal in (0.8, 1):
        least = min(scores["recall"] for scores in every if scores["recall"] >= goal)
        assert by(Cut("recall", goal))["recall"] == least
    precise = by(Cut("precision", 0.6))
    assert precise["precision"] >= 0.6
    assert precise["recall"] == max(s["recall"] for s in every if s["precision"] >= 0.6)


def test_a_precision_that_only_a_few_rows_have_is_not_taken_for_real():
    task, chances = Classification((0, 1), positive=1), np.linspace(0.9, 0.1, 200)
    truth = Truth(np.r_[1, 1, np.arange(198) % 5 == 4].astype(int))
    predicted = np.stack([1 - chances, chances], 1)
    decision = decide(task, Cut("precision", 0.9), truth, predicted)
    assert decision.labels(predicted, 1).sum() >= 10


def test_a_goal_is_refused_where_validation_has_one_class():
    task, truth = Classification((0, 1), positive=1), Truth(np.zeros(50, int))
    check_cut(Cut("probability", 0.1), task, truth)
    with pytest.raises(InputError, match="all validation rows are of one class"):
        check_cut(Cut("recall", 0.9), task, truth)


def test_with_many_classes_balanced_accuracy_corrects_for_their_shares():
    rng, task, shares = np.random.default_rng(0), Classification((0, 1, 2)), [0.9, 0.07, 0.03]
    y = rng.choice(3, 5000, p=shares)
    likelihoods = np.exp(rng.normal(size=(5000, 3)) + np.eye(3)[y]) * shares
    predicted, truth = likelihoods / likelihoods.sum(1, keepdims=True), Truth(y)
    decision = decide(task, Cut("balanced_accuracy"), truth, predicted)
    assert task.score("balanced_accuracy", truth, predicted) < 0.4
    assert task.score("balanced_accuracy", truth, predicted, decision) > 0.6


@pytest.mark.parametrize(
    "given", [0.3, "0.3", " Recall = .8", "precision=0.5", "recall=1", 1e-5, "F1"]
)
def test_a_cut_reads_back_from_its_text(given):
    assert Cut.parse(str(Cut.parse(given))) == Cut.parse(given)


@pytest.mark.parametrize("given", [0, 1, 30, -0.1, "nan", "recall", "recall=80", "f1=0.5", True])
def test_a_bad_cut_is_refused_with_examples(given):
    with pytest.raises(InputError, match=r"such as recall=0\.8"):
        Cut.parse(given)
