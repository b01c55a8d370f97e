"""Serve a model over HTTP, in this process or in several."""

import json
import logging
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from sweep.api import models
from sweep.api.options import check_whole
from sweep.model.errors import InputError, SweepError
from sweep.serving.access import token_for
from sweep.tracking.folder import store_path
from sweep.tracking.registry import Registry

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from sweep.api.promotion import Promotion
    from sweep.serving.follower import Follower

_SETTINGS = "SWEEP_WORKER_SETTINGS"  # how a worker process learns what to serve
_GRACE_SECONDS = 30  # that requests in flight get after SIGTERM
_BACKLOG = 2048


class Server:
    """A running server. `stop`, or the end of a `with` block, finishes the requests in flight."""

    def __init__(self, url: str, run: Callable[[], None], ask_to_stop: Callable[[], None]) -> None:
        self.url, self._ask_to_stop = url, ask_to_stop
        self._ended, self._stopping = threading.Event(), False

        def work() -> None:
            try:
                run()
            finally:
                self._ended.set()

        threading.Thread(target=work, name="server", daemon=True).start()

    def stop(self) -> None:
        self._signal()
        self._ended.wait()

    def wait(self) -> None:
        """Until Ctrl-C or SIGTERM."""
        is_main = threading.current_thread() is threading.main_thread()
        before = signal.signal(signal.SIGTERM, self._signal) if is_main else None
        try:
            while not self._ended.wait(0.2):
                pass
            if not self._stopping:
                raise SweepError("The server stopped by itself. Its log, above, says why.")
        finally:
            self.stop()
            if is_main:
                signal.signal(signal.SIGTERM, before)

    def _signal(self, *_: object) -> None:
        self._stopping = True
        self._ask_to_stop()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def serve(
    model: "str | Path | Promotion",
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    store: str | Path | None = None,
    wait: bool = True,
) -> Server:
    """Serve `model` until Ctrl-C or SIGTERM, following its alias. `wait=False` returns at once."""
    check_whole("port", port, 0, 65535)
    check_whole("workers", workers, 1, 256)
    token, root = token_for(host), store_path(store)
    name = model if isinstance(model, str | Path) else model.model
    name = folder.resolve() if (folder := models.exported(name, root)) else name
    listener = _bind(host, port)
    try:
        follower = _follower(name, root)
    except BaseException:
        listener.close()
        raise
    port = listener.getsockname()[1]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    if workers == 1:
        server = Server(url, *_in_this_process(follower, token, listener))
    else:
        listener.close()
        server = Server(url, *_in_workers([str(name), str(root), host], host, port, workers))
    print(f"Serving {follower.model.title} on {url}; try it at {url}/docs", flush=True)
    del follower
    if wait:
        server.wait()
    return server


def worker_app() -> "ASGIApp":
    """What Uvicorn runs in each of several worker processes."""
    name, store, host = json.loads(os.environ[_SETTINGS])
    return _app(_follower(name, Path(store)), token_for(host))


def _bind(host: str, port: int) -> socket.socket:
    """Before the model loads, so that a port in use is reported at once."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Change --port or --host."
        ) from None
    return listener


def _follower(name: str | Path, store: Path) -> "Follower":
    from sweep.serving.follower import Follower

    if models.exported(name, store):
        return Follower(lambda: name, models.load)
    registry = Registry(store)
    return Follower(lambda: registry.find(str(name)), registry.load)


def _app(follower: "Follower", token: str | None) -> "ASGIApp":
    from sweep.serving.app import create_app
    from sweep.serving.follower import log

    if not log.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        log.propagate = False
    return create_app(follower, token)


Control = tuple[Callable[[], None], Callable[[], None]]  # runs the server; asks it to stop


def _in_this_process(follower: "Follower", token: str | None, listener: socket.socket) -> Control:
    import uvicorn

    config = uvicorn.Config(
        _app(follower, token),
        log_config=None,  # Uvicorn's own would close the handlers of the caller's logging
        proxy_headers=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
        backlog=_BACKLOG,
    )
    server = uvicorn.Server(config)
    listener.listen(_BACKLOG)  # requests wait here until the thread takes them
    return lambda: server.run([listener]), lambda: setattr(server, "should_exit", True)


def _in_workers(settings: list[str], host: str, port: int, workers: int) -> Control:
    """Under Uvicorn's own command, since its workers would run a caller's script again."""
    from sweep.serving.metrics import SHARED_FOLDER

    shared = tempfile.TemporaryDirectory()
    options = f"""--factory --port {port} --workers {workers} --log-level warning --no-access-log
        --no-proxy-headers --timeout-graceful-shutdown {_GRACE_SECONDS}
        --timeout-worker-healthcheck 120"""
    # Python and Uvicorn would each import from the current folder, where a sweep.py may lie.
    command = [sys.executable, "-P", "-m", "uvicorn", f"{__name__}:worker_app", "--host", host]
    command += ["--app-dir", str(Path(__file__).parents[2])]
    process = subprocess.Popen(
        [*command, *options.split()],
        env=os.environ | {_SETTINGS: json.dumps(settings), SHARED_FOLDER: shared.name},
    )
    try:
        while process.poll() is None and not _is_listening(host, port):
            time.sleep(0.1)
    except KeyboardInterrupt:
        process.terminate()
        raise

    def run() -> None:
        with shared:
            process.wait()

    return run, process.terminate


def _is_listening(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=1).close()
    except OSError:
        return False
    return True
