"""Times reading and encoding clean CSV files against a bare pandas.read_csv.

python benchmarks/reading.py [ROWS ...]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from sweep.columns.options import ReadOptions
from sweep.columns.table import build_table
from sweep.files.reader import read_raw

REPEATS = 3


def made_up_table(kind: str, n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{i}": rng.normal(size=n_rows).round(4) for i in range(6)})
    frame[["n0", "n1", "n2"]] = rng.integers(0, 1000, (n_rows, 3))
    if kind != "numbers":
        frame["x0"] = frame["x0"].mask(rng.random(n_rows) < 0.05)
        frame["colour"] = rng.choice(["red", "green", "blue"], n_rows)
        frame["town"] = rng.choice([f"town {i}" for i in range(500)], n_rows)
        frame["day"] = np.datetime64("2020-01-01") + rng.integers(0, 1500, n_rows)
    if kind == "keys":
        frame["order"] = [f"A{i:08}" for i in range(n_rows)]
        frame["product"] = rng.choice([f"p{i}" for i in range(n_rows // 10)], n_rows)
    return frame.assign(y=rng.normal(size=n_rows).round(4))


def read_and_encode(path: Path) -> None:
    options = ReadOptions(target="y")
    table = build_table(read_raw(path, options), options)
    table.encode(table.fit(np.arange(table.rows)))


def best_seconds(work: Callable[[Path], object], path: Path) -> tuple[float, float]:
    """The least wall time and the least processor time of a few runs."""
    times = []
    for _ in range(REPEATS):
        wall, cpu = time.perf_counter(), time.process_time()
        work(path)
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(wall for wall, _ in times), min(cpu for _, cpu in times)


def main() -> None:
    print("table         rows   pandas    sweep  ratio  cpu ratio  us/row")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for kind in ("numbers", "mixed", "keys"):
            for n_rows in [int(text) for text in sys.argv[1:]] or [50_000, 250_000, 1_000_000]:
                made_up_table(kind, n_rows).to_csv(path, index=False)
                bare, bare_cpu = best_seconds(pd.read_csv, path)
                ours, our_cpu = best_seconds(read_and_encode, path)
                print(
                    f"{kind:8} {n_rows:9,} {bare:7.2f}s {ours:7.2f}s {ours / bare:6.2f} "
                    f"{our_cpu / bare_cpu:10.2f} {ours / n_rows * 1e6:7.2f}"
                )


if __name__ == "__main__":
    main()
