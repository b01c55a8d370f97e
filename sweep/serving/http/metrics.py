"""What `/metrics` reports. Several workers add theirs up through files in a shared folder."""

import os
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from sweep.serving.http.follower import Follower

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        common: dict[str, Any] = {"namespace": "sweep", "registry": self._registry}
        requests = Counter("requests", "Prediction requests.", ["path", "status"], **common)
        seconds = Histogram(
            "request_seconds", "Time to answer.", ["path"], buckets=_SECONDS, **common
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self.rows = Counter("rows", "Rows answered.", **common)
        self.warnings = Counter("warnings", "Warnings about rows unlike training's.", **common)
        common["multiprocess_mode"] = "mostrecent"
        self._version = Gauge("model_version", "The version being served.", **common)
        self._stale = Gauge("model_stale", "1 while the alias cannot be followed.", **common)

    def count(self, path: str, status: int, seconds: float) -> None:
        self._requests(path, status).inc()
        self._seconds(path).observe(seconds)

    def text(self, follower: Follower) -> bytes:
        self._version.set(follower.model.version or 0)
        self._stale.set(follower.problem is not None)
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        MultiProcessCollector(together := CollectorRegistry())
        return generate_latest(together)
