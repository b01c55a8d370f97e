"""MLflow's own web app, with a page that opens a sweep, `ui_views.js` and `ui_style.css`.

`sweep ui` runs this as a child process, which prints its port or why it has none.
"""

import os
import socket
import warnings
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import APIRouter, FastAPI
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from jinja2.utils import htmlsafe_json_dumps

from sweep.messages import SweepError
from sweep.tracking import links, locations, view
from sweep.tracking.child import settings_from_parent
from sweep.tracking.folder import SweepFolder
from sweep.tracking.standings import Standings
from sweep.tracking.store import recorded_server

# Without the record of its last fetch, ui_views.js stores the sweep's whole view again.
_REDIRECT = """<!doctype html><title>sweep</title><script>
for (const [key, value] of Object.entries(%s)) localStorage.setItem(key, value);
localStorage.removeItem(%s);
location.replace(%s);
</script>"""
_BROWSER_SETTINGS = {
    "mlflow.workflowType_v1": '"machine_learning"',
    "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": "true",
    "mlflow.assistant.panelOpen_v1": "false",  # it would cover the last columns
    "_mlflow_model_registry_promo_modal_dismissed_v1": "true",  # it would cover the models
}


def create_app(root: Path, backend: str, server: str | None) -> FastAPI:
    """`server` is what a sweep's record calls `backend`: None for the local store."""
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    warnings.filterwarnings("ignore", module="mlflow")  # of what it imports, which no user can mend
    from mlflow.server import constants

    os.environ["MLFLOW_TRACKING_URI"] = backend
    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = backend
    os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = backend
    os.environ["MLFLOW_REGISTRY_URI"] = backend
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = locations.artifact_root(root).as_uri()
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    from mlflow.server import app as flask_app
    from mlflow.server.fastapi_app import create_fastapi_app

    app = create_fastapi_app()
    ours = _our_pages(root, server, Path(str(flask_app.static_folder), "index.html"))
    app.router.routes[:0] = ours.routes  # ahead of MLflow's catch-all
    return app


def _our_pages(root: Path, server: str | None, mlflows_page: Path) -> APIRouter:
    router = APIRouter()

    @router.get("/")
    def home() -> Response:
        script = Path(__file__).with_name("ui_views.js").read_text("utf-8")
        style = Path(__file__).with_name("ui_style.css").read_text("utf-8")
        added = f"<script>{script}</script><style>{style}</style>"
        page = mlflows_page.read_text("utf-8")
        return HTMLResponse(page.replace("</head>", f"{added}</head>", 1))

    @router.get("/sweep/{name}")
    def open_leaderboard(name: str) -> Response:
        """A link to a saved view is lost on Reload and Back; the browser's own view is not."""
        folder = SweepFolder(root / "sweeps" / name)
        if not folder.exists() or not (experiment_id := folder.experiment_id()):
            return PlainTextResponse("No such sweep in this store. `sweep list` names them.", 404)
        page = f"/{links.runs_page(experiment_id)}"
        values = (_BROWSER_SETTINGS, f"sweep.view.{experiment_id}", page)
        return HTMLResponse(_REDIRECT % tuple(map(htmlsafe_json_dumps, values)))

    @router.get("/sweep-views/{experiment_id}")
    def view_of(experiment_id: str) -> Response:
        for folder in SweepFolder.all(root):
            with suppress(SweepError):
                if folder.experiment_id() == experiment_id and recorded_server(folder) == server:
                    return JSONResponse(_view(folder))
        return Response(status_code=204)

    return router


def _view(folder: SweepFolder) -> dict[str, object]:
    record, charted, trials = folder.record(), [], []
    with suppress(SweepError):  # MLflow still has the runs of a sweep whose files are damaged
        sweep = Standings(folder)
        charted, trials = view.charted_runs(sweep), sweep.ranked
    return {"sweepId": record.id, "state": view.view_state(record, charted, trials)}


def main() -> None:
    settings = settings_from_parent()
    try:
        listener = socket.create_server(("127.0.0.1", settings["port"]))
    except OSError as error:
        print(os.strerror(error.errno or 0), flush=True)
        os._exit(1)
    print(listener.getsockname()[1], flush=True)  # requests wait in the backlog until it serves
    app = create_app(Path(settings["store"]), settings["backend"], settings["server"])
    uvicorn.Server(uvicorn.Config(app, log_level="critical", lifespan="off")).run([listener])


if __name__ == "__main__":
    main()
