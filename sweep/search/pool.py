"""Worker processes on this machine."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Protocol

from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from sweep.model.errors import SweepError
from sweep.search import worker


class Pool(Protocol):
    def has_free_worker(self) -> bool: ...

    def submit(self, function: Callable[..., Any], arrays: Path, *args: Any) -> Future:
        """Have a free worker call `function(dataset, *args)`."""

    def close(self) -> None:
        """Stop at once, whatever is running."""


class _Slot:
    """One process with an executor of its own, so that its crash costs no other trial."""

    def __init__(self) -> None:
        self.executor = ProcessPoolExecutor(
            1, initializer=worker.attach, initargs=(os.getpid(),), env=worker.ENVIRONMENT
        )
        self.warm_up = self.latest = self.executor.submit(worker.warm_up)


class LocalPool:
    def __init__(self, jobs: int | None, trials: int | None = None) -> None:
        """By default, one worker for each core that this process may use."""
        jobs = jobs or cpu_count()
        self.slots = [_Slot() for _ in range(min(jobs, trials + 1 if trials else jobs))]

    def _free_slot(self) -> _Slot | None:
        for i, slot in enumerate(self.slots):
            if not slot.latest.done():
                continue
            if error := slot.warm_up.exception():
                raise SweepError(f"A worker could not start: {error}") from error
            if not isinstance(slot.latest.exception(), BrokenProcessPool):
                return slot
            self.slots[i] = _Slot()
        return None

    def has_free_worker(self) -> bool:
        return self._free_slot() is not None

    def submit(self, function: Callable[..., Any], arrays: Path, *args: Any) -> Future:
        slot = self._free_slot()
        assert slot
        slot.latest = slot.executor.submit(worker.call, function, arrays, *args)
        return slot.latest

    def close(self) -> None:
        for slot in self.slots:
            slot.executor.shutdown(kill_workers=True)
