import csv
import datetime
import decimal
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep

HEADER = "id,size,rooms,colour,store,day,note"
LINES = [
    '007,51.50,4, red ,7.0,2023-04-08,"a, ""b"""',
    "008,,3,,9,2024-02-15,NA",
    '009,5.6e1,2,Blue,1,30 Sep 2023,"two\nlines, ünï"',
]


@pytest.fixture(scope="module")
def model(stored):
    return sweep.load(stored["multiclass"])


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "in.csv").write_text("\n".join([HEADER, *LINES]) + "\n", "utf-8")
    return path


@pytest.mark.slow
@pytest.mark.main_job
def test_cells_come_back_as_written_and_standard_output_holds_only_the_table(cli, stored, table):
    table.write_text(table.read_text() + "010,50,2,mauve,1,2023-09-30,\n")
    done = cli("predict", stored["multiclass"], table)
    assert done.stdout.startswith(f"{HEADER},prediction,probability_High,probability_Low,")
    assert all(f"\n{line}," in done.stdout for line in LINES)
    assert len(pd.read_csv(io.StringIO(done.stdout))) == 4
    assert done.stderr == 'Warning: Column "colour": unseen in training: "mauve".\n'


@settings(max_examples=25)
@given(st.lists(st.text('a ,;"\n\r\té', max_size=6), min_size=3, max_size=3))
def test_any_text_survives(model, tmp_path_factory, notes):
    folder = tmp_path_factory.mktemp("text")
    frame = pd.DataFrame([model.encoder.example] * 3).assign(**{'a "b", c': notes})
    frame.to_parquet(folder / "in.parquet")
    sweep.predict(model, folder / "in.parquet", folder / "out.csv")
    with (folder / "out.csv").open(newline="", encoding="utf-8") as file:
        assert [row['a "b", c'] for row in csv.DictReader(file)] == notes


@pytest.mark.parametrize("source", ["in.csv", "in.parquet", "in.jsonl"])
@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv", pd.read_csv),
        ("out.csv.gz", pd.read_csv),
        ("out.tsv", lambda path: pd.read_csv(path, sep="\t")),
        ("out.parquet", pd.read_parquet),
        ("out.jsonl", lambda path: pd.read_json(path, lines=True)),
    ],
)
def test_every_format(model, table, tmp_path, agree, source, name, read):
    frame = pd.read_csv(table)
    frame.to_parquet(tmp_path / "in.parquet")
    frame.to_json(tmp_path / "in.jsonl", orient="records", lines=True)
    assert sweep.predict(model, tmp_path / source, tmp_path / name).rows == 3
    found = read(tmp_path / name)
    assert list(found.columns) == [*frame.columns, *model.task.answer_columns]
    agree(found[model.task.answer_columns], model.predict(frame))


def test_parquet_keeps_its_types(model, tmp_path):
    extra = {"price": decimal.Decimal("1.50"), "born": datetime.date(2001, 2, 3), "tags": [1, 2]}
    pd.DataFrame([model.encoder.example | extra]).to_parquet(tmp_path / "in.parquet")
    sweep.predict(model, tmp_path / "in.parquet", tmp_path / "out.parquet")
    row = pd.read_parquet(tmp_path / "out.parquet").iloc[0]
    assert {"price": row["price"], "born": row["born"], "tags": list(row["tags"])} == extra


def test_semicolons_and_decimal_commas_stay_together(stored, tmp_path, agree):
    (path := tmp_path / "in.csv").write_text(
        "size;rooms;colour;store;day\n51,5;4;Red;7;28.4.2023\n"
    )
    model = sweep.load(stored["regression"])
    sweep.predict(model, path, tmp_path / "out.csv")
    found = pd.read_csv(tmp_path / "out.csv", sep=";", decimal=",")
    agree(found[["prediction"]], model.predict(found.assign(day="2023-04-28")))


def test_a_late_failure_names_its_row_and_leaves_the_old_output(model, table, tmp_path, capfd):
    good = "1,50,2,Blue,1,2023-09-30,x\n"
    table.write_text(f"{HEADER}\n{good * 60_000}{good.replace('50', 'big')}")
    (output := tmp_path / "out.csv").write_text("kept")
    for where in (output, None):
        with pytest.raises(sweep.InputError, match='"size", row 60,001: "big"'):
            sweep.predict(model, table, where)
    assert output.read_text() == "kept" and capfd.readouterr().out == ""
    assert sorted(tmp_path.iterdir()) == [table, output]


@pytest.mark.slow
def test_a_long_file_has_one_header_and_warns_once(model, table, tmp_path):
    table.write_text(f"{HEADER}\n" + "1,9000,2,Blue,1,2023-09-30,x\n" * 120_000)
    done = sweep.predict(model, table, tmp_path / "out.csv")
    assert len(done.warnings) == 1 and "far outside" in done.warnings[0]
    assert done.warnings[0].endswith("(later rows too).") and done.warnings[0].count("too") == 1
    assert pd.read_csv(tmp_path / "out.csv")["id"].tolist() == [1] * 120_000


def test_earlier_predictions_are_kept(model, table, tmp_path):
    sweep.predict(model, table, tmp_path / "once.csv")
    done = sweep.predict(model, tmp_path / "once.csv", tmp_path / "twice.csv")
    assert {"prediction", "prediction_2"} < set(pd.read_csv(tmp_path / "twice.csv"))
    assert "prediction_2" in done.warnings[0]


@pytest.mark.parametrize(
    ("name", "message"),
    [("out.xlsx", "Use .csv"), ("no/out.csv", "no folder"), ("", "folder"), ("in.csv", "input")],
)
def test_a_bad_output_is_refused(model, table, tmp_path, name, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.predict(model, table, tmp_path / name)


def test_a_missing_store_is_not_created(table, tmp_path):
    with pytest.raises(sweep.InputError, match="no store"):
        sweep.predict("houses", table, store=tmp_path / "mlruns")
    assert list(tmp_path.iterdir()) == [table]
