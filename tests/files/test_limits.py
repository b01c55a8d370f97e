"""Small files that open to huge ones, and the limits on memory."""

import gzip
import io
import json
import resource
import subprocess
import sys
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sweep.columns.options import ReadOptions
from sweep.files import limits, memory, parquet
from sweep.files.reader import Reader
from sweep.messages import InputError
from sweep.serving.http import protocol
from tests.reading import read_table

ROWS, LONG = 100_000, "x" * 10_000
REPEATED = pa.DictionaryArray.from_arrays(np.zeros(ROWS, np.int32), [LONG])


def as_parquet(cells, **options):
    pq.write_table(pa.table({"a": cells}), body := io.BytesIO(), compression="zstd", **options)
    return body.getvalue()


def chunked(cells):
    """A gigabyte of cells that takes ten megabytes here."""
    return pa.chunked_array([cells] * 100)


BODIES = {
    "dictionary": lambda: as_parquet(REPEATED),
    "text": lambda: as_parquet(REPEATED, store_schema=False),
    "huge": lambda: as_parquet(
        pa.DictionaryArray.from_arrays(REPEATED.indices, [LONG * 4000]), store_schema=False
    ),
    "delta": lambda: as_parquet(
        chunked(pa.array([LONG] * 1000)), use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"
    ),
    "fixed": lambda: as_parquet(chunked(pa.array([LONG.encode()] * 1000, pa.binary(len(LONG))))),
}


@pytest.mark.parametrize("kind", BODIES)
@pytest.mark.main_job
def test_a_small_parquet_body_of_one_long_text_gets_413_before_it_is_unpacked(kind):
    body, before = BODIES[kind](), pa.total_allocated_bytes()
    assert len(body) < 200_000
    with pytest.raises(protocol.Refusal, match="may unpack to") as refusal:
        protocol.invocation_rows(body, protocol.PARQUET)
    assert refusal.value.status == 413
    # The traceback keeps alive all that was read.
    assert pa.total_allocated_bytes() - before < 3 * protocol.MOST_UNPACKED


def test_pieces_of_parquet_are_bounded_and_add_up_to_the_file(monkeypatch):
    monkeypatch.setattr(parquet, "PIECE_BYTES", 100_000)
    n = 3000
    table = pa.table(
        {
            "text": [LONG if i % 100 == 99 else str(i % 7) for i in range(n)],
            "level": pa.array([None, "a", "b"] * (n // 3)).dictionary_encode(),
            "list": [[LONG[:50]] * (i % 3) for i in range(n)],
            "record": [{"k": str(i)} for i in range(n)],
            "amount": [Decimal(i) for i in range(n)],
            "a.b": pa.nulls(n, pa.string()),
        }
    )
    pq.write_table(table, body := io.BytesIO(), row_group_size=700)
    pieces = list(parquet.pieces(body, 1000))
    assert max(piece.nbytes for piece in pieces) < 200_000
    assert [row for piece in pieces for row in piece.to_pylist()] == table.to_pylist()


RECORD = json.dumps({"a": 1, "y": "text " * 20}).encode()
PACKED = {
    "array.json.gz": (b"[", RECORD + b","),
    "indented.json.gz": (b"[\n", RECORD + b",\n"),
    "lines.jsonl.gz": (b"", RECORD + b"\n"),
    "rows.csv.gz": (b"a,y\n", b"1," + b"text " * 20 + b"\n"),
    "line.csv.gz": (b"a,y\n", b"x" * 100),
}


@pytest.mark.parametrize("name", PACKED)
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(save, name):
    head, repeated = PACKED[name]
    part = gzip.compress(repeated * (8_400_000 // len(repeated)))
    path = save(gzip.compress(head) + part * 100, name)
    with pytest.raises(InputError, match=r"unpacks to about \d+ MB.*unpack it first"):
        read_table(path, ReadOptions())
    if name.startswith(("array", "indented", "line.")):  # these cannot be streamed either
        with pytest.raises(InputError, match="unpacks to about"):
            list(Reader(path, ReadOptions()).chunks())


def workbook(path, stray, value="note"):
    book = openpyxl.Workbook()
    book.create_sheet("other").append(["p", "q"])
    book["other"].append([1, 2])
    for row in [["a", "y"], *([i * i, i % 7] for i in range(50))]:
        book.active.append(row)
    book.active[stray].value = value
    book.active[stray].font = openpyxl.styles.Font(bold=True)
    book.save(path)
    return path


@pytest.mark.parametrize("stray", ["Z1048576", "XFD1048576", "A1048576", "XFD900"])
def test_a_stray_cell_far_from_the_table_is_named(tmp_path, stray):
    path = workbook(tmp_path / "book.xlsx", stray)
    with pytest.raises(InputError, match=f'"Sheet" has a value in cell {stray}, far from'):
        read_table(path, ReadOptions())
    assert read_table(path, ReadOptions(sheet="other")).rows == 1


def test_a_far_cell_that_has_only_a_style_is_harmless(tmp_path):
    assert read_table(workbook(tmp_path / "book.xlsx", "Z1048576", None), ReadOptions()).rows == 50


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("0::/", "memory.max"),
        ("3:cpu:/\n2:cpuset,memory:/slurm/job/step", "memory/slurm/job/memory.limit_in_bytes"),
        ("2:memory:/docker/hidden", "memory/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_any_cgroup_above_us_counts(tmp_path, monkeypatch, membership, file):
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    (tmp_path / "membership").write_text(membership)
    for name, text in (("slurm/job/step/memory.max", "max\n"), (file, "500000000\n")):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=r"may use 0\.5 GB"):
        limits.check_size(1, 200_000_000)


@pytest.mark.parametrize(
    "settings", [{"MEM_PER_NODE": "600"}, {"MEM_PER_CPU": "200", "CPUS_ON_NODE": "3"}]
)
def test_the_limit_of_a_slurm_job_counts(monkeypatch, settings):
    for name, value in settings.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert memory.allowed_bytes() == 600 * 2**20


@pytest.mark.slow
@pytest.mark.parametrize("name", ["text.parquet", "array.json"])
def test_under_ulimit_a_table_that_cannot_fit_is_refused(save, name):
    rows = pd.DataFrame({"a": range(1000), "y": 1.5}).to_json(orient="records")[1:-1]
    path = save(BODIES["text"]() if "parquet" in name else f"[{','.join([rows] * 15_000)}]", name)
    done = subprocess.run(
        [sys.executable, "-m", "sweep", "inspect", path],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31)),
    )
    assert done.returncode == 2 and "GB of memory" in done.stderr, done.stderr
