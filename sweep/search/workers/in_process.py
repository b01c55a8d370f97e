"""One worker that is a thread of this process, which spares a short sweep the start of another."""

import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, contextmanager

import torch

from sweep.search.workers import worker
from sweep.search.workers.pool import Pool, in_background
from sweep.surroundings import single_threaded
from sweep.train.dataset import DatasetFiles
from sweep.train.plan import TrialPlan, TrialResult


class InProcessPool(Pool):
    """Each trial gets a new thread, so torch's modes for gradients and denormals are its own."""

    device = "cpu"

    def __init__(self, jobs: int) -> None:
        self.jobs, self.id = jobs, uuid.uuid4().hex
        self.latest: Future[TrialResult] | None = None

    def has_free_worker(self) -> bool:
        return self.latest is None or self.latest.done()

    def submit(self, files: DatasetFiles, plan: TrialPlan) -> Future[TrialResult]:
        self.latest = in_background(lambda: worker.train(files.load(), plan, self.id))
        return self.latest

    def wrap_up(self) -> None:
        worker.wrap_up(self.id)

    def close(self) -> None:
        """A thread cannot be killed, so its trial is cut short and waited for."""
        if self.latest and not self.latest.done():
            self.wrap_up()
            wait([self.latest])


_in_use = threading.Lock()


@contextmanager
def in_process_pool(jobs: int) -> Iterator[Pool | None]:
    """Gives torch's settings and random state back afterwards.

    None while another thread has it, since two sweeps cannot share one random state and repeat.
    """
    with ExitStack() as undo:
        if not _in_use.acquire(blocking=False):
            yield None
            return
        undo.callback(_in_use.release)
        worker.check("cpu")  # its imports must not race with those of the coordinator's threads
        undo.enter_context(single_threaded())
        undo.enter_context(torch.random.fork_rng(devices=[]))
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        yield undo.enter_context(closing(InProcessPool(jobs)))
