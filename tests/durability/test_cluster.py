"""A real Dask scheduler and workers on 127.0.0.1."""

import os
import subprocess
import sys

import pytest
from distributed import Client, LocalCluster

import sweep

pytestmark = pytest.mark.slow
DASK = [sys.executable, "-m", "dask"]
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path_factory, free_port, kill_tree, until):
    home, port, started = tmp_path_factory.mktemp("cluster"), free_port(), []

    def launch(*words, path=""):
        env = os.environ | {"PYTHONPATH": str(path), "DASK_TEMPORARY_DIRECTORY": str(home)}
        command = [*DASK, *words, *LOCAL]
        started.append(subprocess.Popen(command, cwd=home, env=env, stderr=subprocess.DEVNULL))
        return started[-1]

    class Cluster:
        scheduler, address = launch("scheduler", "--port", str(port)), f"tcp://127.0.0.1:{port}"

        def add_worker(self, **options):
            known = self.client.nthreads().keys()
            worker = launch("worker", self.address, "--nthreads=1", "--no-nanny", **options)
            [worker.address] = until(lambda: self.client.nthreads().keys() - known)
            return worker

        def is_training(self, worker):
            return bool(self.client.processing().get(worker.address))

    try:
        with Client(Cluster.address, timeout=120, set_as_default=False) as Cluster.client:
            yield Cluster()
    finally:
        for process in started:
            kill_tree(process)


def test_workers_join_and_die_and_each_gets_the_data_once(
    cluster, quick, start, folder, until, check_logged
):
    slower = [word if word != "epochs=5..20" else "epochs=1000" for word in quick]
    process = start(*slower, "--time", "1h", "--no-prune", "--cluster", cluster.address)
    until(folder.exists)
    first, second = cluster.add_worker(), cluster.add_worker()
    until(lambda: len(folder.trials()) >= 4 and cluster.is_training(first))
    held = until(lambda: all(keys := list(cluster.client.has_what().values())) and keys)
    assert [sum(key.startswith("Dataset") for key in keys) for keys in held] == [1, 1]
    first.kill()
    n = max(trial.number for trial in folder.trials()) + 4
    until(lambda: {trial.number for trial in folder.trials()} >= set(range(n)))
    process.terminate()
    process.end(130)
    assert "failed" not in {trial.state for trial in folder.trials()}
    check_logged(folder)
    until(lambda: not cluster.client.has_what()[second.address])

    process = start("resume", "s", "--cluster", cluster.address)
    until(lambda: cluster.is_training(second))
    cluster.scheduler.kill()
    assert "stopped answering" in process.end(1)


def test_a_users_own_network_reaches_workers_that_lack_its_file(cluster, houses, tmp_path):
    cluster.add_worker()
    model = f"{houses.parent}/resnet.py:build"
    options = dict(model=model, trials=1, folds=1, set="epochs=2", store=tmp_path, quiet=True)
    there = sweep.run(houses, "price", cluster=cluster.address, **options)
    assert there.winner.val == sweep.run(houses, "price", **options).winner.val


@pytest.mark.main_job
def test_a_cluster_trains_what_this_machine_would(cluster, houses, tmp_path):
    cluster.add_worker()
    options = dict(trials=3, jobs=1, set="epochs=5", store=tmp_path, quiet=True)
    there = sweep.run(houses, "price", cluster=cluster.address, **options)
    here = sweep.run(houses, "price", **options)
    for remote, local in zip(there.trials, here.trials, strict=True):
        assert remote.params == local.params and remote.val == pytest.approx(local.val, rel=1e-3)


@pytest.mark.parametrize(
    ("source", "message"),
    [("raise ModuleNotFoundError", "cannot import sweep"), ("__version__ = '0'", "has sweep 0,")],
)
def test_an_unfit_worker_is_named_before_a_sweep_is_made(
    source, message, cluster, houses, tmp_path
):
    (tmp_path / "sweep.py").write_text(source)
    worker = cluster.add_worker(path=tmp_path)
    with pytest.raises(sweep.InputError, match=f"{worker.address} {message}"):
        sweep.run(houses, "price", cluster=cluster.address, store=tmp_path / "mlruns")
    assert not (tmp_path / "mlruns").exists()


def test_no_scheduler(houses, tmp_path, free_port, monkeypatch):
    monkeypatch.setattr("sweep.search.workers.cluster.CONNECT_SECONDS", 0.5)
    with pytest.raises(sweep.InputError, match="No Dask scheduler answers"):
        sweep.run(houses, "price", cluster=f"127.0.0.1:{free_port()}", store=tmp_path)


@pytest.mark.parametrize("jobs", [None, 2])
def test_an_adaptive_cluster_with_no_worker_gets_some(houses, run, until, tmp_path, jobs):
    local = dict(host="127.0.0.1", dashboard_address=None, worker_dashboard_address="127.0.0.1:0")
    with LocalCluster(n_workers=0, threads_per_worker=1, local_directory=tmp_path, **local) as made:
        adaptive = made.adapt(minimum=0, maximum=3, interval="200ms")
        options = dict(trials=4, jobs=jobs, set="epochs=3", cluster=made.scheduler_address)
        assert len(run(houses, "price", **options).trials) == 4
        assert adaptive.log[0][1] == {"status": "up", "n": jobs or 1}
        until(lambda: not made.scheduler.workers)


def test_an_error_of_dasks_is_reported_as_itself(cluster, houses, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise TypeError("could not serialize")

    cluster.add_worker()
    monkeypatch.setattr(Client, "scatter", refuse)
    with pytest.raises(sweep.SweepError, match=r"Dask failed.*TypeError: could not serialize"):
        sweep.run(houses, "price", trials=1, cluster=cluster.address, store=tmp_path, quiet=True)
    assert "in refuse" in sweep.show(store=tmp_path).trial(0).traceback
