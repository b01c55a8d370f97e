"""Fills the templates. Whatever is not marked as markup is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sweep.model import names
from sweep.reporting import board, notes
from sweep.tracking import text
from sweep.tracking.standings import Standings

_templates = Environment(
    loader=PackageLoader("sweep.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: value if isinstance(value, Markup) else names.printable(value),
)
_templates.globals |= {"board": board, "text": text, "counted": names.counted}
_templates.filters |= {"number": text.number, "readable": names.readable}
_templates.filters["without_cells"] = notes.without_cells


def render(template: str, sweep: Standings, **values: Any) -> str:
    return _templates.get_template(template).render(sweep=sweep, **values)
