"""Settings of the whole process that sweep needs while it works, and gives back afterwards.

A caller's notebook has its own environment, log levels and warning filters.
"""

import logging
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

# MLflow has no other way to be told these. A value that the user has set is left as it is.
MLFLOW_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # by default, a server that is down takes 4 minutes
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_BACKOFF_JITTER": "0.2",
}
# scikit-learn, PyTorch and MLflow add variables with these beginnings as they are imported.
_ADDED_BY_LIBRARIES = ("KMP_", "TORCHINDUCTOR_", "_MLFLOW_")

_lock = threading.RLock()
_undo = ExitStack()
_n_borrowers = 0  # calls may nest, or overlap on several threads; the last to end gives back


@contextmanager
def borrowed() -> Iterator[None]:
    global _n_borrowers
    with _lock:
        if not _n_borrowers:
            _undo.enter_context(warnings.catch_warnings())
            _undo.enter_context(_environment())
        _n_borrowers += 1
    try:
        yield
    finally:
        with _lock:
            _n_borrowers -= 1
            if not _n_borrowers:
                _undo.close()


def quieten(logger_name: str, level: int = logging.ERROR) -> None:
    """Raises a logger's level for as long as the surroundings are borrowed.

    Call it once the library is imported, since each sets its own level then.
    """
    logger = logging.getLogger(logger_name)
    with _lock:
        if _n_borrowers and logger.level != level:
            _undo.callback(logger.setLevel, logger.level)
            logger.setLevel(level)


def on_giving_back(callback: Callable[[], object]) -> None:
    """Calls it when the surroundings are given back, if they are borrowed now."""
    with _lock:
        if _n_borrowers:
            _undo.callback(callback)


@contextmanager
def _environment() -> Iterator[None]:
    names_before = set(os.environ)
    for name, value in MLFLOW_SETTINGS.items():
        os.environ.setdefault(name, value)
    try:
        yield
    finally:
        for name in set(os.environ) - names_before:
            if name in MLFLOW_SETTINGS or name.startswith(_ADDED_BY_LIBRARIES):
                del os.environ[name]


@contextmanager
def single_threaded() -> Iterator[None]:
    """Runs small array operations on one thread, in the libraries that are imported already.

    A pool's threads spin while they wait for each other. On a busy machine, where one of them is
    always off its core, that makes a small operation cost tens of times what it should.
    """
    torch = sys.modules.get("torch")
    with ExitStack() as stack:
        for library in [*([torch] if torch else []), *_blas_libraries(len(sys.modules))]:
            # Or a call that began within another, on a thread, and ends after it would leave 1.
            if (n_threads := library.get_num_threads()) != 1:
                stack.callback(library.set_num_threads, n_threads)
                library.set_num_threads(1)
        yield


@lru_cache(1)
def _blas_libraries(n_modules: int) -> list[Any]:
    """The search takes milliseconds, so it is made again only once more modules are imported."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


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
