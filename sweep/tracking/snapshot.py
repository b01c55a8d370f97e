"""A private copy of a read-only store's database, such as one mounted into a container.

The original cannot serve: SQLite needs to write beside a database in WAL mode even to read it,
and the paths inside are those of the machine that wrote it.
"""

import atexit
import shutil
import tempfile
import threading
import time
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from sweep.messages import SweepError
from sweep.tracking import database, locations, schema

_TRIES = 20  # to copy a database that its owner keeps writing to
_REST = 10  # copying takes at most one part in this many of a server's time
_lock = threading.Lock()


def up_to_date(store: Path) -> Path:
    """The copy's path, which stays the same when the copy is refreshed."""
    with _lock, database.explaining_errors(store):
        snapshot = _snapshot_of(store)
        snapshot.refresh()
        return snapshot.path


class _Snapshot:
    def __init__(self, store: Path) -> None:
        folder = Path(tempfile.mkdtemp(prefix="sweep-store-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        self.store, self.path = store, database.path_in(folder)
        original = database.path_in(store)
        self.originals = [Path(f"{original}{ending}") for ending in ("", "-wal", "-journal")]
        self.copied_state: list[tuple[int, int]] = []
        self.rest_until = 0.0

    def refresh(self) -> None:
        started = time.monotonic()
        if started < self.rest_until or self._state() == self.copied_state:
            return
        with tempfile.TemporaryDirectory(dir=self.path.parent) as scratch:
            state, draft = self._copy_to(Path(scratch)), database.path_in(Path(scratch))
            schema.upgrade(draft)
            with (
                closing(database.connection(draft)) as source,
                closing(database.connection(self.path)) as target,
            ):
                locations.relocate(source, self.store)
                source.backup(target)  # unlike a rename, this reaches MLflow's open connections
        if self.copied_state:  # the first copy's time may be that of importing MLflow
            self.rest_until = started + _REST * (time.monotonic() - started)
        self.copied_state = state

    def _copy_to(self, folder: Path) -> list[tuple[int, int]]:
        """Gives the state of the files that were copied."""
        for _ in range(_TRIES):
            state = self._state()
            for original in self.originals:
                (folder / original.name).unlink(missing_ok=True)
                with suppress(FileNotFoundError):
                    shutil.copyfile(original, folder / original.name)
            # The log may grow meanwhile, since SQLite ignores an unfinished end of it.
            if self._state()[0] == state[0]:
                return state
        raise SweepError(f"{self.originals[0]} changes too fast to be copied. Try again.")

    def _state(self) -> list[tuple[int, int]]:
        """When each file that exists was changed, and its size."""
        state = []
        for original in self.originals:
            with suppress(FileNotFoundError):
                facts = original.stat()
                state.append((facts.st_mtime_ns, facts.st_size))
        return state


_snapshot_of = cache(_Snapshot)
