"""The time zone that follows a time of day.

A zone is held as an offset such as "-04:00", as its name if its offset is unknown, or as "" if
the time has none.
"""

import re
from functools import lru_cache

UTC_ZONE = "+00:00"
# In hours. Names that mean several zones, such as CST and IST, are left out.
_NAMED = {"Z": 0, "UTC": 0, "GMT": 0, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6}
_NAMED |= {"PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_OFFSET = r"(?:UTC|GMT)?\s*([-+])(\d\d?)(?::?(\d\d))?"
_HAS_NO_ZONE = re.compile(r"[\d/.-]+(?:[ T][\d:.]+)?")  # most cells, and far quicker to tell
_AFTER_CLOCK = re.compile(
    r"(?P<clock>(?:\d:\d\d(?::\d\d)?+|T\d{4,6}+|\d(?=\s*[AaPp]\.?[Mm]\b))(?:[.,]\d+)?+(?i:\s*[AP]\.?M\b\.?)?+)\s*"
    rf"(?P<zone>{_OFFSET}|[A-Za-z]+/[\w/+-]+|[A-Z]{{1,5}}|z)"
    r"(?:\s*(?:\([^()]*\)|\[[^][]*\]|[A-Z]{3,5}))?"  # its name again, after an offset
    r"(?=\s+\d{4}$|$)"  # Unix's `date` puts the year last
)


def split_zone(text: str) -> tuple[str, str]:
    """The text without its zone, and that zone as it was written."""
    found = None if _HAS_NO_ZONE.fullmatch(text) else _AFTER_CLOCK.search(text)
    if found is None:
        return text, ""
    return text[: found.end("clock")] + text[found.end() :], found["zone"]


@lru_cache(maxsize=256)
def offset_seconds(zone: str) -> int | None:
    """How far ahead of UTC. None for no zone, and for a name that is not understood."""
    if parts := re.fullmatch(_OFFSET, zone):
        return int(f"{parts[1]}1") * (int(parts[2]) * 3600 + int(parts[3] or 0) * 60)
    return _NAMED[zone.upper()] * 3600 if zone.upper() in _NAMED else None


def zone_of_offset(seconds: int) -> str:
    hours, minutes = divmod(abs(seconds) // 60, 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"


def standard_zone(zone: str) -> str:
    """One spelling for EDT, -0400 and GMT-4."""
    seconds = offset_seconds(zone)
    return zone if seconds is None else zone_of_offset(seconds)
