"""The largest tables that are read. docs/scaling.md states the same figures."""

from sweep.files.memory import allowed_bytes
from sweep.messages import InputError

MOST_ROWS = 50_000_000
MOST_COLUMNS = 20_000
MEMORY_PER_BYTE = 5  # peak memory of reading and encoding, per byte of cells
BYTES_PER_OBJECT = 20  # what a cell of JSON or of a workbook counts as, being a Python object
# A file is refused if it unpacks past both of these.
MOST_UNPACKING, MOST_UNPACKED_BYTES = 200, 2**28


def check_columns(n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise InputError(
            f"The table has {n_columns:,} columns; the limit is {MOST_COLUMNS:,}. "
            "Keep the useful ones, and check that each row is one example."
        )


def check_size(n_rows: int, n_bytes: int) -> None:
    """Refuses a table of this size, measured or estimated, before it is in memory."""
    if n_rows > MOST_ROWS:
        raise InputError(
            f"The table has about {n_rows:,} rows; the limit is {MOST_ROWS:,}. Use a sample."
        )
    if not fits_in_memory(n_bytes):
        needed, memory = n_bytes * MEMORY_PER_BYTE, allowed_bytes()
        raise InputError(
            f"Reading this table needs about {needed / 1e9:.1f} GB of memory, and this process "
            f"may use {memory / 1e9:.1f} GB. Use a sample of the rows, or fewer columns."
        )


def check_unpacking(n_packed: int, n_unpacked: int, fix: str) -> None:
    """Refuses a small compressed file that opens to a huge one, measured or estimated."""
    if n_unpacked > max(MOST_UNPACKED_BYTES, MOST_UNPACKING * n_packed):
        raise InputError(
            f"This file of {n_packed / 1e6:,.1f} MB unpacks to about {n_unpacked / 1e6:,.0f} MB, "
            f"past the limit of {MOST_UNPACKING} times its size. Check that it is the right file. "
            f"{fix}"
        )


def fits_in_memory(n_bytes: int) -> bool:
    return n_bytes < 2**26 or n_bytes * MEMORY_PER_BYTE <= allowed_bytes()
