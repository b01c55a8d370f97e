"""`sweep show` and `sweep list`."""

import json as jsonlib
from typing import TYPE_CHECKING, Annotated

import sweep
from sweep.cli.options import Json, NameOrLatest, Store, option

if TYPE_CHECKING:
    from sweep.api.result import SweepResult


def show(
    name: NameOrLatest = None,
    trial: Annotated[int | None, option("--trial", "N", "One trial, with its loss curve.")] = None,
    store: Store = None,
    json: Json = False,
) -> None:
    """Show a sweep's leaderboard, or one trial."""
    result = sweep.show(name, store=store)
    if trial is None:
        print_result(result, json, store)
    elif json:
        print(result.trial(trial).model_dump_json())
    else:
        from sweep.cli.trial import print_trial

        print_trial(result, result.trial(trial))


def print_result(result: "SweepResult", json: bool, store: str | None) -> None:
    if json:
        print(jsonlib.dumps(result.to_dict()))
    else:
        from sweep.cli.leaderboard import print_leaderboard

        print_leaderboard(result, store)


def list_all(store: Store = None, json: Json = False) -> None:
    """List the sweeps and the promoted models."""
    listing = sweep.list(store=store)
    if json:
        print(jsonlib.dumps(listing.to_dict()))
    else:
        from sweep.cli.leaderboard import print_listing

        print_listing(listing)
    if listing.problems:
        raise sweep.SweepError("\n".join(listing.problems))
