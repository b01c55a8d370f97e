"""Many workers, and workers on GPUs. No GPU is needed: a stand-in for torch.cuda answers."""

import subprocess
import sys

import pytest

import sweep
from sweep.search.workers import local

# Each worker process runs this first. It notes which GPU it was given, and trains on the CPU.
# For the first worker on the second GPU, every call fails.
FAKE_CUDA = """
import dataclasses, os, pathlib, time, torch
from sweep.train import trial

folder, broken, real = pathlib.Path(__file__).parent, [], trial.run_trial

def synchronize(device):
    if broken:
        raise RuntimeError("CUDA error: device-side assert triggered")

def run_trial(data, task, stop):
    (folder / f"used {task.device} {os.getpid()}").touch()
    if task.device == "cuda:1" and not (folder / "failed").exists():
        broken.append((folder / "failed").touch())
    synchronize(task.device)
    while len(list(folder.glob("used cuda:1 *"))) < 2:  # so that trials are left for a new worker
        time.sleep(0.05)
    return real(data, dataclasses.replace(task, device="cpu"), stop)

torch.cuda.is_available, torch.cuda.device_count = lambda: True, lambda: 2
torch.cuda.set_device, torch.cuda.synchronize, trial.run_trial = str, synchronize, run_trial
"""


@pytest.mark.slow
def test_each_gpu_gets_one_worker_and_a_broken_one_is_replaced(run, houses, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FAKE_CUDA)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(local, "usable_cores", lambda: 16)
    result = run(houses, "price", device="cuda", jobs=None, trials=4, set="epochs=2")
    used = sorted(path.name.split()[1] for path in tmp_path.glob("used *"))
    assert used == ["cuda:0", "cuda:1", "cuda:1"]
    assert [trial.state for trial in result.trials].count("failed") == 1


@pytest.mark.slow
def test_256_workers_start_under_the_usual_limit_on_open_files():
    script = (
        "import resource\n"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))\n"
        "from sweep.search.workers.local import LocalPool\n"
        "pool = LocalPool(256, 'cpu')\n"
        "print([worker.started.result(200) for worker in pool.workers].count(None))\n"
        "pool.close()\n"
    )
    assert subprocess.check_output([sys.executable, "-c", script]) == b"256\n"


def test_more_workers_than_the_limit_on_open_files_allows_are_refused(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (1024, 1024))
    with pytest.raises(sweep.InputError, match=r"Lower --jobs, or raise `ulimit -n`"):
        local.LocalPool(1000, "cpu")
