"""What runs in a worker process. A worker reads the arrays, and touches no store."""

import gc
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from sweep.train.dataset import Dataset
from sweep.train.task import Result, Task

# One thread each: the workers already fill the cores.
ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def attach(coordinator: int) -> None:
    """Leave Ctrl-C to the coordinator, and end when it does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")

    def watch() -> None:
        while os.getppid() == coordinator:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def warm_up() -> None:
    gc.disable()  # imports make many objects and no garbage
    import torch

    import sweep.train.trial  # noqa: F401

    gc.freeze()
    gc.enable()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


load_arrays = lru_cache(1)(Dataset.load)


def call(function: Callable[..., Any], arrays: Path, *args: Any) -> Any:
    return function(load_arrays(arrays), *args)


def train(data: Dataset, task: Task) -> Result:
    """The coordinator can name this function without importing torch."""
    from sweep.train.trial import run_trial

    return run_trial(data, task)
