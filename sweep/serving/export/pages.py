"""Fills in the templates of an export."""

from typing import Any

from sweep.serving.export.literals import constant, literal
from sweep.serving.markdown import code, trained_on


def render(page: str, **facts: Any) -> str:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("sweep.serving.export"),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(code=code, trained_on=trained_on, literal=literal)
    templates.filters["cell"] = lambda text: text.replace("|", r"\|")
    return templates.get_template(f"{page}.jinja").render(facts, constant=constant)
