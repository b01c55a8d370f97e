"""`/predict` and `/invocations`, as plain ASGI ahead of FastAPI.

The encoder checks the rows, so FastAPI's routing and parsing would only add to the cost.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from sweep.columns.encoder import Encoded
from sweep.messages import InputError
from sweep.model.predictor import Predictor
from sweep.serving.http import protocol
from sweep.serving.http.batching import Batcher
from sweep.serving.http.follower import Follower
from sweep.serving.http.metrics import Metrics
from sweep.serving.http.protocol import MOST_BYTES, Answers, Refusal, Rows

# A request within both bounds is too short to hold up the event loop.
_SMALL_BYTES, _SMALL_ROWS = 2**15, 16
STALL_SECONDS = 10.0  # a client that sends nothing for this long is dropped
_SLOWEST = 2**14  # bytes a second; so is one that falls as far behind this pace

Read = Callable[[bytes, str], Rows]
Write = Callable[[Predictor, Answers, list[str]], bytes]
PATHS: dict[str, tuple[Read, Write]] = {
    "/predict": (protocol.predict_rows, protocol.predict_body),
    "/invocations": (protocol.invocation_rows, protocol.invocation_body),
}


class Scoring:
    """Small requests are answered together on the event loop; large ones queue for one thread."""

    def __init__(self, follower: Follower) -> None:
        self.follower, self.batcher, self.metrics = follower, Batcher(), Metrics()
        self.thread = ThreadPoolExecutor(1, "large-requests", torch.set_num_threads, (1,))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, started, status = scope["path"], time.perf_counter(), 500
        headers = [(b"content-type", b"application/json")]
        try:
            if scope["method"] != "POST":
                headers.append((b"allow", b"POST"))
                raise Refusal(405, f"{path} takes POST. /docs has an example.")
            body, status = await self._answer(scope, receive, *PATHS[path]), 200
        except (Refusal, InputError) as error:
            status, fields = getattr(error, "status", 422), {"detail": str(error)}
            if status == 408:
                headers.append((b"connection", b"close"))
            if path == "/invocations":  # where MLflow's clients look
                fields |= {"error_code": "BAD_REQUEST", "message": str(error)}
            body = to_json(fields)
        finally:
            self.metrics.count(path, status, time.perf_counter() - started)
        headers.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _answer(self, scope: Scope, receive: Receive, read: Read, write: Write) -> bytes:
        headers = dict(scope["headers"])
        body = await _body(receive, int(headers.get(b"content-length", 0)))
        named = headers.get(b"content-type", b"").decode("latin-1").partition(";")[0]
        media_type = named.strip().lower() or protocol.JSON
        model = self.follower.model  # one version answers the whole request
        level = model.checked_level(protocol.interval_in(scope["query_string"]))

        def written(encoded: Encoded, outputs: np.ndarray, warnings: list[str]) -> bytes:
            self.metrics.rows.inc(len(outputs))
            if warnings:
                self.metrics.warnings.inc(len(warnings))
            return write(model, model.answer_columns(encoded, outputs, level), warnings)

        if len(body) <= _SMALL_BYTES and media_type != protocol.PARQUET:
            rows = read(body, media_type)
            if len(rows) <= _SMALL_ROWS:
                parsed = protocol.parse_rows(model, rows)
                return written(*await self.batcher.outputs(model, parsed), parsed.warnings)

        def answer() -> bytes:
            parsed = protocol.parse_rows(model, read(body, media_type))
            encoded = model.encoder.encode(parsed.values)
            return written(encoded, model.predict_encoded(*encoded), parsed.warnings)

        return await asyncio.wrap_future(self.thread.submit(answer))


async def _body(receive: Receive, declared: int) -> bytes:
    """Refuses one that is too long as soon as that is known, and holds no more of it."""
    body, clock = bytearray(), asyncio.get_running_loop().time
    started = clock()
    while max(declared, len(body)) <= MOST_BYTES:
        deadline = STALL_SECONDS + min(clock(), started + len(body) / _SLOWEST)
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise Refusal(408, "The body stopped arriving. Send the request again.") from None
        if message["type"] == "http.disconnect":
            raise Refusal(400, "The connection closed before the body ended.")
        body += message.get("body", b"")
        if not message.get("more_body") and len(body) <= MOST_BYTES:
            return bytes(body)
    raise Refusal(
        413, f"A body may hold {MOST_BYTES // 2**20} MiB. Send several, or use `sweep predict`."
    )
