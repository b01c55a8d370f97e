"""Wild targets, amounts that are never negative, and tables where a line is the best model."""

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.columns.options import ReadOptions
from sweep.search.prepare import prepare
from sweep.tracking.records import rank_of
from sweep.train.dataset import LEFT_OUT

pytestmark = pytest.mark.filterwarnings("ignore:Column")


def line(n=400):
    a = np.random.default_rng(0).normal(size=n)
    return pd.DataFrame({"a": a, "y": 100 + 10 * a})


def model_of(result, **which):
    return sweep.load(sweep.promote(result, as_="model", **which), store=result.folder.store)


@pytest.mark.parametrize(
    ("metric", "slip"), [("mae", 1e7), pytest.param("rmse", -1e300, marks=pytest.mark.slow)]
)
def test_one_mistyped_target_spoils_nothing_and_is_named(run, metric, slip):
    frame = line()
    frame.loc[3, "y"], frame.loc[122, "y"] = None, slip
    result = run(frame, metric=metric, test_size=0)
    answers = model_of(result, trial="best").predict({"a": [-1, 0, 1]})["prediction"]
    assert answers.tolist() == pytest.approx([90, 100, 110], abs=0.7)
    assert any("wild in row 123:" in note for note in result.to_dict()["notes"])


def n_left_out(frame, metric=None):
    data = prepare(frame, ReadOptions("y"), None, 0, None, 0, metric).data
    return np.count_nonzero(data.fold == LEFT_OUT)


def test_a_slip_is_left_out_of_a_small_table_that_has_test_rows():
    frame = line(22)
    frame.loc[5, "y"] = 1e7
    assert prepare(frame, ReadOptions("y"), None, None, None, 0).data.fold[5] == LEFT_OUT


def test_large_amounts_that_are_real_stay():
    rng, frame = np.random.default_rng(1), line(2000)
    assert not n_left_out(frame.assign(y=rng.lognormal(0, 2, 2000)))
    assert not n_left_out(frame.assign(y=np.where(frame.index < 2, 5000.5, 0)))
    of_large_a = frame.assign(y=np.where(frame["a"] > 2.4, 1e6, frame["y"]))
    assert not n_left_out(of_large_a, "mae")
    by_chance = frame.assign(y=np.where(frame.index % 100 == 7, 1e6, frame["y"]))
    assert (n_left_out(by_chance, "rmse"), n_left_out(by_chance, "mae")) == (0, 20)


@pytest.mark.parametrize(("least", "floor"), [(0, 0), (500, 50), (-500, None)])
def test_no_amount_is_predicted_below_zero_unless_training_had_one(run, least, floor):
    frame = line(600)
    frame["y"] = least + 1000 * np.maximum(frame["a"] - 0.5, 0)
    result = run(frame, space="plain", set={"widths": "linear", "epochs": 100, "lr": 0.02})
    answers = model_of(result).predict({"a": np.linspace(-9, 2, 99)})["prediction"]
    assert (
        answers.min() < -1000 if floor is None else answers.min() == pytest.approx(floor, abs=1e-3)
    )
    assert floor is None or answers.min() >= 0


@pytest.mark.slow
@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_where_every_network_is_worse_the_linear_baseline_is_handed_over(run, shop, task, tmp_path):
    frame = shop[["size", "colour", "branch", task]]
    result = run(frame, task, space="plain", set={"epochs": 1, "lr": 1e-9})
    linear = result.outcome.baselines["linear"]
    assert "linear" in result.winner.members
    assert rank_of(result.winner.val, result.record.objective) <= rank_of(
        linear.val, result.record.objective
    )
    assert "as well as a linear model" in result.outcome.notes[0]
    assert len(model_of(result).predict(frame)) == len(
        frame
    )  # promote checks it against its scores
    page = sweep.report(output=tmp_path, store=result.folder.store).read_text()
    assert "gradient boosting" in page and "linear baseline" in page
