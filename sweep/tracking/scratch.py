"""A store for one sweep that nobody will look at again, such as an estimator's.

Nothing of it goes to MLflow, so each trial's weights stay in the sweep's folder.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_in_use: set[Path] = set()


@contextmanager
def scratch_store() -> Iterator[Path]:
    """A temporary folder, which is removed however the block ends."""
    with tempfile.TemporaryDirectory(prefix="sweep-") as name:
        _in_use.add(store := Path(name).resolve())
        try:
            yield store
        finally:
            _in_use.remove(store)


def is_scratch(path: str | Path | None) -> bool:
    """Whether it is a scratch store, or lies within one."""
    return path is not None and not _in_use.isdisjoint([Path(path), *Path(path).parents])
