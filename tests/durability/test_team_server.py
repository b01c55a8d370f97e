"""A real `mlflow server` on PostgreSQL, with proxied artifacts."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import pytest

import sweep
from sweep.tracking import store

PASSWORD = "s3cr%40t-word"


@pytest.fixture(scope="module")
def postgres(free_port):
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if not found[0]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    programs, port = Path(found[0]).resolve().parent, free_port()
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as home:
        if user:
            shutil.chown(home, user)

        def run(program, *words):
            command = [programs / program, "-D", f"{home}/data", *words]
            subprocess.run(command, user=user, cwd=home, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=sweep", "--auth=trust", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "start", "-l", f"{home}/log", "-o", f"-F -h 127.0.0.1 -p {port} -k {home}")
        yield f"postgresql+psycopg://sweep@127.0.0.1:{port}/postgres"
        run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(scope="module")
def running_server(postgres, tmp_path_factory, free_port, until, kill_tree):
    class Server:
        port, home, process = free_port(), tmp_path_factory.mktemp("server"), None
        url = f"http://127.0.0.1:{port}"

        def answers(self):
            assert self.process.poll() is None, (self.home / "log").read_text()
            with suppress(httpx.TransportError):
                return httpx.get(f"{self.url}/health", verify=False).is_success

        def start(self):
            if self.process and self.process.poll() is None:
                return
            words = ["--backend-store-uri", postgres, "--artifacts-destination", "files"]
            words += ["--host", "127.0.0.1", "--port", str(self.port), "--workers", "1"]
            with (self.home / "log").open("w") as log:
                self.process = subprocess.Popen(
                    [sys.executable, "-m", "mlflow", "server", *words],
                    cwd=self.home,
                    env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
                    stdout=log,
                    stderr=log,
                )
            until(self.answers)

        def stop(self):
            if self.process:
                kill_tree(self.process)

    yield (server := Server())
    server.stop()


@pytest.fixture
def server(running_server, monkeypatch):
    running_server.start()
    address = running_server.url.replace("//", f"//ada:{PASSWORD}@")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    return running_server


@pytest.mark.slow
def test_sweep_promote_and_serve(
    server, quick, cli, start, folder, houses, check_logged, free_port, until, tmp_path
):
    done = cli(*quick, "--trials", 4, "--jobs", 1)
    runs = check_logged(folder)
    assert runs["summary"].info.artifact_uri.startswith("mlflow-artifacts:")
    assert not (folder.store / "mlflow.db").exists()
    shown = done.stdout + done.stderr + cli("promote", "s", "--as", "team").stdout + repr(runs)
    files = [p for root in (tmp_path, server.home / "files") for p in root.rglob("*")]
    assert "s3cr" not in shown
    assert not [path for path in files if path.is_file() and b"s3cr" in path.read_bytes()]

    port, rows = free_port(), pd.read_csv(houses).drop(columns="price").head(3)
    start("serve", "team", "--port", port, "--store", tmp_path / "another machine")

    def ask():
        with suppress(httpx.TransportError):
            return httpx.post(
                f"http://127.0.0.1:{port}/predict", json=rows.to_dict("records"), verify=False
            )

    expected = sweep.load("team").predict(rows)["prediction"].tolist()
    assert until(ask).json()["predictions"] == pytest.approx(expected)


@pytest.mark.slow
def test_training_goes_on_through_an_outage_and_the_runs_arrive(
    server, quick, start, cli, folder, until, check_logged
):
    slower = [word if word != "epochs=5..20" else "epochs=2000" for word in quick]
    process = start(*slower, "--time", "1h", "--jobs", 1, "--no-prune")

    def n_logged():
        return sum(bool(trial.run_id) for trial in folder.trials())

    until(n_logged)
    server.stop()
    n_before = len(folder.trials())
    until(lambda: len(folder.trials()) >= n_before + 2)
    server.start()
    until(lambda: n_logged() >= n_before + 2)

    server.stop()
    process.terminate()
    errors = process.end(130)
    assert "Training goes on" in errors and "does not have all the runs yet" in errors
    assert "s3cr" not in errors
    server.start()
    cli("resume", "s", "--trials", 1)
    check_logged(folder)


@pytest.mark.slow
def test_a_sweep_finishes_with_its_server_down(server, quick, cli, folder, free_port, check_logged):
    down = {"MLFLOW_TRACKING_URI": f"http://ada:{PASSWORD}@127.0.0.1:{free_port()}"}
    done = cli(*quick, "--trials", 3, "--jobs", 1, "--json", env=down)
    assert len(done.json["trials"]) == 3 and "sweep resume s" in done.stderr
    assert "s3cr" not in done.stderr + cli("resume", "s", env=down, code=1).stderr
    assert len(cli("resume", "s", "--json").json["trials"]) == 3
    check_logged(folder)


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("https://ada:s3cr%40t@127.0.0.1/mlflow/", "https://127.0.0.1/mlflow"),
        ("https://ada:s3cr@t/x@127.0.0.1", "https://127.0.0.1"),
        ("https://s3cret@127.0.0.1:5000", "https://127.0.0.1:5000"),
        ("postgresql://127.0.0.1/runs?password=s3cret", "postgresql://127.0.0.1/runs"),
    ],
)
def test_credentials_are_kept_out_of_messages(uri, shown, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "s3cr-token")
    assert store.server(tmp_path) == shown
    assert "s3cr" not in store.without_secrets(f"{uri}/api refused Bearer s3cr-token")
