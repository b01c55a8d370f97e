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
    "ms": 0.001,
}
_PARTS = "".join(rf"(?:{_AMOUNT}{unit}(?![a-su-z])[\s,T]*)?" for unit in _UNITS)
_CLOCK = r"(?:\+?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?))?"
# The P and T are those of ISO 8601, as in P1DT2H. There an M before the T would be months.
_DURATION = re.compile(rf"(-)?(?:P(?![^T]*M)T?)?{_PARTS}{_CLOCK}", re.I)
_SHORT_CLOCK = re.compile(r"\d+:[0-5]\d(\.\d+)?")  # minutes and seconds, as in 45:30
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-4]):[\d:.]+")
_ONE_LETTER = re.compile(r"[\d.,]+ ?[wdmsWDMSH]")  # may be a code: 3D, 1960s, or 6M for months


def duration_seconds(cell: object, has_short_clocks: bool = False) -> float | None:
    """45:30 counts only with `has_short_clocks`, since elsewhere it may be hours and minutes."""
    if has_short_clocks and isinstance(cell, str) and _SHORT_CLOCK.fullmatch(cell.strip()):
        minutes, seconds = cell.split(":")
        return int(minutes) * 60 + float(seconds)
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


def has_short_clocks(sample: list[Any]) -> bool:
    return sum(bool(_SHORT_CLOCK.fullmatch(str(cell).strip())) for cell in sample) > len(sample) / 2


def are_durations(sample: list[Any]) -> bool:
    """Most cells must be durations, and some of them must be nothing else."""
    if all(duration_seconds(cell, has_short_clocks=True) is None for cell in sample[:8]):
        return False
    short_clocks = has_short_clocks(sample)
    durations = [cell for cell in sample if duration_seconds(cell, short_clocks) is not None]
    texts = [str(cell).strip() for cell in durations if isinstance(cell, str)]
    n_unclear = sum(bool(_TIME_OF_DAY.fullmatch(t) or _ONE_LETTER.fullmatch(t)) for t in texts)
    return len(durations) >= 0.8 * len(sample) and n_unclear < 0.95 * len(durations)
