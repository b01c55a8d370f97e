"""Train a trial again, and compare sweeps."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sweep import __version__
from sweep.api import options
from sweep.api.compare_result import CompareResult
from sweep.api.rerun_result import RerunResult
from sweep.api.result import SweepResult
from sweep.messages import InputError, SweepError, counted, printable, quoted
from sweep.surroundings import stop_on_ctrl_c
from sweep.tracking.folder import SweepFolder, store_path
from sweep.tracking.text import number

if TYPE_CHECKING:
    from sweep.tracking.records import TrialRecord
    from sweep.tracking.reruns import RerunRecord


def rerun(
    name: str,
    *,
    trial: int | None = None,
    seeds: int = 1,
    jobs: int | None = None,
    device: str = "auto",
    cluster: str | None = None,
    store: str | Path | None = None,
    quiet: bool = False,
) -> RerunResult:
    """Train a trial, by default the best, `seeds` times on the sweep's own split.

    The first run is the trial itself, and the others differ from it only in their seed. They are
    logged in MLflow, and change nothing in the sweep. Ctrl-C keeps the finished runs, then raises.
    `jobs` and `device` are the sweep's own, unless they are given.
    """
    options.check_whole("trial", trial, 0, 10**9)
    options.check_whole("seeds", seeds, 1, 1000)
    options.check_workers(jobs, device)
    from sweep.search.rerun import check_was_trained, train_again
    from sweep.search.workers.choice import workers
    from sweep.tracking.store import check_ready_for_runs

    folder = SweepFolder.find(store_path(store), name)
    check_ready_for_runs(folder.store)
    with folder.locked():
        sweep = SweepResult(folder)
        chosen = _best_trial(sweep) if trial is None else sweep.trial(trial)
        check_was_trained(chosen)
        folder.check_whole([])
        if cluster is None:  # as `resume` does, and because another device gives other digits
            jobs = jobs or sweep.record.given_jobs
            device = sweep.record.device if device == "auto" else device
        device = options.check_workers(jobs, device)
        progress = _Progress(sweep, seeds, quiet)
        with (
            workers(store, jobs, seeds, device, cluster, __version__) as pool,
            stop_on_ctrl_c() as stop,
        ):
            runs = train_again(folder, chosen, seeds, pool, progress, stop)
    if stop.is_set():
        progress.warn(f"Stopped after {len(runs):,} of {counted(seeds, 'run')}, which are kept.")
        raise KeyboardInterrupt
    if all(run.state == "failed" for run in runs):
        raise SweepError(f"The rerun of {chosen.name} failed: {runs[0].note}\n{runs[0].traceback}")
    return RerunResult(sweep, chosen, runs)


def _best_trial(sweep: SweepResult) -> "TrialRecord":
    if not sweep.ranked or sweep.ranked[0].state != "complete":
        raise InputError(
            f'"{sweep.name}" has no complete trial. Name another with --trial, or go on with '
            f"`{sweep.folder.resume_command}`."
        )
    return sweep.ranked[0]


@dataclass
class _Progress:
    """A line on standard error for each run."""

    sweep: SweepResult
    n_runs: int
    quiet: bool
    n_finished: int = 0

    def run(self, rerun: "RerunRecord") -> None:
        self.n_finished += 1
        metric = self.sweep.metric
        score = f"{self.sweep.val_name} {metric} {number(rerun.val.get(metric))}"
        if not self.quiet:
            result = score if rerun.val else rerun.state
            self.warn(f"{self.n_finished:,} of {self.n_runs:,}: seed {rerun.seed}, {result}")

    def warn(self, line: str) -> None:
        print(printable(line), file=sys.stderr)


def compare(*names: str | Iterable[str], store: str | Path | None = None) -> CompareResult:
    """Put sweeps side by side, and where they share test rows, tell a difference from noise.

    Give their names one by one, or as a list.
    """
    given: list[object] = []
    for each in names:
        given += each if isinstance(each, Iterable) and not isinstance(each, str) else [each]
    for name in given:
        if not isinstance(name, str):
            raise InputError(
                f"compare takes the names of sweeps, and got a {type(name).__name__}. "
                "For a result, give its `name`."
            )
    folders = [SweepFolder.find(store_path(store), str(name)) for name in dict.fromkeys(given)]
    if len(folders) < 2:
        found = f"only {quoted(folders[0].name)}" if folders else "none"
        raise InputError(
            f"compare needs two different sweeps, and got {found}. `sweep list` shows them all."
        )
    return CompareResult(folders)
