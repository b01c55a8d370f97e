"""The copy of our code that lets a model predict where `sweep` is absent."""

import hashlib
from importlib.metadata import version
from pathlib import Path

from sweep import messages

_LIBRARIES = ("numpy", "pandas", "pyarrow", "python-dateutil", "safetensors")


def copy_runtime(folder: Path) -> str:
    """Copies `columns/` and `model/` into `folder` as one package, and returns its name.

    The name holds a digest of the code, so models of different releases can share a process.
    """
    root = Path(messages.__file__).parent
    paths = [root / "messages.py", *root.glob("columns/*.py"), *root.glob("model/*.py")]
    sources = {path.relative_to(root): path.read_bytes() for path in sorted(paths)}
    sources[Path("__init__.py")] = b""
    package = f"sweep_model_{hashlib.sha256(b''.join(sources.values())).hexdigest()[:10]}"
    for name, source in sources.items():
        (folder / package / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / package / name).write_bytes(source)
    return package


def requirements(*more: str) -> list[str]:
    """The installed versions, less labels such as `+cpu`, which the public index does not have."""
    return [f"{name}=={version(name).partition('+')[0]}" for name in sorted({*_LIBRARIES, *more})]
