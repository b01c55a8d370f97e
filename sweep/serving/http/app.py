"""The HTTP API."""

import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import torch
from fastapi import FastAPI, Request
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp, Receive, Scope, Send

from sweep.serving.http import openapi
from sweep.serving.http.access import Access
from sweep.serving.http.follower import Follower
from sweep.serving.http.scoring import PATHS, Scoring

_STATIC = "static-offline-docs"
# A tight list of columns, and no choice among one server, keep the requests near the top.
_DOCS_STYLE = b"""<style>
.swagger-ui .info { margin: 20px 0 }
.swagger-ui .info ul { columns: 2 480px }
.swagger-ui .info li { break-inside: avoid; line-height: 24px }
.swagger-ui .info li code { padding: 0 4px }
.swagger-ui .schemes-server-container,
.swagger-ui .scheme-container:not(:has(.auth-wrapper)) { display: none !important }
</style>"""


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

    # It serves Swagger's files, so that /docs loads nothing from other hosts.
    app = FastAPIOffline(docs_url=None, redoc_url=None, static_url=f"/{_STATIC}", lifespan=lifespan)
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

    @app.get("/docs")
    async def docs() -> Response:
        """Its addresses are relative, since a proxy may serve it by HTTPS or under a prefix."""
        page = get_swagger_ui_html(
            title="sweep",
            openapi_url="openapi.json",
            swagger_js_url=f"{_STATIC}/swagger-ui-bundle.js",
            swagger_css_url=f"{_STATIC}/swagger-ui.css",
            swagger_favicon_url=f"{_STATIC}/favicon.png",
            swagger_ui_parameters={"tryItOutEnabled": True, "defaultModelsExpandDepth": 3},
        )
        return HTMLResponse(bytes(page.body).replace(b"</head>", _DOCS_STYLE + b"</head>"))

    @app.get("/docs/")
    async def docs_with_slash() -> Response:
        return RedirectResponse("../docs")  # FastAPI's own redirect would lose that prefix

    @app.get("/")
    async def home() -> Response:
        return RedirectResponse("docs")

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        scores = scope["type"] == "http" and scope["path"] in PATHS
        await (scoring if scores else app)(scope, receive, send)

    return Access(route, token)
