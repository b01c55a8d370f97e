"""Reads text with separators, in batches of cells exactly as written."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sweep.data.layout import HEAD_ROWS, find_layout
from sweep.data.options import ReadOptions
from sweep.data.source import Source
from sweep.model.errors import InputError
from sweep.model.names import counted

SEPARATORS = "\t|;,"  # on a tie the earlier wins, since it is the less likely to be inside a cell
_HEAD_CHARACTERS = 2_000_000
_BLOCK_BYTES = 1 << 20
_BATCH_CELLS = 500_000

csv.field_size_limit(max(csv.field_size_limit(), 1 << 26))


class Delimited:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source = source
        with source.text() as text:
            lines = text.readlines(_HEAD_CHARACTERS // 50)
            if len(lines) < 30:
                lines += text.readlines(_HEAD_CHARACTERS)
        lines = lines[: HEAD_ROWS + (options.header or 0)]
        self._longest_line = max(map(len, lines), default=0)
        declared = re.match(r'"?sep=(.)"?[\s,;]*$', lines[0], re.I) if lines else None
        if declared:
            lines[0] = "\n"
        self.separator = declared[1] if declared else _separator(lines)
        # Arrow cannot skip the padding in `1, "a, b"`.
        self._padded = self.separator == " " or any(f'{self.separator} "' in line for line in lines)
        reader = self._reader(iter(lines))
        rows, ends = [], [0]
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
        self.layout = find_layout(rows, options)
        self._lines_above = ends[self.layout.start]
        self._short_lines: list[int] = []
        self._n_short = 0

    @property
    def notes(self) -> list[str]:
        if not self._n_short:
            return []
        return [
            f"{counted(self._n_short, 'row')} had too few cells, the first on line "
            f"{self._short_lines[0]:,}. The last columns are read as missing there."
        ]

    def batches(self) -> Iterator[pd.DataFrame]:
        """Arrow reads as long as every row is regular. From there on, each row is looked at."""
        n_done = 0
        if not self._padded:
            try:
                for batch in self._regular_batches():
                    # A quote left open in the last column swallows rows and leaves no other trace.
                    if pc.any(pc.match_substring(batch.columns[-1], "\n")).as_py():
                        break
                    n_done += batch.num_rows
                    yield batch.to_pandas()
                else:
                    return
            except pa.ArrowInvalid:
                pass
        rows = islice(self._checked_rows(), n_done, None)
        while some := list(islice(rows, 1 + _BATCH_CELLS // len(self.layout.names))):
            yield pd.DataFrame(some, columns=self.layout.names, dtype="str")

    def _regular_batches(self) -> Iterator[pa.RecordBatch]:
        names = self.layout.names
        block = max(_BLOCK_BYTES, 1000 * min(self._longest_line, 64_000))
        with self.source.text() as text:
            for _ in range(self._lines_above):
                text.readline()
            # Blocks are cut here, not by Arrow, whose own reader runs ahead on another thread.
            while piece := text.read(4 * block):
                piece += text.readline()
                while piece.count('"') % 2 and len(piece) < 8 * block and (line := text.readline()):
                    piece += line
                yield from pyarrow.csv.read_csv(
                    pa.BufferReader(piece.encode()),
                    pyarrow.csv.ReadOptions(column_names=names, block_size=block * 2),
                    pyarrow.csv.ParseOptions(
                        delimiter=self.separator, newlines_in_values='"' in piece
                    ),
                    pyarrow.csv.ConvertOptions(
                        column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
                    ),
                ).to_batches()

    def _checked_rows(self) -> Iterator[list[str]]:
        width, line = len(self.layout.names), self._lines_above + 1
        with self.source.text() as text:
            reader = self._reader(islice(text, self._lines_above, None))
            try:
                for row in reader:
                    end = self._lines_above + reader.line_num
                    if end > line:
                        self._check_quotes(row, line)
                    if row:
                        yield row if len(row) == width else self._fitted(row, line)
                    line = end + 1
            except csv.Error as error:
                raise InputError(
                    f"Line {line:,} cannot be read ({error}). Check its quotes."
                ) from None

    def _fitted(self, row: list[str], line: int) -> list[str]:
        width = len(self.layout.names)
        if any(cell.strip() for cell in row[width:]) and not row[0].startswith("#"):
            raise InputError(
                f"Line {line:,} has {len(row)} cells, but the table has {counted(width, 'column')}. "
                f"Put quotes around any cell that holds {self.separator!r}, or remove the line."
            )
        if row[0].startswith("#") and row[0][1:2] in " #":
            row = [self.separator.join(row)]
        if 1 < len(row) < width and any(row) and any(self.layout.header[len(row) :] or [True]):
            self._short_lines = self._short_lines or [line]
            self._n_short += 1
        return (row + [""] * width)[:width]

    def _check_quotes(self, row: list[str], line: int) -> None:
        """Refuses a cell of several lines, if those lines look like rows of the table."""
        n_separators = len(self.layout.names) - 1
        for cell in row:
            inner = cell.splitlines()[1:]
            n_rows = sum(text.count(self.separator) == n_separators for text in inner)
            if (
                n_separators
                and n_rows > len(inner) / 2
                and (n_rows > 2 or n_separators > 2 or cell.endswith("\n"))
            ):
                raise InputError(
                    f"Line {line:,} opens a quote that swallows the {counted(len(inner), 'line')} "
                    "after it. Close the quote or remove it."
                )

    def _reader(self, lines: Iterator[str]) -> "csv._reader":  # type: ignore[name-defined]
        if self.separator == " ":
            lines = (line.strip() + "\n" for line in lines)
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=self._padded)


def _separator(lines: list[str]) -> str:
    """The separator under which most lines form one table.

    Sniffers judge by the first line, which may be a title, or by counts of characters, which
    decimal commas upset.
    """

    def n_table_rows(separator: str) -> int:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(widths.values(), default=0)

    text = "".join(lines)
    n_lines = sum(bool(line.strip()) for line in lines)
    best = max(SEPARATORS, key=n_table_rows)
    if n_table_rows(best) == 0 and n_lines > 1:
        text = "".join(line.strip() + "\n" for line in lines)
        return " " if n_table_rows(" ") >= n_lines - 1 else ","
    return best
