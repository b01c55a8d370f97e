"""The copy of `sweep.model` that lets a model predict where `sweep` is absent."""

import hashlib
from importlib.metadata import version
from pathlib import Path

import sweep.model

_LIBRARIES = ("numpy", "pandas", "pyarrow", "python-dateutil", "safetensors")


def copy_runtime(folder: Path) -> str:
    """Copies the package into `folder` and returns its name there.

    The name holds a digest of the code, so models of different releases can share a process.
    """
    paths = sorted(Path(sweep.model.__file__).parent.glob("*.py"))
    sources = {path.name: path.read_bytes() for path in paths}
    package = f"sweep_model_{hashlib.sha256(b''.join(sources.values())).hexdigest()[:10]}"
    (folder / package).mkdir(parents=True)
    for name, source in sources.items():
        (folder / package / name).write_bytes(source)
    return package


def requirements(*more: str) -> list[str]:
    """The installed versions, less labels such as `+cpu`, which the public index does not have."""
    return [f"{name}=={version(name).partition('+')[0]}" for name in sorted({*_LIBRARIES, *more})]
