"""A sweep's result, and the list of sweeps, in the terminal, within 80 columns."""

import shlex
import time
from typing import TYPE_CHECKING

from rich.console import Console
from rich.padding import Padding
from rich.segment import Segments
from rich.table import Column, Table
from rich.text import Text

from sweep.api.result import SweepResult
from sweep.messages import cut, printable, quoted
from sweep.model.metrics import name_with_class
from sweep.reporting import board
from sweep.tracking.records import CutRecord
from sweep.tracking.text import number, users_note, users_tags

if TYPE_CHECKING:
    from sweep.tracking.listing import Listed, Listing

AGES = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
LONGEST_HEADING = 11  # characters of a metric's name, over a column of scores
# Fills a row that stands for a line across all columns, which rich's tables cannot hold.
# No cell has this character, since `printable` spells it out.
_ACROSS = "\ue000"


def plain_console() -> Console:
    """Users' text is never taken for markup."""
    return Console(markup=False, emoji=False, highlight=False)


def grid(*columns: Column, gap: int = 2) -> Table:
    return Table(*columns, box=None, pad_edge=False, padding=(0, 0, 0, gap))


def figures(header: str) -> Column:
    return Column(header, justify="right", no_wrap=True)


def _short(metric: str) -> str:
    known = {"balanced_accuracy": "bal_acc", "average_precision": "avg_prec"}
    return known.get(metric) or cut(metric, LONGEST_HEADING)


def _print_with_lines_across(console: Console, table: Table, texts: list[Text]) -> None:
    """Each row of `_ACROSS` gives way to the next of the texts, indented."""
    remaining = iter(texts)
    for line in console.render_lines(table, pad=False, new_lines=True):
        if any(_ACROSS in segment.text for segment in line):
            console.print(Padding.indent(next(remaining), 2))
        else:
            console.print(Segments(line), end="")


def print_leaderboard(result: SweepResult, store: str | None) -> None:
    console = plain_console()
    console.print(f"\n{result.name}: {board.title(result)}", style="bold")
    console.print(*board.labels(result), "", sep="\n")
    if result.trials:
        _print_board(console, result)
        console.print()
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


def _print_board(console: Console, result: SweepResult) -> None:
    """In the first layout that fits. In the last two, each network has a line below its row."""
    unbounded = console.options.update_width(10_000)
    for has_shape_column, gap in ((True, 2), (True, 1), (False, 2), (False, 1)):
        table, shapes = _board(result, has_shape_column, gap)
        if console.measure(table, options=unbounded).maximum <= console.width:
            break
    _print_with_lines_across(console, table, shapes)


def _board(result: SweepResult, has_shape_column: bool, gap: int) -> tuple[Table, list[Text]]:
    """The table, and the lines that go across it."""
    table = grid(
        Column("run", no_wrap=True),
        *(figures(f"{part}\n{_short(name)}") for part, name in board.score_columns(result)),
        figures("weights"),
        *([Column(board.shape_column(result), no_wrap=True)] if has_shape_column else []),
        Column("optim", no_wrap=True),
        figures("lr"),
        figures("epochs"),
        gap=gap,
    )
    shapes = []
    for row in board.rows(result):
        complete = row.state == "complete"
        style = "bold green" if row.is_winner else "" if complete else "dim"
        table.add_row(
            row.name,
            *(row.scores if complete else [row.state, *[""] * (len(row.scores) - 1)]),
            row.weights,
            *([row.shape] if has_shape_column else []),
            *(row.optimizer, row.lr, row.epochs),
            style=style,
        )
        if not has_shape_column:
            table.add_row(_ACROSS)
            shapes.append(Text(row.shape, style))
    return table, shapes


def _cuts(cuts: list[CutRecord]) -> Table:
    name, *others = board.CUT_COLUMNS
    table = grid(Column(name), *map(figures, others))
    for each in cuts:
        table.add_row(*board.cut_cells(each), style="bold green" if each.is_own else None)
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
            Column("best val score", overflow="fold"),
            figures("age"),
        )
        about: list[Text] = []
        for each in listing.sweeps:
            metric = name_with_class(each.metric, each.positive)
            score = "-" if each.best is None else f"{metric} {number(each.best)}"
            score += "" if each.has_validation else " (train)"
            trials = "-" if each.problem else f"{each.trials:,}"
            table.add_row(printable(each.name), each.state, trials, score, _age(each.created))
            for line in _about(each):
                table.add_row(_ACROSS)
                about.append(Text(line, "dim", no_wrap=True, overflow="ellipsis"))
        _print_with_lines_across(console, table, about)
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


def _about(sweep: "Listed") -> list[str]:
    """What it predicts from which table, and the user's tags and note."""
    if sweep.target is None:
        return []
    subject = f"{quoted(sweep.target, 34)} from {cut(printable(sweep.data), 38)}"
    return [*filter(None, [subject, users_tags(sweep.tags), users_note(sweep.note)])]


def _age(created: float) -> str:
    seconds = max(1, time.time() - created)
    return next(f"{seconds // size:.0f} {unit}" for unit, size in AGES if seconds >= size)
