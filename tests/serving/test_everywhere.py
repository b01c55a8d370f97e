"""One answer from every way to predict, with gaps, dates, categories and text, on each task."""

import io
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pandas as pd
import psutil
import pytest

import sweep
from sweep.tracking.database import uri_of
from sweep.tracking.registry import Registry
from sweep.tracking.store import files
from tests.made_up import work_table

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Column")]
PYFUNC = """
import sys, mlflow.pyfunc, pandas as pd
model = mlflow.pyfunc.load_model(sys.argv[1])
model.predict(pd.read_csv(sys.argv[2])).to_csv(sys.stdout, index=False)
"""


@pytest.fixture(scope="module")
def swept_text(tmp_path_factory):
    store = tmp_path_factory.mktemp("text")
    return sweep.run(work_table(), "y", order_by="day", trials=4, jobs=1, store=store, quiet=True)


@pytest.fixture(params=["regression", "binary", "multiclass", "text"])
def case(request, swept, shop, tmp_path):
    """The model's name, its store, a file of rows, and the answers of `sweep.load`."""
    if (task := request.param) == "text":
        result, rows = request.getfixturevalue("swept_text"), work_table()[:60]
        rows.loc[0, "review"], rows.loc[1, "town"] = "很好吃, and NEW!", rows.loc[1, "town"][1:]
        rows.loc[2, "depot"], rows.loc[3, "day"] = 5, "2026-01-01"
        assert rows["review"].isna().any()
    else:
        result, rows = swept(task), shop[:60].iloc[:, ::-1].copy()
        rows.loc[0, "colour"], rows.loc[1, "branch"], rows.loc[2, "day"] = " RED ", "new", None
        assert rows["size"].isna().any() and rows["colour"].isna().any()
    rows.to_csv(tmp_path / "rows.csv", index=False)
    name, store = sweep.promote(result, as_=f"same-{task}").model, result.folder.store
    return name, store, tmp_path / "rows.csv", sweep.load(name, store=store).predict(rows)


def output_of(env, *words, cwd):
    done = subprocess.run(
        [sys.executable, *words], env=env, cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout))


@contextmanager
def mlflow_command(words, **options):
    """Runs one of MLflow's servers on a free port, and gives a client for it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = f"-m mlflow {words} --host 127.0.0.1 --port {port} --workers 1"
    server = psutil.Popen([sys.executable, *command.split()], **options)
    family = [server]
    try:
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False
        ) as http:
            while server.poll() is None:
                with suppress(httpx.ConnectError):
                    http.get("/health")
                    break
                time.sleep(0.2)
            family += server.children(recursive=True)
            yield http
    finally:
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        psutil.wait_procs(family, 30)


def records(path):
    return json.loads(pd.read_csv(path).to_json(orient="records"))


def test_a_file_and_http(case, agree, tmp_path):
    name, store, rows, expected = case
    sweep.predict(name, rows, tmp_path / "out.csv", store=store)
    agree(pd.read_csv(tmp_path / "out.csv")[expected.columns], expected)
    with (
        sweep.serve(name, port=0, store=store, wait=False) as server,
        httpx.Client(base_url=server.url, timeout=120, trust_env=False) as http,
    ):
        batch = http.post("/invocations", json={"dataframe_records": records(rows)}).json()
        singles = [http.post("/predict", json=row).json() for row in records(rows)]
    agree(batch["predictions"], expected)
    agree({"prediction": [one["predictions"][0] for one in singles]}, expected[["prediction"]])


@pytest.mark.parametrize(("format", "absent"), [("torch", "onnxruntime"), ("onnx", "torch")])
def test_an_export_without_sweep_or_mlflow(case, agree, elsewhere, tmp_path, format, absent):
    name, store, rows, expected = case
    folder = sweep.export(name, tmp_path / "export", format=format, store=store).path
    env = elsewhere("sweep", "mlflow", "sklearn", absent)
    agree(output_of(env, folder / "predict.py", rows, cwd=tmp_path)[expected.columns], expected)
    agree(sweep.load(folder).predict(pd.read_csv(rows)), expected)


def test_the_pyfunc_without_sweep(case, agree, elsewhere, tmp_path):
    name, store, rows, expected = case
    env = elsewhere("sweep") | {"MLFLOW_TRACKING_URI": uri_of(store / "mlflow.db")}
    agree(output_of(env, "-c", PYFUNC, f"models:/{name}@champion", rows, cwd=tmp_path), expected)
    client = Registry(store).client
    source = files(client, client.get_model_version(name, "1").source)
    needs = source.download_artifacts("requirements.txt", str(tmp_path))
    text = (tmp_path / needs).read_text()
    assert "torch==" in text and "+" not in text and "sweep" not in text


def test_mlflow_models_serve_without_sweep(case, agree, elsewhere, tmp_path):
    name, store, rows, expected = case
    env = elsewhere("sweep") | {"MLFLOW_TRACKING_URI": uri_of(store / "mlflow.db")}
    frame, words = pd.read_csv(rows), f"models serve -m models:/{name}@champion --env-manager local"
    with mlflow_command(words, env=env, cwd=tmp_path) as http:
        for body in (
            {"json": {"dataframe_records": records(rows)}},
            {"json": {"dataframe_split": json.loads(frame.to_json(orient="split"))}},
            {"json": {"inputs": records(rows)}},
            {"content": rows.read_text(), "headers": {"Content-Type": "text/csv"}},
        ):
            agree(http.post("/invocations", **body).json()["predictions"], expected)


def test_a_teams_server_holds_the_model_and_may_go_away(shop, agree, tmp_path, monkeypatch):
    table, nowhere = shop.drop(columns=["binary", "multiclass"]), tmp_path / "no store"
    env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with ExitStack() as stack:
        with mlflow_command("server", env=env, cwd=tmp_path) as team:
            monkeypatch.setenv("MLFLOW_TRACKING_URI", str(team.base_url))
            result = sweep.run(table, "regression", trials=1, jobs=1, store=tmp_path / "own")
            name = sweep.promote(result).model
            expected = sweep.load(name, store=nowhere).predict(table[:1])
            server = stack.enter_context(sweep.serve(name, port=0, store=nowhere, wait=False))
        http = stack.enter_context(httpx.Client(base_url=server.url, trust_env=False, timeout=120))
        deadline = time.monotonic() + 120
        while not (problem := http.get("/health").json()["problem"]):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        answer = http.post(
            "/invocations", content=table[:1].to_csv(), headers={"Content-Type": "text/csv"}
        )
    agree(answer.json()["predictions"], expected)
    assert f"127.0.0.1:{team.base_url.port}" in problem and not nowhere.exists()
