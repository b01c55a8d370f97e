"""A model's columns in words, for `/docs` and the model card."""

from sweep.columns.category import CategoryColumn
from sweep.columns.column import Column, MeasuredColumn
from sweep.messages import counted, printable

_SHOWN_LEVELS = 12


def code(text: object) -> str:
    """A Markdown code span, in which a user's text stays text."""
    shown = printable(text)
    fence = "`" * (1 + shown.count("`"))
    return f"{fence} {shown} {fence}" if "`" in shown or not shown else f"`{shown}`"


def trained_on(column: Column) -> str:
    """In Markdown, the values that training saw."""
    if isinstance(column, MeasuredColumn):
        seen = column.low > -float("inf")
        return f"{column.show(column.low)} to {column.show(column.high)}" if seen else "only gaps"
    if not isinstance(column, CategoryColumn):
        return "free text"
    labels, n_labels = list(filter(None, column.readable_levels)), sum(map(bool, column.levels))
    if n_labels > _SHOWN_LEVELS or n_labels > len(labels):
        return counted(n_labels, "label")
    return ", ".join(map(code, labels)) or "only rare labels"
