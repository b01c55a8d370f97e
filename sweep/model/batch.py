"""A column's cells, arranged so that Python looks at as few of them as it can."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_PROBE = 500  # cells that decide whether a bulk conversion is worth trying
PLAIN = r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
SURE_POINT = r"^-?(0\.|\d{4,}\.)|\.(\d\d?|\d{4,})$"  # a point that cannot group thousands


@dataclass(frozen=True)
class Batch:
    """Some rows were converted in bulk. Each of the others points at one of the distinct cells."""

    cells: Sequence[Any]
    index: np.ndarray  # for each of the other rows, its place in `cells`
    bulk: np.ndarray | None = None  # for all rows; None if none were converted
    others: np.ndarray | None = None  # the row numbers that `index` is about; None if all
    mark: str | None = None  # the decimal mark, if the bulk showed it

    def spread(self, values: Sequence[float | None]) -> np.ndarray:
        """One value per row, from one per distinct cell. None becomes NaN."""
        parsed = np.array(values, np.float64)[self.index]
        if self.bulk is None:
            return parsed
        if len(parsed):
            self.bulk[self.others] = parsed
        return self.bulk

    def counts(self) -> np.ndarray:
        return np.bincount(self.index, minlength=len(self.cells))

    def first_row(self, cell: int) -> int:
        row = int(np.argmax(self.index == cell))
        return row if self.others is None else int(self.others[row])


def distinct(series: Any) -> Batch:
    """Each different cell of a pandas column once, with None for its nulls."""
    try:
        index, uniques = series.factorize()
    except TypeError:  # lists and objects, from JSON or Parquet
        index, uniques = series.map(str, na_action="ignore").factorize()
    # NumPy's own scalars, since a float32 0.1 prints as 0.1 only while it is one.
    cells = list(uniques.to_numpy()) if uniques.dtype.kind == "f" else uniques.tolist()
    if len(index) and index.min() < 0:
        index = np.where(index < 0, len(cells), index)
        cells.append(None)
    return Batch(cells, index)


def numbers(series: Any) -> Batch:
    """Converts in bulk the cells that can only be read one way."""
    if series.dtype.kind in "iufb":
        return _whole(series.to_numpy(np.float64, na_value=np.nan, copy=True))
    text = arrow_text(series)
    if text is None:
        return distinct(series)
    import pyarrow.compute as pc

    head = pc.utf8_trim_whitespace(text[:_PROBE])
    plain_head = pc.match_substring_regex(head, PLAIN)
    if not pc.any(plain_head).as_py():
        return distinct(series)
    sure = pc.any(pc.match_substring_regex(head.filter(plain_head), SURE_POINT)).as_py()
    mark = "." if sure else None
    if pc.all(pc.or_(plain_head, pc.equal(head, ""))).as_py():
        lengths = pc.binary_length(text)
        filled = text if pc.min(lengths).as_py() else pc.if_else(pc.equal(lengths, 0), None, text)
        values = _cast(filled, "float64" if sure else "int64")
        # Arrow takes 0x1F for an integer, which no other path does.
        if values is not None and (sure or not holds(text, b"xX")):
            return _whole(values.astype(np.float64, copy=not values.flags.writeable), mark)
    if holds(text, b","):
        mark = None
    text = pc.utf8_trim_whitespace(text)
    plain = pc.match_substring_regex(text, PLAIN if mark else r"^-?\d+$").fill_null(False)
    bulk = pc.if_else(plain, text, None).cast("float64").to_numpy().copy()
    others = np.flatnonzero(~plain.to_numpy())
    rest = distinct(series.iloc[others])
    return Batch(rest.cells, rest.index, bulk, others, mark)


def moments(series: Any) -> Batch:
    """Converts in bulk a column of timestamps, or of ISO dates, to seconds since 1970."""
    stamps = None
    if series.dtype.kind == "M":
        import pandas as pd

        stamps = pd.to_datetime(series, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    elif (text := arrow_text(series)) is not None:
        import pyarrow as pa
        import pyarrow.compute as pc

        text = pc.if_else(pc.equal(text, ""), None, text)
        for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            if stamps is None and _cast(text[:_PROBE], kind) is not None:
                stamps = _cast(text, kind)
    if stamps is None:
        return distinct(series)
    return _whole(np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) / 1e6))


def _whole(values: np.ndarray, mark: str | None = None) -> Batch:
    nothing = np.zeros(0, np.intp)
    return Batch([], nothing, values, nothing, mark)


def arrow_text(series: Any) -> Any:
    """The Arrow array behind a column of text, or None if there is none."""
    if getattr(series.dtype, "storage", None) != "pyarrow" or series.dtype.type is not str:
        return None
    return series.array.__arrow_array__()


def _cast(text: Any, kind: Any) -> np.ndarray | None:
    try:
        return text.cast(kind).to_numpy()
    except ValueError:
        return None


def holds(text: Any, characters: bytes) -> bool:
    """Whether any cell of an Arrow text column has one of these ASCII characters."""
    import pyarrow.compute as pc

    # Searching the raw bytes is far quicker, but they may include cells that were sliced off.
    raw = [chunk.buffers()[2].to_pybytes() for chunk in text.chunks if len(chunk)]
    return any(
        pc.any(pc.match_substring(text, chr(c))).as_py()
        for c in characters
        if any(c in block for block in raw)
    )
