"""Values as Python source. A user's text goes through `repr`, so it can never become code."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

LINE_LENGTH = 88  # ruff's default


@dataclass(frozen=True)
class Call:
    """A function and its keyword arguments, which an export can both try and write out."""

    function: Callable[..., Any]
    options: dict[str, Any] = field(default_factory=dict)

    def __call__(self, argument: Any) -> Any:
        return self.function(argument, **self.options)

    def source(self, argument: str) -> str:
        """As the right side of an assignment in a function."""
        is_of_pandas = self.function.__module__.startswith("pandas")
        name = ("pd." if is_of_pandas else "") + self.function.__name__
        arguments = [argument, *(f"{key}={literal(v)}" for key, v in self.options.items())]
        on_one_line = f"{name}({', '.join(arguments)})"
        if is_of_pandas and len(f"    cells = {on_one_line}") > LINE_LENGTH:
            return f"{name}(\n" + "".join(f"        {each},\n" for each in arguments) + "    )"
        return on_one_line


def literal(value: Any) -> str:
    """`repr`, with the double quotes that formatters prefer."""
    if value is str:
        return "str"
    if isinstance(value, list | dict):
        opening, items, closing = _parts(value)
        return opening + ", ".join(items) + closing
    if isinstance(value, str) and '"' not in value:
        return f'"{repr(value)[1:-1]}"'
    return repr(value)


def constant(name: str, value: Any) -> str:
    """An assignment. A long list fills its lines, where a formatter would give each name one."""
    on_one_line = f"{name} = {literal(value)}"
    if len(on_one_line) <= LINE_LENGTH or not isinstance(value, list | dict):
        return on_one_line
    opening, items, closing = _parts(value)
    lines: list[str] = []
    for item in items:
        if lines and len(f"{lines[-1]} {item},") <= LINE_LENGTH:
            lines[-1] += f" {item},"
        else:
            lines.append(f"    {item},")
    return "\n".join([f"{name} = {opening}", *lines, f"{closing}  # fmt: skip"])


def _parts(values: list[Any] | dict[Any, Any]) -> tuple[str, list[str], str]:
    if isinstance(values, dict):
        return "{", [f"{literal(key)}: {literal(value)}" for key, value in values.items()], "}"
    return "[", list(map(literal, values)), "]"
