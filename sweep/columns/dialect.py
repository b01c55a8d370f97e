"""How a file writes what a single cell can leave open: its decimal mark, and its day order."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .cells import NOT_NUMBERS, Cells, Readings, evenly_spaced
from .date import ORDERS, date_readings
from .names import normalised
from .number import MARKS, may_have_marks, number_readings, shared_unit
from .options import EVERY_COLUMN, ReadOptions

_SAMPLE_CELLS = 40
_DAY_AND_MONTH = re.compile(r"\s*\d\d?[./-] ?\d\d?[./-]")


@dataclass(frozen=True)
class Convention:
    """A file's answers to one of the two questions, by the name of the column."""

    from_cells: Mapping[str, str] = field(default_factory=dict)  # those with only one reading
    from_options: Mapping[str, str] = field(default_factory=dict)
    file_wide: str | None = None  # what all the columns in `from_cells` agree on, if they do

    def chosen_for(self, cells: Any) -> str | None:
        """For a column of the file. A list of cells comes from no file."""
        if isinstance(cells, list):
            return None
        return self.from_options.get(cells.name) or self.from_cells.get(cells.name)


@dataclass(frozen=True)
class Dialect:
    """Decided once for a file. Rows from Python or HTTP have none, so each is read by itself."""

    separator: str | None = None
    decimal: Convention = Convention()  # "." or ","
    day_order: Convention = Convention()  # "month" or "day", whichever comes first

    @property
    def likely_decimal(self) -> str | None:
        """For a column that shows no mark. Semicolons separate cells where commas are decimal."""
        return self.decimal.file_wide or ("," if self.separator == ";" else None)


NO_DIALECT = Dialect()


def find_dialect(frame: Any, separator: str | None, options: ReadOptions) -> Dialect:
    marks, orders = {}, {}
    for name, series in frame.items():
        if series.dtype.kind == "O":  # other columns hold values already, not text
            spaced = evenly_spaced(series, _SAMPLE_CELLS)
            sample = [
                cell
                for cell in spaced
                if isinstance(cell, str) and normalised(cell) not in NOT_NUMBERS
            ]
            marks[name] = _shown_mark(series, sample)
            orders[name] = _shown_order(series, sample)
    columns = list(frame.columns)
    said_marks = options.exclusive(columns, decimal_comma=",", decimal_point=".")
    said_orders = options.exclusive(columns, day_first="day", month_first="month")
    return Dialect(separator, _convention(marks, said_marks), _convention(orders, said_orders))


def _convention(found: dict[str, str | None], said: dict[str, str]) -> Convention:
    """An option that names a column overrules its cells. One for every column fills in doubts."""
    shown = {name: answer for name, answer in found.items() if answer}
    if for_all := said.pop(EVERY_COLUMN, None):
        said = dict.fromkeys(found.keys() - shown.keys(), for_all) | said
    answers = set(shown.values())
    return Convention(shown, said, answers.pop() if len(answers) == 1 else None)


def _shown_mark(series: Any, sample: list[str]) -> str | None:
    def marked(cells: Iterable[Any]) -> list[Readings]:
        texts = (cell for cell in cells if isinstance(cell, str))
        return [number_readings(text, unit) for text in texts if "." in text or "," in text]

    unit = shared_unit(sample)
    if mark := _majority(marked(sample), MARKS):
        return mark
    if sample and all(number_readings(cell, unit) == (None, None) for cell in sample):
        return None
    return _majority(marked(Cells.of(series).distinct), MARKS) if may_have_marks(series) else None


def _shown_order(series: Any, sample: list[str]) -> str | None:
    def dated(cells: Iterable[Any]) -> list[Readings]:
        texts = (cell for cell in cells if isinstance(cell, str))
        return [date_readings(text) for text in texts if _DAY_AND_MONTH.match(text)]

    readings = dated(sample)
    if sample and not readings:
        return None
    return _majority(readings, ORDERS) or _majority(dated(Cells.of(series).distinct), ORDERS)


def _majority(readings: list[Readings], answers: tuple[str, str]) -> str | None:
    """The answer that most of the cells with only one reading give. None on a tie."""
    lead_of_first = sum((second is None) - (first is None) for first, second in readings)
    return None if lead_of_first == 0 else answers[lead_of_first < 0]
