"""Matches the column names in the options to those of the table."""

from collections.abc import Sequence
from dataclasses import dataclass

from sweep.data.options import EVERY_COLUMN, ReadOptions
from sweep.model import names
from sweep.model.errors import InputError
from sweep.model.names import quoted


@dataclass(frozen=True)
class Choice:
    """What the user said about one column. None leaves it to the cells."""

    kind: str | None = None
    decimal: str | None = None
    order: str | None = None  # "day" or "month" first
    missing: tuple[str, ...] = ()
    named: bool = False  # said of this column, so it holds even against what the cells show


class Choices:
    def __init__(self, columns: list[str], options: ReadOptions) -> None:
        self._columns = columns
        self._options = options
        self.target = self._one("target")
        self.group = self._one("group_by")
        self.order = self._one("order_by")
        self.dropped = self._several("drop")
        if self.target is not None and self.target in (*self.dropped, self.group):
            flag = "--drop" if self.target in self.dropped else "--group-by"
            raise InputError(f"{quoted(self.target)} is the target, so {flag} cannot name it.")
        self._kinds = self._exclusive(number="number", category="category", date="date")
        self._decimals = self._exclusive(decimal_comma=",", decimal_point=".")
        self._orders = self._exclusive(day_first="day", month_first="month")
        self._missing = [self._missing_value(text) for text in options.missing]

    def about(self, name: str) -> Choice:
        return Choice(
            self._kinds.get(name),
            self._decimals.get(name, self._decimals.get(EVERY_COLUMN)),
            self._orders.get(name, self._orders.get(EVERY_COLUMN)),
            tuple(value for column, value in self._missing if column in (name, None)),
            named=name in self._decimals or name in self._orders,
        )

    def _find(self, name: str, option: str) -> str:
        place = names.find(name, self._columns)
        if place is None:
            hint = names.suggestion(name, self._columns)
            if self._columns[0] == "column_1":
                hint += " No header was found; --header LINE says where it is."
            elif len(self._columns) == 1:
                hint += " Columns need commas, semicolons, tabs or bars between them, unquoted."
            raise InputError(f"{_flag(option)}: the table has no column {quoted(name)}. {hint}")
        return self._columns[place]

    def _one(self, option: str) -> str | None:
        name = getattr(self._options, option)
        return None if name is None else self._find(name, option)

    def _several(self, option: str) -> list[str]:
        found: list[str] = []
        given: Sequence[str] = getattr(self._options, option)
        for text in given:
            if text == EVERY_COLUMN and option.startswith(("decimal", "day", "month")):
                found.append(text)
            else:  # "a,b" is two names, unless a column is called that
                parts = [text] if names.find(text, self._columns) is not None else text.split(",")
                found += [self._find(part, option) for part in parts]
        return found

    def _exclusive(self, **meanings: str) -> dict[str, str]:
        said: dict[str, str] = {}
        for option in meanings:
            for name in self._several(option):
                if said.setdefault(name, option) != option:
                    both = f"{_flag(said[name])} and {_flag(option)}"
                    raise InputError(f"{both} both name {quoted(name)}. Keep one.")
        return {name: meanings[option] for name, option in said.items()}

    def _missing_value(self, text: str) -> tuple[str | None, str]:
        column, _, value = text.rpartition("=")
        return (self._find(column, "missing"), value) if column.strip("<> ") else (None, text)


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")
