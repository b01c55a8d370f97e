"""Splits by time, and trends past the training range."""

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.columns.options import ReadOptions
from sweep.search.prepare import prepare
from tests.made_up import daily
from tests.reading import read_table

pytestmark = pytest.mark.filterwarnings("ignore:Column")


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def model_of(result, **which):
    return sweep.load(sweep.promote(result, as_="model", **which), store=result.folder.store)


@pytest.mark.parametrize(("folds", "windows"), [(None, 3), (1, 1), (6, 6)])
def test_each_window_follows_its_training_rows_and_the_served_folds_have_all(folds, windows):
    data = prepare(daily(noise(500)), ReadOptions("y", order_by="day"), folds, None, None, 0).data
    assert len(data.val_rows) == data.first_served == windows < data.n_folds
    for train, val in zip(data.train_rows, data.val_rows, strict=False):
        assert [*train, *val] == list(range(val[-1] + 1))
    for train in data.train_rows[windows:]:
        assert [*train, *data.test_rows] == list(range(500))


def test_the_served_weights_have_seen_the_latest_rows(run):
    """The second shop opens in the last window, so that no backtest can have learnt it."""
    frame = daily(noise(1000))
    frame["shop"] = np.where((frame.index > 740) & (frame.index % 2 == 0), "new", "old")
    frame["y"] += 20 * (frame["shop"] == "new")
    frame["x"] = noise(1000, 1)
    frame["y"] += 3 * np.abs(frame["x"])
    result = run(frame, order_by="day", trials=3)
    answers = model_of(result).predict(frame[800:])["prediction"]
    served_rmse = np.sqrt(np.square(answers - frame["y"][800:]).mean())
    assert served_rmse == pytest.approx(result.winner.test["rmse"], rel=1e-4)
    assert served_rmse < 6  # a model that had not seen the new shop would be off by 14


def test_a_steady_rise_goes_on_in_a_single_trial(run):
    frame = daily(100 + 0.5 * np.arange(700) + noise(700))
    assert run(frame, order_by="day", trials=3, ensemble=False).winner.test["rmse"] < 1.3


@pytest.mark.slow
def test_a_line_is_added_once_in_a_table_too_small_for_validation(run):
    frame = daily(100.0 + 10 * np.arange(9))
    result = run(frame, order_by="day", trials=1, ensemble=False, set="trend=straight")
    assert result.winner.val["rmse"] < 1


@pytest.mark.parametrize("curve", [pytest.param(0, marks=pytest.mark.slow), 40])
def test_a_straight_line_goes_on_past_the_training_range(run, curve):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(0, 100, 600), "z": rng.uniform(-3, 3, 600)})
    frame["y"] = 3 * frame["x"] + curve * np.cos(frame["z"]) + noise(600)
    model = model_of(run(frame, trials=3), trial="best")
    near, far, wild = model.predict({"x": [195, 400, 1e9], "z": [0, 0, 0]})["prediction"]
    assert near == pytest.approx(585 + curve, rel=0.02) and wild == pytest.approx(far, rel=0.01)


def wandering(n):
    return noise(n).cumsum()


def shops_taking_turns(n):
    frame = pd.concat(
        daily(wandering(n) + 300 * noise(1, k)).assign(shop=f"s{k}") for k in range(40)
    )
    return frame.sort_values("day", kind="stable")


def shop_after_shop(n):
    return pd.concat(daily(noise(n, k) + 9 * k).assign(shop=f"s{k}") for k in range(5))


@pytest.mark.parametrize(
    ("frame", "options", "is_by_time"),
    [
        (daily(wandering(400)), {}, True),
        (daily(wandering(400))[::-1], {}, True),
        (daily(np.where(wandering(400) > -3, "up", "down")), {}, True),
        (shops_taking_turns(100), {}, True),
        (daily(wandering(400)), {"shuffle": True}, False),
        (daily(wandering(400)).sample(frac=1, random_state=0), {}, False),
        (daily(noise(400)), {}, False),
        (daily(wandering(400)).assign(day=lambda f: f["day"].clip(upper=f["day"][12])), {}, False),
        (shop_after_shop(100), {}, False),
    ],
)
def test_rows_that_give_their_neighbours_away_are_split_by_time(frame, options, is_by_time):
    table = read_table(frame, ReadOptions("y", **options))
    assert (table.order is not None) == is_by_time
    assert any("--shuffle" in note for note in table.notes) == is_by_time


@pytest.mark.slow
def test_the_command_turns_the_split_by_time_off_and_repeats_that(cli, tmp_path):
    daily(wandering(200)).to_csv(tmp_path / "days.csv", index=False)
    words = "run", "days.csv", "--target", "y", "--trials", 1, "--jobs", 1
    assert "3 windows of later rows" in cli(*words).stderr
    assert "5 folds" in cli(*words, "--shuffle", "--name", "mixed").stderr
    assert "--shuffle" in sweep.show("mixed", store=tmp_path / "mlruns").record.command
    assert "Keep one" in cli(*words, "--shuffle", "--order-by", "day", code=2).stderr
