"""The command-line form of each field of ReadOptions, for every command that reads a table."""

from typing import Annotated, Any

import typer


def _option(flag: str, metavar: str, text: str, panel: str | None = "Reading the table") -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


Data = Annotated[
    str, typer.Argument(metavar="DATA", help="A CSV, TSV, Excel, Parquet or JSON Lines file.")
]
Target = Annotated[str | None, _option("--target", "COL", "The column to predict.", None)]
Task = Annotated[
    str | None, _option("--task", "TASK", "regression, binary or multiclass; else decided for you.")
]
Positive = Annotated[
    str | None,
    _option("--positive", "LABEL", "Of two classes, the one to find; else 1 or the rarer."),
]
Weight = Annotated[str | None, _option("--weight", "COL", "How much each row counts.")]
Drop = Annotated[list[str] | None, _option("--drop", "COL", "Ignore a column. Repeat for more.")]
GroupBy = Annotated[
    str | None, _option("--group-by", "COL", "Keep rows that share this value in one split.")
]
OrderBy = Annotated[
    str | None, _option("--order-by", "COL", "Train on earlier rows and score on later ones.")
]
Shuffle = Annotated[
    bool, _option("--shuffle", "", "Split at random, even if the rows are in order of time.")
]
Sheet = Annotated[str | None, _option("--sheet", "NAME", "The workbook's sheet; else the largest.")]
Header = Annotated[
    int | None, _option("--header", "LINE", "The line that holds the names; 0 if there is none.")
]
Number = Annotated[list[str] | None, _option("--number", "COL", "Read a column as numbers.")]
Category = Annotated[list[str] | None, _option("--category", "COL", "Read a column as labels.")]
Exact = Annotated[
    list[str] | None, _option("--exact", "COL", "Read a column as labels, and merge no spellings.")
]
Date = Annotated[list[str] | None, _option("--date", "COL", "Read a column as dates or times.")]
Text = Annotated[list[str] | None, _option("--text", "COL", "Read a column as text.")]
Missing = Annotated[
    list[str] | None,
    _option("--missing", "VALUE", "A value that stands for a gap; COL=VALUE for one column."),
]
DecimalComma = Annotated[
    list[str] | None, _option("--decimal-comma", "COL", "1,234 is a little over 1. '*' for all.")
]
DecimalPoint = Annotated[
    list[str] | None, _option("--decimal-point", "COL", "1.234 is a little over 1. '*' for all.")
]
DayFirst = Annotated[
    list[str] | None, _option("--day-first", "COL", "01/02/2024 is in February. '*' for all.")
]
MonthFirst = Annotated[
    list[str] | None, _option("--month-first", "COL", "01/02/2024 is in January. '*' for all.")
]
