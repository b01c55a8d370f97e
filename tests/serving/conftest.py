import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.model.storage import FORMAT

TASKS = ["regression", "binary", "multiclass"]


@pytest.fixture(params=TASKS)
def task(request):
    return request.param


@pytest.fixture(scope="session")
def stored():
    """The folder of each task's committed model."""
    return {task: Path(__file__).parent / "models" / f"format-{FORMAT}" / task for task in TASKS}


@pytest.fixture(scope="session")
def agree():
    """Asserts that two tables of answers are equal to float32 precision."""

    def check(found, expected):
        found, expected = pd.DataFrame(found), pd.DataFrame(expected)
        assert list(found.columns) == list(expected.columns) and len(found) == len(expected) > 0
        for name, column in expected.items():
            if column.dtype.kind == "f":
                np.testing.assert_allclose(found[name], column, rtol=2e-5, atol=2e-6)
            else:
                assert found[name].tolist() == column.tolist()

    return check


@pytest.fixture(scope="session")
def elsewhere(tmp_path_factory):
    """`elsewhere("sweep", ...)` is an environment in which those packages cannot be imported."""

    def environment(*absent):
        folder = tmp_path_factory.mktemp("site")
        code = f"import sys\nsys.modules.update(dict.fromkeys({absent}))\n"
        (folder / "sitecustomize.py").write_text(code)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | {"PYTHONPATH": str(folder), "PATH": path}
        tried = subprocess.run([sys.executable, "-c", "import sweep"], env=env, capture_output=True)
        assert b"ModuleNotFoundError" in tried.stderr
        return env

    return environment


@pytest.fixture(scope="session")
def serve_command():
    """Runs `sweep serve WORDS` on a free port, and gives the process and its address."""

    @contextmanager
    def start(*words):
        command = [sys.executable, "-m", "sweep", "serve", "--port", "0", *map(str, words)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process, process.stdout.readline().split(" on ")[1].partition(";")[0]
            finally:
                process.terminate()

    return start


@pytest.fixture(scope="session")
def ranking(swept):
    """A sweep, and its complete trials' numbers from the best on the test rows to the worst."""
    result = swept("regression")
    complete = [trial.number for trial in result.trials if trial.state == "complete"]
    moves = {n: sweep.promote(result, trial=n, as_=f"only-{n}") for n in complete}
    assert len(moves) >= 3
    return result, sorted(moves, key=lambda n: moves[n].scores["test_rmse"])
