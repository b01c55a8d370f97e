"""`sweep inspect`: how a table is read."""

import json as jsonlib
from typing import Annotated, Any

import typer

from sweep.cli import reading
from sweep.columns.options import ReadOptions
from sweep.messages import counted, printable, quoted, readable
from sweep.reporting.names import shortened


def inspect(
    data: reading.Data,
    target: reading.Target = None,
    task: reading.Task = None,
    positive: reading.Positive = None,
    drop: reading.Drop = None,
    weight: reading.Weight = None,
    group_by: reading.GroupBy = None,
    order_by: reading.OrderBy = None,
    shuffle: reading.Shuffle = False,
    sheet: reading.Sheet = None,
    header: reading.Header = None,
    number: reading.Number = None,
    category: reading.Category = None,
    exact: reading.Exact = None,
    date: reading.Date = None,
    text: reading.Text = None,
    missing: reading.Missing = None,
    decimal_comma: reading.DecimalComma = None,
    decimal_point: reading.DecimalPoint = None,
    day_first: reading.DayFirst = None,
    month_first: reading.MonthFirst = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show how a table is read. Trains nothing."""
    given = {name: value for name, value in locals().items() if name not in ("data", "json")}
    from sweep.columns.table import build_table
    from sweep.files.reader import read_raw

    options = ReadOptions(**given)
    table = build_table(read_raw(data, options), options)
    if json:
        print(jsonlib.dumps(table.describe(), indent=2))
    else:
        _show(table.name, table.describe())


def _show(name: str, described: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # a line per column, for grep
    columns, target = described["columns"], described["target"]
    title = (
        f"{printable(name)}: {counted(described['rows'], 'row')}, {counted(len(columns), 'column')}"
    )
    console.print(
        title + (f"; {described['task']} on {quoted(target)}" if target else ""), style="bold"
    )
    if "positive" in described:
        positive = described["class_names"][described["classes"].index(described["positive"])]
        console.print(f"The positive class is {quoted(positive)}; --positive chooses the other.")
    grid = Table(
        Column("Column", overflow="fold"),
        Column("Kind", no_wrap=True),
        Column("Missing", justify="right", no_wrap=True),
        Column("Holds", overflow="fold"),
        box=None,
        pad_edge=False,
    )
    for column in columns:
        is_target = column["name"] == target
        grid.add_row(
            printable(column["name"]),
            column["kind"] + (", target" if is_target else ""),
            f"{column['missing']:,}",
            _holds(column),
            style="bold" if is_target else "dim" if column["kind"] == "ignored" else None,
        )
    console.print()
    for line in console.render_lines(grid, pad=False):
        console.print(_joined(line), soft_wrap=True)
    if described["notes"]:
        console.print()
    for note in described["notes"]:
        console.print(note, style="yellow", soft_wrap=True)
    for column in columns:
        for spellings in column.get("merged", ()):
            merged = " = ".join(map(quoted, spellings))
            console.print(f"One label in {quoted(column['name'])}: {merged}", soft_wrap=True)


def _joined(segments: list[Any]) -> Any:
    """A rendered line without the padding at its end."""
    from rich.text import Text

    text = Text.assemble(*((segment.text, segment.style) for segment in segments))
    text.rstrip()
    return text


def _holds(column: dict[str, Any]) -> str:
    if column["kind"] == "ignored":
        return column["reason"]
    if column["kind"] == "date":
        return f"{column['min']} to {column['max']}"
    if column["kind"] == "number":
        low, high, mean = (readable(column[key]) for key in ("min", "max", "mean"))
        return f"{low} to {high}, mean {mean}"
    if column["kind"] == "text":
        return f"{column['distinct']:,} different, of about {counted(column['words'], 'word')}"
    labels = ", ".join(map(quoted, shortened(column["commonest"], 24)))
    return f"{column['distinct']:,} different: {labels}" + (
        ", ..." if column["distinct"] > 3 else ""
    )
