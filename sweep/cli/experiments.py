"""`sweep rerun` and `sweep compare`."""

import json as jsonlib
import signal
from typing import Annotated

import typer

import sweep
from sweep.cli.options import Json, Name, Store, option
from sweep.cli.run import Cluster, Device, Jobs, Quiet


def rerun(
    name: Name,
    trial: Annotated[int | None, option("--trial", "N", "Else the best one.")] = None,
    seeds: Annotated[
        int, option("--seeds", "K", "Runs in all, each with a seed of its own; else 1.")
    ] = 1,
    jobs: Jobs = None,
    device: Device = "auto",
    cluster: Cluster = None,
    store: Store = None,
    quiet: Quiet = False,
    json: Json = False,
) -> None:
    """Train a trial again, and with other seeds, to tell luck from a gain."""
    given = {key: value for key, value in locals().items() if key != "json"}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    result = sweep.rerun(**given)
    print(jsonlib.dumps(result.to_dict()) if json else result)


def compare(
    names: Annotated[
        list[str], typer.Argument(metavar="NAME NAME...", help="As `sweep list` names them.")
    ],
    store: Store = None,
    json: Json = False,
) -> None:
    """Put sweeps side by side, and tell a difference from noise."""
    result = sweep.compare(names, store=store)
    print(jsonlib.dumps(result.to_dict()) if json else result)
