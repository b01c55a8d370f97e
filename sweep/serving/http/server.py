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

from sweep.messages import InputError, SweepError
from sweep.serving.http.access import token_for

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from sweep.serving.http.follower import Follower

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


def start(
    model: list[str],
    follow: Callable[..., "Follower"],
    factory: str,
    host: str,
    port: int,
    workers: int,
) -> Server:
    """Serves what `follow(*model)` gives. Several workers each call `factory`, a `module:name`."""
    token = token_for(host)
    listener = _bind(host, port)
    try:
        follower = follow(*model)
    except BaseException:
        listener.close()
        raise
    port = listener.getsockname()[1]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    if workers == 1:
        server = Server(url, *_in_this_process(follower, token, listener))
    else:
        listener.close()
        server = Server(url, *_in_workers(factory, [host, *model], host, port, workers))
    print(f"Serving {follower.model.title} on {url}; try it at {url}/docs", flush=True)
    return server


def app_for_worker(follow: Callable[..., "Follower"]) -> "ASGIApp":
    """What a `factory` returns, in a process that `start` began."""
    host, *model = json.loads(os.environ[_SETTINGS])
    return _app(follow(*model), token_for(host))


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


def _app(follower: "Follower", token: str | None) -> "ASGIApp":
    from sweep.serving.http.app import create_app
    from sweep.serving.http.follower import log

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


def _in_workers(factory: str, settings: list[str], host: str, port: int, workers: int) -> Control:
    """Under Uvicorn's own command, since its workers would run a caller's script again."""
    from sweep.serving.http.metrics import SHARED_FOLDER

    shared = tempfile.TemporaryDirectory()
    options = f"""--factory --port {port} --workers {workers} --log-level warning --no-access-log
        --no-proxy-headers --timeout-graceful-shutdown {_GRACE_SECONDS}
        --timeout-worker-healthcheck 120"""
    # Python and Uvicorn would each import from the current folder, where a sweep.py may lie.
    command = [sys.executable, "-P", "-m", "uvicorn", factory, "--host", host]
    command += ["--app-dir", str(Path(__file__).parents[3])]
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
