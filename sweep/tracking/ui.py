"""Runs MLflow's UI as a process, with a link to a sweep's leaderboard."""

import subprocess
import sys
import time
import webbrowser
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import ClassVar
from urllib.parse import quote

from sweep.messages import InputError, SweepError, printable
from sweep.tracking import database
from sweep.tracking import store as stores
from sweep.tracking.child import start_child
from sweep.tracking.folder import SweepFolder
from sweep.tracking.links import leaderboard_page

PATIENCE = 180  # seconds for MLflow to start, on a busy machine


class Ui:
    """`url` is the link to the leaderboard."""

    _running: ClassVar[set["Ui"]] = set()  # a server outlives the variable that held it

    def __init__(
        self, folder: SweepFolder, port: int, attach_report: Callable[[], None], preparer: str
    ) -> None:
        """Reports and plots are made by a package above this one, so the caller supplies them.

        `attach_report` is for this sweep. `preparer` names a module that runs `prepare_store`.
        """
        self._folder, self._preparer_module = folder, preparer
        self._server: subprocess.Popen[str] | None = None
        self._preparer: subprocess.Popen[str] | None = None
        experiment_id, backend = _experiment_id(folder), _backend(folder)
        if backend.startswith(("http://", "https://")):
            self.url = f"{stores.without_credentials(backend)}/{leaderboard_page(experiment_id)}"
            return
        try:
            port = self._start(backend, port)
            _check_not_deleted(folder)
            try:
                attach_report()  # meanwhile, MLflow starts
            except SweepError as error:  # the UI is of use even without a report
                print(printable(error), file=sys.stderr)
            self._wait_for_answer(port)
            self._start_preparer(watch=True)  # only now, so that the link does not wait for it
        except BaseException:
            self.close()
            raise
        self.url = f"http://127.0.0.1:{port}/sweep/{quote(folder.name)}"

    def _start(self, backend: str, port: int) -> int:
        settings = {
            "port": port,
            "store": str(self._folder.store),
            "backend": backend,
            "server": stores.recorded_server(self._folder),
        }
        self._server = start_child("sweep.tracking.ui_server", settings)
        self._running.add(self)
        assert self._server.stdout
        answer = self._server.stdout.readline().strip()
        if not answer.isdecimal():
            raise InputError(
                f"Port {port} cannot be used: {answer}. Give another --port, or leave it out."
            )
        return int(answer)

    def _wait_for_answer(self, port: int) -> None:
        """The port is open already, so one request waits for as long as MLflow takes."""
        try:
            with closing(HTTPConnection("127.0.0.1", port, PATIENCE)) as connection:
                connection.request("GET", "/health")
                connection.getresponse().read()
        except (OSError, HTTPException) as error:
            raise SweepError(f"The MLflow UI did not start: {error}") from error

    def _start_preparer(self, watch: bool) -> "subprocess.Popen[str]":
        settings = {"folder": str(self._folder.path), "watch": watch}
        self._preparer = start_child(self._preparer_module, settings)
        return self._preparer

    @property
    def is_serving(self) -> bool:
        return self._server is not None and self._server.poll() is None

    def open(self) -> None:
        webbrowser.open(self.url)

    def wait(self) -> None:
        """Serve until Ctrl-C. On a team's server, prepare the store's sweeps and return."""
        if self._server is None:
            self._start_preparer(watch=False).wait()
        while self.is_serving:
            time.sleep(1)
        if self in self._running:
            raise SweepError("The MLflow UI stopped by itself. Start it again with `sweep ui`.")

    def close(self) -> None:
        self._running.discard(self)
        for process in filter(None, (self._preparer, self._server)):
            with process:  # closes its pipes, and waits for it
                process.kill()

    def __enter__(self) -> "Ui":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return self.url


def _backend(folder: SweepFolder) -> str:
    """Where the sweep's runs are: a team's server, a team's database, or the local store."""
    if server := stores.recorded_server(folder):
        return stores.tracking_uri(folder.store) or server
    return database.uri_of(stores.local_database(folder.store))


def _check_not_deleted(folder: SweepFolder) -> None:
    from sweep.tracking.experiment import is_deleted

    if is_deleted(folder):
        raise InputError(
            f'The experiment of "{folder.name}" was deleted in MLflow. '
            f"`{folder.resume_command}` restores it."
        )


def _experiment_id(folder: SweepFolder) -> str:
    """A sweep that has just started takes a few seconds to reach MLflow."""
    deadline = time.monotonic() + PATIENCE
    while not folder.experiment_id() and folder.is_running() and time.monotonic() < deadline:
        time.sleep(0.25)
    if not (experiment_id := folder.experiment_id()):
        raise SweepError(
            f'MLflow holds nothing of "{folder.name}" yet. `{folder.resume_command}` logs it, '
            f"and `sweep show {folder.name}` shows it now."
        )
    return experiment_id
