"""The winner, the baselines, the interval, and what is said of them."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import sweep
from sweep.columns.options import ReadOptions
from sweep.model.decision import MOST_PROBABLE
from sweep.model.metrics import Objective
from sweep.reporting import board
from sweep.search import comparison
from sweep.search.baselines import fit_baselines
from sweep.search.prepare import prepare
from sweep.tracking.records import Outcome
from sweep.tracking.runs import RANKED_BY
from sweep.tracking.store import connect


def dataset(frame, **reading):
    return prepare(frame, ReadOptions(target="y", **reading), None, None, None, 0).data


def jobs(rows=4000, levels=300):
    rng = np.random.default_rng(0)
    job, x = rng.integers(0, levels, rows), rng.normal(size=rows)
    y = 2 * rng.normal(size=levels)[job] + x + rng.normal(0, 0.5, rows)
    return pd.DataFrame({"job": [f"j{n}" for n in job], "x": x, "y": y})


def first_in_mlflow(result):
    """The runs as MLflow's table sorts them."""
    order = f"metrics.{RANKED_BY} DESC"
    found = connect(result.folder.store).search_runs(
        [result.folder.experiment_id()], order_by=[order]
    )
    assert [run.info.run_id for run in found if "winner" in run.data.tags] == [found[0].info.run_id]
    return found[0]


@pytest.mark.parametrize("ensemble", [False, True])
@pytest.mark.slow
def test_tied_scores_have_one_winner_and_it_is_first_everywhere(run, ensemble):
    x = np.random.default_rng(0).normal(size=(120, 2)) + np.repeat([[0], [30]], 60, 0)
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(y=np.repeat(["u", "v"], 60))
    small = ["epochs=10", "width=8", "calibration=none"]
    result = run(frame, metric="accuracy", ensemble=ensemble, trials=4, jobs=2, set=small)
    for more in (0, 2):
        if more:
            result = sweep.resume(result.name, trials=more, store=result.folder.store, quiet=True)
        tied = [trial for trial in result.trials if trial.val["accuracy"] == 1]
        assert len(tied) > 1
        assert result.ranked[0] == min(tied, key=lambda trial: trial.val["log_loss"])
        first, winner = first_in_mlflow(result), result.winner
        assert first.info.run_name == board.rows(result)[0].name == winner.name
        assert first.data.metrics["test_log_loss"] == winner.test["log_loss"]
        move = sweep.promote(result, force=True)
        assert (move.run, move.scores["test_log_loss"]) == (winner.name, winner.test["log_loss"])


def test_the_stored_winner_leads_even_if_another_would_now_be_chosen(run):
    result = run(jobs(200, 5), ensemble=False, set="epochs=2")
    second = result.ranked[1]
    result.folder.save_outcome(result.outcome.but(winner=second.number))
    shown = sweep.show(store=result.folder.store)
    assert shown.winner.name == board.rows(shown)[0].name == second.name


@pytest.mark.parametrize("classes", [False, True])
def test_the_linear_baseline_is_as_good_as_a_plain_one_hot_model(classes):
    frame = jobs()
    frame["y"] = frame["y"] > 0 if classes else frame["y"]
    data, metric = dataset(frame), "log_loss" if classes else "rmse"
    x = pd.get_dummies(frame.drop(columns="y"), dtype=float).to_numpy()
    model = LogisticRegression(max_iter=1000) if classes else Ridge()
    model.fit(x[data.train_rows[0]], data.y[data.train_rows[0]])
    plain = (model.predict_proba if classes else model.predict)(x[data.test_rows])
    ours = fit_baselines(data, metric).predictions["linear"]["test"]
    score, truth = data.task.score, data.truth_of["test"]
    assert score(metric, truth, ours) < 1.02 * score(metric, truth, plain.reshape(len(ours), -1))


