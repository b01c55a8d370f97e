"""Opens a file as bytes or text, through any compression."""

import bz2
import codecs
import gzip
import io
import lzma
import math
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

from sweep.files import limits
from sweep.messages import InputError, closest_name, listed, quoted

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
JSON = (".jsonl", ".ndjson", ".json")
_TABLES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".parquet", ".pq", *JSON, *WORKBOOKS)
_PACKED = (".gz", ".bz2", ".xz", ".zip")
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open}
_UNPACKERS |= {b"BZh%d1" % level: bz2.open for level in range(1, 10)}
# Left to choose among all encodings, a detector takes Western text for Czech or Chinese.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be"]
# Past ASCII, and not what two cp1252 characters such as "É®" happen to spell in UTF-8.
_LIKELY_LETTER = re.compile("[\x80-\u017f\u0370-\u06ff\u0900-\ufffc]")
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1a]")
_SAMPLE_BYTES = 1 << 16
_ENOUGH_TO_ESTIMATE = 1 << 24  # unpacked bytes, from which a file's whole size is estimated


def table_name(path: Path) -> str:
    """houses, from data/houses.csv.gz."""
    for suffixes in (_PACKED, _TABLES):
        if path.suffix.lower() in suffixes:
            path = path.with_suffix("")
    return path.name


