"""`sweep ui` and `sweep report`."""

import json as jsonlib
import signal
import sys
from typing import Annotated

import typer

import sweep
from sweep.cli.options import Json, NameOrLatest, Store, option


def ui(
    name: NameOrLatest = None,
    port: Annotated[int | None, option("--port", "P", "Else a free one.")] = None,
    no_browser: Annotated[bool, option("--no-browser", None, "Only print the link.")] = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Open a sweep's leaderboard in the MLflow UI."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` turns it off
    with sweep.ui(name, port=port, browser=False, store=store) as opened:
        print(jsonlib.dumps({"url": opened.url}) if json else opened.url, flush=True)
        if not no_browser:
            opened.open()
        if opened.is_serving:
            print("The MLflow UI runs until you press Ctrl-C.", file=sys.stderr)
        opened.wait()


def report(
    name: NameOrLatest = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Else NAME-report.html.")
    ] = None,
    store: Store = None,
    json: Json = False,
) -> None:
    """Write a sweep's report: one HTML file that works offline."""
    path = str(sweep.report(name, output=output, store=store))
    print(jsonlib.dumps({"path": path}) if json else path)
