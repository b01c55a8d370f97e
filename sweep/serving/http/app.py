"""The HTTP API."""

import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import torch
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, RedirectResponse, Response
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp, Receive, Scope, Send

from sweep.serving.http import openapi
from sweep.serving.http.access import Access
from sweep.serving.http.follower import Follower
from sweep.serving.http.scoring import PATHS, Scoring


def create_app(follower: Follower, token: str | None) -> ASGIApp:
    scoring = Scoring(follower)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        n_threads, interval = torch.get_num_threads(), sys.getswitchinterval()
        torch.set_num_threads(1)  # more cores are for more workers
        # Each torch call frees the GIL, and beside a large request would wait 5 ms to get it back.
        sys.setswitchinterval(0.0005)
        stopped = threading.Event()
        threading.Thread(target=follower.follow, args=[stopped], daemon=True).start()
        with scoring.thread:
            yield
        stopped.set()
        torch.set_num_threads(n_threads)
        sys.setswitchinterval(interval)

    app = FastAPIOffline(  # /docs loads nothing from other hosts
        title="sweep",
        redoc_url=None,
        lifespan=lifespan,
        swagger_ui_parameters={"tryItOutEnabled": True, "defaultModelsExpandDepth": 2},
    )
    app.openapi = lambda: openapi.document(follower.model, bool(token))  # type: ignore[method-assign]

    @app.api_route("/health", methods=["GET", "HEAD"])
    @app.api_route("/ping", methods=["GET", "HEAD"])
    async def health(request: Request) -> Response:
        model = follower.model
        about = {"model": model.name, "version": model.version, "problem": follower.problem}
        return JSONResponse({"status": "ok"} | (about if request.scope["allowed"] else {}))

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(scoring.metrics.text(follower), media_type="text/plain; version=0.0.4")

    @app.get("/")
    async def home() -> Response:
        return RedirectResponse("docs")

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        scores = scope["type"] == "http" and scope["path"] in PATHS
        await (scoring if scores else app)(scope, receive, send)

    return Access(route, token)
