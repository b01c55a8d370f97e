"""Tells an encoder how a file for prediction is written, where single cells leave it open."""

import json
import re

import pandas as pd

from sweep.data.options import EVERY_COLUMN, ReadOptions
from sweep.data.parsed import Habits
from sweep.model import cells, dates, names
from sweep.model.columns import Hint

_MOST_ROWS, _MOST_CELLS = 500, 20_000  # of the sample
_THREE_PARTS = re.compile(r"\s*\d\d?[./-] ?\d\d?[./-]")
_OPTIONS = {"decimal_comma": ",", "decimal_point": ".", "day_first": "day", "month_first": "month"}


def hints(frame: pd.DataFrame, separator: str | None, options: ReadOptions) -> str:
    """The JSON for a frame's attrs. A stream takes it from its first rows and keeps to it."""
    n_rows = min(_MOST_ROWS, 5 + _MOST_CELLS // frame.shape[1])
    marks, orders = {}, {}
    for name, column in frame.iloc[:: 1 + len(frame) // n_rows].items():
        texts = {cell for cell in column.tolist() if isinstance(cell, str)}
        dated = [dates.date_readings(text) for text in texts if _THREE_PARTS.match(text)]
        orders[name] = dates.shown_order(dated)
        if not (orders[name] or any(map(cells.is_ambiguous, dated))):
            marked = (text for text in texts if "." in text or "," in text)
            marks[name] = cells.shown_mark(map(cells.number_readings, marked))
    habits = Habits.of(separator, {*marks.values(), *orders.values()})
    likely = habits.decimal or ("," if separator == ";" else None)
    found = {
        name: Hint(marks[name], likely) if name in marks else Hint(orders[name], habits.order)
        for name in frame.columns
    }
    for field, said in _OPTIONS.items():
        for given in getattr(options, field):
            for name, hint in found.items():
                fits = (name in marks) == (said in ".,")
                named = names.fold(name) in map(names.fold, [given, *given.split(",")])
                if named or (given == EVERY_COLUMN and fits and hint.sure is None):
                    found[name] = hint._replace(sure=said)
    return json.dumps(found)
