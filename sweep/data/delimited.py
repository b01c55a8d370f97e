"""Reads text with separators, in batches of cells exactly as written."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from sweep.data.layout import HEAD_ROWS, find_layout, is_value
from sweep.data.options import ReadOptions
from sweep.data.source import Source
from sweep.model.batch import holds
from sweep.model.errors import InputError
from sweep.model.names import counted

SEPARATORS = "\t|;,"  # on a tie the earlier wins, since it is the less likely to be inside a cell
_HEAD_CHARACTERS = 100_000
_BLOCK_BYTES = 1 << 23
_LINES_PER_BLOCK = 2000  # wide tables get larger blocks, since each costs time per column
_BATCH_CELLS = 500_000

csv.field_size_limit(max(csv.field_size_limit(), 1 << 26))


class Delimited:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source = source
        with source.text() as text:
            lines, n_characters = [], 0
            for line in islice(text, HEAD_ROWS + (options.header or 0)):
                lines.append(line)
                n_characters += len(line)
                if n_characters > _HEAD_CHARACTERS and len(lines) > 15 + (options.header or 0):
                    break
        self._longest_line = max(map(len, lines), default=0)
        declared = re.match(r'"?sep=(.)"?[\s,;]*$', lines[0], re.I) if lines else None
        if declared:
            lines[0] = "\n"
        self.separator = declared[1] if declared else _separator(lines)
        # Arrow cannot skip the padding in `1, "a, b"`.
        bare = re.sub(
            rf'(?m)(^|[{re.escape(self.separator)}])"(?:[^"]|"")*"', r"\1", "".join(lines)
        )
        self.padded = self.separator == " " or f'{self.separator} "' in bare
        reader = self._reader(iter(lines))
        rows, ends = [], [0]
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
        self.layout = find_layout(rows, options)
        self.lines_above = ends[self.layout.start]
        self.head = [row for row in rows[self.layout.start :] if row]  # the first rows of data
        self._n_short = self._first_short = 0

    @property
    def notes(self) -> list[str]:
        if not self._n_short:
            return []
        return [
            f"{counted(self._n_short, 'row')} had too few cells, the first on line "
            f"{self._first_short:,}. The last columns are read as missing there."
        ]

    def batches(self) -> Iterator[pd.DataFrame]:
        """Arrow reads as long as every row is regular. From there on, each row is looked at."""
        n_done = 0
        if not self.padded:
            for table in self._tables():
                if table is None:
                    break
                n_done += table.num_rows
                yield table.to_pandas(use_threads=False)
            else:
                return
        rows = islice(self._checked_rows(), n_done, None)
        while some := list(islice(rows, 1 + _BATCH_CELLS // len(self.layout.names))):
            yield pd.DataFrame(some, columns=self.layout.names, dtype="str")

    def _tables(self) -> Iterator[pa.Table | None]:
        """Parses a few blocks ahead, on other threads."""
        size = max(_BLOCK_BYTES, min(_LINES_PER_BLOCK * self._longest_line, 16 * _BLOCK_BYTES))
        n_threads = min(8, pa.cpu_count())
        ahead: deque[Future[pa.Table | None]] = deque()
        with ThreadPoolExecutor(n_threads) as pool:
            for block, end in self.source.utf8_blocks(self.lines_above, size):
                ahead.append(pool.submit(self._regular, block, end))
                if len(ahead) > n_threads:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def _regular(self, block: bytes, end: int) -> pa.Table | None:
        names, has_quotes = self.layout.names, b'"' in block
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(memoryview(block)[:end]),
                pyarrow.csv.ReadOptions(column_names=names, block_size=end + 1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=has_quotes),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()),
                    check_utf8=not block.isascii(),
                ),
            )
        except pa.ArrowInvalid:
            return None
        # A quote left open swallows rows, and leaves no trace but the line ends in its cell.
        return None if has_quotes and any(holds(c, b"\r\n") for c in table.columns) else table

    def _checked_rows(self) -> Iterator[list[str]]:
        width, line = len(self.layout.names), self.lines_above + 1
        record: list[str] = []  # the lines of the row being read

        def recorded(lines: Iterator[str]) -> Iterator[str]:
            for text in lines:
                record.append(text)
                yield text

        with self.source.text() as file:
            try:
                for row in self._reader(recorded(islice(file, self.lines_above, None))):
                    if len(record) > 1:  # a cell of several lines, or a quote left open
                        next(self._reader(iter(record), strict=True))
                    if row:
                        yield row if len(row) == width else self._fitted(row, line)
                    line += len(record)
                    record.clear()
            except csv.Error:
                raise InputError(
                    f"Line {line:,} opens a quote that swallows the lines after it. "
                    "Close the quote or remove it."
                ) from None

    def _fitted(self, row: list[str], line: int) -> list[str]:
        width = len(self.layout.names)
        if row[0].startswith(("# ", "##")):  # a comment, not item #7 or colour #f00
            row = [self.separator.join(row)]
        if any(cell.strip() for cell in row[width:]):
            separator = "a tab" if self.separator == "\t" else f'"{self.separator}"'
            raise InputError(
                f"Line {line:,} has {len(row)} cells, but the table has {counted(width, 'column')}."
                f" Put quotes around any cell that holds {separator}, or remove the line."
            )
        if 1 < len(row) < width and any(row) and any(self.layout.header[len(row) :] or [True]):
            self._first_short = self._first_short or line
            self._n_short += 1
        return (row + [""] * width)[:width]

    def _reader(self, lines: Iterator[str], strict: bool = False) -> Any:
        if self.separator == " ":
            lines = (line.strip() + "\n" for line in lines)
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.padded, strict=strict
        )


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
    filled = [line.strip() for line in lines if line.strip()]
    best = max(SEPARATORS, key=n_table_rows)
    if len(filled) < 2:
        return best
    if best == "," and "," not in filled[0] and all(map(is_value, filled[1:])):
        return ";"  # one column, with decimal commas
    if n_table_rows(best) == 0 and " " in filled[0]:
        text = "\n".join(filled)
        return " " if n_table_rows(" ") >= max(2, len(filled) - 1) else best
    return best
