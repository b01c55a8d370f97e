"""How many trials a second the coordinator sustains, and whether that holds as trials pile up.

    python benchmarks/coordinator.py [--trials 2100] [--in-flight 32]

The study, the folder, the journal and the MLflow store are real. Only the workers are replaced:
they hand back, at once, the result of one real trial with its scores varied.
"""

import argparse
import tempfile
import time
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np
import psutil

import sweep
from sweep import surroundings
from sweep.model.spec import Spec
from sweep.search.coordinator import Coordinator
from sweep.search.workers.local import LocalPool
from sweep.search.workers.pool import Pool
from sweep.tracking.records import TrialRecord
from sweep.train.dataset import DatasetFiles
from sweep.train.plan import TrialPlan, TrialResult

HOUSES = Path(__file__).parent.parent / "examples" / "houses.csv"


class InstantPool(Pool):
    """Keeps `size` trials in flight, and finishes the oldest whenever it is full."""

    device = "cpu"

    def __init__(self, size: int, n_trials: int, result: TrialResult) -> None:
        self.size, self.left, self.result = size, n_trials, result
        self.jobs = size
        self.flying: list[Future[TrialResult]] = []
        self.rng = np.random.default_rng(0)

    def has_free_worker(self) -> bool:
        if self.left and len(self.flying) < self.size:
            return True
        if self.flying:
            factor = self.rng.uniform(1, 2)
            val = {name: value * factor for name, value in self.result.val.items()}
            self.flying.pop(0).set_result(replace(self.result, val=val))
        return False

    def submit(self, files: DatasetFiles, plan: TrialPlan) -> Future[TrialResult]:
        self.left -= 1
        self.flying.append(Future())
        return self.flying[-1]

    def wrap_up(self) -> None:
        pass

    def close(self) -> None:
        pass


class Stopwatch:
    def __init__(self) -> None:
        self.marks: list[tuple[float, float, float]] = []  # wall, CPU and MiB at each trial

    def trial(self, trial: TrialRecord) -> None:
        memory = psutil.Process().memory_info().rss / 2**20
        self.marks.append((time.monotonic(), time.process_time(), memory))

    def tick(self, seconds: float) -> None:
        pass

    def warn(self, line: str) -> None:
        print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2100)
    parser.add_argument("--in-flight", type=int, default=32)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as store:
        folder = sweep.run(HOUSES, "price", trials=1, store=store, quiet=True).folder
        real = LocalPool(1, "cpu")
        real.wait_for_worker()
        result = real.submit(
            folder.dataset_files(), TrialPlan(Spec((64, 64, 64), epochs=200))
        ).result()
        real.close()
        folder.save_record(folder.record().but(trials=args.trials + 1, jobs=args.in_flight))
        pool, watch = InstantPool(args.in_flight, args.trials, result), Stopwatch()
        Coordinator(folder, pool, watch, Event(), time.monotonic()).run()
        ended, marks = time.monotonic(), np.array(watch.marks)
        assert all(trial.run_id for trial in folder.trials())
    for middle in (100, args.trials - 100):
        wall, cpu, _ = (marks[middle + 50] - marks[middle - 50]) * 10
        memory = marks[middle + 50, 2]
        print(f"trial {middle:5,}: {wall:5.1f} ms, {cpu:5.1f} ms of CPU, {memory:4.0f} MiB")
    rate = (len(marks) - 1) / (marks[-1, 0] - marks[0, 0])
    print(f"{rate:.0f} trials a second: enough for {5 * rate:.0f} workers on 5-second trials")
    print(f"{ended - marks[-1, 0]:.1f} s from the last trial to the last logged run")


if __name__ == "__main__":
    with surroundings.borrowed():  # as each verb does, which turns MLflow's telemetry off
        main()
