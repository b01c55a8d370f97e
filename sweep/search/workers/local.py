"""Workers that are processes on this machine."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from sweep.messages import InputError, SweepError
from sweep.search.workers import worker
from sweep.search.workers.pool import Pool, WorkerLost, in_background

if TYPE_CHECKING:
    from sweep.train.dataset import DatasetFiles
    from sweep.train.plan import TrialPlan, TrialResult

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_MOST_FAILED_STARTS = 3
_MOST_FORKED = 64  # from one process; as they start, each needs four descriptors here, and then two
_SPARE_DESCRIPTORS = 100  # for the store, MLflow and the libraries


class _Process:
    """The coordinator's ends of one worker's pipes."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes], device: str) -> None:
        self.requests, self.replies, self.device = requests, replies, device
        self.started = self.latest = in_background(self.receive)

    def send(self, message: Any) -> None:
        with suppress(OSError):  # `receive` reports a dead worker
            worker.send(self.requests, message)

    def receive(self) -> Any:
        try:
            return pickle.load(self.replies)
        except EOFError, pickle.UnpicklingError:
            raise WorkerLost("its worker died twice, perhaps for lack of memory") from None

    @property
    def can_go_on(self) -> bool:
        """Once its latest reply has come."""
        if self.latest.exception():
            return False
        return self.latest is self.started or not self.latest.result().broke_worker

    def close(self) -> None:
        with suppress(OSError):
            self.requests.close()
        self.latest.add_done_callback(lambda _: self.replies.close())


class LocalPool(Pool):
    """Plain subprocesses: multiprocessing would run a script with no `__main__` guard again."""

    def __init__(
        self, jobs: int, device: str, n_gpus: int = 0, most_trials: int | None = None
    ) -> None:
        """With `n_gpus`, the workers are dealt out among that many GPUs."""
        self.jobs, jobs = jobs, min(jobs, most_trials or jobs)
        self.device, self.failed_starts, self.undo = device, 0, ExitStack()
        self.workers: list[_Process] = []
        self.parents: list[subprocess.Popen] = []
        _allow_descriptors(jobs, self.undo)
        # Only on Linux is it safe to fork a process that has loaded torch.
        together = _MOST_FORKED if sys.platform == "linux" and not n_gpus else 1
        for first in range(0, jobs, together):
            n_forks = min(together, jobs - first) - 1
            self._start(n_forks, f"cuda:{first % n_gpus}" if n_gpus else device)

    def _start(self, n_forks: int, device: str) -> None:
        pipes = [(os.pipe(), os.pipe()) for _ in range(n_forks)]
        theirs = [end for requests, replies in pipes for end in (requests[0], replies[1])]
        # It finds `sweep` where this process did, and nothing in the user's folder shadows torch.
        root = Path(worker.__file__).parents[3]
        program = f"import sys; sys.path.append({str(root)!r}); import {worker.__name__} as w"
        program += "; w.main(*sys.argv[1:])"
        parent = subprocess.Popen(
            [sys.executable, "-P", "-c", program, device, *map(str, theirs)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=theirs,
            env=os.environ | _ONE_THREAD,
            process_group=0,  # Ctrl-C is for the coordinator to handle
        )
        for end in theirs:
            os.close(end)
        assert parent.stdin and parent.stdout
        self.parents.append(parent)
        self.workers.append(_Process(parent.stdin, parent.stdout, device))
        for requests, replies in pipes:
            ends = os.fdopen(requests[1], "wb"), os.fdopen(replies[0], "rb")
            self.workers.append(_Process(*ends, device))

    def _free_worker(self) -> _Process | None:
        for process in [process for process in self.workers if process.latest.done()]:
            if process.can_go_on:
                if problem := process.started.result():
                    raise InputError(problem)
                return process
            self.failed_starts += process.latest is process.started
            if self.failed_starts >= _MOST_FAILED_STARTS * len(self.workers):
                raise SweepError("The workers end as they start. Check that `import torch` works.")
            process.close()
            self.workers.remove(process)
            self._start(0, process.device)
        return None

    def has_free_worker(self) -> bool:
        return self._free_worker() is not None

    def submit(self, files: "DatasetFiles", plan: "TrialPlan") -> "Future[TrialResult]":
        process = self._free_worker()
        assert process
        process.send((files, replace(plan, device=process.device)))
        process.latest = in_background(process.receive)
        return process.latest

    def wrap_up(self) -> None:
        for process in self.workers:
            process.send(worker.WRAP_UP)

    def close(self) -> None:
        # A process that is still importing torch cannot notice its pipe closing, so it is killed.
        patience = 2 if any(process.started.done() for process in self.workers) else 0
        while self.workers:
            self.workers.pop().close()
        for parent in self.parents:
            with suppress(subprocess.TimeoutExpired):
                parent.wait(patience)
            parent.kill()
            parent.wait()
        self.undo.close()


def count_gpus() -> int:
    """In another process, since the coordinator never loads torch."""
    program = "import torch; print(torch.cuda.device_count())"
    asked = subprocess.run([sys.executable, "-P", "-c", program], capture_output=True, text=True)
    return int(asked.stdout.split()[-1]) if asked.returncode == 0 else 0


def _allow_descriptors(jobs: int, undo: ExitStack) -> None:
    """Raises the limit on open files until `undo` is closed, if the workers' pipes need that."""
    if sys.platform == "win32":
        return
    import resource

    needed = 2 * jobs + 2 * min(jobs, _MOST_FORKED) + _SPARE_DESCRIPTORS
    soft, hard = limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or needed <= soft:
        return
    if hard != resource.RLIM_INFINITY and needed > hard:
        raise InputError(
            f"{jobs:,} workers need {needed:,} open files, and the limit here is {hard:,}. "
            "Lower --jobs, or raise `ulimit -n`."
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
    undo.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)


def usable_cores() -> int:
    """With the process's affinity and a container's limit taken into account."""
    from joblib import cpu_count

    return cpu_count()


def local_pool(jobs: int | None, most_trials: int | None, device: str) -> LocalPool:
    """Its workers start in the background."""
    n_gpus = count_gpus() if device == "cuda" else 0
    # Several workers on one GPU would only take turns on it, and run it out of memory.
    jobs = jobs or (max(1, n_gpus) if device == "cuda" else usable_cores())
    return LocalPool(jobs, device, n_gpus, most_trials)
