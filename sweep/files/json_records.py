"""Reads JSON Lines, or one JSON array, of objects."""

import json
from collections.abc import Iterator
from typing import IO, Any

from sweep.files import limits
from sweep.files.source import Source
from sweep.messages import InputError

_BLOCK_CHARACTERS = 1 << 22
_BYTES_PER_CHARACTER = 2  # what JSON that is parsed in one piece counts as
_ROWS_BETWEEN_CHECKS = 50_000


def json_keys(source: Source) -> list[str]:
    """A key may be absent from any record, so finding the columns takes a pass of its own."""
    keys: dict[str, Any] = {}
    will_be_held = source.is_held_whole
    for n_rows, record in enumerate(json_records(source), 1):
        keys |= record
        limits.check_columns(len(keys))
        if will_be_held and n_rows % _ROWS_BETWEEN_CHECKS == 0:
            n_all = int(n_rows / source.fraction_read)
            limits.check_size(n_all, limits.BYTES_PER_OBJECT * n_all * len(keys))
    return list(keys)


def json_records(source: Source) -> Iterator[dict[str, Any]]:
    with source.text() as text:
        for number, line in enumerate(_lines(source, text), 1):
            if not line.strip() or line.startswith(("#", "//")):
                continue
            is_array = line.lstrip().startswith("[")
            try:
                found = json.loads(line) if is_array else [json.loads(line)]
            except (ValueError, RecursionError) as error:
                number += getattr(error, "lineno", 1) - 1 if is_array else 0
                found = [None]
            if not all(isinstance(record, dict) for record in found):
                raise InputError(
                    f"Line {number:,} of {source.shown} is not a JSON object. "
                    "Write one object per line, or one array of objects."
                )
            yield from found


def _lines(source: Source, text: IO[str]) -> Iterator[str]:
    """The lines of JSON text. One that opens an array takes in the rest of the file."""
    while line := text.readline(_BLOCK_CHARACTERS):
        is_array = line.lstrip().startswith("[")
        if is_array or (len(line) == _BLOCK_CHARACTERS and not line.endswith("\n")):
            source.is_held_whole = True
            parts, read = [line], text.read if is_array else text.readline
            while (is_array or line[-1] != "\n") and (line := read(_BLOCK_CHARACTERS)):
                parts.append(line)
                n_held = sum(map(len, parts))
                n_all = n_held / source.fraction_read if is_array else n_held
                limits.check_size(0, int(_BYTES_PER_CHARACTER * n_all))
            line = "".join(parts)
        yield line
