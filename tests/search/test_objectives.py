"""Weights, relative metrics, and the predictions that a result gives."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import sweep
from sweep import InputError
from sweep.columns.options import ReadOptions
from sweep.files.reader import read_raw
from sweep.model.spec import Spec
from sweep.search.objective import choose_metric
from sweep.search.overlap import weights_in
from sweep.search.prepare import prepare
from sweep.tracking.folder import SweepFolder
from sweep.train.plan import TrialPlan
from sweep.train.trial import run_trial


def two_minds(n=900, seed=0):
    """Half of the rows say y = 10 + x and count nine times as much as those that say 10 - x."""
    rng = np.random.default_rng(seed)
    x, is_heavy = rng.normal(size=n), rng.random(n) < 0.5
    y = 10 + np.where(is_heavy, x, -x) + rng.normal(0, 0.1, n)
    return pd.DataFrame({"x": x, "w": np.where(is_heavy, 9, 1), "y": y})


def prices(n=1500):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": np.exp(5 + 2 * x + rng.normal(0, 0.6, n))})


def dataset(frame, **reading):
    return prepare(frame, ReadOptions(target="y", **reading), None, None, None, 0).data


@pytest.mark.parametrize("batch_size", [64, "full"])
def test_weights_steer_the_loss(batch_size):
    data = dataset(two_minds(), weight="w")
    result = run_trial(data, TrialPlan(Spec(epochs=60, lr=0.03, batch_size=batch_size)))
    x = two_minds()["x"].to_numpy()[data.test_rows]
    slope = np.polyfit(x, result.predictions["test"][:, 0] * data.task.scale, 1)[0]
    assert slope == pytest.approx(0.8, abs=0.07)
    of_curve = result.history.best_loss**0.5 * data.task.scale
    assert of_curve == pytest.approx(result.val["rmse"], rel=1e-4)


@pytest.mark.slow
def test_weights_count_in_scores_baselines_the_interval_and_the_gate(run):
    frame, new = two_minds(), two_minds(300, seed=1).rename(index=lambda i: i + 5000)
    result = run(frame, weight="w", test=new, trials=1)
    for scores, answers, rows in (
        (result.winner.val, result.out_of_fold_predictions, frame),
        (result.winner.test, result.test_predictions, new),
    ):
        assert answers.index.equals(rows.index)
        error = sk.root_mean_squared_error(rows.y, answers.prediction, sample_weight=rows.w)
        assert scores["rmse"] == pytest.approx(error, rel=1e-5)
    # Unweighted, the best that a line can do is 1, and the weighted line would score 1.28.
    assert result.outcome.baselines["linear"].test["rmse"] == pytest.approx(0.6, abs=0.1)
    assert result.winner.interval[0] < result.winner.test["rmse"] < result.winner.interval[1] < 0.8
    assert 'weighted by "w"' in result.verdict[-1]

    plain = run(frame, drop="w", test=new, trials=1)
    sweep.promote(plain, as_="m")
    with pytest.raises(InputError, match="no fair comparison"):
        sweep.promote(result, as_="m")
    with pytest.raises(InputError, match='no column "w", which --weight needs'):
        sweep.promote(result, as_="m", test=new.drop(columns="w"))
    compared = sweep.promote(result, as_="m", test=new).comparison
    assert compared.candidate == pytest.approx(result.winner.test["rmse"], rel=1e-4)
    assert sweep.load("m", store=result.folder.store).columns == ["x"]


@pytest.mark.parametrize(("metric", "best"), [("rmsle", 0.59), ("mape", 0.451)])
def test_a_relative_metric_is_learnt_on_its_own_scale(metric, best):
    """`best` is what the noise allows. At the median, the MAPE would be 0.54."""
    spec = Spec(epochs=30, lr=0.03, batch_size=64, target_scaling="log")
    result = run_trial(dataset(prices()), TrialPlan(spec, metric=metric))
    assert result.val[metric] == pytest.approx(best, rel=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["rmsle", "mape"])
def test_under_a_relative_metric_the_linear_baseline_is_a_fair_one_and_can_serve(run, metric):
    frame = prices()
    result = run(frame, metric=metric, trials=1, set=["epochs=1", "lr=1e-9"])
    assert result.trials[0].params["target_scaling"] == "log"
    assert "linear" in result.winner.members
    best = {"rmsle": 0.59, "mape": 0.451}[metric]
    assert result.outcome.baselines["linear"].val[metric] == pytest.approx(best, rel=0.06)
    rows = frame.loc[result.test_predictions.index]
    served = sweep.load(sweep.promote(result), store=result.folder.store).predict(rows).prediction
    score = (
        sk.root_mean_squared_log_error if metric == "rmsle" else sk.mean_absolute_percentage_error
    )
    assert score(rows.y, served) == pytest.approx(result.winner.test[metric], rel=1e-3)


@pytest.mark.parametrize(("metric", "amount"), [("mape", 0), ("rmsle", -3)])
def test_a_relative_metric_names_the_row_that_it_cannot_score(metric, amount):
    frame = prices(100)
    frame.loc[41, "y"] = amount
    with pytest.raises(InputError, match=r"in 1 row, first in row 42\. Use --metric"):
        choose_metric(metric, dataset(frame))


def test_a_files_predictions_are_those_of_its_model_on_its_rows(swept):
    result = swept("multiclass")
    rows, tested = pd.read_csv(result.record.data.path), result.test_predictions
    assert sorted([*tested.index, *result.out_of_fold_predictions.index]) == list(rows.index)
    model = sweep.load(sweep.promote(result, as_="own-rows"), store=result.folder.store)
    pd.testing.assert_frame_equal(tested, model.predict(rows.loc[tested.index]), atol=1e-5)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 4, -2),
        pd.Index(["b", "a", "a"], name="who"),
        pd.to_datetime(["2024-03-01", "2024-01-01"]).tz_localize("Europe/Paris"),
        pd.period_range("2024-01", periods=2, freq="M"),
        pd.CategoricalIndex(["u", "v"]),
        pd.MultiIndex.from_tuples([("a", 2), ("a", 1)], names=["who", None]),
        pd.Index([], dtype="str"),
    ],
)
def test_a_frames_index_is_kept(tmp_path, index):
    folder = SweepFolder(tmp_path)
    folder.save_index("val", index)
    pd.testing.assert_index_equal(folder.index("val"), index, exact=False)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([1, "a", object], name=0),
        pd.CategoricalIndex(pd.cut([1, 5], 2)),
        pd.CategoricalIndex([1, "a"]),
        pd.Index([(1, "a"), (2, "b")], tupleize_cols=False),
        pd.Index([2**70, 1]),
        pd.Index([date(2024, 1, 1), datetime(2024, 1, 1, 5)], dtype=object),
    ],
)
def test_an_index_that_parquet_cannot_hold_is_kept_as_text(tmp_path, index):
    folder = SweepFolder(tmp_path)
    folder.save_index("val", index)
    assert list(map(str, folder.index("val"))) == list(map(str, index))


def test_a_files_rows_keep_their_places_past_lines_that_are_no_data(save):
    lines = prices(60).to_csv(index=False).splitlines()
    lines[10:10], lines[30:30] = [",", ""], [lines[0]]
    path = save("\n".join(lines))
    prepared = prepare(path, ReadOptions(target="y"), None, None, None, 0)
    data = prepared.data
    places = prepared.indexes["val"][data.source_rows]
    written = pd.read_csv(path).y[places].astype(float)
    np.testing.assert_allclose(data.y * data.task.scale + data.task.mean, written, atol=1e-2)


def test_a_test_rows_weight_has_no_say_in_training():
    frame = two_minds()
    before = dataset(frame, weight="w")
    frame.loc[before.test_rows[0], "w"] = 10**6
    after = dataset(frame, weight="w")
    np.testing.assert_array_equal(after.weights[after.seen_rows], before.weights[before.seen_rows])


def test_another_tables_weights_are_read_as_the_sweeps_were():
    frame = two_minds(60).assign(w=["1,500", "2"] * 30)
    reading = ReadOptions(target="y", weight="w", decimal_comma="w")
    seen = prepare(frame, reading, None, None, None, 0).seen
    weights = weights_in(seen, read_raw(frame, ReadOptions()), np.ones(60, bool))
    assert weights[0] / weights[1] == pytest.approx(0.75)
