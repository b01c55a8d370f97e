"""A sweep's result, and the list of sweeps, in the terminal, within 80 columns."""

import shlex
import time
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Column, Table

from sweep.api.result import SweepResult
from sweep.messages import printable, quoted
from sweep.model.metrics import name_with_class
from sweep.reporting import board
from sweep.tracking.records import CutRecord
from sweep.tracking.text import number

if TYPE_CHECKING:
    from sweep.tracking.listing import Listing

AGES = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def plain_console() -> Console:
    """Users' text is never taken for markup."""
    return Console(markup=False, emoji=False, highlight=False)


def grid(*columns: Column) -> Table:
    return Table(*columns, box=None, pad_edge=False, padding=(0, 0, 0, 2))


def figures(header: str) -> Column:
    short = header.replace("balanced_accuracy", "bal_acc").replace("average_precision", "avg_prec")
    return Column(short, justify="right", no_wrap=True)


def print_leaderboard(result: SweepResult, store: str | None) -> None:
    console = plain_console()
    console.print(f"\n{result.name}: {board.title(result)}\n", style="bold")
    if result.trials:
        console.print(_board(result), "")
    for line in board.verdict_lines(result):
        console.print(printable(line))
    if result.outcome and result.outcome.cuts:
        flagged = quoted(result.record.positive_name)
        console.print(f"\nFlagging {flagged} from other cuts, on the {result.scored_part} rows:")
        console.print(_cuts(result.outcome.cuts))
    steps = {"resume": "finish it"} if result.state == "interrupted" else {}
    steps |= {"ui": "browse the runs", "report": "one HTML file to send"}
    steps |= {"promote": "make the winner the model to serve"} if result.winner else {}
    where = f" --store {shlex.quote(store)}" if store else ""
    lines = {f"  sweep {verb} {result.name}{where}": purpose for verb, purpose in steps.items()}
    if result.outcome and (threshold := result.outcome.better_threshold):
        lines[f"  sweep promote {result.name} --threshold {threshold}{where}"] = "with a better cut"
    width = max(map(len, lines))
    has_room = width + 4 + max(map(len, lines.values())) <= console.width
    console.print("\nNext:")
    for command, purpose in lines.items():  # a command is never wrapped, so that it can be pasted
        line = f"{command:{width}}  # {purpose}" if has_room else command
        console.print(printable(line), soft_wrap=True)


def _board(result: SweepResult) -> Table:
    table = grid(
        Column("run", no_wrap=True),
        *(figures(f"{part}\n{name}") for part, name in board.score_columns(result)),
        Column("widths", overflow="fold"),
        Column("optim", no_wrap=True),
        figures("lr"),
        figures("epochs"),
    )
    for row in board.rows(result):
        complete = row.state == "complete"
        table.add_row(
            row.name,
            *(row.scores if complete else [row.state, *[""] * (len(row.scores) - 1)]),
            *(row.widths, row.optimizer, row.lr, row.epochs),
            style="bold green" if row.is_winner else None if complete else "dim",
        )
    return table


def _cuts(cuts: list[CutRecord]) -> Table:
    name, *others = board.CUT_COLUMNS
    table = grid(Column(name), *map(figures, others))
    for cut in cuts:
        table.add_row(*board.cut_cells(cut), style="bold green" if cut.is_own else None)
    return table


def print_listing(listing: "Listing") -> None:
    console = plain_console()
    if not listing.sweeps and not listing.problems:
        console.print("No sweeps yet. Start one with `sweep run DATA --target COL`.")
    if listing.sweeps:
        table = grid(
            Column("sweep", overflow="fold"),
            Column("state", no_wrap=True),
            figures("trials"),
            Column("best val score"),
            figures("age"),
        )
        for each in listing.sweeps:
            metric = name_with_class(each.metric, each.positive)
            score = "-" if each.best is None else f"{metric} {number(each.best)}"
            score += "" if each.has_validation else " (train)"
            trials = "-" if each.problem else f"{each.trials:,}"
            table.add_row(printable(each.name), each.state, trials, score, _age(each.created))
        console.print(table)
    if listing.models:
        table = grid(*(Column(name, overflow="fold") for name in ("model", "champion", "from")))
        for model in listing.models:
            origin = f"{model.run} of {model.sweep}" if model.sweep else "-"
            version = f"version {model.version}" + (", lost" if model.problem else "")
            table.add_row(printable(model.name), version, printable(origin))
        console.print("", table)
    problems = [each.problem for each in listing.sweeps] + [each.problem for each in listing.models]
    for problem in filter(None, problems):
        console.print(f"\n{printable(problem)}", style="yellow", soft_wrap=True)


def _age(created: float) -> str:
    seconds = max(1, time.time() - created)
    return next(f"{seconds // size:.0f} {unit}" for unit, size in AGES if seconds >= size)
