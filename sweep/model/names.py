"""Finds a column by its name, whatever the case and padding."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence
from typing import SupportsInt

from .spreadsheets import as_text

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


def fold(text: object) -> str:
    """The form in which two spellings of one name or label are equal."""
    plain = str(text)
    if not (plain.isascii() and plain.isprintable()):
        plain = unicodedata.normalize("NFC", plain.translate(_INVISIBLE))
    return " ".join(plain.casefold().split())


def printable(text: object) -> str:
    """Spells out control characters, so that a terminal shows them instead of obeying them."""
    return "".join(c if c.isprintable() or c == "\xa0" else ascii(c)[1:-1] for c in str(text))


def quoted(text: object, longest: int = 60) -> str:
    shown = printable(text)
    return f'"{shown}"' if len(shown) <= longest else f'"{shown[: longest - 3]}..."'


def listed(texts: Sequence[object], most: int = 3) -> str:
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quoted, texts[:most])) + more


def counted(n: SupportsInt, noun: str) -> str:
    return f"{int(n):,} {noun}{'' if int(n) == 1 else 's'}"


def readable(value: float) -> str:
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.6g}"


def find(name: str, names: Iterable[object]) -> int | None:
    """The position of a name. An exact match wins over one that differs in case or padding."""
    texts = [str(n).strip() for n in names]
    if name.strip() in texts:
        return texts.index(name.strip())
    folded = [fold(text) for text in texts]
    # A name such as "=x" has a mark before it in the CSV files that we write.
    spellings = (fold(name), fold(as_text(name)))
    return next((folded.index(spelling) for spelling in spellings if spelling in folded), None)


def nearest(name: str, names: Iterable[object]) -> str | None:
    spellings = {fold(n): str(n) for n in names}
    close = difflib.get_close_matches(fold(name), spellings, n=1, cutoff=0.7)
    close = close or [key for key in spellings if len(name) > 2 and fold(name) in key]
    return spellings[close[0]] if close else None


def suggestion(name: str, names: Iterable[object]) -> str:
    """The sentence that follows "no such name"."""
    found = list(names)
    near = nearest(name, found)
    return f"Did you mean {quoted(near)}?" if near else f"It has {listed(found, 20) or 'none'}."
