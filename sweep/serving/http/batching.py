"""Runs the requests that are waiting as one batch. None waits for others to arrive."""

import asyncio
from collections import defaultdict
from itertools import chain

import numpy as np

from sweep.columns.encoder import Encoded, Parsed
from sweep.model.predictor import Predictor

Outputs = asyncio.Future[tuple[Encoded, np.ndarray]]  # a request's rows, and their predicted values
Waiting = list[tuple[Parsed, Outputs]]
_TURNS_TO_READ = 2  # of the event loop, from bytes on a socket to a waiting request
_MOST_REQUESTS = 64


class Batcher:
    """A pass through the networks costs about the same for 1 row as for 16.

    Each request is parsed by itself first, so a bad one fails alone.
    """

    def __init__(self) -> None:
        self._waiting: defaultdict[Predictor, Waiting] = defaultdict(list)

    def outputs(self, model: Predictor, rows: Parsed) -> Outputs:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._gather, 0, 0)
        future = loop.create_future()
        self._waiting[model].append((rows, future))
        return future

    def _gather(self, n_before: int, idle_turns: int) -> None:
        """Lets the loop read the requests that have arrived already. It never sleeps."""
        n_waiting = sum(map(len, self._waiting.values()))
        idle_turns = idle_turns + 1 if n_waiting == n_before else 0
        if idle_turns < _TURNS_TO_READ and n_waiting < _MOST_REQUESTS:
            asyncio.get_running_loop().call_soon(self._gather, n_waiting, idle_turns)
        else:
            self._run()

    def _run(self) -> None:
        while self._waiting:
            model, waiting = self._waiting.popitem()  # two models, just as the alias moves
            waiting = [pair for pair in waiting if not pair[1].cancelled()]
            if not waiting:
                continue
            try:
                by_column = zip(*(rows.values for rows, _ in waiting), strict=True)
                values = [list(chain.from_iterable(parts)) for parts in by_column]
                encoded = model.encoder.encode(values)
                outputs = model.predict_encoded(*encoded)
            except Exception as error:  # or else they would wait for ever
                for _, future in waiting:
                    future.set_exception(error)
                continue
            end = 0
            for rows, future in waiting:
                start, end = end, end + len(rows.values[0])
                future.set_result((encoded.rows(slice(start, end)), outputs[start:end]))
