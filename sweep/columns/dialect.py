"""How a file writes what a single cell can leave open: its decimal mark, and its day order."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .cells import NOT_NUMBERS, Cells, Readings, evenly_spaced, is_ambiguous
from .date_cells import ORDERS, date_readings
from .names import normalised
from .number import may_have_marks
from .number_cells import MARKS, number_readings, shared_unit
from .options import EVERY_COLUMN, ReadOptions
from .zones import split_zone

_SAMPLE_CELLS = 40
_IN_DOUBT = "?"  # a column has cells with two readings, and none that shows which is meant
_DAY_AND_MONTH = re.compile(r"\s*\d\d?[./-] ?\d\d?[./-]")


@dataclass(frozen=True)
class Convention:
    """A file's answers to one of the two questions, by the name of the column."""

    from_cells: Mapping[str, str] = field(default_factory=dict)  # those with only one reading
    from_options: Mapping[str, str] = field(default_factory=dict)
    file_wide: str | None = None  # what all the columns in `from_cells` agree on, if they do

    def shown_for(self, cells: Any) -> str | None:
        """What a column's cells show, unless the user has said what it is."""
        if isinstance(cells, list) or cells.name in self.from_options:
            return None
        return self.from_cells.get(cells.name)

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


def find_dialect(
    frame: Any, separator: str | None, options: ReadOptions, later_frames: Iterable[Any] = ()
) -> Dialect:
    """`later_frames` are the rest of a file. They are read only while a column is in doubt."""
    marks, orders = _shown_by(frame, separator)
    later = iter(later_frames)
    while doubts := [name for name in marks if _IN_DOUBT in (marks[name], orders[name])]:
        if (more := next(later, None)) is None:
            break
        for known, found in zip((marks, orders), _shown_by(more[doubts], separator), strict=True):
            known |= {
                name: found[name] for name in found if found[name] and known[name] == _IN_DOUBT
            }
    columns = list(frame.columns)
    said_marks = options.exclusive(columns, decimal_comma=",", decimal_point=".")
    said_orders = options.exclusive(columns, day_first="day", month_first="month")
    return Dialect(separator, _convention(marks, said_marks), _convention(orders, said_orders))


def _convention(found: dict[str, str | None], said: dict[str, str]) -> Convention:
    """An option that names a column overrules its cells. One for every column fills in doubts."""
    shown = {name: answer for name, answer in found.items() if answer and answer != _IN_DOUBT}
    if for_all := said.pop(EVERY_COLUMN, None):
        said = dict.fromkeys(found.keys() - shown.keys(), for_all) | said
    answers = set(shown.values())
    return Convention(shown, said, answers.pop() if len(answers) == 1 else None)


def _shown_by(frame: Any, separator: str | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each text column's decimal mark, and its day order."""
    marks, orders = {}, {}
    for name, series in frame.items():
        if series.dtype.kind == "O":  # other columns hold values already, not text
            texts = (cell for cell in evenly_spaced(series, _SAMPLE_CELLS) if isinstance(cell, str))
            sample = [text for text in texts if normalised(text) not in NOT_NUMBERS]
            marks[name] = _shown_mark(series, sample, separator)
            orders[name] = _shown_order(series, sample)
    return marks, orders


def _shown_mark(series: Any, sample: list[str], separator: str | None) -> str | None:
    def marked(cells: Iterable[Any]) -> dict[str, Readings]:
        texts = (cell for cell in cells if isinstance(cell, str))
        return {text: number_readings(text, unit) for text in texts if "." in text or "," in text}

    unit = shared_unit(sample)
    if mark := _majority(marked(sample).values(), MARKS):
        return mark
    is_text = sample and all(number_readings(cell, unit) == (None, None) for cell in sample)
    if is_text or not may_have_marks(series):
        return None
    readings = marked(Cells.of(series).distinct)
    # Where commas separate the cells, 1.234 is too usual a decimal to read a whole file twice for.
    doubts = (
        is_ambiguous(pair) for text, pair in readings.items() if "," in text or separator == ";"
    )
    return _majority(readings.values(), MARKS) or (_IN_DOUBT if any(doubts) else None)


def _shown_order(series: Any, sample: list[str]) -> str | None:
    def dated(cells: Iterable[Any]) -> list[Readings]:
        texts = (cell for cell in cells if isinstance(cell, str))
        return [date_readings(split_zone(text)[0]) for text in texts if _DAY_AND_MONTH.match(text)]

    readings = dated(sample)
    if sample and not readings:
        return None
    if order := _majority(readings, ORDERS):
        return order
    readings = dated(Cells.of(series).distinct)
    return _majority(readings, ORDERS) or (_IN_DOUBT if any(map(is_ambiguous, readings)) else None)


def _majority(readings: Iterable[Readings], answers: tuple[str, str]) -> str | None:
    """The answer that most of the cells with only one reading give. None on a tie."""
    lead_of_first = sum((second is None) - (first is None) for first, second in readings)
    return None if lead_of_first == 0 else answers[lead_of_first < 0]
