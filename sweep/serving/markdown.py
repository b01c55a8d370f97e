"""A model's columns in words, for `/docs` and the model card."""

from collections.abc import Mapping
from typing import Any

from sweep.columns.category import CategoryColumn
from sweep.columns.column import Column, MeasuredColumn
from sweep.messages import counted, printable

_SHOWN_LEVELS = 12
_YES_AND_NO = (
    ("true", "false"),
    ("t", "f"),
    ("yes", "no"),
    ("y", "n"),
    ("on", "off"),
    ("1", "0"),
    ("wahr", "falsch"),
    ("vrai", "faux"),
    ("ja", "nein"),
)


def code(text: object) -> str:
    """A Markdown code span, in which a user's text stays text."""
    shown = printable(text)
    fence = "`" * (1 + shown.count("`"))
    return f"{fence} {shown} {fence}" if "`" in shown or not shown else f"`{shown}`"


def trained_on(column: Column, example: Mapping[str, Any]) -> str:
    """In Markdown, the values that training saw. `example` is the model's example row."""
    if isinstance(column, MeasuredColumn):
        seen = column.low > -float("inf")
        return f"{column.show(column.low)} to {column.show(column.high)}" if seen else "only gaps"
    if not isinstance(column, CategoryColumn):
        return "free text"
    labels, n_labels = list(filter(None, column.readable_levels)), sum(map(bool, column.levels))
    if n_labels > _SHOWN_LEVELS or n_labels > len(labels):
        return counted(n_labels, "label")
    if column.boolean:
        spellings = yes_and_no_like(str(example[column.name]))
        labels = [spellings.get(label, label) for label in labels]
    return ", ".join(map(code, labels)) or "only rare labels"


def yes_and_no_like(commonest: str) -> dict[str, str]:
    """How a table spelt the levels `true` and `false`.

    A model holds the spelling of the commoner one only. The other is its opposite, in its case.
    """
    in_case = str.upper if commonest.isupper() else str.title if commonest.istitle() else str.lower
    for yes, no in _YES_AND_NO:
        if commonest.lower() in (yes, no):
            return {"true": in_case(yes), "false": in_case(no)}
    return {}
