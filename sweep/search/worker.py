"""What runs in a worker process. A worker reads the arrays, and touches no store.

`main` imports torch once and then forks, so that any number of local workers start for the
price of one and share its memory. Each takes tasks from a pipe, and ends when that pipe closes.
"""

import gc
import os
import pickle
import queue
import sys
import threading
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sweep.train.dataset import Dataset
    from sweep.train.task import Result, Task

WRAP_UP = "wrap up"
_wrapping_up: set[str] = set()  # a cluster's worker may serve several sweeps


def check(device: str) -> str | None:
    """Loads the training step, and says why this process cannot train, if it cannot."""
    import torch

    import sweep.train.trial  # noqa: F401

    if device != "cpu" and not torch.cuda.is_available():
        return (
            f"--device is cuda, but torch {torch.__version__} finds no CUDA device. "
            "Install a CUDA build of torch on a machine with a GPU, or use --device cpu."
        )
    return None


def train(data: "Dataset", task: "Task", pool_id: str = "") -> "Result":
    import torch

    from sweep.train.task import History, Result
    from sweep.train.trial import run_trial

    torch.set_num_threads(1)  # the workers already fill the cores
    torch.set_flush_denormal(True)
    try:
        if task.device.startswith("cuda:"):
            torch.cuda.set_device(task.device)  # or it would take memory on the first GPU too
        return run_trial(data, task, lambda: pool_id in _wrapping_up)
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0][:500]
        return Result(History("failed", note=reason), broke_worker=not _answers(task.device))


def _answers(device: str) -> bool:
    """After some CUDA errors, such as a failed assertion, every later call in a process fails."""
    import torch

    if device != "cpu":
        try:
            torch.cuda.synchronize(device)
        except RuntimeError:
            return False
    return True


def wrap_up(pool_id: str = "") -> None:
    """The running trial ends with its best epoch so far."""
    _wrapping_up.add(pool_id)


def send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _listen(requests: IO[bytes], tasks: queue.SimpleQueue, forks: list[int]) -> None:
    """The pipe closes when the coordinator ends, in whatever way, and the worker ends with it."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            if (message := pickle.load(requests)) == WRAP_UP:
                wrap_up()
            else:
                tasks.put(message)
    for pid in forks:
        os.waitpid(pid, 0)
    os._exit(0)


def main(device: str, *descriptors: str) -> None:
    """One worker talks over standard input and output, and one more over each pair given."""
    pipes = [
        (os.dup(0), os.dup(1)),
        *zip(map(int, descriptors[::2]), map(int, descriptors[1::2]), strict=True),
    ]
    os.dup2(2, 1)  # whatever a library prints must not land among the results
    warnings.simplefilter("ignore")
    gc.disable()  # imports make many objects and no garbage
    check("cpu")  # CUDA does not survive a fork, so it is asked for later
    from sweep.train.dataset import Dataset

    gc.freeze()
    gc.enable()
    own, forks = pipes[0], list[int]()
    for pair in pipes[1:]:
        if not (pid := os.fork()):
            own, forks = pair, []
            break
        forks.append(pid)
    for descriptor in {end for pair in pipes for end in pair} - set(own):
        os.close(descriptor)
    requests, replies = os.fdopen(own[0], "rb"), os.fdopen(own[1], "wb")
    tasks: queue.SimpleQueue = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, tasks, forks)).start()
    load = lru_cache(1)(Dataset.load)
    try:
        send(replies, check(device))
        while True:
            arrays, task = tasks.get()
            send(replies, train(load(arrays), task))
    except BrokenPipeError:
        return  # the coordinator is gone, and the listener ends the process
    except BaseException as error:
        print(f"A worker failed: {error!r}", file=sys.stderr, flush=True)
        os._exit(1)
