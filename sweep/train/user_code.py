"""A user's own function or object, in a form that reaches any worker and outlasts the process.

Only training runs it. A stored model holds none of it, so `predict` and `serve` never do.
"""

import pickle
import sys
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from sweep.messages import InputError

_PYTHON = b"%d.%d" % sys.version_info[:2]


@dataclass(frozen=True)
class UserCode:
    name: str  # of the function or the class
    given: str  # `net.py:build`, or the name alone where Python passed the object itself
    pickled: bytes = field(repr=False)  # by value, with all of the user's code that it refers to
    sources: dict[str, str] = field(default_factory=dict, repr=False, hash=False)  # by file name

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return _loaded(self.pickled)(*arguments, **keywords)

    def fresh_copy(self) -> Any:
        """For an object whose state changes as it is used."""
        return _unpickled(self.pickled)


def labelled(pickled: bytes) -> bytes:
    """With the version of Python in front, since it holds bytecode that would crash another."""
    return b"%s\n%s" % (_PYTHON, pickled)


def _unpickled(stored: bytes) -> Any:
    python, _, pickled = stored.partition(b"\n")
    if python != _PYTHON:
        raise InputError(
            f"Your own code was taken in by Python {python.decode()}, and cannot run on "
            f"{_PYTHON.decode()}. Use that version, or start a new sweep with this one."
        )
    return pickle.loads(pickled)


_loaded = lru_cache(8)(_unpickled)
