"""A column's cells, arranged so that Python reads as few of them as it can.

Cells come as a pandas column from a file or a DataFrame, or as a list from a request.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .names import normalised

# No value, in a column of any kind.
GAPS = frozenset({"", "?", "null", "nan", "nat", "<na>", "#n/a", "#na", "#nv", "\\n"})
# No value where a number or a date belongs, but possibly a real category.
NOT_NUMBERS = GAPS | {
    *("na", "n/a", "n.a.", "none", "nil", "missing", "-", "--", ".", "..", "\u2013", "\u2014"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}
INFINITIES = frozenset(s + word for s in ("", "+", "-") for word in ("inf", "infinity", "\u221e"))
BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1", "wahr", "vrai", "ja"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0", "falsch", "faux", "nein"), False),
}

_SAMPLE_CELLS = 60  # enough to tell whether a kind is worth trying on all the cells

# Some cells can be read in two ways: 1,234 by either decimal mark, and 01/02/2024 with the month
# or the day first. A gap is NaN in both readings. A reading that the cell rules out is None.
Readings = tuple[float | None, float | None]


def is_ambiguous(readings: Readings) -> bool:
    first, second = readings
    return first is not None and second is not None and abs(first - second) > 0


def choose(readings: Readings, prefer_second: bool) -> float | None:
    """The preferred reading, or else the only one."""
    preferred, other = reversed(readings) if prefer_second else readings
    return other if preferred is None else preferred


def mostly_readable(sample: list[Any], read: Callable[[Any], Readings]) -> bool:
    """Whether at least half of the different cells have a reading."""
    different = {str(cell): cell for cell in sample}.values()
    return sum(read(cell) == (None, None) for cell in different) <= len(different) / 2


@dataclass(frozen=True)
class Cells:
    """The cells that Python must read, each once, and the rows that hold them."""

    distinct: Sequence[Any]
    places: np.ndarray | None = None  # of each row's cell in `distinct`; None if a cell is a row
    # Where Arrow has converted most rows already: a value for every row, and the rows left over.
    # `places` is then about those rows only.
    converted: np.ndarray | None = None
    left_over: np.ndarray | None = None

    @classmethod
    def of(cls, column: Any) -> "Cells":
        """A null becomes the cell None."""
        if isinstance(column, list):  # a request is too short to be worth searching for repeats
            return cls(column)
        if holds_mixed_objects(column):
            # pandas takes True for 1 and cannot compare lists, so these go by how they print.
            cells = column.to_numpy(object, na_value=None).tolist()
            firsts: dict[str, tuple[int, Any]] = {}
            found = (
                firsts.setdefault(repr(cell), (len(firsts), cell)) for cell in map(plain, cells)
            )
            places = np.array([place for place, _ in found], np.intp)
            return cls([cell for _, cell in firsts.values()], places)
        places, uniques = column.factorize()
        # Floats stay NumPy's, since a float32 0.1 prints as 0.1 only while it is a float32.
        distinct = list(uniques.to_numpy()) if uniques.dtype.kind == "f" else uniques.tolist()
        if len(places) and places.min() < 0:
            places = np.where(places < 0, len(distinct), places)
            distinct.append(None)
        return cls(distinct, places)

    @classmethod
    def all_converted(cls, values: np.ndarray) -> "Cells":
        no_rows = np.zeros(0, np.intp)
        return cls([], no_rows, values, no_rows)

    def per_row(self, values: Sequence[Any] | np.ndarray, dtype: Any = np.float64) -> np.ndarray:
        """One value for each row, from one for each distinct cell. None becomes NaN."""
        array = np.array(values, dtype)
        if self.places is None:
            return array
        if self.converted is None:
            return array[self.places]
        self.converted[self.left_over] = array[self.places]
        return self.converted

    def counts(self) -> np.ndarray:
        """How many rows hold each distinct cell."""
        assert self.places is not None
        return np.bincount(self.places, minlength=len(self.distinct))

    def first_row(self, place: int) -> int:
        """The first row, counted from 0, that holds the distinct cell at this place."""
        row = place if self.places is None else int(np.argmax(self.places == place))
        return row if self.left_over is None else int(self.left_over[row])


def holds_mixed_objects(series: Any) -> bool:
    """Whether cells are lists, records, bytes, or of several types."""
    from pandas.api.types import infer_dtype

    if series.dtype == object:
        return infer_dtype(series).startswith(("mixed", "bytes"))
    return series.dtype.type in (list, dict, bytes)  # a column that Arrow holds


def plain(cell: Any) -> Any:
    """With lists for NumPy's arrays, which cut themselves short when they print."""
    if isinstance(cell, np.ndarray | list | tuple):
        return list(map(plain, cell.tolist() if isinstance(cell, np.ndarray) else cell))
    return {key: plain(value) for key, value in cell.items()} if isinstance(cell, dict) else cell


def evenly_spaced(series: Any, n_cells: int) -> list[Any]:
    """About this many cells, from all over a column."""
    step = max(1, len(series) // n_cells) | 1  # odd, so that rows which alternate are both seen
    array = series.array
    if len(series) < 10_000:
        return list(array[::step].to_numpy(object) if series.dtype.kind == "O" else array[::step])
    # Arrow joins a long column's pieces before any `take`, so picking cells one by one is quicker.
    return [array[row] for row in range(0, len(series), step)]


def filled_sample(series: Any, declared_gaps: Iterable[str] = ()) -> list[Any]:
    """Some cells that are no gaps, repeats included."""
    gaps = NOT_NUMBERS | set(map(normalised, declared_gaps))
    sample = [cell for cell in evenly_spaced(series, _SAMPLE_CELLS) if normalised(cell) not in gaps]
    if len(sample) < _SAMPLE_CELLS // 4 and len(series) >= 2 * _SAMPLE_CELLS:  # mostly empty
        first_cells = Cells.of(series).distinct[:_SAMPLE_CELLS]
        return [cell for cell in first_cells if normalised(cell) not in gaps]
    return sample


def is_blank(series: Any) -> np.ndarray:
    """For each row, whether its cell is empty or only white space, or a null among numbers."""
    if series.dtype.kind != "O":
        return series.isna().to_numpy(bool)
    if holds_mixed_objects(series):
        return np.array([isinstance(cell, str) and not cell.strip() for cell in series], bool)
    text = series.astype("str")
    # Only a cell that is empty, or starts with a space or a control character, sorts before "!".
    blank = (text < "!").to_numpy(bool, copy=True)
    if blank.any() and np.count_nonzero(blank) > (text == "").sum():
        blank[blank] = (text[blank].str.strip(" \t\r\n\x1a") == "").to_numpy(bool)
    return blank


def arrow_text(series: Any) -> Any:
    """The Arrow array behind a column of text, or None if there is none."""
    if getattr(series.dtype, "storage", None) != "pyarrow" or series.dtype.type is not str:
        return None
    return series.array.__arrow_array__()


def cast_all(text: Any, arrow_type: Any) -> np.ndarray | None:
    """An Arrow text column in another type, with nulls for empty cells. None if any cell fails."""
    import pyarrow.compute as pc

    def cast(cells: Any) -> Any:
        lengths = pc.binary_length(cells)
        filled = cells if pc.min(lengths).as_py() else pc.if_else(pc.equal(lengths, 0), None, cells)
        return filled.cast(arrow_type)

    try:
        cast(text[:500])  # Arrow is slow to fail on many cells, so a few are tried first
        return cast(text).to_numpy()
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
