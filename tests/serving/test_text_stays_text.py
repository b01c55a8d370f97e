"""Users' text in a spreadsheet, in the report and in MLflow."""

import csv
import io
import json
import subprocess
import sys

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sweep
from sweep.columns.options import ReadOptions
from sweep.columns.spreadsheets import as_text
from sweep.files import writers
from sweep.reporting.html import without_cells
from sweep.tracking.registry import Registry
from tests.reading import read_table

RUN = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", "\t=1", " =A1", "-cmd|' /C calc'!A0", "\uff1d1+1"]
HARMLESS = [
    "-",
    "--",
    "A+",
    "-5",
    "+1.5e-3",
    "-1.234,5",
    "-$5",
    "-12%",
    "-3 km/h",
    "-inf",
    "a=b",
    "",
]


def written(cells):
    writers.write_text(iter([pd.DataFrame({"a": cells, "b": 0})]), file := io.BytesIO(), ",")
    return [row[0] for row in csv.reader(io.StringIO(file.getvalue().decode(), newline=""))][1:]


def test_only_what_a_spreadsheet_would_run_is_marked():
    assert written(RUN + HARMLESS) == [f"'{cell}" for cell in RUN] + HARMLESS


@given(st.lists(st.text("=+-@ \t\r\n\xa0\x0b1.,e%A(\uff1d", max_size=5), min_size=1))
def test_a_column_is_marked_as_its_cells_are(cells):
    assert written(cells) == [as_text(cell) for cell in cells]


@pytest.fixture(scope="module")
def formulas(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("formulas"), np.random.default_rng(0)
    frame = pd.DataFrame({"=city": ["=A1", "=A1", "b"] * 40, "kind": rng.choice(["u", "v"], 120)})
    frame["y"] = np.where(frame["=city"] == "b", "-", "=1+1")
    store = folder / "mlruns"
    result = sweep.run(frame, "y", trials=1, jobs=1, set="epochs=60", store=store, quiet=True)
    frame[1:3].drop(columns="y").to_csv(folder / "in.csv", index=False)
    return sweep.load(sweep.promote(result), store=store), folder


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
def test_predictions_are_marked_in_csv_and_exact_elsewhere(formulas, tmp_path, suffix):
    model, folder = formulas
    sweep.predict(model, folder / "in.csv", path := tmp_path / f"out.{suffix}")
    if suffix in ("csv", "tsv"):
        found, mark = pd.read_csv(path, sep="," if suffix == "csv" else "\t"), "'"
    elif suffix == "jsonl":
        found, mark = pd.DataFrame(map(json.loads, path.read_text().splitlines())), ""
    else:
        found, mark = pd.read_parquet(path), ""
    assert found[f"{mark}=city"].tolist() == [f"{mark}=A1", "b"]
    assert found["prediction"].tolist() == [f"{mark}=1+1", "-"]


def test_an_exports_example_is_marked_and_still_means_the_same(formulas, tmp_path):
    model, _ = formulas
    sweep.export(model, tmp_path)
    assert (tmp_path / "example.csv").read_text().startswith("'=city,kind\n'=A1,")
    command = [sys.executable, "-W", "error::UserWarning", "predict.py", "example.csv"]
    found = pd.read_csv(io.BytesIO(subprocess.check_output(command, cwd=tmp_path)))
    expected = model.predict(model.encoder.example)
    assert found["prediction"][0] == "'=1+1"
    assert found["probability_-"][0] == pytest.approx(expected["probability_-"][0], rel=1e-4)


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("container", [list, np.array])
def test_the_pyfunc_answers_each_row_of_a_dict_of_texts(formulas, agree, rows, container):
    model, folder = formulas
    loaded = mlflow.pyfunc.load_model(Registry(folder / "mlruns").find(model.name).source)
    columns = {
        "=city": container(["b", "=A1", "b"][:rows]),
        "kind": container(["u", "v", "u"][:rows]),
    }
    agree(loaded.predict(columns), model.predict(columns))


SECRET = 'Ann "owes" in row 3, 4711'


def private_table():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)).round(2), columns=["x", "y"])
    frame = frame.astype(str).assign(
        day=[f"2024-03-{1 + i % 28:02}" for i in range(60)],
        amount=[f"{1 + i % 9},{(i * 37) % 900 + 100}" for i in range(60)],
        doubtful=[f"{1 + i % 11:02}/{1 + i % 7:02}/2023" for i in range(60)],
        mixed=["13/01/2023", "01/14/2023", "02/03/2023"] * 20,
    )
    frame.loc[[3, 9], "x"], frame.loc[5, "day"], frame.loc[7, "y"] = SECRET, SECRET, SECRET
    return frame


def test_each_note_that_quotes_a_cell_has_a_form_without_it():
    frame = private_table()
    notes = read_table(frame, ReadOptions(target="y")).notes
    cells = {cell for name in frame for cell in frame[name] if len(cell) > 4}
    quoting = [note for note in notes if any(cell in note for cell in cells)]
    assert len(quoting) == 6
    for note in map(without_cells, quoting):
        assert not any(cell in note for cell in cells) and "1100" not in note


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.slow
def test_no_malformed_cell_reaches_the_report_or_mlflow(run, tmp_path, classes):
    frame = private_table()
    if classes:
        frame["y"] = [cell if cell == SECRET else str(i % 2) for i, cell in enumerate(frame["y"])]
    result = run(frame, trials=1, set="epochs=2")
    store = result.folder.store
    model = sweep.load(sweep.promote(result), store=store)
    report = sweep.report(output=tmp_path, store=store)
    assert "cannot be read as a number" in report.read_text()
    shared = [report, *store.glob("mlflow.db*"), *(store / "artifacts").rglob("*.*")]
    assert [path for path in shared if b"owes" in path.read_bytes().lower()] == []
    assert len(model.predict(frame)) == 60  # the table that it trained on is still accepted
    with pytest.raises(sweep.InputError, match="is not a number"):
        model.predict(frame.assign(x="another remark"))
