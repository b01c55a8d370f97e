"""The workers of a Dask cluster. They share no file system with the coordinator."""

import logging
import time
import uuid
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

from sweep.messages import InputError, SweepError, one_line
from sweep.search.workers import worker
from sweep.search.workers.pool import Pool, WorkerLost, in_background
from sweep.surroundings import quieten
from sweep.train.dataset import DatasetFiles
from sweep.train.plan import TrialPlan, TrialResult

CONNECT_SECONDS = 10
LOOK_EVERY = 0.5  # seconds between looks at which workers the cluster has
TASKS_PER_WORKER = 10  # Dask reckons an unknown task at 0.5 s, and wants a worker for each 5 s
USUAL_WORKERS = 8  # what an adaptive cluster that has none yet is taken to grow to


@dataclass
class _Member:
    address: str
    checked: Future  # gives the reason why it cannot train, if there is one
    latest: Future
    data: Any = None  # Dask's handle on this worker's copy of the arrays
    gone: bool = False


class ClusterPool(Pool):
    """One trial at a time on each worker process, since threads would share one interpreter."""

    def __init__(self, address: str, jobs: int | None, device: str, version: str) -> None:
        """`version` is that of sweep, which the whole cluster must have."""
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--cluster needs Dask: pip install distributed") from None
        # A lost connection becomes our own error. The client's logger has a level of its own.
        quieten("distributed", logging.CRITICAL)
        quieten("distributed.client", logging.CRITICAL)
        self.address, self.most_busy, self.device, self.id = address, jobs, device, uuid.uuid4().hex
        self.members: dict[str, _Member] = {}
        self.looked, self.version = 0.0, version
        try:
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). Start one with "
                "`dask scheduler`, and give --cluster the address that it prints."
            ) from None
        try:
            found = self.client.run_on_scheduler(resolve_name, "sweep:__version__")
        except ImportError:
            found = None
        if problem := _version_problem(f"The scheduler at {address}", found, version):
            self.client.close()
            raise InputError(problem)
        self.jobs = jobs or len(self.client.nthreads()) or USUAL_WORKERS
        self.broken: set[str] = set()  # the addresses of workers that can train no more
        # Never read, but kept, since Dask cancels a task once nothing refers to it.
        self.demand = self._ask_for_workers(jobs or 1)

    def _ask_for_workers(self, n_workers: int) -> list[Any]:
        """An adaptive cluster starts workers only for tasks that wait, and ours wait outside it.

        So these stand in for them. They need a resource that no worker has, and never run.
        """
        numbers = range(TASKS_PER_WORKER * n_workers)
        keys = [f"sweep_demand-{self.id}-{number}" for number in numbers]
        return self.client.map(int, numbers, key=keys, resources={"sweep_demand": 1})

    def _check(self, address: str) -> str | None:
        try:  # through the standard library, since nothing of sweep's may be there to call
            found = self.client.run(resolve_name, "sweep:__version__", workers=[address])[address]
            return (
                _version_problem(f"The worker at {address}", found, self.version)
                or self.client.run(worker.check, self.device, workers=[address])[address]
            )
        except ImportError:
            return _version_problem(f"The worker at {address}", None, self.version)

    def _look(self) -> None:
        self.looked = time.monotonic()
        try:
            present = self.client.nthreads()
        except Exception as error:  # Dask has several ways to say that the connection closed
            raise SweepError(f"The Dask scheduler at {self.address} stopped answering.") from error
        for address, member in list(self.members.items()):
            if address not in present or (member.latest.done() and member.latest.exception()):
                self.members.pop(address).gone = True
        for address in present.keys() - self.members.keys() - self.broken:
            checked = in_background(self._check, address)
            self.members[address] = _Member(address, checked, checked)

    def _free_member(self) -> _Member | None:
        members = self.members.values()
        n_busy = sum(
            member.latest is not member.checked and not member.latest.done() for member in members
        )
        idle = [
            member for member in members if member.latest.done() and not member.latest.exception()
        ]
        idle = [member for member in idle if member.address not in self.broken]
        for member in idle:
            if problem := member.checked.result():
                raise InputError(problem)
        if not idle or n_busy >= (self.most_busy or len(members)):
            return None
        return max(idle, key=lambda member: member.data is not None)

    def has_free_worker(self) -> bool:
        if time.monotonic() > self.looked + LOOK_EVERY:
            self._look()
        return self._free_member() is not None

    def wait_for_worker(self) -> None:
        """Checks those that are there. With none yet, the sweep starts and waits for them."""
        self._look()
        for member in self.members.values():
            member.checked.exception()
        self._free_member()

    def submit(self, files: DatasetFiles, plan: TrialPlan) -> Future[TrialResult]:
        member = self._free_member()
        assert member
        member.latest = in_background(self._train, member, files, plan)
        return member.latest

    def _train(self, member: _Member, files: DatasetFiles, plan: TrialPlan) -> TrialResult:
        only, deadline = [member.address], time.monotonic() + plan.seconds
        try:
            if member.data is None:
                member.data = self.client.scatter(files.load(), only, hash=False)
                plan = replace(plan, seconds=max(deadline - time.monotonic(), plan.seconds / 2))
            remote = self.client.submit(
                worker.train, member.data, plan, self.id, workers=only, pure=False
            )
            while not member.gone:
                with suppress(TimeoutError):
                    result = remote.result(LOOK_EVERY)
                    if result.broke_worker:
                        self._give_up_on(member)
                    return result
            remote.cancel()
        except Exception as error:  # a trial's member errors come in its result, so this is Dask's
            raise WorkerLost(f"Dask failed to run it twice, last with {one_line(error)}") from error
        raise WorkerLost("its worker left the cluster twice; the scheduler's log says why")

    def _give_up_on(self, member: _Member) -> None:
        """It gets no more trials. Where it has a nanny, a new process takes its place."""
        self.broken.add(member.address)
        in_background(self.client.restart_workers, [member.address])

    def wrap_up(self) -> None:
        ready = [member.address for member in self.members.values() if member.data is not None]
        if ready:
            told = in_background(
                lambda: self.client.run(worker.wrap_up, self.id, workers=ready, on_error="ignore")
            )
            wait([told], 1)

    def close(self) -> None:
        self.wrap_up()  # Dask cannot cancel a task that has started
        while self.members:
            self.members.popitem()[1].gone = True
        with suppress(TimeoutError, OSError):
            self.client.close(2)


def _version_problem(who: str, found: str | None, wanted: str) -> str | None:
    if found == wanted:
        return None
    has = f"has sweep {found}" if found else "cannot import sweep and torch"
    return (
        f"{who} {has}, and this is sweep {wanted}. "
        f'In a clone of sweep {wanted}, run `pip install ".[dask]"` there. Then start it again.'
    )
