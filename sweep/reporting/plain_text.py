"""Lays out tables and sentences as plain text, the same for a terminal and for a notebook."""

import io
from collections.abc import Mapping, Sequence

from rich.console import Console, Group, RenderableType
from rich.table import Column, Table

from sweep.messages import printable

# In characters.
WIDTH, GAP, INDENT, WIDEST_LABEL = 80, 2, "  ", 24
Cells = Sequence[Sequence[str]]  # a row's first cell is its label


def _table(columns: list[Column], rows: Cells) -> Table:
    table = Table(*columns, box=None, pad_edge=False, padding=(0, 0, 0, GAP), show_header=False)
    for row in rows:
        table.add_row(*map(printable, row))
    return table


def figures(rows: Cells) -> Table:
    """All cells but the labels are set to the right."""
    columns = [Column(justify="right", overflow="fold") for _ in rows[0][1:]]
    return _table([Column(overflow="fold"), *columns], rows)


def sections(by_heading: Mapping[str, Cells]) -> Group:
    """Their columns line up, and are equally wide. A long cell takes several lines."""
    every_row = [row for rows in by_heading.values() for row in rows]
    label_width = min(WIDEST_LABEL, max(len(INDENT + row[0]) for row in every_row))
    n_cells = len(every_row[0]) - 1
    widths = [label_width, *[(WIDTH - label_width) // n_cells - GAP] * n_cells]
    parts: list[RenderableType] = []
    for heading, rows in by_heading.items():
        columns = [Column(width=width, overflow="fold") for width in widths]
        table = _table(columns, [[INDENT + label, *cells] for label, *cells in rows])
        parts += [heading, table] if heading else [table]
    return Group(*parts)


def as_text(*parts: RenderableType) -> str:
    """With an empty line between the parts. Users' text is never taken for markup."""
    text = io.StringIO()
    console = Console(
        file=text, width=WIDTH, color_system=None, markup=False, emoji=False, force_jupyter=False
    )
    for part in parts:
        console.print(printable(part) if isinstance(part, str) else part)
        console.print()
    return "\n".join(line.rstrip() for line in text.getvalue().rstrip().splitlines())
