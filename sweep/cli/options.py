"""Options that several commands share."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

from sweep.cli.inspect import inspect


def option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


Store = Annotated[str | None, option("--store", "DIR", "The store; else $SWEEP_STORE or ./mlruns.")]
Json = Annotated[bool, option("--json", None, "Print one JSON object.")]
Threshold = Annotated[
    str | None,
    option(
        "--threshold", "CUT", "When to flag the positive class: 0.3, recall=0.8, precision=0.5."
    ),
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="A sweep, as `sweep list` names it.")]
NameOrLatest = Annotated[
    str | None, typer.Argument(metavar="[NAME]", help="A sweep; else the latest.")
]


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command's `**reading` the options that `sweep inspect` has."""
    declared = {k: p for k, p in signature(command).parameters.items() if p.kind != p.VAR_KEYWORD}
    more = [
        parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for name, parameter in signature(inspect).parameters.items()
        if name not in declared
    ]
    command.__signature__ = signature(command).replace(parameters=[*declared.values(), *more])  # type: ignore[attr-defined]
    return command
