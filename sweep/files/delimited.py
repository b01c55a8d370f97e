"""Reads text with separators, a block at a time, with every cell exactly as it was written.

Arrow parses all the rows. Python's `csv` only looks at the first lines, whose lengths may differ,
to find the separator and the header.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from sweep.columns.cells import holds
from sweep.columns.options import ReadOptions
from sweep.files.layout import HEAD_ROWS, find_layout, is_value
from sweep.files.source import Source
from sweep.messages import InputError, counted

SEPARATORS = "\t|;,"  # on a tie the earlier wins, since it is the less likely to be inside a cell
_HEAD_CHARACTERS = 100_000
_BLOCK_BYTES = 1 << 23
_LINES_PER_BLOCK = 2000  # wide tables get larger blocks, since each costs time per column
_LONGEST_CELL = 1 << 26  # bytes; a quote that stays open for longer was never closed
_QUOTED = r'"(?:[^"]++|"")*+'  # a quoted cell, up to its closing quote
_LINE_START = r"(?<![^\r\n])"

csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))


class Delimited:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source, lines = source, _first_lines(source, options.header or 0)
        first_words = {line.split(None, 1)[0].lower() for line in lines if line.strip()}
        if {"@relation", "@attribute"} <= first_words:
            raise InputError(
                f"{source.shown} is an ARFF file, which is not supported. Save it as CSV, "
                "which Weka can do, or load it with `scipy.io.arff` and give a DataFrame."
            )
        self._longest_line = max(map(len, lines), default=0)
        declared = re.match(r'"?sep=(.)"?[\s,;]*$', lines[0], re.I) if lines else None
        if declared:
            lines[0] = "\n"
        self.separator = declared[1] if declared else _separator(lines)
        self._cell_start = rf"(?:{_LINE_START}|(?<={re.escape(self.separator)}))"
        head = "".join(lines)
        unquoted = re.sub(f'{self._cell_start}{_QUOTED}"', "", head)
        self.is_padded = self.separator == " " or f'{self.separator} "' in unquoted
        reader = csv.reader(io.StringIO(self._unpadded(head), newline=""), delimiter=self.separator)
        rows, last_lines = [], [0]
        for row in reader:
            rows.append(row)
            last_lines.append(reader.line_num)
        self.layout = find_layout(rows, options)
        self.lines_above = last_lines[self.layout.start]
        self._bytes_done = 0  # below those lines
        self._n_short = self._first_short_line = 0

    @property
    def notes(self) -> list[str]:
        if not self._n_short:
            return []
        return [
            f"{counted(self._n_short, 'row')} had too few cells, the first on line "
            f"{self._first_short_line:,}. The last columns are read as missing there."
        ]

    def frames(self) -> Iterator[pd.DataFrame]:
        size = min(max(_LINES_PER_BLOCK * self._longest_line, _BLOCK_BYTES), 16 * _BLOCK_BYTES)
        pending = b""
        pieces = chain(self.source.utf8_pieces(self.lines_above, size), [b""])
        for piece, following in pairwise(pieces):
            pending += piece
            last_line_end = pending.rfind(b"\n") + 1 or pending.rfind(b"\r") + 1
            end = last_line_end if following else len(pending)
            if not end:
                continue
            block = pending[:end]
            if self.is_padded:
                block = self._unpadded(block.decode()).encode()
            table = self._table(block, is_last=not following or end > _LONGEST_CELL + size)
            if table is not None:  # else the block ends within a cell, so it grows
                self._bytes_done, pending = self._bytes_done + end, pending[end:]
                yield table.to_pandas(use_threads=False)

    def _unpadded(self, text: str) -> str:
        """Without the spaces that pad cells, or Arrow would not see the quotes in `1, "a, b"`."""
        if not self.is_padded:
            return text
        if self.separator == " ":
            return _single_spaced(text)
        return re.sub(rf'{self._cell_start} *({_QUOTED}")|{self._cell_start} +', r"\1", text)

    def _table(self, block: bytes, is_last: bool) -> pa.Table | None:
        """None if the block ends inside a quoted cell, and more of the file may close it."""
        odd_rows: list[Any] = []  # those with too few cells, or too many
        try:
            table = self._parse(block)
        except pa.ArrowInvalid:
            block.decode()  # raises if the fault is a damaged character
            table = self._parse(block, odd_rows)
        # A quote left open swallows rows, and leaves no trace but the line ends in its cell.
        spans_lines = b'"' in block and any(holds(cells, b"\r\n") for cells in table.columns)
        if not (spans_lines or odd_rows):
            return table
        text = block.decode()
        if '"' in text:
            for cell in re.finditer(f'{self._cell_start}{_QUOTED}("?)(?=(.?))', text):
                closing_quote, following = cell.groups()
                if not closing_quote and not is_last:
                    return None
                is_whole = following in ("", "\r", self.separator)
                if not closing_quote or (not is_whole and re.search(r"[\r\n]", cell[0])):
                    raise InputError(
                        f"Line {self._line_number(text, cell.start()):,} opens a quote that "
                        "swallows the lines after it. Close the quote or remove it."
                    )
        if not odd_rows:
            return table
        mended = self._parse(
            "".join(self._mended(row, text) + "\n" for row in odd_rows).encode(), []
        )
        odd_places = np.array([row.number - 1 for row in odd_rows])
        other_places = np.delete(np.arange(len(table) + len(mended)), odd_places)
        return pa.concat_tables([table, mended]).take(np.argsort(np.r_[other_places, odd_places]))

    def _parse(self, content: bytes, odd_rows: list[Any] | None = None) -> pa.Table:
        """With `odd_rows`, rows of the wrong length go there. Only one thread can number them."""

        def set_aside(row: Any) -> str:
            assert odd_rows is not None
            odd_rows.append(row)
            return "skip"

        names, is_strict = self.layout.names, odd_rows is None
        n_parts = min(8, pa.cpu_count()) if is_strict else 1
        return pyarrow.csv.read_csv(
            pa.BufferReader(content or b"\n"),
            pyarrow.csv.ReadOptions(
                column_names=names,
                block_size=max(len(content) // n_parts + 1, 1 << 20),
                use_threads=is_strict,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=b'"' in content,
                invalid_row_handler=None if is_strict else set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                check_utf8=not content.isascii(),
            ),
        )

    def _mended(self, row: Any, text: str) -> str:
        """The text of a row of the wrong length, with empty cells added or taken off."""
        width, separator = len(self.layout.names), self.separator

        def line_number() -> int:
            found = re.search(rf"{_LINE_START}{re.escape(row.text)}(?![^\r\n])", text)
            return self._line_number(text, found.start() if found else 0)

        if row.text.startswith(("# ", "##")):  # a comment, not item #7 or colour #f00
            return '"' + row.text.replace('"', '""') + '"' + separator * (width - 1)
        if (n_extra := row.actual_columns - width) > 0:
            empty_cells = (
                rf'(?:{re.escape(separator)}"?[^\S{re.escape(separator)}]*"?){{{n_extra}}}$'
            )
            if found := re.search(empty_cells, row.text):
                return row.text[: found.start()] or '""'
            shown = "a tab" if separator == "\t" else f'"{separator}"'
            raise InputError(
                f"Line {line_number():,} has {row.actual_columns} cells, but the table has "
                f"{counted(width, 'column')}. Put quotes around any cell that holds {shown}, or "
                "remove the line."
            )
        lacks_named_cells = any(self.layout.header[row.actual_columns :] or [True])
        if row.actual_columns > 1 and row.text.strip(separator + '"') and lacks_named_cells:
            self._first_short_line = self._first_short_line or line_number()
            self._n_short += 1
        return row.text + separator * -n_extra

    def _line_number(self, block: str, place: int) -> int:
        """In the file, of a place in the current block. It reads again, but only for a message."""
        with self.source.text() as file:
            number, n_left = self.lines_above + 1, self._bytes_done
            for line in islice(file, self.lines_above, None):
                if n_left <= 0:
                    break
                number, n_left = number + 1, n_left - len(line.encode())
        return number + len(re.findall(r"\r\n?|\n", block[:place]))


def _single_spaced(text: str) -> str:
    """With one space for each run of spaces and tabs between cells, and none around a line."""
    quoted_cell = rf'((?<!\S){_QUOTED}")'
    at_an_end = rf"{_LINE_START}[ \t]++|[ \t]++(?![^\r\n])"
    return re.sub(
        rf"{quoted_cell}|{at_an_end}|(\t[ \t]*| [ \t]+)", lambda m: m[1] or " " * bool(m[2]), text
    )


def _first_lines(source: Source, header_line: int) -> list[str]:
    lines, n_characters = [], 0
    with source.text() as text:
        for line in islice(text, HEAD_ROWS + header_line):
            lines.append(line)
            n_characters += len(line)
            if n_characters > _HEAD_CHARACTERS and len(lines) > 15 + header_line:
                break
    return lines


def _separator(lines: list[str]) -> str:
    """The separator under which most lines form one table.

    Sniffers judge by the first line, which may be a title, or by counts of characters, which
    decimal commas upset.
    """

    def row_lengths(separator: str) -> list[int]:
        lines = io.StringIO(_single_spaced(text) if separator == " " else text, newline="")
        return [len(r) for r in csv.reader(lines, delimiter=separator, skipinitialspace=True) if r]

    def n_table_rows(separator: str) -> int:
        return max(Counter(n for n in row_lengths(separator) if n > 1).values(), default=0)

    text = "".join(lines)
    filled = [line.strip() for line in lines if line.strip()]
    best = max(SEPARATORS, key=n_table_rows)
    if len(filled) < 2:
        return best
    if best == "," and "," not in filled[0] and all(map(is_value, filled[1:])):
        return ";"  # one column, with decimal commas
    if best != "," and _are_scattered(row_lengths(best)):
        return ","  # one column of text, some of whose sentences have a semicolon or a bar
    if n_table_rows(best) == 0 and " " in filled[0]:
        return " " if n_table_rows(" ") >= max(2, len(filled) - 1) else best
    # Where runs of spaces line the columns up, a tab among them is only more padding.
    n_padded = sum(bool(re.search(r"\S {2,}\S", line)) for line in filled)
    if best == "\t" and n_padded > len(filled) / 2 and n_table_rows(" ") == len(filled):
        return " "
    return best


def _are_scattered(row_lengths: list[int]) -> bool:
    """Whether the rows of several cells are few and far apart, unlike a table below a title."""
    split = [row for row, n_cells in enumerate(row_lengths) if n_cells > 1]
    if not split or split[0] == 0 or len(split) > len(row_lengths) / 2:
        return False
    return len(split) == 1 or split[-1] - split[0] >= 1.5 * len(split)
