"""Columns' names: making them unique, and finding one whatever its case and padding."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from ..messages import InputError, listed, quoted
from .spreadsheets import as_text

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))
# pandas gives an index with no name one name in a CSV file, and another in Parquet.
_SAME_INDEX = {"Unnamed: 0": "__index_level_0__", "__index_level_0__": "unnamed: 0"}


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
    spellings = (
        normalised(name),
        normalised(as_text(name)),
        _SAME_INDEX.get(name, normalised(name)),
    )
    return next(
        (plain_names.index(spelling) for spelling in spellings if spelling in plain_names), None
    )


def unique_names(
    header: Sequence[Any], target: str | None = None, notes: list[str] | None = None
) -> list[str]:
    """As pandas makes them: a second `v` is `v.1`, and a blank name is `Unnamed: 3`."""
    written = [
        str(name).strip().lstrip("\ufeff") or f"Unnamed: {i}" for i, name in enumerate(header)
    ]
    taken, unique, renamed = set(written), {}, []
    for name in written:
        if name in unique:
            if target is not None and normalised(target) == normalised(name):
                raise InputError(
                    f"Two columns in the header are named {quoted(name)}, the target. Rename one."
                )
            name = next(
                new for n in range(1, len(written) + 1) if (new := f"{name}.{n}") not in taken
            )
            taken.add(name)
            renamed.append(name)
        unique[name] = True
    if renamed and notes is not None:
        notes.append(f"The header repeats names. The later columns are called {listed(renamed)}.")
    return list(unique)


def words_of(name: str) -> list[str]:
    """In lower case and without digits: `sale` and `price`, from `SalePrice2` or `sale_price`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def as_saved(frame: Any, target: str | None = None, notes: list[str] | None = None) -> Any:
    """A DataFrame with the columns that it would have in a file, so that both give one result.

    Its index comes first, unless that only numbers the rows. Periods become their text.
    """
    table = frame.set_axis(unique_names(frame.columns, target, notes), axis=1)
    for level in reversed(range(frame.index.nlevels)):
        values = frame.index.get_level_values(level)
        name = f"Unnamed: {level}" if values.name is None else str(values.name).strip()
        if name not in table and (values.name is not None or values.dtype.kind not in "iu"):
            table.insert(0, name, values.array)
    periods = [name for name, dtype in table.dtypes.items() if dtype.name.startswith("period")]
    return table.astype(dict.fromkeys(periods, "str")) if periods else table
