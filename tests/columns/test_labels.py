"""Which spellings are one label, and the type in which classes come back."""

import json

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.columns.options import ReadOptions
from sweep.model.decision import Decision
from sweep.serving.http.protocol import predict_body
from tests.reading import encoded, read_table


def column_facts(table, name="x"):
    return next(column for column in table.describe()["columns"] if column["name"] == name)


@pytest.mark.parametrize(
    "cells",
    [
        ["AA", "Aa", "aa"],
        ["AABB", "AaBb", "AABb", "aabb"],
        ["AAA", "Aaa", "BBB"],
        ["mW", "MW"],
        ["Bxc3", "bxc3"],
        ["3.8", "3.9", "3.10", "3.11"][::-1],
        ["3.1", "3.10"],
        ["A/A", "A/a", "a/a"],
        ["xK9pq", "xk9PQ"],
        ["3.1", "3.10", "3.9", "3.11"],
        ["250.01", "250.1", "250.10", "V57", "E909"],
        ["007", "7", "x"],
    ],
)
def test_codes_that_each_occur_often_stay_apart(read_column, cells):
    assert read_column(cells * 6, target="x").describe()["columns"][0]["distinct"] == len(cells)
    table = read_column(cells * 6)
    parsed = table.fit(np.arange(table.rows)).parse(
        [{"x": f" {cell}", "other": "a"} for cell in cells]
    )
    assert len(set(parsed.values[0])) == len(cells) and not parsed.warnings


@pytest.mark.parametrize(
    ("cells", "merged"),
    [
        (["Oslo", "OSLO", "Oslo", "Bern"], ["Oslo", "OSLO"]),
        (["McDonald", "mcdonald", "McDonald", "Ann"], ["McDonald", "mcdonald"]),
        (["No", "no", "No", "Maybe"], ["No", "no"]),
        (["7", "7.0", "7", "x", "y"], ["7", "7.0"]),
        (["Yes", "Y", "Yes", "No"], ["Yes", "Y"]),
    ],
)
def test_every_merge_is_listed_and_exact_overrules_it(read_column, cells, merged):
    table = read_column(cells * 6)
    assert column_facts(table)["merged"] == [merged] and "--exact x" in table.notes[0]
    table = read_column(cells * 6, exact="x")
    assert column_facts(table)["distinct"] == len(set(cells)) and table.notes == []
    rows = [{"x": cell, "other": "a"} for cell in merged]
    assert encoded(table.fit(np.arange(table.rows)), rows).codes[:, 0].tolist()[0] == 1
    assert encoded(table.fit(np.arange(table.rows)), rows).codes[:, 0].tolist()[1] > 1


def test_a_code_in_the_wrong_case_now_and_then_is_a_slip(read_column):
    assert column_facts(read_column(["M", "F"] * 30 + ["m", "m"]))["merged"] == [["M", "m"]]


def test_inspect_prints_each_merge(cli, save):
    shown = cli("inspect", save("x,y\n" + "Oslo,1\nOSLO,2\nBern,3\n" * 3)).stdout
    assert 'One label in "x": "Oslo" = "OSLO"' in shown


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "1.50", "2.25", "3.75"] * 5,
        ["1.1", "1.10", "1.2", "1.25", "1.15", "1.20", "2.1", "2.25"] * 5,
        [f"{n / 10}" for n in range(10, 50)] * 5 + ["3.10"],
        [str(n * n) for n in range(297)] + ["R500", "R1200", "R900"],
    ],
)
def test_numbers_that_are_a_little_like_codes_are_numbers(read_column, cells):
    assert column_facts(read_column(cells))["kind"] == "number"


@pytest.mark.parametrize("lettered", [["V57", "E909"], ["85123A", "3074F"]])
def test_codes_with_letters_are_labels_and_a_new_one_gets_an_answer(read_column, lettered):
    numbers = [f"{code}.01" if code % 2 else str(code) for code in range(250, 288)]
    table = read_column((numbers + lettered) * 5)
    assert (column_facts(table)["kind"], column_facts(table)["missing"]) == ("category", 0)
    [warning] = table.fit(np.arange(table.rows)).parse([{"x": "V51", "other": "a"}]).warnings
    assert "unseen" in warning


@pytest.mark.parametrize(
    "labels", [[False, True], [1, 2], ["1", "2"], ["False", "True"], [0.5, 1.0]]
)
@pytest.mark.parametrize("form", ["frame", "parquet", "jsonl"])
def test_classes_keep_their_type(save, form, labels):
    frame = pd.DataFrame({"x": [5.5, 1, 3, 8], "y": labels * 2})
    data = {
        "frame": frame,
        "parquet": save(frame.to_parquet(), "a.parquet"),
        "jsonl": save(frame.to_json(orient="records", lines=True), "a.jsonl"),
    }[form]
    assert repr(read_table(data, ReadOptions(target="y")).target.classes) == repr(labels)


def test_true_and_false_in_a_csv_file_come_back_as_booleans(run, tmp_path):
    x = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"x": x + np.sign(x), "y": np.where(x > 0, "TRUE", "FALSE")})
    frame.to_csv(path := tmp_path / "flags.csv", index=False)
    result = run(path, trials=1)
    model = sweep.load(sweep.promote(result), store=result.folder.store)
    answers = model.predict(as_read := pd.read_csv(path))
    assert answers["prediction"].dtype == bool and (answers["prediction"] == as_read["y"]).all()
    sweep.predict(model, path, tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert (written["prediction"] == written["y"]).all() and "probability_TRUE" in written
    body = predict_body(model, model.task.named_answers(np.float32([[0.9, 0.1]]), Decision()), [])
    assert json.loads(body)["predictions"] == [False]


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("account_type", range(4), "multiclass"),
        ("AccountType", range(10, 50, 10), "multiclass"),
        ("discount_country", range(4), "multiclass"),
        ("prototype_cost", range(100, 179), "regression"),
        ("class_size", range(20, 40), "regression"),
        ("type_count", range(4), "regression"),
        ("lines_of_code", range(20, 99), "regression"),
        ("count_of_claims", range(4), "regression"),
        ("type_of_glass", range(10, 50, 10), "multiclass"),
        ("n_children", range(4), "regression"),
    ],
)
def test_a_name_counts_by_the_whole_word_that_it_ends_in(read_column, name, values, task):
    assert read_column(list(values) * 4, name, target=name).target.task == task
