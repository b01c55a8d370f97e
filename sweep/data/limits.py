"""The largest tables that are read. docs/tables.md states the same figures."""

from pathlib import Path

from sweep.model.errors import InputError

MOST_ROWS = 50_000_000
MOST_COLUMNS = 20_000
MOST_CLASSES = 1_000
MOST_LEVELS = 1_000  # of one category column; rarer levels share code 0
MEMORY_PER_BYTE = 5  # peak memory of reading and encoding, per byte of cells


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
        needed, memory = n_bytes * MEMORY_PER_BYTE, _memory()
        raise InputError(
            f"Reading this table needs about {needed / 1e9:.1f} GB of memory, and this machine "
            f"has {memory / 1e9:.1f} GB. Use a sample of the rows, or fewer columns."
        )


def fits_in_memory(n_bytes: int) -> bool:
    return n_bytes < 2**26 or n_bytes * MEMORY_PER_BYTE <= _memory()


def _memory() -> int:
    import psutil

    container = Path("/sys/fs/cgroup/memory.max")
    allowed = container.read_text().strip() if container.exists() else ""
    total = psutil.virtual_memory().total
    return min(total, int(allowed)) if allowed.isdigit() else total
