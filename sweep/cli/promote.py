"""`sweep promote` and `sweep rollback`."""

import json as jsonlib
import shlex
from typing import TYPE_CHECKING, Annotated

import typer

import sweep
from sweep.cli.options import Json, Name, Store, Threshold, option

if TYPE_CHECKING:
    from sweep.promotion.promote import Promotion


def promote(
    name: Name,
    trial: Annotated[
        str | None, option("--trial", "N|best", "One trial, instead of the winner.")
    ] = None,
    as_: Annotated[
        str | None, option("--as", "MODEL", "The model's name; else <file>-<target>.")
    ] = None,
    threshold: Threshold = None,
    test: Annotated[
        str | None, option("--test", "FILE", "Compare with the champion on these rows.")
    ] = None,
    force: Annotated[
        bool, option("--force", None, "Replace the champion even if this is worse or differs.")
    ] = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Register a sweep's winner and make it the champion."""
    move = sweep.promote(
        name, trial=trial, as_=as_, threshold=threshold, test=test, force=force, store=store
    )
    _print(move, json)
    if not json:
        where = f" --store {shlex.quote(store)}" if store else ""
        print(f"\nNext:\n  sweep predict {move.model} FILE -o predictions.csv{where}")
        print(f"  sweep serve {move.model}{where}")
        if move.previous not in (None, move.version):
            print(f"  sweep rollback {move.model}{where}")


def rollback(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A promoted model's name.")],
    store: Store = None,
    json: Json = False,
) -> None:
    """Give @champion back to the version that had it before."""
    _print(sweep.rollback(model, store=store), json)


def _print(move: "Promotion", json: bool) -> None:
    if json:
        print(jsonlib.dumps(move.to_dict()))
        return
    origin = f" ({move.run} of {move.sweep})" if move.sweep else ""
    stays = move.previous == move.version
    before = f", in place of version {move.previous}" if move.previous and not stays else ""
    verb = "is already" if stays else "is now"
    print(f"{move.model}@champion {verb} version {move.version}{origin}{before}.")
    if move.comparison and not move.comparison.worse:
        print(f"It scores {move.comparison}.")
    for note in move.notes:
        print(note)
