"""Measures `sweep serve` beside `mlflow models serve`, and `sweep predict` on a long file.

    python benchmarks/serving.py [--seconds 10] [--rows 10000000] [--model FOLDER]

It needs wrk. It sweeps examples/houses.csv with the default budget, unless --model names an export.
"""

import argparse
import csv
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

HOUSES = Path(__file__).parent.parent / "examples" / "houses.csv"
SWEEP = [sys.executable, "-m", "sweep"]
IDLE_LOADER = """
class Idle:
    def predict(self, rows):
        return [0.0] * len(rows)

def _load_pyfunc(path):
    return Idle()
"""


@contextmanager
def serving(*command: Any) -> Iterator[tuple[str, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [*map(str, command), "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    quiet = subprocess.DEVNULL
    server = psutil.Popen(words, stdout=quiet, stderr=quiet, env=os.environ | {"PATH": path})
    url = f"http://127.0.0.1:{port}"
    try:
        while server.poll() is None:
            with suppress(OSError):
                urllib.request.urlopen(f"{url}/ping").close()
                break
            time.sleep(0.2)
        yield url, server
    finally:
        family = [*server.children(recursive=True), server]
        for process in family:
            process.terminate()
        psutil.wait_procs(family, 30)


def cpu_seconds(server: psutil.Process) -> float:
    return sum(sum(p.cpu_times()[:2]) for p in [server, *server.children(recursive=True)])


def load(
    label: str, url: str, server: psutil.Process, body: Any, connections: int, seconds: int
) -> float:
    """Prints one line of the table, and returns the requests per second."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(f'wrk.method = "POST"\nwrk.body = [==[{json.dumps(body)}]==]\n')
        script.write('wrk.headers["Content-Type"] = "application/json"\n')
        script.flush()
        wrk = ["wrk", "-t1", f"-c{connections}", "--latency", "-s", script.name, url]
        subprocess.run([*wrk, "-d1"], check=True, capture_output=True)
        before = cpu_seconds(server)
        report = subprocess.check_output([*wrk, f"-d{seconds}"], text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(f"{label}: some requests failed.\n{report}")
    count, rate, median, p99 = (
        re.findall(pattern, report)[0]
        for pattern in (
            r"(\d+) requests in",
            r"Requests/sec:\s+(\S+)",
            r" 50%\s+(\S+)",
            r" 99%\s+(\S+)",
        )
    )
    cpu = (cpu_seconds(server) - before) / int(count) * 1e3
    print(f"{label:34}{connections:>6}{float(rate):>12,.0f}{median:>10}{p99:>10}{cpu:>10.3f}")
    return float(rate)


def measure_http(model: list[Any], row: dict[str, Any], scratch: Path, seconds: int) -> None:
    import mlflow.pyfunc

    (loader := scratch / "idle.py").write_text(IDLE_LOADER)
    mlflow.pyfunc.save_model(
        str(scratch / "idle"), loader_module="idle", code_paths=[str(loader)], pip_requirements=[]
    )
    records = {"dataframe_records": [row]}
    print(f"{'':34}{'conns':>6}{'requests/s':>12}{'median':>10}{'p99':>10}{'CPU ms':>10}")
    peer = [sys.executable, "-m", "mlflow", "models", "serve", "--env-manager", "local"]
    with serving(*peer, "-m", scratch / "idle") as (url, server):
        label = "mlflow models serve, no model"
        base, _ = (load(label, f"{url}/invocations", server, records, n, seconds) for n in (16, 1))
    with serving(*SWEEP, "serve", *model) as (url, server):
        ratios = {
            path: load(f"sweep serve {path}", url + path, server, body, 16, seconds) / base
            for path, body in (("/predict", row), ("/invocations", records))
        }
        load("sweep serve /predict", f"{url}/predict", server, row, 1, seconds)
        load("sweep serve /predict, 1,000 rows", f"{url}/predict", server, [row] * 1000, 1, seconds)
    print(", ".join(f"{path}: {ratio:.1f} times MLflow" for path, ratio in ratios.items()))


def measure_file(model: list[Any], row: dict[str, Any], scratch: Path, n_rows: int) -> None:
    table, output = scratch / "long.csv", scratch / "out.csv"
    with table.open("w", newline="") as file:
        writer, cells = csv.writer(file), list(row.values())
        writer.writerow(row)
        writer.writerows(cells for _ in range(n_rows))
    started = time.perf_counter()
    words = [*SWEEP, "predict", model[0], table, "-o", output, *model[1:]]
    process, peak = psutil.Popen(words, stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit("sweep predict failed")
    seconds = time.perf_counter() - started
    print(f"sweep predict, {n_rows:,} rows: {seconds:.1f} s, at most {peak / 2**20:,.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10, help="of each wrk run; 0 skips them")
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the file; 0 skips it")
    parser.add_argument("--model", type=Path, help="an exported folder")
    parser.add_argument("--row", type=json.loads, help="as JSON; else the model's example")
    options = parser.parse_args()
    import sweep
    from sweep import surroundings

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        store = scratch / "mlruns"
        model: list[Any] = [options.model] if options.model else ["houses-price", "--store", store]
        if not options.model:
            sweep.promote(sweep.run(HOUSES, "price", store=store, quiet=True))
        loaded = sweep.load(model[0], store=store)
        n_weights = sum(weights.numel() for weights in loaded.module.parameters())
        print(f"{len(loaded.stored.members)} members, {n_weights:,} weights")
        row = options.row or loaded.encoder.example
        if options.seconds:
            with surroundings.borrowed():  # as each verb does, which turns MLflow's telemetry off
                measure_http(model, row, scratch, options.seconds)
        for n_rows in (options.rows // 10, options.rows) if options.rows else ():
            measure_file(model, row, scratch, n_rows)


if __name__ == "__main__":
    main()
