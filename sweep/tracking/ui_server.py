"""MLflow's own web app, unchanged, with one page beside it that opens a sweep's leaderboard.

`sweep ui` runs this as a process. It reads its settings from a line of standard input, prints its
port or why it has none, and ends when its input closes, so it cannot outlive its parent.
"""

import json
import os
import socket
import sys
import threading
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.responses import HTMLResponse, PlainTextResponse, Response
from jinja2.utils import htmlsafe_json_dumps

from sweep.tracking import locations, view
from sweep.tracking.folder import SweepFolder

_REDIRECT = """<!doctype html><title>sweep</title><script>
for (const [key, value] of Object.entries(%s)) localStorage.setItem(key, value);
location.replace(%s);
</script>"""


def create_app(root: Path, backend: str) -> FastAPI:
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    from mlflow.server import constants

    os.environ["MLFLOW_TRACKING_URI"] = backend
    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = backend
    os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = backend
    os.environ["MLFLOW_REGISTRY_URI"] = backend
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = locations.artifact_root(root).as_uri()
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    from mlflow.server.fastapi_app import create_fastapi_app

    app = create_fastapi_app()

    @app.get("/sweep/{name}")
    def open_leaderboard(name: str) -> Response:
        """A link to a saved view is lost on Reload and Back; the browser's own view is not."""
        folder = next((each for each in SweepFolder.all(root) if each.name == name), None)
        if not folder or not (experiment_id := folder.experiment_id()):
            return PlainTextResponse("No such sweep in this store. `sweep list` names them.", 404)
        kept = view.browser_storage(folder.record(), experiment_id)
        page = f"/{view.runs_page(experiment_id)}"
        return HTMLResponse(_REDIRECT % (htmlsafe_json_dumps(kept), htmlsafe_json_dumps(page)))

    app.router.routes.insert(0, app.router.routes.pop())  # ahead of MLflow's catch-all
    return app


def _end_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        listener = socket.create_server(("127.0.0.1", settings["port"]))
    except OSError as error:
        print(os.strerror(error.errno or 0), flush=True)
        os._exit(1)
    print(listener.getsockname()[1], flush=True)  # requests wait in the backlog until it serves
    app = create_app(Path(settings["store"]), settings["backend"])
    uvicorn.Server(uvicorn.Config(app, log_level="critical", lifespan="off")).run([listener])


if __name__ == "__main__":
    main()
