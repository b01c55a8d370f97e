"""Puts the report on a sweep's summary run, and plots and code on the runs that they are about."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run

from sweep.tracking import store
from sweep.tracking.links import REPORT
from sweep.tracking.runs import NOTE

PLOTS = "plots"  # the artifact folder of the winner's plots
CODE = "code"  # the artifact folder of the user's own source files
CURVES = "curves.png"  # among a complete trial's artifacts
_WITHDRAWN = """<!doctype html><title>Out of date</title><p style="font-family: sans-serif">
The sweep has gone on since this report was made. Reload the sweep's page for the present one,
which <code>sweep ui</code> attaches once the sweep has stopped.</p>"""


def has_report(client: MlflowClient, summary: Run) -> bool:
    return _has_artifact(client, summary, REPORT)


def _has_artifact(client: MlflowClient, run: Run, path: str) -> bool:
    files = store.files(client, run.info.artifact_uri).list_artifacts()
    return any(file.path == path for file in files)


def attach_sources(client: MlflowClient, run: Run, sources: dict[str, dict[str, str]]) -> None:
    """Unless the run has them. `sources` are those of `Standings`."""
    files = {
        path: text.encode()
        for role, texts in sources.items()
        for name, text in texts.items()
        # The names are read from the store, and none may lead out of the run's folder.
        if ".." not in Path(path := f"{CODE}/{role}/{name}").parts
    }
    if files and not _has_artifact(client, run, CODE):
        _upload(client, run, files)


def attach_report(client: MlflowClient, summary: Run, html: str) -> None:
    _upload(client, summary, {REPORT: html.encode()})


def withdraw_report(client: MlflowClient, summary: Run) -> None:
    """A bookmark, or a page that is open already, would still lead to the earlier winner."""
    attach_report(client, summary, _WITHDRAWN)


def attach_plots(client: MlflowClient, run: Run, plots: dict[str, bytes]) -> None:
    _attach_images(client, run, {f"{PLOTS}/{name}": png for name, png in plots.items()})


def attach_curves(client: MlflowClient, run: Run, png: bytes) -> None:
    _attach_images(client, run, {CURVES: png})


def runs_without_curves(client: MlflowClient, experiment_id: str) -> Iterator[Run]:
    """Among the complete ones."""
    token = None
    while True:
        page = client.search_runs([experiment_id], "tags.state = 'complete'", page_token=token)
        yield from (run for run in page if _image(run, CURVES) not in run.data.tags.get(NOTE, ""))
        if not (token := page.token):
            return


def _attach_images(client: MlflowClient, run: Run, images: dict[str, bytes]) -> None:
    """They are added to the run's description too, so that its first page shows them."""
    _upload(client, run, images)
    # Read afresh, since a user may have edited it while the images were drawn.
    note = client.get_run(run.info.run_id).data.tags.get(NOTE, "")
    missing = [_image(run, path) for path in images if _image(run, path) not in note]
    if missing:
        client.set_tag(run.info.run_id, NOTE, "\n\n".join([note, *missing]))


def _image(run: Run, path: str) -> str:
    return f"![{Path(path).stem}](get-artifact?run_uuid={run.info.run_id}&path={path})"


def _upload(client: MlflowClient, run: Run, files: dict[str, bytes]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for path, content in files.items():
            Path(scratch, path).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, path).write_bytes(content)
        store.files(client, run.info.artifact_uri).log_artifacts(scratch)
