"""Keeps text as text in a CSV file, where a spreadsheet would run it as a formula."""

import re
from typing import Any

MARK = "'"  # a spreadsheet takes a cell that begins with this for text

# Arrow's regular expressions read these as Python's do, which they would not with \s.
_SPACES = "[ \t\n\f\r]*"
STARTS_A_FORMULA = f"^{_SPACES}[-+=@\uff0d\uff0b\uff1d\uff20]"  # the last four are full-width
_UNIT = r"%|[$£¥€]|[°µ]?[A-Za-z]{1,8}[²³]?(/[A-Za-z]{1,4}[²³]?)?"
_NUMBER = rf"[$£¥€]? ?[.,]?[0-9][0-9.,' \xa0]*([eE][-+]?[0-9]+)? ?({_UNIT})?"
# A signed number as people write it, with its currency or unit; or signs with nothing to act on.
RUNS_NOTHING = rf"^{_SPACES}([-+] ?({_NUMBER}|(?i:inf|infinity))|[-+/ ]+|[=@]){_SPACES}$"

_starts_a_formula = re.compile(STARTS_A_FORMULA).search
_runs_nothing = re.compile(RUNS_NOTHING).search


def as_text(cell: Any) -> Any:
    """The cell, behind MARK if a spreadsheet would run it."""
    if isinstance(cell, str) and _starts_a_formula(cell) and not _runs_nothing(cell):
        return MARK + cell
    return cell


def frame_as_text(frame: Any) -> Any:
    """A copy of a DataFrame, with `as_text` applied to its names and its cells."""
    safe = frame.rename(columns=as_text)
    for place, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            safe.isetitem(place, frame.iloc[:, place].map(as_text))
    return safe
