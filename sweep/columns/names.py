"""Finds a column by its name, whatever the case and padding."""

import unicodedata
from collections.abc import Iterable

from .spreadsheets import as_text

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


def normalised(text: object) -> str:
    """The form in which two spellings of one name or label are equal."""
    plain = str(text)
    if not (plain.isascii() and plain.isprintable()):
        plain = unicodedata.normalize("NFC", plain.translate(_INVISIBLE))
    return " ".join(plain.casefold().split())


def find_name(name: str, names: Iterable[object]) -> int | None:
    """The position of a name. An exact match wins over one that differs in case or padding."""
    texts = [str(n).strip() for n in names]
    if name.strip() in texts:
        return texts.index(name.strip())
    plain_names = [normalised(text) for text in texts]
    # A name such as "=x" has a mark before it in the CSV files that we write.
    spellings = (normalised(name), normalised(as_text(name)))
    return next(
        (plain_names.index(spelling) for spelling in spellings if spelling in plain_names), None
    )
