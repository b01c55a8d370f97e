"""A DataFrame's index as Parquet, so that a sweep's predictions can be given on it."""

import io
from contextlib import suppress

import pandas as pd
import pyarrow as pa


def as_parquet(index: pd.Index) -> bytes:
    """An index may hold any objects. A level that Parquet cannot give back is kept as text."""
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    levels = [each if each.name is None else each.rename(str(each.name)) for each in levels]
    levels = [
        each if _comes_back(each) else pd.Index(map(str, each), name=each.name) for each in levels
    ]
    return _written(pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0])


def from_parquet(content: bytes) -> pd.Index:
    return pd.read_parquet(io.BytesIO(content)).index


def _written(index: pd.Index) -> bytes:
    return pd.DataFrame(index=index).to_parquet(index=True)


def _comes_back(labels: pd.Index) -> bool:
    with suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
        return from_parquet(_written(labels)).equals(labels)
    return False
