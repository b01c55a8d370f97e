"""sweep as a guest in someone's notebook."""

import os
import shutil
import subprocess
import sys

import pytest
import threadpoolctl
import torch

import sweep
from sweep import surroundings
from sweep.model.network import Blend

SCRIPT = """
import logging, os, sys, warnings
for name in [name for name in os.environ if name.startswith(("MLFLOW_", "_MLFLOW", "KMP_"))]:
    del os.environ[name]
if sys.argv[2] == "autolog":
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    import mlflow, optuna
    mlflow.set_tracking_uri("sqlite:///mine.db")
    experiment = mlflow.set_experiment("mine")
    mlflow.sklearn.autolog()
    optuna.logging.set_verbosity(logging.DEBUG)
logging.basicConfig(filename="log", filemode="w", level=logging.INFO)
warnings.filterwarnings("error", "mine")

def state():
    return dict(os.environ), warnings.filters[:], logging.root.level, logging.root.handlers[:]

before = state()
import sweep
result = sweep.run(sys.argv[1], "price", trials=20, jobs=1, set="epochs=1", quiet=True)
name = sweep.promote(result).model
sweep.report(), sweep.list(), result.study, sweep.load(name)
sweep.export(name, "out", format="onnx" if sys.version_info < (3, 15) else "torch")
sweep.predict(name, sys.argv[1], "out.csv")
sweep.serve(name, port=0, wait=False).stop()
assert state() == before, [(a, b) for a, b in zip(state(), before) if a != b]
logging.info("still written")
assert open("log").read().endswith("still written\\n")
assert logging.getLogger("mlflow").level == logging.INFO
optunas_level = logging.DEBUG if sys.argv[2] == "autolog" else logging.INFO
assert logging.getLogger("optuna").level == optunas_level
if sys.argv[2] == "autolog":
    from sklearn.linear_model import Ridge
    assert mlflow.search_runs([experiment.experiment_id]).empty
    Ridge().fit([[0], [1]], [0, 1])
    assert len(mlflow.search_runs([experiment.experiment_id])) == 1
"""


@pytest.mark.slow
@pytest.mark.parametrize("notebook", ["bare", "autolog"])
@pytest.mark.main_job
def test_every_verb_leaves_the_callers_process_as_it_was(houses, tmp_path, notebook):
    command = [sys.executable, "-c", SCRIPT, houses, notebook]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "study created" not in done.stderr, done.stderr


def test_the_last_of_overlapping_calls_gives_the_environment_back(monkeypatch):
    name = "MLFLOW_HTTP_REQUEST_MAX_RETRIES"
    monkeypatch.delenv(name)
    first, second = surroundings.borrowed(), surroundings.borrowed()
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert name in os.environ
    second.__exit__(None, None, None)
    assert name not in os.environ


def test_the_report_and_promotion_use_one_thread_and_give_the_rest_back(
    swept, tmp_path, monkeypatch
):
    result, forward, seen = swept("regression"), Blend.forward, set()

    def watched(*arguments):
        if not seen:
            pools = threadpoolctl.threadpool_info()
            seen.update(pool["num_threads"] for pool in pools if pool["user_api"] == "blas")
        seen.add(torch.get_num_threads())
        return forward(*arguments)

    monkeypatch.setattr(Blend, "forward", watched)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        sweep.report(result.name, output=tmp_path, store=result.folder.store)
        sweep.promote(result, as_="threads")
        assert seen == {1} and torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


def test_the_command_shows_a_warning_that_nothing_expects(cli, houses, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import atexit, warnings\natexit.register(warnings.warn, 'something is amiss')\n"
    )
    assert "something is amiss" in cli("inspect", houses, env={"PYTHONPATH": str(tmp_path)}).stderr


@pytest.mark.slow
def test_a_store_that_python_has_used_can_be_copied_there(run, cli, houses, tmp_path):
    result = run(houses, "price", trials=1, set="epochs=1")
    sweep.promote(result)
    shutil.copytree(result.folder.store, tmp_path / "backup")
    cli("promote", result.name, "--as", "from-another-process")
    assert sweep.promote(run(houses, "price", trials=1, set="epochs=1"), as_="later").version == 1
    assert len(sweep.list(store=result.folder.store).models) == 3
