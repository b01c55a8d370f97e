"""Which spellings are one label. Two are merged only where nothing can be lost by it."""

import re
import unicodedata
from collections import Counter

from .cells import GAPS
from .names import normalised

_WHOLE = re.compile(r"([-+]?)0*(\d+)(?:[.,]0{0,2})?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_FRACTION = re.compile(r"[-+]?\d{0,15}[.,]\d+")
_REPEATED_LETTERS = re.compile(r"(?:([^\W\d])(?:\W?\1)++[\W\d]*+)+")
_SHORT_WORDS = ("no", "ok")  # any other label of one or two characters is taken for a code


def label_key(cell: object) -> str:
    """What all spellings that could be one label have in common: "7" for 7, 7.0 and " 07"."""
    if isinstance(cell, str) and cell.isascii() and cell.isalnum():
        key = cell.lower()  # a quicker way to the same key, since there may be 100,000 labels
    else:
        key = "" if cell is None else normalised(cell)
    if key in GAPS:
        return ""
    if key[0].isalpha():
        return key
    if _GROUPED.fullmatch(key):
        key = key.replace(",", "")
    if whole := _WHOLE.fullmatch(key):
        return ("-" if whole[1] == "-" and whole[2] != "0" else "") + whole[2]
    if _FRACTION.fullmatch(key):
        return repr(float(key.replace(",", "."))).removesuffix(".0")
    return key


def as_written(cell: object) -> str:
    """The cell's text, without its padding."""
    return " ".join(unicodedata.normalize("NFC", str(cell)).split())


def strict_key(cell: object) -> str:
    """Like `label_key`, but it keeps the case, and zeros that could mean something: 007, 3.10."""
    text = as_written(cell)
    if _GROUPED.fullmatch(text):
        return label_key(text)
    if _WHOLE.fullmatch(text):
        return re.split("[.,]", text)[0].removeprefix("+")
    return text.replace(",", ".") if _FRACTION.fullmatch(text) else text


def are_different_labels(key: str, n_rows: Counter[str]) -> bool:
    """Whether the spellings that share `key` must stay apart. `n_rows` is by their strict keys."""
    if len(n_rows) < 2:
        return False
    if _FRACTION.fullmatch(key):  # versions 3.1 and 3.10
        return True
    # Codes are short, have digits, or repeat their letters: mW, Bxc3, AAA, AaBb.
    is_long = len(key) > 2 and (" " in key or not any(map(str.isdigit, key)))
    is_word = key in _SHORT_WORDS or (is_long and not _REPEATED_LETTERS.fullmatch(key))
    # A word has one usual way to mix its cases, such as McDonald. A code may have several.
    mixed = [
        text
        for text, n in n_rows.items()
        if n > max(1, 0.1 * n_rows.total())
        and text not in (text.lower(), text.upper(), text.title(), text.capitalize())
    ]
    if is_word and len(mixed) < 2:
        return False
    # A spelling that is rare beside the commonest one is a slip.
    _, (_, n_second) = n_rows.most_common(2)
    return n_second >= max(2, 0.1 * n_rows.total()) or n_second >= max(10, 0.01 * n_rows.total())
