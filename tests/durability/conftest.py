"""Sweeps as real processes, to be stopped, and real servers on 127.0.0.1 for them to use."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import sweep
from sweep.tracking import store
from sweep.tracking.folder import SweepFolder


def _until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return value


@pytest.fixture(scope="session")
def until():
    return _until


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return probe.getsockname()[1]

    return find


@pytest.fixture(scope="session")
def kill_tree():
    def kill(process):
        if process.poll() is None:
            for own in [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]:
                with suppress(psutil.NoSuchProcess):
                    own.kill()
        process.wait()

    return kill


@pytest.fixture
def quick(houses):
    """The words of a sweep named `s` whose trials take a moment each."""
    return ["run", houses, "--target", "price", "--name", "s", "--space", "plain", "--folds", "1",
            "--set", "epochs=5..20", "--set", "width=8..16", "--set", "lr=0.001..0.01"]  # fmt: skip


@pytest.fixture
def folder(tmp_path):
    return SweepFolder(tmp_path / "mlruns" / "sweeps" / "s")


@pytest.fixture
def start(tmp_path, kill_tree):
    """Starts `sweep WORDS` in `tmp_path`. `.end(code)` waits for it, and gives its stderr."""
    started = []

    def begin(*words, env=None):
        process = subprocess.Popen(
            [sys.executable, "-m", "sweep", *map(str, words)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

        def end(code):
            errors = process.communicate(timeout=240)[1]
            assert process.returncode == code and "Traceback" not in errors, errors
            return errors

        process.end = end
        started.append(process)
        return process

    yield begin
    for process in started:
        kill_tree(process)


@pytest.fixture
def check_logged():
    """Each trial is one finished run, and there is one summary. Gives the runs by name."""

    def check(folder):
        runs = store.connect(folder.store).search_runs([folder.experiment_id()])
        names = sorted(run.info.run_name for run in runs if "ensemble" not in run.info.run_name)
        assert names == ["summary", *(trial.name for trial in folder.trials())]
        assert "RUNNING" not in {run.info.status for run in runs}
        by_name = {run.info.run_name: run for run in runs}
        assert all(by_name[trial.name].info.run_id == trial.run_id for trial in folder.trials())
        return by_name

    return check


@pytest.fixture(scope="session")
def original(houses, tmp_path_factory):
    """A finished sweep named `s`, whose winner is the champion of `houses-price`."""
    home = tmp_path_factory.mktemp("original")
    small = dict(space="plain", set=["epochs=5..20", "width=8..16"], folds=1, jobs=1, quiet=True)
    data = shutil.copy(houses, home)
    result = sweep.run(data, "price", name="s", trials=10, store=home / "mlruns", **small)
    sweep.promote("s", store=home / "mlruns")
    return result


@pytest.fixture
def copy(original, folder):
    shutil.copytree(original.folder.store, folder.store)
    return folder


@pytest.fixture
def released(folder):
    """A store of version 0.1, with a killed sweep `s` and a champion of the model `stored`."""
    shutil.unpack_archive(Path(__file__).with_name("stored_sweep.zip"), folder.store)
    return folder


@pytest.fixture(scope="session")
def collect_garbage():
    """Runs `mlflow gc` on a database, whose files the server at `tracking_uri` may hold."""

    def collect(backend, tracking_uri=None):
        command = [sys.executable, "-m", "mlflow", "gc", "--backend-store-uri", backend]
        env = os.environ | {"MLFLOW_TRACKING_URI": tracking_uri or backend}
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return collect
