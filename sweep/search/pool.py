"""The workers of a sweep, and those of them that are processes on this machine."""

import os
import pickle
import subprocess
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from sweep.model.errors import InputError, SweepError
from sweep.search import worker

if TYPE_CHECKING:
    from sweep.train.task import Result, Task

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_MOST_FAILED_STARTS = 3


class WorkerLost(Exception):
    """A worker died, or left, with a trial in its hands."""


class Pool(ABC):
    device: str

    @abstractmethod
    def has_free_worker(self) -> bool:
        """Also the moment at which workers that came or went are noticed."""

    @abstractmethod
    def submit(self, arrays: Path, task: "Task") -> "Future[Result]":
        """Give the task to a free worker."""

    @abstractmethod
    def wrap_up(self) -> None:
        """Ask the running trials to end with their best epoch so far."""

    @abstractmethod
    def close(self) -> None:
        """Stop at once, whatever is running."""

    def wait_for_worker(self) -> None:
        while not self.has_free_worker():
            time.sleep(0.02)


def in_background(function: Callable[..., Any], *args: Any) -> Future:
    """On a thread that, unlike an executor's, never keeps the process from ending."""
    future: Future = Future()

    def work() -> None:
        try:
            future.set_result(function(*args))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


class _Process:
    """The coordinator's ends of one worker's pipes."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self.requests, self.replies = requests, replies
        self.started = self.latest = in_background(self.receive)

    def send(self, message: Any) -> None:
        with suppress(OSError):  # `receive` reports a dead worker
            worker.send(self.requests, message)

    def receive(self) -> Any:
        try:
            return pickle.load(self.replies)
        except (EOFError, pickle.UnpicklingError):
            raise WorkerLost from None

    def close(self) -> None:
        with suppress(OSError):
            self.requests.close()
        self.latest.add_done_callback(lambda _: self.replies.close())


class LocalPool(Pool):
    """Plain subprocesses: multiprocessing would run a script with no `__main__` guard again."""

    def __init__(self, jobs: int, device: str) -> None:
        self.device, self.failed_starts = device, 0
        self.workers: list[_Process] = []
        self.parents: list[subprocess.Popen] = []
        # Only on Linux is it safe to fork a process that has loaded torch.
        for n_forks in [jobs - 1] if sys.platform == "linux" else [0] * jobs:
            self._start(n_forks)

    def _start(self, n_forks: int) -> None:
        pipes = [(os.pipe(), os.pipe()) for _ in range(n_forks)]
        theirs = [end for requests, replies in pipes for end in (requests[0], replies[1])]
        # It finds `sweep` where this process did, and nothing in the user's folder shadows torch.
        root = Path(worker.__file__).parents[2]
        program = f"import sys; sys.path.append({str(root)!r}); import {worker.__name__} as w"
        program += "; w.main(*sys.argv[1:])"
        parent = subprocess.Popen(
            [sys.executable, "-P", "-c", program, self.device, *map(str, theirs)],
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
        self.workers.append(_Process(parent.stdin, parent.stdout))
        for requests, replies in pipes:
            self.workers.append(_Process(os.fdopen(requests[1], "wb"), os.fdopen(replies[0], "rb")))

    def _free_worker(self) -> _Process | None:
        for own in [own for own in self.workers if own.latest.done()]:
            if not own.latest.exception():
                if problem := own.started.result():
                    raise InputError(problem)
                return own
            self.failed_starts += own.latest is own.started
            if self.failed_starts >= _MOST_FAILED_STARTS * len(self.workers):
                raise SweepError("The workers end as they start. Check that `import torch` works.")
            own.close()
            self.workers.remove(own)
            self._start(0)
        return None

    def has_free_worker(self) -> bool:
        return self._free_worker() is not None

    def submit(self, arrays: Path, task: "Task") -> "Future[Result]":
        own = self._free_worker()
        assert own
        own.send((arrays, task))
        own.latest = in_background(own.receive)
        return own.latest

    def wrap_up(self) -> None:
        for own in self.workers:
            own.send(worker.WRAP_UP)

    def close(self) -> None:
        patience = 2 * any(own.started.done() for own in self.workers)  # else it is in its imports
        while self.workers:
            self.workers.pop().close()
        for parent in self.parents:
            with suppress(subprocess.TimeoutExpired):
                parent.wait(patience)
            parent.kill()
            parent.wait()
