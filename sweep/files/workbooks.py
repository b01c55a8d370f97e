"""Reads one sheet of a workbook as a grid of cells."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO, Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook

from sweep.columns.names import find_name
from sweep.files import limits
from sweep.messages import InputError, did_you_mean, listed, quoted

_SMALL_AREA = 1_000_000  # cells; a sheet of this size loads quickly, filled or not
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>(?!</)')
_BLOCK_BYTES = 1 << 22


def read_sheet(stream: IO[bytes], wanted: str | None, notes: list[str]) -> list[list[Any]]:
    """The sheet of that name or position; else the largest, since a cover often comes first."""
    archive = zipfile.ZipFile(stream) if zipfile.is_zipfile(stream) else None
    if archive:
        parts = archive.infolist()
        n_packed, n_bytes = sum(p.compress_size for p in parts), sum(p.file_size for p in parts)
        limits.check_unpacking(n_packed, n_bytes, "Save the sheet as CSV.")
        limits.check_size(0, n_bytes // 3)
    stream.seek(0)
    book = CalamineWorkbook.from_filelike(stream)
    candidates = _candidates(book, wanted)
    if archive and "xl/workbook.xml" in archive.namelist():
        for name, part in _sheet_parts(archive):
            if name in candidates:
                _check_no_stray_cell(archive, part, name)
    loaded = [book.get_sheet_by_name(name, load_merged_cells=False) for name in candidates]
    sheet = max(loaded, key=lambda s: s.height * s.width)
    if others := [s.name for s in loaded if s is not sheet and s.height]:
        notes.append(
            f"Read the largest sheet, {quoted(sheet.name)}, not {listed(others)}. "
            "--sheet chooses another."
        )
    if not sheet.height:
        return []
    assert sheet.start and sheet.end
    n_rows, n_columns = sheet.end[0] + 1, sheet.end[1] + 1
    limits.check_size(n_rows, limits.BYTES_PER_OBJECT * n_rows * n_columns)
    # Empty columns at the left go. Empty rows on top stay, to keep the sheet's row numbers.
    margin = sheet.start[1]
    return [list(map(_cell, row[margin:])) for row in sheet.to_python(skip_empty_area=False)]


def _candidates(book: CalamineWorkbook, wanted: str | None) -> list[str]:
    sheets = book.sheet_names
    if wanted is None:
        shown = [s.name for s in book.sheets_metadata if str(s.visible).endswith(".Visible")]
        return shown or sheets
    place = find_name(wanted, sheets)
    if place is None and wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        place = int(wanted) - 1
    if place is None:
        hint = did_you_mean(wanted, sheets)
        raise InputError(f"The workbook has no sheet {quoted(wanted)}. {hint}")
    return [sheets[place]]


def _cell(cell: Any) -> Any:
    """A workbook keeps every number as a float, but shows 7, not 7.0."""
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 1e15 else cell


def _sheet_parts(archive: zipfile.ZipFile) -> Iterator[tuple[str, zipfile.ZipInfo]]:
    """Each sheet's name, and the member of an .xlsx file that holds its cells."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    paths = {link.get("Id"): PurePosixPath("/xl", link.get("Target", "")) for link in links}
    members = {PurePosixPath("/", part.filename): part for part in archive.infolist()}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        if paths.get(link) in members:
            yield sheet.get("name", ""), members[paths[link]]


def _check_no_stray_cell(archive: zipfile.ZipFile, part: zipfile.ZipInfo, name: str) -> None:
    """A sheet is loaded as one rectangle, so one cell far from the table would take gigabytes."""
    rows, columns = set[bytes](), set[bytes]()
    with archive.open(part) as file:
        block = file.read(_BLOCK_BYTES)
        declared = _DIMENSION.search(block, 0, 4096)
        area = _column_number(declared[1]) * int(declared[2]) if declared else 0
        # A filled cell takes some 30 bytes here, so a sheet that long is filled well enough.
        if 1 < area <= max(_SMALL_AREA, part.file_size // 10):
            return
        corners: list[tuple[bytes, bytes]] = []
        while block:  # a cell that the end of a block cuts in two is missed, which is harmless
            cells = _FILLED_CELL.findall(block)
            columns.update(column for column, _ in cells)
            rows.update(row for _, row in cells)
            last = max(columns, key=_column_number, default=b"")
            corners += cells[-1:] + [cell for cell in cells if cell[0] == last][:1]
            block = file.read(_BLOCK_BYTES)
    if not corners:
        return
    lowest = max(corners, key=lambda cell: int(cell[1]))
    rightmost = max(corners, key=lambda cell: _column_number(cell[0]))
    height, width = int(lowest[1]), _column_number(rightmost[0])
    if height * width > _SMALL_AREA + 4 * len(rows) * len(columns):
        stray = lowest if height / len(rows) > width / len(columns) else rightmost
        raise InputError(
            f"The sheet {quoted(name)} has a value in cell {b''.join(stray).decode()}, far from "
            "the rest. Delete that cell, or choose another sheet with --sheet."
        )


def _column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
