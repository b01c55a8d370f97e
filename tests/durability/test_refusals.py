"""What waiting cannot cure: a real server with logins, and a missing package."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from mlflow.exceptions import MlflowException

import sweep
from sweep.tracking import database, failures, store
from sweep.tracking.folder import SweepFolder

PASSWORD = "a-long-test-password"
SETTINGS = """[mlflow]
default_permission = NO_PERMISSIONS
database_uri = sqlite:///logins.db
admin_username = admin
authorization_function = mlflow.server.auth:authenticate_request_basic_auth
auth_cache_ttl_seconds = 600
"""


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, free_port, until, kill_tree):
    """The address of a server whose users `one` and `two` may use only what they have made."""
    home, port = tmp_path_factory.mktemp("guarded"), free_port()
    (home / "auth.ini").write_text(SETTINGS)
    env = os.environ | {
        "MLFLOW_AUTH_CONFIG_PATH": str(home / "auth.ini"),
        "MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD,
        "MLFLOW_FLASK_SERVER_SECRET_KEY": PASSWORD,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    words = f"server --app-name basic-auth --host 127.0.0.1 --port {port} --workers 1"
    with (home / "log").open("w") as log:
        command = [sys.executable, "-m", "mlflow", *words.split()]
        process = subprocess.Popen(command, cwd=home, env=env, stdout=log, stderr=log)
    url = f"http://127.0.0.1:{port}"

    def answers():
        assert process.poll() is None, (home / "log").read_text()
        with suppress(httpx.TransportError):
            return admin.get("/health").is_success

    try:
        with httpx.Client(base_url=url, auth=("admin", PASSWORD), trust_env=False) as admin:
            until(answers)
            for user in ("one", "two"):
                login = {"username": user, "password": PASSWORD}
                admin.post(
                    "/api/2.0/mlflow/users/create", json=login, timeout=60
                ).raise_for_status()
        yield url
    finally:
        kill_tree(process)


@pytest.fixture
def log_in(guarded, monkeypatch):
    def as_user(user, password=PASSWORD):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", guarded)
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", user)
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", password)

    return as_user


@pytest.mark.slow
def test_two_users_with_no_permissions_and_the_same_names(
    log_in, run, houses, tmp_path, check_logged
):
    def sweep_as(user):
        log_in(user)
        result = run(houses, "price", name="s", set="epochs=2", store=tmp_path / user)
        check_logged(result.folder)
        return result

    assert sweep.promote(sweep_as("one")).version == 1
    assert sweep.load("houses-price", store=tmp_path).version == 1
    second = sweep_as("two")
    with pytest.raises(sweep.InputError, match=r"Someone else has a model named.*--as"):
        sweep.promote(second)
    with pytest.raises(sweep.InputError, match="that you may see"):
        sweep.load("houses-price", store=tmp_path)
    for number in (0, 1):
        sweep.promote(second, trial=number, as_="mine", force=True)
    assert sweep.rollback("mine", store=tmp_path).version == 1
    assert [model.name for model in sweep.list(store=tmp_path).models] == ["mine"]


@pytest.mark.slow
def test_a_wrong_password_stops_the_sweep_early_and_loses_nothing(
    log_in, quick, cli, folder, check_logged
):
    log_in("one", "not-the-password")
    errors = cli(*quick, "--time", "1h", "--jobs", 1, code=2).stderr
    assert "refused with 401" in errors and "MLFLOW_TRACKING_PASSWORD" in errors
    assert "Training goes on" not in errors and "not-the-password" not in errors
    log_in("one")
    cli("resume", "s", "--trials", 1)
    check_logged(folder)


@pytest.mark.slow
def test_an_object_store_without_its_package_stops_the_sweep_early(
    run, houses, tmp_path, monkeypatch
):
    monkeypatch.setenv(
        "MLFLOW_TRACKING_URI", database.uri_of(store.local_database(tmp_path / "db"))
    )
    monkeypatch.setitem(sys.modules, "boto3", None)
    monkeypatch.setitem(sys.modules, "botocore", None)
    client = store.connect(tmp_path)
    create = type(client).create_experiment
    monkeypatch.setattr(
        type(client),
        "create_experiment",
        lambda self, name, _, tags: create(self, name, "s3://bucket/runs", tags),
    )
    with pytest.raises(sweep.InputError, match=r"needs another package.*Install boto"):
        run(houses, "price", trials=None, time="1h")
    assert SweepFolder.find(tmp_path / "mlruns", None).record()


@pytest.mark.parametrize(
    ("status", "is_outage"),
    [(401, False), (403, False), (404, False), (429, True), (500, True), (503, True)],
)
def test_which_answers_of_a_proxy_are_worth_waiting_out(status, is_outage, monkeypatch, tmp_path):
    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{proxy.server_port}")
        with pytest.raises(MlflowException) as caught:
            store.connect(tmp_path).get_experiment("1")
        proxy.shutdown()
    assert failures.is_outage(caught.value) == is_outage


@pytest.mark.slow
@pytest.mark.parametrize("address", ["nonsense://127.0.0.1", "./a-folder"])
def test_an_address_that_mlflow_cannot_use_stops_the_sweep_early(quick, cli, address):
    errors = cli(*quick, "--time", "1h", env={"MLFLOW_TRACKING_URI": address}, code=1).stderr
    assert f"MLflow at {address} failed" in errors and "Traceback" not in errors
