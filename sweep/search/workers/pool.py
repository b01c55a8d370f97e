"""What the coordinator asks of its workers, wherever they are."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sweep.train.dataset import DatasetFiles
    from sweep.train.plan import TrialPlan, TrialResult


class WorkerLost(Exception):
    """A trial got no result from its worker. The message is its note, should that happen twice."""


class Pool(ABC):
    device: str
    jobs: int  # how many trials it is meant to train at once, even if there are fewer to train

    @abstractmethod
    def has_free_worker(self) -> bool:
        """Also the moment at which workers that came or went are noticed."""

    @abstractmethod
    def submit(self, files: "DatasetFiles", plan: "TrialPlan") -> "Future[TrialResult]":
        """Give the trial to a free worker."""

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
