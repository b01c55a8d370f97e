import ast
import json
import re
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.preprocessing import StandardScaler
from torch import nn

import sweep
from sweep.serving.markdown import code


def plain(table, target, store, **options):
    space = {"extends": "plain", "first": [{"widths": [16, 8, 4], "epochs": 20, "lr": 0.01}]}
    result = sweep.run(
        table, target, space=space, trials=1, jobs=1, store=store, quiet=True, **options
    )
    return result, sweep.load(sweep.promote(result), store=store)


def test_the_folder_names_every_library_that_it_imports(stored, tmp_path):
    folder = sweep.export(stored["binary"], tmp_path / "a" / "b").path
    needs = dict(line.split("==") for line in (folder / "requirements.txt").read_text().split())
    assert not any("+" in version for version in needs.values())
    imported = set()
    for path in {folder / "train.py", *folder.glob("*/**/*.py")} - set(folder.glob("**/onnx_*")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                imported.add(getattr(node, "module", node.names[0].name).partition(".")[0])
    owners = packages_distributions()
    assert {owners.get(name, [name])[0] for name in imported - sys.stdlib_module_names} == {*needs}


def test_the_card_gives_the_scores_and_columns(swept, tmp_path):
    result = swept("regression")
    move = sweep.promote(result, as_="card")
    done = sweep.export(move, tmp_path, store=result.folder.store)
    card = (tmp_path / "README.md").read_text()
    assert f"| rmse | {result.winner.val['rmse']:.5g} | {result.winner.test['rmse']:.5g} |" in card
    assert "| `day` | date | 2023-01-" in card and result.record.data.fingerprint in card
    assert "model.pt" not in done.files and "--space plain" in done.notes[0]


def test_a_users_text_stays_inside_its_code_span():
    assert code("a`b``\n<i>") == "```` a`b``\\n<i> ````"


def test_nothing_is_overwritten(stored, tmp_path):
    (own := tmp_path / "predict.py").write_text("mine")
    for place in (tmp_path, own):
        with pytest.raises(sweep.InputError, match="new or empty"):
            sweep.export(stored["binary"], place)
    with pytest.raises(sweep.InputError, match="torch or onnx"):
        sweep.export(stored["binary"], tmp_path / "new", format="tf")
    assert list(tmp_path.iterdir()) == [own] and own.read_text() == "mine"


@pytest.mark.slow
def test_a_plain_network_is_saved_as_tutorials_teach(houses, tmp_path):
    table = pd.read_csv(houses)
    result, model = plain(table, "price", tmp_path / "store", folds=1)
    folder = sweep.export(model, tmp_path / "out").path
    module = nn.Module()
    layers = [nn.Linear(a, b) for a, b in ((8, 16), (16, 8), (8, 4), (4, 1))]
    module.network = nn.Sequential(*[own for layer in layers for own in (layer, nn.ReLU())][:-1])
    module.load_state_dict(torch.load(folder / "model.pt", weights_only=True))
    x_scaler, y_scaler = (joblib.load(folder / f"{name}_scaler.pkl") for name in "xy")
    x = table.drop(columns="price")
    outputs = module.network(torch.tensor(x_scaler.transform(x), dtype=torch.float32)).detach()
    found = y_scaler.inverse_transform(outputs.numpy())[:, 0]
    np.testing.assert_allclose(found, model.predict(x)["prediction"], rtol=1e-5)
    textbook = StandardScaler().fit(x.iloc[result.folder.dataset().seen_rows])
    np.testing.assert_allclose(x_scaler.transform(x), textbook.transform(x), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "folds", "columns"),
    [
        ("regression", 3, ["size", "weight"]),
        ("multiclass", 3, ["colour", "size", "is_heavy"]),
        ("binary", 1, ["colour"]),
    ],
)
def test_the_cards_tutorial_code_gives_the_models_answer(
    shop, tmp_path, elsewhere, target, folds, columns
):
    table = shop.assign(is_heavy=np.where(shop["weight"] > 1, "Yes", "No"))
    _, model = plain(table[[*columns, target]], target, tmp_path / "store", folds=folds)
    folder = sweep.export(model, tmp_path / "out").path
    table[columns].to_csv(folder / "example.csv", index=False)  # with gaps in both kinds
    script = re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.S)[1]
    env = elsewhere("sweep", "mlflow")
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=folder, env=env)
    expected = model.predict(table).select_dtypes(float)
    np.testing.assert_allclose(json.loads(printed), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.slow
def test_the_onnx_graph_can_be_fed_from_its_documentation_alone(cli, stored, tmp_path):
    import onnxruntime

    done = cli("export", stored["regression"], "out", "--format", "onnx")
    assert "model.onnx" in done.stdout and done.stderr == ""
    rows = pd.read_csv(stored["regression"] / "expected.csv")
    inputs, day = (
        json.loads((tmp_path / "out/inputs.json").read_text()),
        pd.to_datetime(rows["day"]),
    )
    t = (day - pd.Timestamp("1970-01-01")).dt.days
    cycles = {
        "week": day.dt.day_of_week / 7,
        "month": (day.dt.day - 1) / 31,
        "year": t / 365.2425 % 1,
    }
    features = cycles | {"trend": t}
    for name, phase in cycles.items():
        features |= {f"{name}_{f.__name__}": f(2 * np.pi * phase) for f in (np.sin, np.cos)}
    numbers = [
        (features.get(n["feature"], rows[n["column"]]) - n["center"]) / n["spread"]
        for n in inputs["numbers"]
    ]
    codes = [
        [c["codes"].get(str(label).lower(), 0) for label in rows[c["column"]].fillna("")]
        for c in inputs["codes"]
    ]
    feed = {"numbers": np.float32(numbers).T, "codes": np.int32(codes).T}
    (found,) = onnxruntime.InferenceSession(tmp_path / "out/model.onnx").run(["prediction"], feed)
    np.testing.assert_allclose(found, rows["prediction"], rtol=1e-5)
    assert bytes(Path(sweep.__file__).parent) not in (tmp_path / "out/model.onnx").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("columns", [["size", "weight"], ["colour", "branch"]])
def test_an_onnx_graph_has_only_the_inputs_that_it_needs(shop, tmp_path, columns):
    import onnxruntime

    _, model = plain(shop[[*columns, "binary"]], "binary", tmp_path / "store")
    folder = sweep.export(model, tmp_path / "out", format="onnx").path
    (only,) = onnxruntime.InferenceSession(folder / "model.onnx").get_inputs()
    assert only.name == ("numbers" if "size" in columns else "codes") and only.shape == ["rows", 2]
