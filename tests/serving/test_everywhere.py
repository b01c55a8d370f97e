"""One answer from every way to predict, with gaps, dates and categories, on each task."""

import io
import json
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import pandas as pd
import psutil
import pytest

import sweep
from sweep.tracking.registry import Registry
from sweep.tracking.store import database_uri

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Column")]
PYFUNC = """
import sys, mlflow.pyfunc, pandas as pd
model = mlflow.pyfunc.load_model(sys.argv[1])
model.predict(pd.read_csv(sys.argv[2])).to_csv(sys.stdout, index=False)
"""


@pytest.fixture
def case(swept, shop, task, tmp_path):
    """The model's name, its store, a file of rows, and the answers of `sweep.load`."""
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
    env = elsewhere("sweep") | {"MLFLOW_TRACKING_URI": database_uri(store / "mlflow.db")}
    agree(output_of(env, "-c", PYFUNC, f"models:/{name}@champion", rows, cwd=tmp_path), expected)
    client = Registry(store).client
    run_id = client.get_model_version(name, "1").run_id
    needs = client.download_artifacts(run_id, f"registered/{name}/requirements.txt", str(tmp_path))
    text = (tmp_path / needs).read_text()
    assert "torch==" in text and "+" not in text and "sweep" not in text


def test_mlflow_models_serve_without_sweep(case, agree, elsewhere, tmp_path):
    name, store, rows, expected = case
    env = elsewhere("sweep") | {"MLFLOW_TRACKING_URI": database_uri(store / "mlflow.db")}
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = f"-m mlflow models serve -m models:/{name}@champion --env-manager local -p {port}"
    server = psutil.Popen(
        [sys.executable, *words.split(), "-h", "127.0.0.1"], env=env, cwd=tmp_path
    )
    http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
    try:
        while server.poll() is None:
            with suppress(httpx.ConnectError):
                http.get("/ping")
                break
            time.sleep(0.2)
        for body in (
            {"json": {"dataframe_records": records(rows)}},
            {"json": {"dataframe_split": json.loads(pd.read_csv(rows).to_json(orient="split"))}},
            {"content": rows.read_text(), "headers": {"Content-Type": "text/csv"}},
        ):
            agree(http.post("/invocations", **body).json()["predictions"], expected)
    finally:
        http.close()
        for process in (family := [*server.children(recursive=True), server]):
            process.terminate()
        psutil.wait_procs(family, 30)
