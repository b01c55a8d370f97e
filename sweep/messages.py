"""The errors that are shown without a traceback, and the wording that all messages share."""

import difflib
import shlex
from collections.abc import Iterable, Sequence
from typing import SupportsInt


class SweepError(Exception):
    """Something failed through no fault of the input. Exit code 1."""


class InputError(SweepError, ValueError):
    """The input cannot be used. The message names the cause and the fix. Exit code 2."""


def printable(text: object) -> str:
    """Spells out control characters, so that a terminal shows them instead of obeying them."""
    return "".join(c if c.isprintable() or c == "\xa0" else ascii(c)[1:-1] for c in str(text))


def quoted(text: object, longest: int = 60) -> str:
    shown = printable(text)
    return f'"{shown}"' if len(shown) <= longest else f'"{shown[: longest - 3]}..."'


def cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def listed(texts: Sequence[object], most: int = 3) -> str:
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quoted, texts[:most])) + more


def counted(n: SupportsInt, noun: str) -> str:
    return f"{int(n):,} {noun}{'' if int(n) == 1 else 's'}"


def readable(value: float, digits: int = 6) -> str:
    """A value of a column or an axis. Any four-digit one may be a year, so it gets no comma."""
    comma = "," if abs(value) >= 10_000 else ""
    has_no_decimals = 10 ** (digits - 1) <= abs(value) < 1e15
    return f"{value:{comma}.0f}" if has_no_decimals else f"{value:{comma}.{digits}g}"


def as_typed(flag: str, value: str) -> str:
    """An option as the user would type it in a shell."""
    joint = "=" if value.startswith("-") else " "
    return f"{flag}{joint}{shlex.quote(printable(value))}"


def closest_name(given: str, known: Iterable[object]) -> str | None:
    """The known name that `given` is likely to be a misspelling or a part of."""
    wanted = given.strip().casefold()
    spellings = {str(name).strip().casefold(): str(name) for name in known}
    close = difflib.get_close_matches(wanted, spellings, n=1, cutoff=0.7)
    close = close or [key for key in spellings if len(wanted) > 2 and wanted in key]
    return spellings[close[0]] if close else None


def did_you_mean(given: str, known: Iterable[object], otherwise: str | None = None) -> str:
    """The sentence that follows "no such name". With no close name, it lists them by default."""
    names = list(known)
    if closest := closest_name(given, names):
        return f"Did you mean {quoted(closest)}?"
    return otherwise or f"The choices are {listed(names, 40) or 'none'}."


def one_line(error: BaseException) -> str:
    """A library's error, short enough for a note."""
    return f"{type(error).__name__}: {error}".splitlines()[0][:500]
