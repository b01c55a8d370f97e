"""Runs a stretch of small array operations on one thread."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def single_threaded() -> Iterator[None]:
    """It reaches only the libraries that are imported already.

    A pool's threads spin while they wait for each other. On a busy machine, where one of them is
    always off its core, that makes a small operation cost tens of times what it should.
    """
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(threadpool_limits(1, "blas"))
        yield
