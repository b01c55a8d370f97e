"""`sweep predict`, `sweep serve` and `sweep export`."""

import shlex
import sys
from typing import Annotated

import typer

import sweep
from sweep.cli import reading
from sweep.cli.options import Store, option
from sweep.messages import counted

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
    interval: Annotated[
        float | None, option("--interval", "SHARE", "0.9 adds bounds that hold 90% of the amounts.")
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
    done = sweep.predict(
        model,
        data,
        None if output == "-" else output,
        interval=interval,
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


def serve(
    model: Model,
    host: Annotated[
        str, option("--host", "HOST", "127.0.0.1 by default. Others need $SWEEP_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, option("--port", "PORT", "8000 by default; 0 takes a free one.")] = 8000,
    workers: Annotated[int, option("--workers", "N", "Processes; 1 by default.")] = 1,
    store: Store = None,
) -> None:
    """Serve a model over HTTP, following its alias."""
    sweep.serve(model, host=host, port=port, workers=workers, store=store)


def export(
    model: Model,
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    format: Annotated[str, option("--format", "torch|onnx", "torch by default.")] = "torch",
    store: Store = None,
) -> None:
    """Write a folder that predicts without sweep or MLflow."""
    done = sweep.export(model, folder, format=format, store=store)
    print(f"Wrote {done.path}: {', '.join(done.files)}", *done.notes, sep="\n")
    print(f"\nNext:\n  cd {shlex.quote(str(done.path))} && python predict.py example.csv")
