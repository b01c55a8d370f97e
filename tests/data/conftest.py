import numpy as np
import pytest

from sweep.data.options import ReadOptions
from sweep.data.table import read_table


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(save):
    """Reads a file that holds this text."""
    return lambda content, **options: read_table(save(content), ReadOptions(**options))


@pytest.fixture
def read_column(read):
    """Reads these cells as the column x of a comma-separated file, beside a target y."""

    def read_column(cells, name="x", **options):
        rows = (f'"{cell}",{i % 5}.5,{"ab"[i % 2]}\n' for i, cell in enumerate(cells))
        return read(f"{name},y,other\n" + "".join(rows), **{"target": "y", **options})

    return read_column


@pytest.fixture
def same_arrays():
    def check(one, other):
        np.testing.assert_array_equal(one.numbers, other.numbers)
        np.testing.assert_array_equal(one.codes, other.codes)

    return check
