"""The HTTP API."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import numpy as np
import torch
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, RedirectResponse, Response
from fastapi_offline import FastAPIOffline
from starlette.requests import ClientDisconnect
from starlette.routing import Route

from sweep.model.errors import InputError
from sweep.model.predictor import Predictor
from sweep.serving import openapi, protocol
from sweep.serving.access import Access
from sweep.serving.batching import Batcher
from sweep.serving.follower import Follower
from sweep.serving.metrics import Metrics
from sweep.serving.protocol import JSON, MOST_BYTES, Refusal, Rows

# A request within both bounds takes less time than handing it to a thread would.
_SMALL_BYTES, _SMALL_ROWS = 2**15, 16

Read = Callable[[bytes, str], Rows]
Write = Callable[[Predictor, np.ndarray, list[str]], bytes]


def create_app(follower: Follower, token: str | None) -> FastAPI:
    scorer = _Scorer(follower)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        torch.set_num_threads(1)  # more cores are for more workers
        stopped = threading.Event()
        threading.Thread(target=follower.follow, args=[stopped], daemon=True).start()
        with scorer.thread:
            yield
        stopped.set()

    # Plain routes, listed first: the encoder checks the rows, so FastAPI's parsing would be waste.
    app = FastAPIOffline(
        title=follower.model.name,
        redoc_url=None,
        lifespan=lifespan,
        swagger_ui_parameters={"tryItOutEnabled": True, "defaultModelsExpandDepth": 2},
    )
    app.router.routes[:0] = [
        scorer.route("/predict", protocol.predict_rows, protocol.predict_body),
        scorer.route("/invocations", protocol.invocation_rows, protocol.invocation_body),
    ]
    app.add_middleware(Access, token=token)
    app.openapi = lambda: openapi.document(follower.model, bool(token))  # type: ignore[method-assign]

    @app.api_route("/health", methods=["GET", "HEAD"])
    @app.api_route("/ping", methods=["GET", "HEAD"])
    async def health(request: Request) -> Response:
        model = follower.model
        about = {"model": model.name, "version": model.version, "problem": follower.problem}
        return JSONResponse({"status": "ok"} | (about if request.scope["allowed"] else {}))

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(scorer.metrics.text(follower), media_type="text/plain; version=0.0.4")

    @app.get("/")
    async def home() -> Response:
        return RedirectResponse("docs")

    return app


class _Scorer:
    """Small requests are answered together on the event loop; large ones queue for one thread."""

    def __init__(self, follower: Follower) -> None:
        self.follower, self.batcher, self.metrics = follower, Batcher(), Metrics()
        self.thread = ThreadPoolExecutor(1, "large-requests", torch.set_num_threads, (1,))

    def route(self, path: str, read: Read, write: Write) -> Route:
        async def endpoint(request: Request) -> Response:
            started, status = time.perf_counter(), 500
            try:
                response = Response(await self._answer(request, read, write), media_type=JSON)
                status = 200
            except (Refusal, InputError) as error:
                status = error.status if isinstance(error, Refusal) else 422
                fields = {"detail": str(error)}
                if path == "/invocations":  # where MLflow's clients look
                    fields |= {"error_code": "BAD_REQUEST", "message": str(error)}
                response = JSONResponse(fields, status)
            finally:
                self.metrics.count(path, status, time.perf_counter() - started)
            return response

        return Route(path, endpoint, methods=["POST"])

    async def _answer(self, request: Request, read: Read, write: Write) -> bytes:
        body = await _body(request)
        media_type = request.headers.get("content-type", JSON).partition(";")[0].strip().lower()
        model = self.follower.model  # one version answers the whole request
        if len(body) <= _SMALL_BYTES and media_type != protocol.PARQUET:
            rows = read(body, media_type)
            if len(rows) <= _SMALL_ROWS:
                encoded = protocol.encode(model, rows)
                outputs = await self.batcher.outputs(model, encoded)
                return self._written(write, model, outputs, encoded.warnings)

        def answer() -> bytes:
            encoded = protocol.encode(model, read(body, media_type))
            outputs = model.outputs(encoded.numbers, encoded.codes)
            return self._written(write, model, outputs, encoded.warnings)

        return await asyncio.wrap_future(self.thread.submit(answer))

    def _written(
        self, write: Write, model: Predictor, outputs: np.ndarray, warnings: list[str]
    ) -> bytes:
        self.metrics.rows.inc(len(outputs))
        if warnings:
            self.metrics.warnings.inc(len(warnings))
        return write(model, outputs, warnings)


async def _body(request: Request) -> bytes:
    """Refuses one that is too long as soon as that is known, and holds no more of it."""
    parts, size = [], 0
    try:
        if int(request.headers.get("content-length", 0)) <= MOST_BYTES:
            async for part in request.stream():
                parts.append(part)
                if (size := size + len(part)) > MOST_BYTES:
                    break
            else:
                return b"".join(parts)
    except ClientDisconnect:
        raise Refusal(400, "The connection closed before the body ended.") from None
    raise Refusal(
        413, f"A body may hold {MOST_BYTES // 2**20} MiB. Send several, or use `sweep predict`."
    )
