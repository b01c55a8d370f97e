"""The `train.py` of an export."""

import re
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import sweep
from sweep.model.predictor import Predictor
from sweep.serving.export import cell_readers
from sweep.serving.export.origin import Origin
from sweep.serving.export.train_script import write_train_script
from sweep.tracking.origins import find_origin
from tests.made_up import claims, daily, work_table

MODELS = Path(__file__).parent / "models"
SHORT = {"extends": "tutorial", "first": [{"widths": [16], "epochs": 30, "lr": 0.02}]}
ODD_NAME = '"""\'\\ {size}\n# ' + "\u0430\u2013a " * 30 + "end"


def names_in(folder):
    """The script's own globals, so that a test can change its settings."""
    return runpy.run_path(str(folder / "train.py"))["main"].__globals__


@pytest.fixture
def train(capsys, monkeypatch):
    """Runs a script in this process, and gives the scores that it prints."""
    monkeypatch.setattr(torch, "set_num_threads", lambda n: None)

    def run(folder, data, **settings):
        names = names_in(folder)
        names.update(settings)
        monkeypatch.setattr(sys, "argv", ["train.py", str(data)])
        names["main"]()
        lines = re.findall(r"^(\w+ \w+): (.+)$", capsys.readouterr().out, re.M)
        assert lines and all(np.isfinite(float(score)) for _, score in lines)
        return {name: float(score) for name, score in lines}

    return run


def check_with_ruff(*folders):
    scripts = [folder / "train.py" for folder in folders]
    assert not any("sweep" in script.read_text().lower() for script in scripts)
    ours = ["--config", Path(__file__).parents[2] / "pyproject.toml"]
    for words in (["check", "--isolated"], ["check", *ours]):
        command = [sys.executable, "-m", "ruff", *words, "--no-cache", *scripts]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def promoted(data, folder, **options):
    options = {"space": SHORT, "trials": 1, "jobs": 1, "quiet": True} | options
    result = sweep.run(data, "y", store=folder / "store", **options)
    return result, sweep.load(sweep.promote(result, trial=0), store=folder / "store")


def with_spec(model, **changes):
    member = model.stored.members[0]
    member = replace(member, spec=replace(member.spec, **changes))
    return Predictor(replace(model.stored, members=[member]), tags=model.tags)


@pytest.fixture(scope="module")
def european(tmp_path_factory):
    """A sweep by group and with weights, of a file that `pd.read_csv` alone would misread."""
    folder, rng, n = tmp_path_factory.mktemp("european"), np.random.default_rng(0), 300
    price, days = rng.uniform(-900, 3000, n).round(2), rng.integers(0, 700, n)
    values = pd.DataFrame(
        {
            ODD_NAME: rng.normal(size=n).round(2),
            "price": price,
            "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D"),
            "shop": [f"s{number}" for number in rng.integers(0, 30, n)],
            "count": rng.integers(1, 4, n),
            "y": (price / 100 + rng.normal(size=n)).round(1),
        }
    )
    marks = str.maketrans(",.", ".,")
    cells = values.assign(
        price=[f"{amount:,.2f} €".translate(marks) for amount in price],
        day=values["day"].dt.strftime("%d.%m.%Y"),
    )
    text = cells.to_csv(sep=";", decimal=",", index=False)
    (path := folder / "sales.csv").write_text(f"Sales of 2023\n\n{text}Total;;;;7;9,5\n", "utf-16")
    return *promoted(path, folder, group_by="shop", weight="count"), path, values


def test_it_reads_the_file_and_splits_it_as_the_sweep_did(european, tmp_path, train):
    result, model, path, values = european
    done = sweep.export(model, tmp_path, store=result.folder.store)
    assert not any("train.py" in note for note in done.notes)
    assert "python train.py DATA" in (tmp_path / "README.md").read_text()
    check_with_ruff(tmp_path)
    names = names_in(tmp_path)
    table = names["read_table"](path)
    numbers = [ODD_NAME, "price", "count", "y"]
    np.testing.assert_array_equal(table[numbers], values[numbers])
    assert pd.to_datetime(table["day"], unit="s").tolist() == values["day"].tolist()
    seen, test = names["hold_out"](table, np.arange(len(table)), 0.2)
    assert (
        table["shop"][test].nunique() == 6
        and not table["shop"][seen].isin(table["shop"][test]).any()
    )
    assert train(tmp_path, path)["test r2"] > 0.9


