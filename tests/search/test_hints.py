"""Hints give text and many levels their signal, and know nothing that they should not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.linear_model import Ridge

import sweep
from sweep.columns.options import ReadOptions
from sweep.model.hints import Hints
from sweep.search.hints import with_hints
from sweep.search.prepare import prepare
from sweep.search.ridge import ridge_weights
from tests.made_up import reviews, work_table


def prepared(classes=0, folds=None, **reading):
    frame = work_table()
    if classes:
        frame["y"] = pd.qcut(frame["y"], classes, labels=False).map("c{}".format)
    return prepare(frame, ReadOptions(target="y", **reading), folds, None, None, 0, None, None)


CASES = [{}, {"folds": 1}, {"folds": 7}, {"classes": 2}, {"classes": 20}, {"order_by": "day"}]


@pytest.mark.parametrize("options", CASES)
def test_a_model_gives_the_hints_that_its_networks_were_scored_with(options):
    made = prepared(**options)
    data, hints = made.data, Hints({name: torch.tensor(t) for name, t in made.hints.items()})
    for fold in range(data.n_folds):
        rows = np.setdiff1d(np.arange(len(data.y)), data.train_rows[fold])
        _, codes, tokens = map(torch.from_numpy, data.encoded(rows))
        [served] = hints(codes, tokens, slice(fold, fold + 1))
        np.testing.assert_allclose(served, data.hints[fold, rows], atol=2e-5)


@pytest.mark.parametrize("options", [{}, {"folds": 1}, {"folds": 3}, {"order_by": "day"}])
def test_no_hint_knows_its_own_target_or_one_that_its_fold_did_not_train_on(options):
    made = prepared(**options)
    data, times = made.data, made.data.numbers[:, 2] if "order_by" in options else None

    def raw_hints(changed_rows):
        y = data.y.copy()
        y[changed_rows] += 5
        changed, tensors = with_hints(replace(data, y=y), made.encoder, times)
        return (changed.hints * tensors["scale"] + tensors["center"])[0]

    usual, row = raw_hints([]), data.train_rows[0][7]
    others = np.setdiff1d(np.arange(len(data.y)), data.train_rows[0])
    np.testing.assert_allclose(raw_hints(others), usual, atol=1e-5)
    with_one_changed = raw_hints([row])
    np.testing.assert_allclose(with_one_changed[row], usual[row], atol=1e-5)
    assert np.abs(with_one_changed - usual).max() > 0.1


def test_ridge_matches_scikit_learn():
    rng = np.random.default_rng(0)
    x = sparse.csr_array(rng.random((200, 50), np.float32) * (rng.random((200, 50)) < 0.1))
    y, uses = rng.normal(size=(200, 2, 3)).astype(np.float32), rng.random((200, 2)) < 0.7
    weights = ridge_weights(x, y, uses.astype(np.float32), 2.0)
    for fit, rows in enumerate(uses.T):
        theirs = Ridge(2.0, fit_intercept=False).fit(x[rows].toarray(), y[rows, fit]).coef_
        np.testing.assert_allclose(weights[:, fit], theirs.T, atol=1e-4)


@pytest.mark.parametrize("script", ["latin", pytest.param("chinese", marks=pytest.mark.slow)])
def test_a_sweep_learns_from_text_alone(run, script):
    text, mood = reviews(1200, script=script)
    assert run(pd.DataFrame({"review": text, "y": mood + 0.5}), trials=1).winner.test["r2"] > 0.8


@pytest.mark.parametrize("written", ["p{}".format, int])
@pytest.mark.slow
def test_thousands_of_levels_keep_their_signal(run, written):
    rng = np.random.default_rng(0)
    level = rng.integers(0, 3000, 15_000)
    y = rng.normal(size=3000)[level] + rng.normal(0, 0.3, len(level))
    frame = pd.DataFrame({"product": list(map(written, level)), "x": rng.random(len(y)), "y": y})
    assert run(frame, trials=1).winner.test["r2"] > 0.75


@pytest.mark.slow
def test_text_in_a_table_too_small_for_validation_can_be_promoted(run):
    text, _ = reviews(3)
    result = run(pd.DataFrame({"review": text * 3, "y": np.arange(9.5, 18)}), text="review")
    assert sweep.promote(result, trial="best").version == 1


@pytest.mark.slow
def test_on_pure_noise_validation_is_as_bad_as_the_test(run):
    rng, n = np.random.default_rng(0), 10_000
    users = [f"u{number}" for number in rng.integers(0, 5000, n)]
    frame = pd.DataFrame({"review": reviews(n)[0], "user": users, "y": rng.normal(size=n)})
    winner = run(frame, trials=3).winner
    assert abs(winner.val["r2"]) < 0.005 and winner.test["r2"] > -0.01
