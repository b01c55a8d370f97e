"""Fills the templates. Whatever is not marked as markup is escaped."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from sweep.messages import counted, printable, readable
from sweep.reporting import board
from sweep.tracking import sentences, text
from sweep.tracking.standings import Standings

LONGEST_UNBROKEN = 12  # characters of a name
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


def wrappable(name: str) -> Markup:
    """Lets a long name break after an underscore, and not in the middle of a word."""
    shown = escape(printable(name))
    return shown.replace("_", Markup("_<wbr>")) if len(name) > LONGEST_UNBROKEN else shown


_templates = Environment(
    loader=PackageLoader("sweep.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: value if isinstance(value, Markup) else printable(value),
)
_templates.globals |= {"board": board, "text": text, "sentences": sentences, "counted": counted}
_templates.filters |= {"number": text.number, "readable": readable}
_templates.filters |= {"without_cells": without_cells, "wrappable": wrappable}


def render(template: str, sweep: Standings, **values: Any) -> str:
    return _templates.get_template(template).render(sweep=sweep, **values)
