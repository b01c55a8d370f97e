import subprocess
import sys

import httpx
import numpy as np
import pandas as pd
import pytest

import sweep
from sweep import InputError
from sweep.model.task import Regression
from sweep.promotion.calibration import calibrate
from sweep.train.dataset import Dataset
from tests.made_up import noisy

BOUNDS = ["prediction_lower", "prediction_upper"]
# The size of each row's noise, from its first number and its code.
NOISES = {
    "rising": lambda x, code: 0.05 + x,
    "u-shaped": lambda x, code: 0.05 + np.abs(x - 0.5),
    "by label": lambda x, code: np.array([0, 0.2, 1, 5])[code],
    "where missing": lambda x, code: np.where(x < 1 / 3, 4, 0.5),
}


def rows(kind, n, seed):
    rng = np.random.default_rng(seed)
    numbers, codes = rng.random((n, 12), np.float32), rng.integers(1, 4, (n, 1), np.int32)
    noise = NOISES[kind](numbers[:, 0], codes[:, 0])
    if kind == "where missing":
        numbers[noise > 1, 0] = np.nan
    return numbers, codes, (noise * rng.standard_t(4, n)).astype(np.float32), noise


def calibrated(numbers, codes, y, **more):
    """For a model that always predicts 0."""
    index = np.arange(len(y))
    data = Dataset(Regression(), numbers, codes, y, index * 0, np.array([4]), index, **more)
    return calibrate(data, np.zeros((len(y), 1), np.float32))


@pytest.mark.parametrize("level", [0.5, 0.9])
@pytest.mark.parametrize("kind", NOISES)
def test_coverage_is_right_in_each_third(kind, level):
    intervals = calibrated(*rows(kind, 4000, 0)[:3])
    numbers, codes, y, noise = rows(kind, 30_000, 1)
    lower, upper = intervals.bounds(level, np.zeros((len(y), 1)), numbers, codes)
    is_held = (lower[:, 0] <= y) & (y <= upper[:, 0])
    for third in np.array_split(noise.argsort(), 3):
        assert is_held[third].mean() == pytest.approx(level, abs=0.05)


def test_even_noise_gets_one_width_and_weights_decide_it():
    numbers, codes, _, _ = rows("rising", 4000, 0)
    is_heavy = np.arange(4000) % 2 == 0
    y = (np.random.default_rng(1).normal(size=4000) * np.where(is_heavy, 1, 10)).astype(np.float32)
    intervals = calibrated(numbers, codes, y, weights=np.where(is_heavy, 2, 1e-4))
    _, upper = intervals.bounds(0.9, np.zeros((4000, 1)), numbers, codes)
    assert upper == pytest.approx(1.645, abs=0.1)


def test_a_bad_spell_is_not_taken_for_a_pattern():
    """Each stretch of time has its own noise, which says nothing of a later date."""
    rng, moments = np.random.default_rng(0), np.linspace(0, 1, 4000, dtype=np.float32)
    y = (rng.normal(size=4000) * np.repeat(rng.lognormal(0, 0.5, 20), 200)).astype(np.float32)
    table = moments[:, None], np.ones((4000, 1), np.int32), y
    assert calibrated(*table).curves
    assert not calibrated(*table, is_by_time=np.array(True)).curves


def test_a_level_that_the_rows_cannot_vouch_for_is_refused():
    intervals = calibrated(*rows("rising", 39, 0)[:3])
    intervals.check(0.95)
    with pytest.raises(InputError, match=r"39 errors, which is enough for at most 0\.95"):
        intervals.check(0.99)


@pytest.mark.parametrize(
    ("task", "interval", "message"),
    [
        ("regression", 90, "between 0 and 1, such as 0.9"),
        ("regression", "nan", "between 0 and 1"),
        ("regression", 0.9, "has no intervals"),
        ("binary", 0.9, "predicts classes"),
    ],
)
def test_an_interval_that_cannot_be_given_is_refused(stored, task, interval, message):
    model = sweep.load(stored[task].parent.parent / "format-1" / task)
    with pytest.raises(InputError, match=message):
        model.predict(model.encoder.example, interval=interval)


@pytest.mark.slow
def test_every_interface_gives_the_same_intervals_and_they_hold(run, cli, tmp_path, agree):
    result, new = run(noisy(), trials=2), noisy(3000, seed=1)
    store, name = result.folder.store, sweep.promote(result).model
    answers = sweep.load(name, store=store).predict(new, interval=0.9)
    assert list(answers) == ["prediction", *BOUNDS]
    is_held = new.y.between(answers.prediction_lower, answers.prediction_upper)
    assert is_held.groupby(pd.qcut(new.x, 3)).mean().tolist() == pytest.approx([0.9] * 3, abs=0.05)
    widths = (answers.prediction_upper - answers.prediction_lower).groupby(pd.qcut(new.x, 3)).mean()
    assert widths.iloc[2] > 3 * widths.iloc[0]

    new.to_csv(tmp_path / "new.csv", index=False)
    cli("predict", name, "new.csv", "--interval", 0.9, "-o", "out.csv")
    agree(pd.read_csv(tmp_path / "out.csv")[list(answers)], answers)
    for form in ("torch", "onnx"):
        folder = sweep.export(name, tmp_path / form, format=form, store=store).path
        words = [sys.executable, "predict.py", "../new.csv", "--interval", "0.9", "-o", "out.csv"]
        subprocess.run(words, cwd=folder, check=True)
        agree(pd.read_csv(folder / "out.csv")[list(answers)], answers)
    with sweep.serve(name, port=0, store=store, wait=False) as server:
        for n in (1, 500):  # small requests and large ones take different ways
            records = new[:n].to_dict("records")
            body = httpx.post(f"{server.url}/predict?interval=0.9", json=records).json()
            agree({key: body[key] for key in BOUNDS}, answers[BOUNDS][:n])
            sent = {"dataframe_records": records}
            body = httpx.post(f"{server.url}/invocations?interval=0.9", json=sent).json()
            agree(body["predictions"], answers[:n])
        assert BOUNDS[0] not in httpx.post(f"{server.url}/predict", json=records).json()
        refused = httpx.post(f"{server.url}/predict?interval=wide", json=records)
        assert refused.status_code == 422 and "such as 0.9" in refused.json()["detail"]

    html = sweep.report(output=tmp_path, store=store).read_text()
    rows_of_test = noisy().loc[result.test_predictions.index]
    bounds = sweep.load(name, store=store).predict(rows_of_test, interval=0.9)
    held = rows_of_test.y.between(bounds.prediction_lower, bounds.prediction_upper).mean()
    assert f'<tr><td class="n">90%</td><td class="n">{held:.0%}</td>' in html
