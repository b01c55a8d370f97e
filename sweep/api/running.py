"""What surrounds a sweep's loop, for `run` and `resume` alike: workers, Ctrl-C, a full disk."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sweep import __version__
from sweep.model.errors import SweepError
from sweep.search.pool import LocalPool, Pool, count_gpus
from sweep.tracking.disk import cannot_write

if TYPE_CHECKING:
    from sweep.api.result import SweepResult
    from sweep.tracking.folder import SweepFolder


class Stopped(KeyboardInterrupt):
    """Raised once a stopped sweep is saved, so that no script goes on as if it had finished."""

    def __init__(self, result: "SweepResult") -> None:
        super().__init__(f"the finished trials are kept: sweep.show({result.name!r})")
        self.result = result


@contextmanager
def workers(
    jobs: int | None, trials: int | None, device: str, cluster: str | None
) -> Iterator[Pool]:
    """Local workers start in the background. Those that could be unfit are checked first."""
    pool: Pool
    if cluster is not None:
        from sweep.search.cluster import ClusterPool

        pool = ClusterPool(cluster, jobs, device, __version__)
    else:
        n_gpus = count_gpus() if device == "cuda" else 0
        # Several workers on one GPU would only take turns on it, and run it out of memory.
        jobs = jobs or (max(1, n_gpus) if device == "cuda" else usable_cores())
        pool = LocalPool(min(jobs, trials or jobs), device, n_gpus)
    with closing(pool):
        if cluster or device == "cuda":
            pool.wait_for_worker()
        yield pool


def usable_cores() -> int:
    """With the process's affinity and a container's limit taken into account."""
    from joblib import cpu_count

    return cpu_count()


@contextmanager
def stop_on_ctrl_c() -> Iterator[threading.Event]:
    """The first Ctrl-C sets the event, so the sweep stops between writes. A later one raises."""
    stop, first = threading.Event(), list[float]()

    def handle(*_: object) -> None:
        if not first:
            first.append(time.monotonic())
            stop.set()
        elif time.monotonic() > first[0] + 0.5:  # `timeout` and `make` send each signal twice
            raise KeyboardInterrupt

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, handle))
        yield stop


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise cannot_write(place, error.strerror or str(error)) from error


def coordinate(
    folder: "SweepFolder", pool: Pool, stop: threading.Event, zero: float, quiet: bool
) -> "SweepResult":
    from sweep.api.progress import Progress
    from sweep.api.result import SweepResult
    from sweep.search.coordinator import Coordinator

    try:
        with writing(folder.store), Progress(folder, quiet) as progress:
            outcome = Coordinator(folder, pool, progress, stop, zero).run()
    except SweepError as error:
        kept = f"The finished trials are kept, and `{folder.resume_command}` goes on from there."
        raise type(error)(f"{error}\n{kept}") from error
    result = SweepResult(folder)
    if outcome.state == "interrupted":
        progress.warn(f"Stopped. To go on: {folder.resume_command}")
        raise Stopped(result)
    if outcome.state == "failed":
        last = result.trials[-1]
        raise SweepError(
            f"None of {len(result.trials)} trials completed. The last one {last.state}: {last.note}"
        )
    return result


def log_what_is_left(folder: "SweepFolder", warn: Callable[[str], None]) -> None:
    """Sends MLflow the results that an outage or a kill left on disk. The folder is locked."""
    from sweep.search.conclusion import log_outcome
    from sweep.tracking.logger import Logger

    with stop_on_ctrl_c() as stop, writing(folder.store), Logger(folder, warn) as logger:
        logger.log_missing(folder.trials())
        if (outcome := folder.outcome()) and outcome.run_id is None:
            log_outcome(folder, outcome, logger, math.inf, stop)
        else:
            logger.finish(math.inf, stop)
        if logger.waiting:
            raise SweepError(f'Not all runs of "{folder.name}" reached {logger.server}.')