def test_under_mae_the_constant_is_the_median():
    data = dataset(jobs().assign(y=lambda table: np.exp(table["y"])))
    constant = fit_baselines(data, "mae").predictions["constant"]["test"]
    assert (data.y[data.seen_rows] < constant[0, 0]).mean() == pytest.approx(0.5, abs=0.01)


def test_a_baseline_that_fails_is_named_and_the_other_stays(run, monkeypatch):
    def fail(*_):
        raise MemoryError("no room")

    monkeypatch.setattr(Ridge, "fit", fail)
    outcome = run(jobs(200, 5), trials=1, set="epochs=2").outcome
    assert list(outcome.baselines) == ["constant"]
    assert "linear baseline failed" in outcome.notes[-1] and "no room" in outcome.notes[-1]


@pytest.mark.parametrize("test_size", [0.2, 0])
def test_a_winner_that_has_learnt_nothing_is_called_worse(run, test_size):
    result = run(
        jobs(400, 5), trials=1, test_size=test_size, set=["epochs=1", "lr=1e-9"], ensemble=False
    )
    constant, linear = result.outcome.notes
    assert constant.startswith(("The winner is no better than a c", "The winner is worse than a c"))
    assert linear.startswith("The winner is worse than a linear model")


@pytest.mark.parametrize(
    ("metric", "ours", "theirs", "gains", "expected"),
    [
        ("rmse", 1, 2, [0.5, 1.5], "better"),
        ("rmse", 1, 1.1, [-0.2, 0.4], "no better"),
        ("rmse", 1.1, 1, [-0.4, 0.2], "no better"),
        ("rmse", 1.1, 1, [-0.15, -0.05], "worse"),
        ("rmse", 4, 1, [-9, 1], "worse"),
        ("accuracy", 0.96, 0.99, None, "worse"),
        ("accuracy", 1, 1, None, "no better"),
        ("r2", 0.995, 0.99, None, "better"),
    ],
)
def test_better_level_or_worse(metric, ours, theirs, gains, expected):
    assert (
        comparison.compare(Objective.built_in(metric), ours, theirs, gains and np.array(gains))
        == expected
    )


@pytest.mark.slow
def test_a_table_too_small_for_validation_calls_its_score_a_training_score(run, cli, tmp_path):
    result = run(jobs(9, 2), trials=1)
    shown = cli("show").stdout
    assert "Winner: trial-000, train rmse" in shown and "val" not in shown.split()
    assert " (train)" in cli("list").stdout
    html = sweep.report(output=tmp_path, store=result.folder.store).read_text()
    assert "Training rmse:" in html and "validation rmse" not in html and "val rmse" not in html


def hours(seed, rows=6000):
    """The noise lasts a day, as the weather does."""
    rng = np.random.default_rng(seed)
    noise = np.repeat(rng.normal(size=rows // 24), 24)
    return pd.DataFrame({"hour": np.arange(rows), "x": rng.normal(size=rows), "y": noise})


def test_with_order_by_the_interval_holds_the_true_error():
    n_held = 0
    for seed in range(30):
        data = dataset(hours(seed), order_by="hour")
        zero = np.full((len(data.test_rows), 1), -data.task.mean / data.task.scale, np.float32)
        draws = comparison._resampled_scores("rmse", data, [(zero, MOST_PROBABLE)])
        low, high = np.quantile(draws, [0.025, 0.975])
        n_held += low < 1 < high
    assert n_held >= 24


def test_two_test_groups_give_no_interval(run):
    frame = jobs(200, 5).assign(site=np.arange(200) % 10)
    result = run(frame, group_by="site", trials=1, set="epochs=2")
    assert result.winner.interval is None and math.isfinite(result.winner.test["rmse"])


def test_an_outcome_names_the_trials_that_it_needs():
    blend = {"members": {1: 0.5, 2: 0.5}, "train": {}, "val": {}}
    assert Outcome(state="finished", seconds=1, winner=0, ensemble=blend).needed_trials == {0, 1, 2}
