"""Runs the requests that are waiting as one batch. None waits for others to arrive."""

import asyncio
from collections import defaultdict

import numpy as np

from sweep.model.encoder import Encoded
from sweep.model.predictor import Predictor

Waiting = list[tuple[Encoded, asyncio.Future[np.ndarray]]]


class Batcher:
    """A pass through the networks costs about the same for 1 row as for 16.

    Each request is encoded on its own first, so a bad one fails alone, and one caller's way of
    writing numbers and dates never decides how another's are read.
    """

    def __init__(self) -> None:
        self._waiting: defaultdict[Predictor, Waiting] = defaultdict(list)

    def outputs(self, model: Predictor, encoded: Encoded) -> asyncio.Future[np.ndarray]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._run)  # after the handlers that are ready now
        future = loop.create_future()
        self._waiting[model].append((encoded, future))
        return future

    def _run(self) -> None:
        while self._waiting:
            model, waiting = self._waiting.popitem()  # two models, just as the alias moves
            waiting = [pair for pair in waiting if not pair[1].cancelled()]
            try:
                outputs = model.outputs(
                    np.concatenate([encoded.numbers for encoded, _ in waiting]),
                    np.concatenate([encoded.codes for encoded, _ in waiting]),
                )
            except Exception as error:  # or else they would wait for ever
                for _, future in waiting:
                    future.set_exception(error)
                continue
            end = 0
            for encoded, future in waiting:
                start, end = end, end + len(encoded.numbers)
                future.set_result(outputs[start:end])
