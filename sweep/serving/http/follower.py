"""Keeps the served model in step with its alias."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from sweep.messages import printable
from sweep.model.predictor import Predictor

log = logging.getLogger("sweep.serve")
POLL_SECONDS = 1.0
RETRY_SECONDS = 5.0  # between tries to load a version that failed


class Follower:
    """`find` says which version is wanted, and `load` fetches it. Both may fail at any time."""

    def __init__(self, find: Callable[[], Any], load: Callable[[Any], Predictor]) -> None:
        self._find, self._load = find, load
        self._version = find()
        self.model = self._warmed(self._version)
        self.problem: str | None = None  # why `model` may be out of date
        self._failed: tuple[Any, float] = (None, 0.0)

    def follow(self, stopped: threading.Event) -> None:
        while not stopped.wait(POLL_SECONDS):
            self.refresh()

    def refresh(self) -> None:
        try:
            wanted = self._find()
            if wanted != self._version:
                if wanted == self._failed[0] and time.monotonic() < self._failed[1]:
                    return
                self._failed = wanted, time.monotonic() + RETRY_SECONDS
                self.model, self._version = self._warmed(wanted), wanted
                self._failed, self.problem = (None, 0.0), None
                log.info("Now serving %s.", self.model.title)
            elif self.problem:
                self.problem = None
                log.info("In step with the registry again, serving %s.", self.model.title)
        except Exception as error:  # whatever it is, the model in hand goes on serving
            if (problem := printable(error)) != self.problem:
                log.warning("Still serving %s. %s", self.model.title, problem)
            self.problem = problem

    def _warmed(self, version: Any) -> Predictor:
        """It answers once before any request depends on it."""
        model = self._load(version)
        model.answers(model.encoder.parse([model.encoder.example]))
        return model