def test_it_tests_on_the_sweeps_own_rows_while_their_list_is_there(european, tmp_path, train):
    result, model, path, values = european
    sweep.export(model, tmp_path, store=result.folder.store)
    scored = {}

    def note_rows(part, rows, predicted):
        scored[part] = sorted(rows["price"])
        print(f"{part} rows: {len(rows)}")

    train(tmp_path, path, EPOCHS=1, print_scores=note_rows)
    of_sweep = sorted(values["price"][result.folder.dataset().test_rows])
    assert scored["test"] == of_sweep and set(scored["validation"]).isdisjoint(of_sweep)
    (tmp_path / "test_rows.txt").unlink()
    train(tmp_path, path, EPOCHS=1, print_scores=note_rows)
    assert scored["test"] != of_sweep


def _workbook(values, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"about": ["sales"]}).to_excel(book, sheet_name="Cover")
        values.to_excel(book, sheet_name="Rows", startrow=3, startcol=1, index=False)


WRITERS = {
    "a.xlsx": _workbook,
    "a.parquet": lambda values, path: values.set_index("shop").to_parquet(path),
    "a.jsonl": lambda values, path: values.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "a.tsv.gz": lambda values, path: values.to_csv(path, sep="\t", index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_is_read(european, tmp_path, name):
    _, model, _, values = european
    WRITERS[name](values, path := tmp_path / name)
    script = write_train_script(model, Origin(str(path), group_column="shop"), tmp_path)
    table = names_in(tmp_path)["read_table"](path)
    assert script.notes == []
    np.testing.assert_allclose(table[["price", "y"]], values[["price", "y"]])
    assert pd.to_datetime(table["day"], unit="s").tolist() == values["day"].tolist()


def test_what_it_cannot_read_is_said(european, tmp_path, train):
    _, model, _, values = european
    values.assign(day="2024 Q1").to_csv(path := tmp_path / "a.csv", index=False)
    assert '"day"' in write_train_script(model, Origin(str(path)), tmp_path).notes[0]
    with pytest.raises(SystemExit, match=r"no cell of \['day'\]"):
        train(tmp_path, path)
    values.drop(columns="price").to_csv(path, index=False)
    with pytest.raises(SystemExit, match="no column 'price'"):
        train(tmp_path, path)
    path.unlink()
    assert "is gone" in write_train_script(model, Origin(str(path)), tmp_path).notes[0]
    with pytest.raises(SystemExit, match="No such file"):
        train(tmp_path, path)


@pytest.mark.parametrize(
    ("reader", "cells", "values"),
    [
        ("to_amount", ["$1,200.50", "(300)", "-$5", "12 kg", "1e3"], [1200.5, -300, -5, 12, 1000]),
        ("to_share", ["12%", "0.5"], [0.12, 0.5]),
        ("to_seconds", ["2h 50m", "01:00:30", "45:30"], [10_200, 3630, 2730]),
        ("to_local_time", ["1970-01-01T01:00+02:00", "1970-01-02 00:00 EST"], [3600, 86_400]),
        ("to_time_of_day", ["18:30", "0:30", "01.00.05", "6 pm"], [66_600, 1800, 3605, 64_800]),
    ],
)
def test_cells_are_read_with_pandas_alone(reader, cells, values):
    found = getattr(cell_readers, reader)(pd.Series([*cells, "", "?"]))
    np.testing.assert_allclose(found, [*values, np.nan, np.nan])


def test_a_version_keeps_its_origin_and_an_older_one_finds_it_in_the_store(european, tmp_path):
    result, model, path, _ = european
    origin = find_origin(model.tags, tmp_path)
    assert (origin.path, origin.group_column) == (str(path), "shop")
    older_tags = {"sweep.id": result.record.id}
    assert find_origin(older_tags, result.folder.store).group_column == "shop"
    assert find_origin(older_tags, tmp_path) is None


def test_a_model_of_format_1_is_trained_without_its_sweep(task, tmp_path, train):
    model, folder = sweep.load(MODELS / "format-1" / task), tmp_path / "out"
    notes = " ".join(sweep.export(model, folder).notes)
    assert "trial-000, the trial with the largest share" in notes and "at random" in notes
    rows = pd.read_csv(MODELS / "format-1" / task / "expected.csv")
    rows.rename(columns={"prediction": "target"}).to_csv(
        path := tmp_path / "a.csv", sep=";", index=False, encoding="utf-8-sig"
    )
    assert f"test {model.task.metrics[0]}" in train(folder, path, EPOCHS=2)


def test_a_users_own_loss_gets_no_script(european, tmp_path):
    done = sweep.export(with_spec(european[1], loss="pinball"), tmp_path)
    assert "train.py" not in done.files and 'your own loss "pinball"' in done.notes[-1]
    assert "train.py" not in (tmp_path / "README.md").read_text()


@pytest.mark.slow
def test_it_runs_alone_and_comes_close_to_its_trial(swept, tmp_path, elsewhere):
    result = swept("regression")
    move = sweep.promote(result, trial=0, as_="again")
    shutil.copy(
        sweep.export(move, tmp_path / "out", store=result.folder.store).path / "train.py", tmp_path
    )
    command = [sys.executable, "-W", "error", "train.py", result.record.data.path]
    printed = subprocess.check_output(command, cwd=tmp_path, env=elsewhere("sweep"), text=True)
    score = float(re.search(r"validation rmse: (.+)", printed)[1])
    assert score == pytest.approx(move.scores["val_rmse"], rel=0.2)


@pytest.mark.slow
def test_a_trend_goes_on_past_the_training_rows(tmp_path, train):
    table = daily(100 + np.arange(400) + np.random.default_rng(0).normal(size=400))
    table.to_csv(path := tmp_path / "a.csv", index=False)
    _, model = promoted(path, tmp_path, space="default", set="trend=straight")
    folder = sweep.export(model, tmp_path / "out", store=tmp_path / "store").path
    assert train(folder, path)["test rmse"] < 2  # a flat line would miss by 46


@pytest.mark.slow
def test_every_part_of_the_template_is_clean_and_runs(tmp_path, train):
    amounts = work_table(300).assign(count=[1, 2, 3] * 100)
    classes = amounts.assign(y=pd.qcut(amounts["y"], 3, labels=["a", "b", "c"]))
    tiny = pd.DataFrame({"colour": list("rgbrgb"), "y": list("pqqpqq")})
    sweeps = [
        (amounts, {"order_by": "day", "metric": "rmsle"}, {"trend": "damped"}),
        (classes, {"group_by": "user", "weight": "count", "metric": "f1"}, {"one_hot_max": 4}),
        (amounts[["review", "y"]], {"metric": "mae"}, {"scaling": "standard"}),
        (claims(400), {"threshold": 0.2, "metric": "auc"}, {"embedding": "periodic"}),
        (tiny, {}, {}),
    ]
    specs = [
        {"optimizer": "muon", "schedule": "cosine", "dropout": 0.1, "target_scaling": "log"},
        {"optimizer": "sgd", "schedule": "linear", "batch_size": "full", "loss": "huber"},
        {"optimizer": "rmsprop", "averaging": 0, "sparsity": 0, "calibration": "none"},
    ]
    folders = []
    for number, (table, options, keys) in enumerate(sweeps):
        table.to_csv(path := tmp_path / f"{number}.csv", index=False)
        keys = keys | {"epochs": 2, "target_encoding": "added"}
        folds = {} if table is tiny else {"folds": 2}
        _, model = promoted(path, tmp_path, space="default", set=keys, **folds, **options)
        for changes in specs:
            folders.append(tmp_path / f"out-{len(folders)}")
            sweep.export(with_spec(model, **changes), folders[-1], store=tmp_path / "store")
            assert max(map(len, (folders[-1] / "train.py").read_text().splitlines())) <= 88
        scores = train(folders[-1 - number % len(specs)], path)
        assert next(iter(scores)).endswith(model.tags["sweep.metric"])
    check_with_ruff(*folders)
