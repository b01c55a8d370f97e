"""Time, memory and test R2 on a large table of 50 columns: sin(2 x0) + x1 x2 + |x3|.

    python benchmarks/scale.py [--format parquet|csv] [--jobs 2]

First equal work per row (one trial of fixed size) at each number of rows, then `--time 90s` with
the defaults on the largest.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
from pyarrow import csv, parquet

FIXED = "--space plain --trials 1 --set widths=[[64,64]] --set epochs=2 --set batch_size=512"


def write_table(path: Path, rows: int) -> None:
    x = np.random.default_rng(0).normal(size=(50, rows)).round(5)
    y = np.sin(2 * x[0]) + x[1] * x[2] + np.abs(x[3])
    table = pa.table({f"x{i}": column for i, column in enumerate(x)} | {"y": y})
    (csv.write_csv if path.suffix == ".csv" else parquet.write_table)(table, path)


def measure(table: Path, options: str) -> str:
    command = [sys.executable, "-m", "sweep", "run", table.name, "--target", "y", "--json"]
    with tempfile.TemporaryFile() as out:
        started, peaks = time.monotonic(), dict[int, int]()
        cpu_before = sum(os.times()[2:4])
        main = psutil.Popen([*command, "--quiet", *options.split()], cwd=table.parent, stdout=out)
        while main.poll() is None:
            with suppress(psutil.Error):
                for process in (main, *main.children(recursive=True)):
                    peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss)
            time.sleep(0.05)
        wall = time.monotonic() - started
        cpu = sum(os.times()[2:4]) - cpu_before
        out.seek(0)
        result = json.load(out)
    coordinator = peaks.pop(main.pid)
    return (
        f"{wall:5.1f} s, {cpu:5.1f} s of CPU, "
        f"peak memory {coordinator / 2**20:4.0f} MiB (coordinator) and "
        f"{max(peaks.values()) / 2**20:4.0f} MiB (worker), {len(result['trials'])} trials, "
        f"test R2 {result['winner']['test']['r2']:.4f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 300_000, 1_000_000])
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--seconds", type=int, default=90)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, f"table.{args.format}")
        for rows in args.rows:
            write_table(table, rows)
            print(f"{rows:9,} rows, one fixed trial: {measure(table, FIXED)}", flush=True)
        options = f"--time {args.seconds}s --jobs {args.jobs}"
        print(f"{rows:9,} rows, --time {args.seconds}s: {measure(table, options)}")


if __name__ == "__main__":
    main()
