"""Fills the templates. Whatever is not marked as markup is escaped."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sweep.messages import counted, printable, readable
from sweep.reporting import board
from sweep.tracking import text
from sweep.tracking.standings import Standings

# Each note that quotes a cell, and what stands in its place. A cell may hold quotation marks.
_EXAMPLES = (
    (
        r'treated as missing: ".*" in row ([\d,]*\d)(, and others)?\.$',
        r"treated as missing, from row \1.",
    ),
    (r'is ambiguous: ".*" could have', "is ambiguous: its cells could have"),
    (r"separator\. It is read as [^;]*;", "separator. A guess was made;"),
    (r'dates, so ".*" is ambiguous', "dates, so some are ambiguous"),
)


def without_cells(note: str) -> str:
    """A report is sent to others, so its notes lose the example cell that the terminal shows."""
    for example, replacement in _EXAMPLES:
        note = re.sub(example, replacement, note)
    return note


_templates = Environment(
    loader=PackageLoader("sweep.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: value if isinstance(value, Markup) else printable(value),
)
_templates.globals |= {"board": board, "text": text, "counted": counted}
_templates.filters |= {"number": text.number, "readable": readable}
_templates.filters["without_cells"] = without_cells


def render(template: str, sweep: Standings, **values: Any) -> str:
    return _templates.get_template(template).render(sweep=sweep, **values)
