"""Models made by make_models.py, which every release must open, and what they make of raw rows."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from sweep.model.answers import DataWarning

ROW = {"size": 51.5, "rooms": 4, "colour": "Red", "store": 7, "day": "2023-04-08"}
EVERY_FORMAT = sorted(Path(__file__).parent.glob("models/*/*"))


@pytest.fixture(scope="module")
def model(stored):
    return sweep.load(stored["multiclass"])


@pytest.mark.parametrize("folder", EVERY_FORMAT, ids=lambda p: f"{p.parent.name}-{p.name}")
def test_a_stored_model_gives_the_answers_that_it_gave_when_made(folder, agree):
    expected, model = pd.read_csv(folder / "expected.csv"), sweep.load(folder)
    bounds = [name for name in ("prediction_lower", "prediction_upper") if name in expected]
    answers = model.predict(expected, interval=0.9 if bounds else None)
    agree(answers, expected[[*model.task.answer_columns, *bounds]])


def test_a_newer_format_asks_for_an_upgrade(stored, tmp_path):
    manifest = shutil.copytree(stored["binary"], tmp_path / "m") / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(sweep.SweepError, match=r"format 99.*Upgrade"):
        sweep.load(manifest.parent)


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:-9], lambda b: b"", lambda b: b"[]", lambda b: b.replace(b"0", b"1", 40)],
)
def test_a_damaged_model_says_so(stored, tmp_path, name, damage):
    path = shutil.copytree(stored["binary"], tmp_path / "m") / name
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(sweep.SweepError, match="is damaged"):
        sweep.load(path.parent)


@settings(max_examples=40)
@given(
    order=st.permutations([*ROW, "extra"]),
    rooms=st.sampled_from([4, 4.0, "4", " 4.0 ", np.int8(4)]),
    store=st.sampled_from([7, 7.0, "7", "7.0", " 07"]),
    colour=st.sampled_from(["red", " RED ", "Red\t"]),
    day=st.sampled_from(["2023-04-08", "2023-04-08T00:00:00Z", pd.Timestamp("2023-04-08")]),
    form=st.sampled_from(
        [
            dict,
            pd.Series,
            lambda r: [r],
            lambda r: pd.DataFrame([r]),
            lambda r: {k: [r[k]] for k in r},
        ]
    ),
)
def test_how_a_row_is_written_changes_nothing(model, order, rooms, store, colour, day, form):
    row = ROW | {"rooms": rooms, "store": store, "colour": colour, "day": day, "extra": "x"}
    assert model.predict(form({name: row[name] for name in order})).equals(model.predict(ROW))


@pytest.mark.filterwarnings("error")
def test_every_null_is_a_missing_value(model):
    nulls = [None, np.nan, pd.NA, ""]
    answers = model.predict([ROW | {"size": null, "colour": null} for null in nulls] + [ROW])
    chances = answers["probability_Mid"]
    assert np.ptp(chances[:4]) < 1e-6 < abs(chances[0] - chances[4])


@pytest.mark.parametrize(
    "change", [{"colour": "mauve"}, {"size": 1e6}, {"size": 1e308}, {"day": "2190-01-01"}]
)
def test_an_unusual_row_gets_an_answer_and_a_warning(stored, task, change):
    with pytest.warns(DataWarning, match=f'"{next(iter(change))}"'):
        answers = sweep.load(stored[task]).predict(ROW | change)
    assert np.isfinite(answers.iloc[0, -1])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([ROW, ROW | {"size": "big"}], '"size", row 2'),
        (pd.DataFrame([ROW, ROW | {"size": "big"}]), '"size", row 2'),
        ([ROW, {"size": 1}], 'Row 2 has no column "rooms"'),
        (pd.DataFrame([ROW]).drop(columns="day"), 'no column "day"'),
        ({"size": [1, 2], "rooms": [1]}, "from 1 to 2 cells"),
        (np.zeros((2, 5)), "no column names"),
    ],
)
def test_bad_rows_are_named(model, rows, message):
    with pytest.raises(sweep.InputError, match=message):
        model.predict(rows)


def test_answers_keep_the_index_and_no_rows_give_no_answers(model):
    frame = pd.DataFrame([ROW, ROW], index=["b", "a"])
    assert list(model.predict(frame).index) == ["b", "a"]
    for nothing in (frame.iloc[:0], []):
        assert model.predict(nothing).shape == (0, 4)
