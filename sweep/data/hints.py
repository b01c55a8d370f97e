"""Tells an encoder how a file for prediction is written, where single cells leave it open."""

import json
import re

import pandas as pd

from sweep.data.options import EVERY_COLUMN, ReadOptions
from sweep.data.parsed import Habits
from sweep.model import cells, dates, names
from sweep.model.columns import Hint

_SAMPLE = 300
_MARKED = re.compile(r"\d[.,/-]\d")
_OPTIONS = {"decimal_comma": ",", "decimal_point": ".", "day_first": "day", "month_first": "month"}


def hints(frame: pd.DataFrame, separator: str | None, options: ReadOptions) -> str:
    """The JSON for a frame's attrs. A stream takes it from its first rows and keeps to it."""
    sample = frame.iloc[:: 1 + len(frame) // _SAMPLE]
    marks, orders = {}, {}
    for name, column in sample.items():
        texts = {c for c in column.tolist() if isinstance(c, str) and _MARKED.search(c)}
        marks[name] = cells.shown_mark(map(cells.number_readings, texts))
        orders[name] = dates.shown_order(map(dates.date_readings, texts))
        if orders[name] or any(cells.is_ambiguous(dates.date_readings(text)) for text in texts):
            del marks[name]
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
