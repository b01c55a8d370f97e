"""Tells an outage, which waiting may cure, from a refusal, which it cannot."""

import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sweep.messages import InputError, SweepError
from sweep.tracking import store as stores
from sweep.tracking.disk import cannot_write, is_disk_fault

# By name, since they belong to libraries that only some set-ups have: requests, urllib3, database
# drivers and the clients of object stores.
_OUTAGE_NAMES = re.compile(r"Connection|Timeout|Retry|ChunkedEncoding|OperationalError")
_WRONG_LOGIN = re.compile(r"authentication failed|access denied for user", re.I)
_LOGIN_FIX = (
    "Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
)
_FIXES = {401: _LOGIN_FIX, 403: f"Ask the server's owner for permission. {_LOGIN_FIX}"}


@contextmanager
def failing_plainly(store: Path, server: str | None) -> Iterator[None]:
    """Turns MLflow's errors, and those of the libraries under it, into ours."""
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    try:
        yield
    except (MlflowException, SQLAlchemyError, OSError, ImportError) as error:
        raise explained(error, store, server) from None


def is_outage(error: BaseException) -> bool:
    causes = list(_causes(error))
    if any(isinstance(cause, ImportError | ssl.SSLCertVerificationError) for cause in causes):
        return False
    if status := _status(error):
        return status >= 500 or status in (408, 429)
    return not _WRONG_LOGIN.search(str(error)) and any(
        isinstance(cause, ConnectionError | TimeoutError | socket.gaierror)
        or _OUTAGE_NAMES.search(type(cause).__name__)
        or is_disk_fault(cause)
        for cause in causes
    )


def explained(error: BaseException, store: Path, server: str | None) -> SweepError:
    """The error to end a command with. `server` is None for the local store."""
    if isinstance(error, SweepError):
        return error
    if server is None and any(map(is_disk_fault, _causes(error))):
        return cannot_write(store, reason(error))
    for cause in _causes(error):
        if isinstance(cause, ImportError) and server:
            package = (cause.name or "that package").partition(".")[0]
            return InputError(
                f"MLflow needs another package to use {server} and its files: {reason(cause)}. "
                f"Install {package}."
            )
    if (status := _status(error)) in _FIXES:
        return InputError(f"{server} refused with {status}: {reason(error)}. {_FIXES[status]}")
    return SweepError(f"MLflow at {server or store} failed: {reason(error)}.")


def reason(error: BaseException) -> str:
    """The innermost cause, which is the one that people can act on."""
    *_, innermost = _causes(error)
    # A refusal's own text has the server's words, and what lies under it is only how it was read.
    shown = error if getattr(error, "error_code", None) and _status(error) else innermost
    text = stores.without_secrets(str(shown) or type(shown).__name__)
    return text.splitlines()[0][:300].rstrip(".")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _status(error: BaseException) -> int | None:
    """The HTTP status that a server answered with, if one did."""
    for cause in _causes(error):
        if status := getattr(getattr(cause, "response", None), "status_code", None):
            return int(status)
        if found := re.search(r"failed with error code (\d{3}) != ", str(cause)):
            return int(found[1])
        if type(cause).__name__ == "RestException":
            return int(cause.get_http_status_code())  # type: ignore[attr-defined]
    return None
