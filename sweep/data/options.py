"""What the user may say about a table. Whatever is left unsaid is decided from its cells."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from sweep.model.errors import InputError
from sweep.model.target import TASKS

EVERY_COLUMN = "*"


@dataclass(frozen=True)
class ReadOptions:
    """Fields typed as sequences take one name or several."""

    target: str | None = None
    task: str | None = None
    drop: Sequence[str] = ()
    group_by: str | None = None
    order_by: str | None = None
    sheet: str | None = None  # a name, or a position from 1
    header: int | None = None  # the line that holds the names, from 1; 0 if there is none
    number: Sequence[str] = ()
    category: Sequence[str] = ()
    date: Sequence[str] = ()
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
                several = (
                    []
                    if value is None
                    else [value]
                    if isinstance(value, str | int | float)
                    else value
                )
                object.__setattr__(self, field.name, tuple(map(str, several)))
            elif value is not None and field.name != "header":
                object.__setattr__(self, field.name, str(value))
        if self.task is not None:
            object.__setattr__(self, "task", self.task.strip().lower())
            if self.task not in TASKS:
                raise InputError(f'--task is "{self.task}". Use one of: {", ".join(TASKS)}.')
        if self.header is not None and (not isinstance(self.header, int) or self.header < 0):
            raise InputError("--header takes the line that holds the names, from 1, or 0 for none.")
