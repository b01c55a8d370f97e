"""What runs in a worker process. A worker reads the arrays, and touches no store.

`main` imports torch once and then forks, so that any number of local workers start for the
price of one and share its memory. Each takes plans from a pipe, and ends when that pipe closes.
"""

import gc
import os
import pickle
import queue
import threading
import traceback
from contextlib import suppress
from functools import lru_cache
from typing import IO, TYPE_CHECKING, Any

from sweep.messages import one_line

if TYPE_CHECKING:
    from sweep.train.dataset import Dataset
    from sweep.train.plan import TrialPlan, TrialResult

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


def train(data: "Dataset", plan: "TrialPlan", pool_id: str = "") -> "TrialResult":
    import torch

    from sweep.train.plan import History, TrialResult
    from sweep.train.trial import run_trial

    torch.set_num_threads(1)  # the workers already fill the cores
    torch.set_flush_denormal(True)
    try:
        if plan.device.startswith("cuda:"):
            torch.cuda.set_device(plan.device)  # or it would take memory on the first GPU too
        return run_trial(data, plan, lambda: pool_id in _wrapping_up)
    except (Exception, SystemExit) as error:  # a user's own code may raise anything
        if type(error).__name__ == "TrialPruned":  # by name, to spare the import of Optuna
            return TrialResult(History("pruned", note=str(error) or "its code pruned it"))
        history = History("failed", note=one_line(error), traceback=traceback.format_exc())
        return TrialResult(history, broke_worker=not _device_responds(plan.device))


def _device_responds(device: str) -> bool:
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


def _listen(requests: IO[bytes], plans: queue.SimpleQueue, forks: list[int]) -> None:
    """The pipe closes when the coordinator ends, in whatever way, and the worker ends with it."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            if (message := pickle.load(requests)) == WRAP_UP:
                wrap_up()
            else:
                plans.put(message)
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
    gc.disable()  # imports make many objects and no garbage
    check("cpu")  # CUDA does not survive a fork, so it is asked for later
    from sweep.train.dataset import DatasetFiles

    gc.freeze()
    gc.enable()
    my_pipes, forks = pipes[0], list[int]()
    for pair in pipes[1:]:
        if not (pid := os.fork()):
            my_pipes, forks = pair, []
            break
        forks.append(pid)
    for descriptor in {end for pair in pipes for end in pair} - set(my_pipes):
        os.close(descriptor)
    requests, replies = os.fdopen(my_pipes[0], "rb"), os.fdopen(my_pipes[1], "wb")
    plans: queue.SimpleQueue = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, plans, forks)).start()
    load = lru_cache(1)(DatasetFiles.load)
    try:
        send(replies, check(device))
        while True:
            files, plan = plans.get()
            send(replies, train(load(files), plan))
    except BrokenPipeError:
        return  # the coordinator is gone, and the listener ends the process
    except BaseException:
        traceback.print_exc()
        os._exit(1)  # a plain exit would wait for the listener
