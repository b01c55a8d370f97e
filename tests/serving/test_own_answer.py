"""A row's answer depends on that row and the model, and a file has one reading throughout."""

import base64
import json
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sweep
from sweep.columns.options import ReadOptions
from sweep.files import delimited
from tests.reading import encoded, read_table

CELLS = {
    "day": [
        "01/02/2024",
        "01/13/2024",
        "13/01/2024",
        "01.02.2024",
        "2024-03-04",
        "2024-03-04T10:00+02:00",
        None,
    ],
    "iso": ["01/02/2024", "01.02.2024", "13/01/2024", "2024-03-04", "2024-03-04T10:00Z", ""],
    "size": ["1,234", "1.234", "1,5", "2.5", "1.234.567", 7, True, 1, "12%", None],
    "code": ["AA", "aa", "Aa", True, 1, 1.0, "1", None],
}
TRAINING = pd.DataFrame(
    {
        "day": ["13/01/2024", "25/06/2024"] * 6,
        "iso": ["2024-01-13", "2024-06-25"] * 6,
        "size": ["0,5", "4000,25"] * 6,
        "code": ["AA", "aa", "1", "true"] * 3,
        "y": np.arange(12) / 7,
    }
)
ENCODER = read_table(TRAINING, ReadOptions(target="y")).fit(np.arange(12))


@given(
    rows=st.lists(
        st.fixed_dictionaries({k: st.sampled_from(v) for k, v in CELLS.items()}),
        min_size=1,
        max_size=6,
    )
)
def test_a_row_is_encoded_the_same_whatever_comes_with_it(rows):
    alone = [encoded(ENCODER, [row]) for row in rows]
    for together in (rows, pd.DataFrame(rows, dtype=object), pd.DataFrame(rows)):
        numbers, codes, _ = encoded(ENCODER, together)
        np.testing.assert_array_equal(numbers, np.concatenate([row.numbers for row in alone]))
        np.testing.assert_array_equal(codes, np.concatenate([row.codes for row in alone]))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng, store = np.random.default_rng(0), tmp_path_factory.mktemp("grades")
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 60, 200), "D")
    grades, size = rng.choice(["Good", "Average", "Poor"], 200), rng.normal(50, 5, 200).round(1)
    frame = pd.DataFrame({"grade": grades, "day": days.strftime("%d/%m/%Y"), "size": size})
    result = sweep.run(
        frame.assign(y=days.day_of_year + size), "y", trials=1, jobs=1, store=store, quiet=True
    )
    return sweep.load(sweep.promote(result), store=store)


def predicted(model, path):
    done = sweep.predict(model, path, path.with_name("out.csv"))
    return pd.read_csv(done.output), " ".join(done.warnings)


@pytest.mark.parametrize("place", [0, 700, 1499])
def test_a_file_has_one_reading_and_says_when_it_is_not_trainings(model, save, monkeypatch, place):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 4000)
    monkeypatch.setattr(delimited, "_LINES_PER_BLOCK", 1)
    rows = ["Good,01/02/2024,50\n"] * 1500
    rows[place] = "Good,01/13/2024,50\n"
    out, warned = predicted(model, save("grade,day,size\n" + "".join(rows)))
    expected = model.predict({"grade": "Good", "day": "2024-01-02", "size": 50})["prediction"][0]
    np.testing.assert_allclose(out["prediction"].drop(place), expected, rtol=1e-5)
    assert "is read month first, but training had the day first" in warned


@pytest.mark.parametrize(
    ("header", "last_row", "is_data"),
    [
        ("grade,day,size", "Average,14/01/2024,50", True),
        ("grade,day,size", "\nAverage,,", True),
        ("grade,day,size", "Mean,14/01/2024,50", True),
        ("grade,day,size", "Total,,150", False),
        ("name,grade,day,size", "Mean,Poor,14/01/2024,50", True),
        ("name,grade,day,size", "Total,,,150", False),
    ],
)
def test_every_row_that_could_be_data_gets_an_answer(model, save, header, last_row, is_data):
    row = "Ann," * header.startswith("name") + "Good,13/01/2024,50\n"
    out, warned = predicted(model, save(f"{header}\n{row * 3}{last_row}\n"))
    assert len(out) == 3 + is_data and ("closing total" in warned) != is_data


def test_cells_that_the_model_does_not_use_pass_through_unchanged(model, tmp_path):
    others = {
        "until": pa.array([datetime(9999, 12, 31), None], pa.timestamp("us")),
        "key": pa.array([2**64 - 1, None], pa.uint64()),
        "vector": [[i / 7 for i in range(1536)], None],
        "record": [{"a": [1, None], "b": "é"}, None],
        "blob": [b"\xff\x00", None],
        "month": pa.array(pd.array(["2024-01", None], "period[M]")),
    }
    table = pa.table({"grade": ["Good"] * 2, "day": ["13/01/2024"] * 2, "size": [50, 51], **others})
    pq.write_table(table, path := tmp_path / "in.parquet", use_deprecated_int96_timestamps=True)
    for suffix in ("parquet", "jsonl", "csv"):
        sweep.predict(model, path, tmp_path / f"out.{suffix}")
    written = pq.read_table(tmp_path / "out.parquet", columns=table.column_names)
    assert written.to_pylist() == table.to_pylist() and written["month"].type == table["month"].type
    first, second = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    expected = {name: table[name][0].as_py() for name in ("key", "vector", "record")}
    expected |= {
        "until": "9999-12-31 00:00:00",
        "month": "2024-01",
        "blob": base64.b64encode(b"\xff\x00").decode(),
    }
    assert {name: (first[name], second[name]) for name in others} == {
        k: (v, None) for k, v in expected.items()
    }
    text = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert json.loads(text["vector"][0]) == expected["vector"] and text["key"][0] == str(2**64 - 1)


@pytest.mark.parametrize("types_mapper", [None, pd.ArrowDtype])
def test_binary_list_and_record_columns_can_be_read(types_mapper, same_arrays):
    cells = {
        "blob": [b"\xff", b"a", None],
        "list": [[1], [2, 3], None],
        "record": [{"a": 1}, {"a": 2}, None],
    }
    frame = pa.table({name: values * 4 for name, values in cells.items()}).to_pandas(
        types_mapper=types_mapper
    )
    frame = frame.assign(id=[bytes([200 + i]) for i in range(12)], y=np.arange(12) / 7)
    table = read_table(frame, ReadOptions(target="y"))
    assert [column.get("distinct") for column in table.describe()["columns"][:4]] == [2, 2, 2, None]
    encoder = table.fit(np.arange(12))
    same_arrays(encoded(encoder, frame), table.encode(encoder))


def test_warnings_about_many_columns_are_summed_up():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 1501))).add_prefix("x")
    encoder = read_table(frame, ReadOptions(target="x1500")).fit(np.arange(20))
    [warning] = encoder.parse(frame + 100).warnings
    assert "1,499 more columns with values outside the training range" in warning