class Source:
    def __init__(self, path: str | Path) -> None:
        if not isinstance(path, str | os.PathLike):
            kind = type(path).__name__
            raise InputError(f"The data is a {kind}. Give a file's path or a pandas DataFrame.")
        self.path = Path(path).expanduser()
        self.shown = quoted(path, 200)
        if self.path.is_dir():
            raise InputError(f"{self.shown} is a folder. Give the path of one file in it.")
        if not self.path.exists():
            folder = self.path.parent
            near = closest_name(self.path.name, (p.name for p in folder.glob("*")))
            fix = f"Did you mean {quoted(folder / near, 200)}?" if near else "Check the path."
            if "://" in str(path):
                fix = "Download it first, and give its path."
            raise InputError(f"No such file: {self.shown}. {fix}")
        # A pipe can be read only once, and finding the table takes several looks.
        self._piped = None if self.path.is_file() else self.path.read_bytes()
        self.size = self.path.stat().st_size if self._piped is None else len(self._piped)
        self._file: IO[bytes] | None = None
        self._inner_name = self.path.name
        self.is_held_whole = False  # set by a reader that will keep all of it in memory

    @property
    def fraction_read(self) -> float:
        if self._file is None or self._file.closed:
            return 1.0
        return self._file.tell() / max(self.size, 1)

    @cached_property
    def format(self) -> str:
        """One of "workbook", "parquet", "json" and "delimited". Content outranks the name."""
        with self.binary() as stream:
            start = stream.read(8)
        suffixes = PurePosixPath(self._inner_name.lower()).suffixes
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return "workbook"
        if start.startswith(b"PAR1"):
            return "parquet"
        is_json = set(suffixes[-2:]) & set(JSON) or start.startswith((b'{"', b'[{"'))
        return "json" if is_json else "delimited"

    @contextmanager
    def binary(self) -> Iterator[IO[Any]]:
        with ExitStack() as stack:
            file = self.path.open("rb") if self._piped is None else io.BytesIO(self._piped)
            stream: Any = stack.enter_context(file)
            self._file = stream
            start = stream.read(5)
            stream.seek(0)
            for magic, unpack in _UNPACKERS.items():
                if start.startswith(magic):
                    stream = stack.enter_context(unpack(stream))
            if start.startswith(b"PK\x03\x04"):
                archive = stack.enter_context(zipfile.ZipFile(stream))
                if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                    stream.seek(0)  # a workbook is a zip file too
                else:
                    self._inner_name = self._member(archive)
                    stream = stack.enter_context(archive.open(self._inner_name))
            if stream is not self._file:
                stream = io.BufferedReader(_Watched(stream, self._file, self), _SAMPLE_BYTES)
            yield stream

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        encoding = self.encoding
        with self.binary() as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
            yield text

    def utf8_pieces(self, n_lines_above: int, size: int) -> Iterator[bytes]:
        """The text below some lines, as UTF-8, in pieces that may end anywhere."""
        with self.text() as text:
            above = "".join(islice(text, n_lines_above))
            if self.encoding != "utf_8_sig":
                yield from iter(lambda: text.read(size).encode(), b"")
                return
        with self.binary() as stream:  # decoding and encoding again would take a quarter longer
            has_mark = stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
            stream.seek(len(above.encode("utf_8_sig" if has_mark else "utf_8")))
            yield from iter(lambda: stream.read(size), b"")

    @cached_property
    def encoding(self) -> str:
        # The sample is the first stretch that is not plain ASCII, however far in that is.
        with self.binary() as stream:
            while (sample := stream.read(_SAMPLE_BYTES)).isascii() and b"\0" not in sample:
                if not sample:
                    return "utf_8_sig"
            wide = sample.count(0) > len(sample) / 5
            while max(sample[-1 - wide :]) > 127 and (more := stream.read(2)):
                sample += more  # to the end of a character
        from charset_normalizer import from_bytes

        allowed = _WIDE_ENCODINGS if wide else _ENCODINGS
        match = from_bytes(sample, cp_isolation=allowed, threshold=math.inf).best()
        as_utf8 = sample.decode(errors="replace")
        if len(_CONTROL.findall(str(match or as_utf8))) > 10 + len(sample) / 20:
            raise InputError(
                f"{self.shown} is not a table in a known format and encoding. "
                "Save it as CSV (UTF-8), .xlsx, Parquet or JSON Lines."
            )
        # Tables are too unlike prose for the detector, which may take "€ 5" in UTF-8 for its own
        # garbling in cp1252. So text that is mostly sound as UTF-8 is that, even if it is damaged.
        n_damaged = as_utf8.count("\ufffd")
        n_sound = len(_LIKELY_LETTER.findall(as_utf8))
        if match is None or match.encoding == "utf_8" or (not wide and n_sound >= n_damaged):
            return "utf_8_sig"
        return match.encoding

    def undecodable(self) -> InputError:
        """The error for a file that could not be decoded, with the first line at fault."""
        with self.binary() as stream:
            text = io.TextIOWrapper(stream, self.encoding, "replace", newline="")
            number = next((n for n, line in enumerate(text, 1) if "\ufffd" in line), 1)
        return InputError(
            f"Line {number:,} of {self.shown} has a damaged character, or one in another encoding. "
            "Correct it, or save the file again as UTF-8."
        )

    def _member(self, archive: zipfile.ZipFile) -> str:
        paths = [PurePosixPath(info.filename) for info in archive.infolist() if not info.is_dir()]
        paths = [p for p in paths if not p.name.startswith(".") and "__MACOSX" not in p.parts]
        tables = [p for p in paths if p.suffix.lower() in _TABLES] or paths
        tables = [p for p in tables if p.suffix.lower() != ".txt"] or tables  # a read-me
        if len(tables) != 1:
            raise InputError(
                f"{self.shown} holds {listed(tables, 5) or 'no files'}. "
                "Unpack it and give the one table to read."
            )
        if archive.getinfo(str(tables[0])).flag_bits & 1:
            raise InputError(f"{self.shown} has a password. Unpack it first.")
        return str(tables[0])


class _Watched(io.RawIOBase):
    """An unpacking stream that stops a small file from filling the memory."""

    def __init__(self, unpacked: IO[bytes], packed: IO[bytes], source: Source) -> None:
        self._unpacked, self._packed, self._source = unpacked, packed, source
        self._line_bytes = 0  # a line is held whole, even by a reader that streams

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._unpacked.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        block = self._unpacked.read(min(len(buffer), _ENOUGH_TO_ESTIMATE))
        buffer[: len(block)] = block
        has_line_end = b"\n" in block or b"\r" in block
        self._line_bytes = 0 if has_line_end else self._line_bytes + len(block)
        n_held = self._unpacked.tell() if self._source.is_held_whole else self._line_bytes
        if n_held > _ENOUGH_TO_ESTIMATE:
            size = self._source.size
            whole = self._unpacked.tell() * size // max(1, self._packed.tell())
            limits.check_unpacking(size, whole, "If it is, unpack it first.")
        return len(block)
