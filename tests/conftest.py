"""Real sweeps that the tests share. Each takes seconds, so each is made once."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import sweep
from sweep import surroundings
from sweep.columns.options import ReadOptions
from tests.reading import read_table

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "SWEEP_STORE"):
    os.environ.pop(variable, None)  # never touch the user's own runs
os.environ.update(surroundings.MLFLOW_SETTINGS)  # tests use MLflow outside of sweep's verbs too


@pytest.fixture(scope="session")
def houses():
    return Path(__file__).parent.parent / "examples" / "houses.csv"


@pytest.fixture
def cli(tmp_path):
    """Runs `sweep WORDS` in `tmp_path` and checks its exit code. `--json` fills `.json`."""

    def run(*words, code=0, cwd=tmp_path, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "sweep", *map(str, words)],
            cwd=cwd,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert done.returncode == code, done.stdout + done.stderr
        done.json = json.loads(done.stdout) if "--json" in words and done.stdout else None
        return done

    return run


@pytest.fixture
def run(tmp_path):
    """`sweep.run`, short and quiet, with its store in `tmp_path`."""

    def quick(frame, target="y", **options):
        defaults = {"trials": 2, "jobs": 1, "store": tmp_path / "mlruns", "quiet": True}
        return sweep.run(frame, target, **defaults | options)

    return quick


@pytest.fixture(scope="session")
def shop():
    """Made-up orders with numbers, categories, dates and gaps, and a target for each task."""
    rng, n = np.random.default_rng(0), 400
    size, weight = rng.normal(50, 10, n).round(1), rng.lognormal(0, 0.5, n).round(3)
    colour, days = rng.choice(["red", "green", "blue"], n), rng.integers(0, 700, n)
    value = size + 8 * np.sin(3 * weight) + 10 * (colour == "red") + days / 70 + rng.normal(0, 1, n)
    return pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.05, np.nan, size),
            "weight": weight,
            "colour": np.where(rng.random(n) < 0.05, None, colour),
            "branch": [f"b{i}" for i in rng.integers(0, 25, n)],
            "day": (pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d"),
            "regression": value.round(2),
            "binary": np.where(value > 60, "yes", "no"),
            "multiclass": np.array(["low", "mid", "high"])[np.digitize(value, [52, 64])],
        }
    )


@pytest.fixture(scope="session")
def swept(shop, tmp_path_factory):
    """`swept(task)` is a finished default sweep of `shop`, named after the task, in one store.

    Its table is at `result.record.data.path`. Tests may promote from it, under names of their own.
    """
    folder, results = tmp_path_factory.mktemp("swept"), {}

    def get(task):
        if task not in results:
            others = {"regression", "binary", "multiclass"} - {task}
            shop.drop(columns=list(others)).to_csv(path := folder / f"{task}.csv", index=False)
            results[task] = sweep.run(
                path, task, name=task, trials=5, jobs=1, store=folder / "mlruns", quiet=True
            )
        return results[task]

    return get


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(save):
    """Reads a file that holds this text."""
    return lambda content, **options: read_table(save(content), ReadOptions(**options))


@pytest.fixture
def read_column(read):
    """Reads these cells as the column x of a comma-separated file, beside a target y."""

    def read_column(cells, name="x", **options):
        rows = (f'"{cell}",{i % 5}.5,{"ab"[i % 2]}\n' for i, cell in enumerate(cells))
        return read(f"{name},y,other\n" + "".join(rows), **{"target": "y", **options})

    return read_column


@pytest.fixture
def same_arrays():
    def check(one, other):
        np.testing.assert_array_equal(one.numbers, other.numbers)
        np.testing.assert_array_equal(one.codes, other.codes)
        np.testing.assert_array_equal(one.tokens, other.tokens)

    return check
