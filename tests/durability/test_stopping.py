"""Ctrl-C, kills, dying workers and a full disk."""

import resource
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import sweep
from sweep.tracking.database import uri_of

pytestmark = pytest.mark.slow
LONG = ["--set", "epochs=1000000", "--set", "widths=[[8]]", "--set", "lr=0.001", "--no-prune"]


def ended(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))


def training(process, folder):
    """Its worker, once that has mapped the arrays."""
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if any(str(folder.arrays) in own.path for own in child.memory_maps()):
                return child


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_keeps_the_trials_and_leaves_a_winner(
    number, start, quick, folder, until, check_logged
):
    process = start(*quick, "--time", "1h", "--jobs", 2, "--quiet")
    until(lambda: len(folder.trials()) >= 3)
    workers, seen = psutil.Process(process.pid).children(recursive=True), folder.trials()
    process.send_signal(number)
    assert "sweep resume s" in process.end(130)
    assert len(workers) == 2 and ended(workers)
    assert {trial.number for trial in seen} <= {trial.number for trial in folder.trials()}
    check_logged(folder)
    assert sweep.show(store=folder.store).winner.test
    sweep.promote("s", store=folder.store)


def test_a_stopped_script_does_not_go_on_to_its_next_line(houses, folder, until):
    call = f"sweep.run({str(houses)!r}, 'price', name='s', time='1h', store={str(folder.store)!r})"
    script = f"import sweep; {call}; print('went on')"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        try:
            until(lambda: folder.trials())
        finally:
            process.terminate()
        assert process.communicate(timeout=60)[0] == b""
    assert process.returncode != 0
    assert sweep.show(store=folder.store).winner.test


def test_workers_end_with_a_killed_coordinator_and_a_second_process_is_refused(
    start, houses, folder, until, cli
):
    process = start("run", houses, "--target=price", "--name=s", *LONG, "--trials=2", "--jobs=2")
    until(lambda: training(process, folder))
    assert "Another process is running" in cli("resume", "s", code=2).stderr
    workers = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    until(lambda: ended(workers), 30)
    assert sweep.show(store=folder.store).state == "interrupted"


def test_a_first_trial_hands_over_its_best_epoch_and_runs_again_on_resume(
    start, houses, folder, until, check_logged, collect_garbage
):
    process = start("run", houses, "--target=price", "--name=s", *LONG, "--trials=1")
    until(lambda: training(process, folder))
    process.send_signal(signal.SIGINT)
    process.end(130)
    [cut] = folder.trials()
    assert cut.state == "complete" and cut.cut_short and cut.epochs_trained < 1_000_000
    sweep.promote("s", store=folder.store)

    record = folder.record()
    folder.save_record(record.but(space=record.space | {"epochs": 7, "first": []}))
    [whole] = sweep.resume("s", store=folder.store, quiet=True).trials
    assert whole.epochs_trained == 7 and not whole.cut_short
    check_logged(folder)
    collect_garbage(uri_of(folder.store / "mlflow.db"))
    assert sweep.load("houses-price", store=folder.store).version == 1


def test_a_dead_worker_costs_no_trial(start, quick, folder, until, check_logged):
    process = start(*quick, "--trials", 40, "--jobs", 2)
    until(lambda: training(process, folder)).kill()
    process.end(0)
    assert [trial.number for trial in folder.trials() if trial.state != "failed"] == [*range(40)]
    check_logged(folder)


def test_a_trial_that_kills_two_workers_fails_with_the_reason(start, houses, folder, until):
    process = start("run", houses, "--target=price", "--name=s", *LONG, "--trials=1")
    for _ in range(2):
        worker = until(lambda: training(process, folder))
        worker.kill()
        until(lambda: ended([worker]))  # noqa: B023
    assert "worker died twice, perhaps for lack of memory" in process.end(1)


@pytest.mark.parametrize("room", [10_000, 400_000], ids=["for the table", "for MLflow"])
def test_a_full_disk_is_named_and_nothing_is_lost(room, quick, tmp_path, folder, cli, check_logged):
    done = subprocess.run(
        [sys.executable, "-m", "sweep", *map(str, quick), "--trials=3", "--jobs=1"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    assert "disk is full" in done.stderr
    if room == 10_000:
        assert not folder.path.exists()
    else:
        assert "sweep resume s" in done.stderr
        assert len(cli("resume", "s", "--json").json["trials"]) == 3
        check_logged(folder)


def test_a_short_soak():
    soak = Path(__file__).parents[2] / "benchmarks" / "soak.py"
    done = subprocess.run(
        [sys.executable, soak, "--kills=5", "--trials=20"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
