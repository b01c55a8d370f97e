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
from sweep.tracking.registry import Registry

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


@pytest.mark.slow
def test_versions_on_a_server_outlive_their_experiment(
    server, postgres, run, houses, collect_garbage, tmp_path
):
    result = run(houses, "price", name="doomed", trials=1, set="epochs=2")
    root, run_id = result.folder.store, result.winner.run_id
    sweep.promote(result, as_="kept")
    client, registry = store.connect(root), Registry(root)
    # Version 0.1 put a version's files among those of its run.
    in_the_run = f"{client.get_run(run_id).info.artifact_uri}/registered/older"
    new = registry.find("kept")
    files = store.files(client, new.source).download_artifacts("", tempfile.mkdtemp(dir=tmp_path))
    store.files(client, in_the_run).log_artifacts(files)
    client.create_registered_model("older")
    client.create_model_version("older", in_the_run, run_id, new.tags)
    client.set_registered_model_alias("older", "champion", "1")
    sweep.list(store=root)

    client.delete_experiment(result.folder.experiment_id())
    holder = client.get_experiment_by_name("kept (model files)")
    client.delete_experiment(holder.experiment_id)
    collect_garbage(postgres, server.url)
    assert client.get_experiment_by_name("doomed") is None
    assert [sweep.load(name, store=root).version for name in ("kept", "older")] == [1, 1]
    assert {model.problem for model in sweep.list(store=root).models} == {None}
    code = "import mlflow; mlflow.pyfunc.load_model('models:/kept@champion')"
    subprocess.check_call([sys.executable, "-c", code], cwd=tmp_path)


@pytest.mark.slow
def test_runs_stay_here_and_models_go_to_the_registrys_server(
    running_server, copy, tmp_path, monkeypatch
):
    running_server.start()
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", running_server.url)
    first, again = (sweep.promote("s", as_="shared", store=copy.store) for _ in range(2))
    assert (first.version, again.version) == (1, 1)
    shutil.rmtree(copy.store)
    assert sweep.load("shared", store=tmp_path / "another machine").version == 1
    assert not (tmp_path / "another machine").exists()
