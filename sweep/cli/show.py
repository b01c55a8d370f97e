"""`sweep show` and `sweep list`."""

import json as jsonlib
from typing import TYPE_CHECKING

import sweep
from sweep.cli.options import Json, NameOrLatest, Store

if TYPE_CHECKING:
    from sweep.api.result import SweepResult


def show(name: NameOrLatest = None, store: Store = None, json: Json = False) -> None:
    """Show a sweep's leaderboard."""
    print_result(sweep.show(name, store=store), json, store)


def print_result(result: "SweepResult", json: bool, store: str | None) -> None:
    if json:
        print(jsonlib.dumps(result.to_dict()))
    else:
        from sweep.cli.leaderboard import print_leaderboard

        print_leaderboard(result, store)


def list_all(store: Store = None, json: Json = False) -> None:
    """List the sweeps."""
    from sweep.api.result import SweepResult
    from sweep.tracking.folder import SweepFolder, store_path

    results = [SweepResult(folder) for folder in SweepFolder.all(store_path(store))]
    if json:
        print(jsonlib.dumps({"sweeps": [{"name": r.name, "state": r.state} for r in results]}))
    else:
        for result in results:
            print(result.name, result.state)
