"""Look at stored sweeps: list them, show one, open MLflow's UI, or write a report."""

from pathlib import Path
from typing import TYPE_CHECKING

from sweep.api.options import check_whole
from sweep.api.result import SweepResult
from sweep.tracking.folder import SweepFolder, store_path

if TYPE_CHECKING:
    from sweep.tracking.listing import Listing
    from sweep.tracking.ui import Ui


def show(name: str | None = None, *, store: str | Path | None = None) -> SweepResult:
    """A stored sweep; by default the latest."""
    return SweepResult(SweepFolder.find(store_path(store), name))


def list(*, store: str | Path | None = None) -> "Listing":
    """The sweeps of a store, and each model's champion."""
    from sweep.tracking.listing import list_store

    return list_store(store_path(store))


def ui(
    name: str | None = None,
    *,
    port: int | None = None,
    browser: bool = True,
    store: str | Path | None = None,
) -> "Ui":
    """Start the MLflow UI on a sweep, by default the latest, and return once it answers.

    It runs until `close()`, or until Python ends, and meanwhile prepares the store's other sweeps.
    A sweep on a team's server needs none started.
    """
    from sweep.tracking.ui import Ui

    check_whole("port", port, 0, 65_535)
    folder = SweepFolder.find(store_path(store), name)

    def attach_report() -> None:
        from sweep.reporting.publish import attach_missing_report

        attach_missing_report(folder)

    opened = Ui(folder, port or 0, attach_report, preparer="sweep.reporting.publish")
    if browser:
        opened.open()
    return opened


def report(
    name: str | None = None, *, output: str | Path | None = None, store: str | Path | None = None
) -> Path:
    """Write a sweep's report, by default the latest's, to `output` or `<name>-report.html`."""

    from sweep.reporting.publish import write_report

    return write_report(SweepFolder.find(store_path(store), name), output)
