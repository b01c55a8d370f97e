"""Writes files so that a crash cannot tear them, and names a disk's faults."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse
from pathlib import Path

from sweep.messages import SweepError
from sweep.tracking.scratch import is_scratch

_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS, errno.EACCES)
_SQLITE_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")


def write_whole(path: Path, content: bytes) -> None:
    """A reader, even after a power cut, finds the old content or the new."""
    draft = path.with_name(f".{path.name}.part")
    try:
        draft.write_bytes(content)
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def flush(*paths: Path) -> None:
    """Returns once the files are on the disk itself. No scratch file need outlast a crash."""
    for path in filterfalse(is_scratch, paths):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def is_disk_fault(error: BaseException) -> bool:
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorname", "").startswith(_SQLITE_ERRORS)
    return isinstance(error, OSError) and error.errno in _ERRNOS


def cannot_write(store: Path, reason: str) -> SweepError:
    """NumPy and SQLite report a full disk in ways that cannot be told from other faults."""
    return SweepError(
        f"Cannot write to {store} ({reason}). If the disk is full, free some space. "
        "Else check that the folder may be written to."
    )


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise cannot_write(place, error.strerror or str(error)) from error
