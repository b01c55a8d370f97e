"""What a column is taken to mean."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from sweep.columns.options import ReadOptions
from sweep.messages import InputError
from tests.reading import encoded, read_table

nan = np.nan


def facts(table, name="x"):
    return next(column for column in table.describe()["columns"] if column["name"] == name)


def notes(table):
    return " ".join(table.notes)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1,234", "7"], [1.5, 1.234, 7]),
        (["1.5", "1,234", "7"], [1.5, 1234, 7]),
        (["1.234", "1.234.567", "7"], [1234, 1234567, 7]),
        (["1.234,5", "2.000", "7"], [1234.5, 2000, 7]),
        (["$1,200.50", "($3)", "$ -"], [1200.5, -3, 0]),
        (["12%", "1.1 %", "0"], [0.12, 0.011, 0]),
        (["12 kg", "1,5kg", "", "7 kg"], [12, 1.5, nan, 7]),
        (["12%", "13", "7"], [12, 13, 7]),
        (["1", "?", "NA", "N/A", "null", "#N/A", " ", "2"], [1, *[nan] * 6, 2]),
        (["1.5", "inf", "-Infinity", "1e999", "2"], [1.5, nan, nan, nan, 2]),
        (["1", "2", "0x1F", "3"], [1, 2, nan, 3]),
    ],
)
def test_numbers(read_column, cells, values):
    table = read_column(cells)
    np.testing.assert_array_equal(table.columns["x"].values, values)
    assert "ambiguous" not in notes(table)


def test_an_undecidable_comma_is_reported_with_its_option(read_column):
    cells = ["1,234", "2,500", "7,125"]
    table = read_column(cells)
    assert table.inputs[0].values.tolist() == [1234, 2500, 7125]
    assert '"1,234" could have' in notes(table)
    assert "--decimal-comma x" in notes(table)
    for said in ("X", "*"):
        table = read_column(cells, decimal_comma=said)
        assert (table.inputs[0].values.tolist(), table.notes) == ([1.234, 2.5, 7.125], [])


def test_other_columns_settle_a_doubt_but_not_a_certainty(read):
    table = read("a;b;c\n1,5;1.200;1.25\n2,5;3.400;1.125\n")
    assert table.columns["c"].values.tolist() == [1.25, 1.125]
    assert read("a;b\n1,5;1.200\n2,5;3.400\n").columns["b"].values.tolist() == [1200, 3400]


def test_a_malformed_cell_is_reported_and_missing(read_column):
    table = read_column(["1.5", "2.5", "14.6 9", "4", "5"])
    assert (facts(table)["kind"], facts(table)["missing"]) == ("number", 1)
    assert '"14.6 9" in row 3' in notes(table)


def test_a_missing_value_code_is_pointed_out_and_can_be_declared(read_column):
    cells = ["3.5", "-200", "4", "7", "-200.0", "9", "2"]
    assert "--missing x=-200" in notes(read_column(cells))
    for said in (-200, "X=-200"):
        table = read_column(cells, missing=said)
        assert (facts(table)["missing"], table.notes) == (2, [])


@pytest.mark.parametrize(
    ("cells", "first", "last"),
    [
        (["01/02/2024", "25/12/2024"], "2024-02-01", "2024-12-25"),
        (["1/2/2024", "12/25/2024"], "2024-01-02", "2024-12-25"),
        (["01.02.99", "25.12.24"], "1999-02-01", "2024-12-25"),
        (["1 Feb 2024", "December 25, 2024"], "2024-02-01", "2024-12-25"),
        (["20240201", "20241225"], "2024-02-01", "2024-12-25"),
        (["2024-02", "2024-12"], "2024-02-01", "2024-12-01"),
        (
            ["2024-02-01T01:00+01:00", "2024-02-02T09:30Z"],
            "2024-02-01T01:00:00",
            "2024-02-02T09:30:00",
        ),
        (["2/1/2024 12:05 AM", "2/13/2024 1:00 PM"], "2024-02-01T00:05:00", "2024-02-13T13:00:00"),
        (["06.00.00", "18.30.00"], "06:00:00", "18:30:00"),
    ],
)
def test_dates(read_column, cells, first, last):
    table = read_column([*cells, ""])
    assert facts(table) == {"name": "x", "kind": "date", "missing": 1, "min": first, "max": last}
    assert table.notes == []


def test_serial_numbers_are_dates_under_a_dates_name_or_on_request(read_column):
    cells = ["45323", "45651", "45400"]
    assert facts(read_column(cells))["kind"] == "number"
    assert facts(read_column(cells, date="x"))["min"] == "2024-02-01"
    assert facts(read_column(cells, name="sale_date"), "sale_date")["max"] == "2024-12-25"


def test_an_undecidable_day_order_is_reported_with_its_option(read_column):
    cells = ["01/02/2024", "03/04/2024"]
    assert "read month first; if that is wrong, add --day-first x" in notes(read_column(cells))
    table = read_column(cells, day_first="x")
    assert (facts(table)["min"], table.notes) == ("2024-02-01", [])
    monthly = read_column(["01/02/2024", "01/03/2024", "01/04/2024"])
    assert facts(monthly)["max"] == "2024-04-01"


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["Oslo", " oslo", "OSLO ", "Bern"], ["bern", "oslo"]),
        (["None", "NA", "EU", ""], ["", "eu", "na", "none"]),
        (["Yes", "no", "Y", "TRUE", "0"], ["false", "true"]),
        (["f", "n", "y"], ["f", "n", "y"]),
        (["0", "1", "2", "3+"], ["0", "1", "2", "3+"]),
        (["02134", "10001"], ["10001", "2134"]),
        (["1 kg", "500 g"], ["1 kg", "500 g"]),
        (["March", "May"], ["march", "may"]),
        (["1-2", "3-5"], ["1-2", "3-5"]),
    ],
)
def test_categories(read_column, cells, keys):
    assert read_column(cells * 3).columns["x"].keys == keys


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("x", [f"A-{i}" for i in range(30)], "an ID"),
        ("x", [f"A-{i}" for i in range(21_000)], "an ID"),
        ("x", range(1, 31), "a row number"),
        ("customerID", [i * i + 500 for i in range(30)], "an ID"),
        ("x", [7] * 30, "constant"),
        ("x", ["", "NA"] * 15, "empty"),
    ],
)
def test_useless_columns_are_ignored_with_the_reason(read_column, name, cells, reason):
    assert facts(read_column(cells, name=name), name)["reason"].startswith(reason)


@pytest.mark.parametrize("name", ["sqft", "paid", "price_index"])
def test_distinct_whole_numbers_may_be_measurements(read_column, name):
    assert facts(read_column([i * i + 500 for i in range(30)], name), name)["kind"] == "number"


@pytest.mark.parametrize("name", ["store_id", "Zip Code", "app_version"])
def test_numbers_that_only_name_things_are_categories(read_column, name):
    assert facts(read_column([3, 8, 12] * 5, name), name)["kind"] == "category"


def test_a_count_is_used_when_it_is_the_only_input(read):
    table = read("x,y\n" + "".join(f"{i},{i * i}\n" for i in range(20)), target="y")
    assert facts(table)["kind"] == "number"


def test_options_override_the_kind(read_column):
    assert facts(read_column(range(1, 31), number="x"))["kind"] == "number"
    assert facts(read_column([20, 60] * 3, category="x"))["distinct"] == 2
    assert facts(read_column(["1", "2", "3+"] * 3, number="x"))["missing"] == 3
    assert facts(read_column([1, 5, 3], drop=" X"))["reason"] == "named in --drop"


def test_the_table_of_four_people(read):
    text = "Name,Weight,Height,Gender\nAl,133,65,F\nBo,160,72,M\nCy,152,70,M\nDi,120,60,F\n"
    table = read(text, target="Gender")
    kinds = [column["kind"] for column in table.describe()["columns"]]
    assert kinds == ["ignored", "number", "number", "category"]
    assert (table.target.task, table.target.classes, table.y.tolist()) == (
        "binary",
        ["F", "M"],
        [0, 1, 1, 0],
    )


@pytest.mark.parametrize(
    ("name", "cells", "task", "classes"),
    [
        ("x", [1, 0], "binary", [0, 1]),
        ("x", ["1.0", "0.0"], "binary", [0.0, 1.0]),
        ("x", ["Yes", "yes ", "Yes", "No", "NA"], "binary", ["No", "Yes"]),
        ("x", ["EU", "NA", "APAC"], "multiclass", ["APAC", "EU", "NA"]),
        ("x", ["None", "Mild", "Severe"], "multiclass", ["Mild", "None", "Severe"]),
        ("x", [0, 1, 2, "?"], "multiclass", [0, 1, 2]),
        ("class", [10, 2, 30], "multiclass", [2, 10, 30]),
        ("x", [3, 4, 5, 6, 7, 8], "regression", []),
        ("rating", [1, 2, 3, 4, 5], "regression", []),
        ("x", range(40), "regression", []),
    ],
)
def test_the_task(read_column, name, cells, task, classes):
    table = read_column(list(cells) * 4, name, target=name)
    assert (table.target.task, json.dumps(table.target.classes)) == (task, json.dumps(classes))


def test_the_task_can_be_chosen(read_column):
    assert read_column([3, 5, 8] * 4, target="x", task="multiclass").target.classes == [3, 5, 8]
    assert read_column([0, 1] * 4, target="x", task="regression").y.tolist() == [0, 1] * 4


def test_an_input_that_repeats_the_target_is_pointed_out(read_column):
    assert "--drop x" in notes(read_column([i % 5 * 100 + 7 for i in range(30)]))


def test_groups_and_order(read):
    text = (
        "who,day,x,y\nAnn,2024-03-01,5,1.5\n ann,2024-01-01,3,2.5\n"
        "Bo,2024-02-01,9,4\n,2024-05-01,1,3\n"
    )
    table = read(text, target="y", group_by="WHO", order_by="day", drop="day")
    assert table.group_numbers.tolist() == [0, 0, 1, 2]
    assert np.argsort(table.order_values).tolist() == [1, 2, 0, 3]
    assert len(table.inputs) == 1


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([5, 5, 5], {"target": "x"}, "constant"),
        (["a", "A ", "a"], {"target": "x"}, "constant"),
        (["", "", ""], {"target": "x"}, "empty in every row"),
        (["a", "b", "c"], {"target": "x", "task": "binary"}, "needs two"),
        (["a", "b", "c"], {"target": "x", "task": "regression"}, "needs numbers"),
        ([f"a{i}" for i in range(50)], {"target": "x"}, "looks like an ID"),
        ([f"a{i}" for i in range(1001)] * 3, {"target": "x"}, "limit is 1,000 classes"),
        (["2024-01-01", "2024-01-02"], {"target": "x"}, "holds dates"),
        ([5, 5, 5], {"drop": "other"}, r'No usable input.*"x" \(constant\)'),
        ([1, 5, 3], {"drop": "y"}, "is the target"),
        ([1, 5, 3], {"drop": "othr"}, '--drop: .* Did you mean "other"'),
        ([1, 5, 3], {"number": "x", "category": "x"}, "both name"),
        ([1, 5, 3], {"number": "other"}, "are not numbers"),
        ([1, 5, 3], {"task": "ranking"}, "Use one of"),
        ([1, "", 3], {"order_by": "x"}, "a value in every row"),
        ([1, 5, 3], {"order_by": "other"}, "numbers or dates"),
    ],
)
def test_refusals(read_column, cells, options, message):
    with pytest.raises(InputError, match=message):
        read_column(cells, **options)


def test_options_survive_json():
    options = ReadOptions(target="y", drop="a", missing=[-200, "b=?"], header=0, number=None)
    assert ReadOptions(**json.loads(json.dumps(asdict(options)))) == options
    assert options.drop == ("a",)


def test_a_frame_of_unusual_types_is_read_and_left_unchanged(same_arrays):
    frame = pd.DataFrame(
        {
            0: np.float32([0.5, np.inf, 1.5, 2]),
            "flag": [True, False, None, True],
            "lists": [[1], [2], [1], [2]],
            "wait": pd.to_timedelta([1, 2, None, 4], unit="min"),
            "when": pd.date_range("2024-01-01", periods=4, tz="Asia/Tokyo"),
            "huge": [1e308, -1e308, 0, 1e308],
            "y": [True, False, True, False],
        }
    )
    before = frame.copy()
    table = read_table(frame, ReadOptions(target="y"))
    described = json.loads(json.dumps(table.describe(), allow_nan=False))
    kinds = [column["kind"] for column in described["columns"]]
    assert kinds == ["number", "category", "category", "number", "date", "number", "category"]
    assert described["classes"] == [False, True]
    encoder = table.fit(np.arange(4))
    same_arrays(encoded(encoder, frame), table.encode(encoder))
    pd.testing.assert_frame_equal(frame, before)
