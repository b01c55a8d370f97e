"""What the user may say about a table. Whatever is left unsaid is decided from its cells."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from ..messages import InputError, did_you_mean, quoted
from .names import find_name

TASKS = ("regression", "binary", "multiclass")
EVERY_COLUMN = "*"


@dataclass(frozen=True)
class Choice:
    """What the user said about one column."""

    kind: str | None = None  # None leaves it to the cells
    missing: tuple[str, ...] = ()
    exact: bool = False  # each spelling is a label of its own


@dataclass(frozen=True)
class ReadOptions:
    """Fields typed as sequences take one name or several."""

    target: str | None = None
    task: str | None = None
    positive: str | None = None  # of two classes, the one that is looked for
    drop: Sequence[str] = ()
    weight: str | None = None
    group_by: str | None = None
    order_by: str | None = None
    shuffle: bool = False  # split at random, even where the rows are in order of time
    sheet: str | None = None  # a name, or a position from 1
    header: int | None = None  # the line that holds the names, from 1; 0 if there is none
    number: Sequence[str] = ()
    category: Sequence[str] = ()
    date: Sequence[str] = ()
    text: Sequence[str] = ()
    exact: Sequence[str] = ()
    missing: Sequence[str] = ()  # "VALUE" for every column, or "COLUMN=VALUE"
    # These four take columns, or EVERY_COLUMN.
    decimal_comma: Sequence[str] = ()
    decimal_point: Sequence[str] = ()
    day_first: Sequence[str] = ()
    month_first: Sequence[str] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.default == ():
                several = [value] if isinstance(value, str | int | float) else value
                object.__setattr__(
                    self, field.name, () if value is None else tuple(map(str, several))
                )
            elif value is not None and field.name not in ("header", "shuffle"):
                object.__setattr__(self, field.name, str(value))
        if self.task is not None:
            object.__setattr__(self, "task", self.task.strip().lower())
            if self.task not in TASKS:
                raise InputError(f'--task is "{self.task}". Use one of: {", ".join(TASKS)}.')
        if self.shuffle and self.order_by is not None:
            raise InputError("--shuffle splits at random, and --order-by by time. Keep one.")
        if self.header is not None and (not isinstance(self.header, int) or self.header < 0):
            raise InputError("--header takes the line that holds the names, from 1, or 0 for none.")

    def one(self, columns: list[str], option: str) -> str | None:
        """The column that an option such as `target` names, as the table spells it."""
        name = getattr(self, option)
        return None if name is None else _column_named(name, columns, option)

    def several(self, columns: list[str], option: str) -> list[str]:
        """The columns that an option such as `drop` names, as the table spells them."""
        found: list[str] = []
        for text in getattr(self, option):
            if text == EVERY_COLUMN and option.startswith(("decimal", "day", "month")):
                found.append(text)
            else:  # "a,b" is two names, unless a column is called that
                names = [text] if find_name(text, columns) is not None else text.split(",")
                found += [_column_named(name, columns, option) for name in names]
        return found

    def exclusive(self, columns: list[str], **meanings: str) -> dict[str, str]:
        """For each column that one of these options names, that option's meaning."""
        named_by: dict[str, str] = {}
        for option in meanings:
            for name in self.several(columns, option):
                if named_by.setdefault(name, option) != option:
                    both = f"{_flag(named_by[name])} and {_flag(option)}"
                    raise InputError(f"{both} both name {quoted(name)}. Keep one.")
        return {name: meanings[option] for name, option in named_by.items()}

    def choices(self, columns: list[str]) -> dict[str, Choice]:
        kinds = self.exclusive(
            columns, number="number", category="category", date="date", text="text"
        )
        exact = self.exclusive(columns, number="", date="", text="", exact="category")
        kinds |= {name: kind for name, kind in exact.items() if kind}
        missing: dict[str, list[str]] = {name: [] for name in columns}
        for text in self.missing:
            name, _, value = text.rpartition("=")
            if name.strip("<> "):  # in a value such as <=5, what comes before "=" is no column
                missing[_column_named(name, columns, "missing")].append(value)
            else:
                for values in missing.values():
                    values.append(text)
        return {
            name: Choice(kinds.get(name), tuple(missing[name]), bool(exact.get(name)))
            for name in columns
        }


def _column_named(name: str, columns: list[str], option: str) -> str:
    place = find_name(name, columns)
    if place is None:
        hint = did_you_mean(name, columns)
        if columns[0] == "column_1":
            hint += " No header was found; --header LINE says where it is."
        elif len(columns) == 1:
            hint += " Columns need commas, semicolons, tabs or bars between them, unquoted."
        raise InputError(f"{_flag(option)}: the table has no column {quoted(name)}. {hint}")
    return columns[place]


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")
