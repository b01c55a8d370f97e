"""`sweep predict`, `sweep serve` and `sweep export`."""

import sys
from typing import Annotated

import typer

import sweep
from sweep.cli import reading
from sweep.cli.options import Store

Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL", help="A model's name, name@alias, name/3, or an exported folder."
    ),
]


def predict(
    model: Model,
    data: reading.Data,
    output: Annotated[
        str | None,
        typer.Option(
            "-o", "--output", metavar="FILE", help=".csv, .tsv, .parquet or .jsonl; else CSV here."
        ),
    ] = None,
    sheet: reading.Sheet = None,
    header: reading.Header = None,
    decimal_comma: reading.DecimalComma = None,
    decimal_point: reading.DecimalPoint = None,
    day_first: reading.DayFirst = None,
    month_first: reading.MonthFirst = None,
    store: Store = None,
) -> None:
    """Write a table's rows with their predictions."""
    from sweep.model.names import counted

    done = sweep.predict(
        model,
        data,
        None if output == "-" else output,
        store=store,
        sheet=sheet,
        header=header,
        decimal_comma=decimal_comma,
        decimal_point=decimal_point,
        day_first=day_first,
        month_first=month_first,
    )
    for warning in done.warnings:
        print("Warning:", warning, file=sys.stderr)
    if done.output:
        print(f"Wrote {counted(done.rows, 'row')} to {done.output}.", file=sys.stderr)
