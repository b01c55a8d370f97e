"""Prints pip constraints that hold each dependency at the lower bound in pyproject.toml."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent

project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["dask"], *extras["onnx"]]:
    found = re.fullmatch(r"([\w.-]+)(?:\[\w+\])?>=([\d.]+)(?:,<[\d.]+)?", requirement)
    assert found, f"{requirement} has no lower bound"
    name, lowest = found.groups()
    if name != "torch":
        print(f"{name}=={lowest}")

# Where PyTorch's CPU index is out of reach, another version of torch is a download of several GB.
pins = (ROOT / "constraints.txt").read_text().splitlines()
print(*(pin for pin in pins if pin.startswith("torch==")))
