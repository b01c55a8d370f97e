"""Lengths of time, such as `2h 50m` or `2 days 09:34:00`, as seconds."""

import re
from datetime import timedelta
from typing import Any

_AMOUNT = r"(\d+(?:[.,]\d+)?)\s*"
_UNITS = {  # in the order in which they are written, with their seconds
    "w(?:eeks?|ks?)?": 604_800,
    "d(?:ays?)?": 86_400,
    "h(?:ours?|rs?)?": 3600,
    "m(?:inutes?|ins?)?": 60,
    "s(?:econds?|ecs?)?": 1,
}
_PARTS = "".join(rf"(?:{_AMOUNT}{unit}(?![a-su-z])[\s,T]*)?" for unit in _UNITS)
_CLOCK = r"(?:\+?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?))?"
# The P and T are those of ISO 8601, as in P1DT2H. There an M before the T would be months.
_DURATION = re.compile(rf"(-)?(?:P(?![^T]*M)T?)?{_PARTS}{_CLOCK}", re.I)


def duration_seconds(cell: object) -> float | None:
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    found = _DURATION.fullmatch(cell.strip()) if isinstance(cell, str) and len(cell) < 60 else None
    if found is None:
        return None
    minus, *amounts, hours, minutes, seconds = found.groups()
    if not (any(amounts) or hours):
        return None
    pairs = zip(amounts, _UNITS.values(), strict=True)
    named = sum(float(amount.replace(",", ".")) * unit for amount, unit in pairs if amount)
    clock = int(hours) * 3600 + int(minutes) * 60 + float(seconds) if hours else 0
    if minus and named:  # pandas and Python write minus an hour as "-1 days +23:00:00"
        return clock - named
    return -clock if minus else named + clock


def are_durations(sample: list[Any]) -> bool:
    """Not if the cells could all be times of day, such as 09:34:00, or metres, such as 5m."""
    durations = [cell for cell in sample if duration_seconds(cell) is not None]
    could_be_other = re.compile(r"([01]?\d|2[0-4]):\d\d:[\d.]+|[\d.,]+ ?[mMwW]").fullmatch
    is_clear = any(
        not isinstance(cell, str) or not could_be_other(cell.strip()) for cell in durations
    )
    return is_clear and len(durations) >= 0.8 * len(sample)
