"""Keys that MLflow accepts, for the parameters that a user's own network names."""

import re
from collections.abc import Iterable
from itertools import count

LONGEST = 240  # MLflow takes 250 characters, and a key may get a number after it


def param_keys(names: Iterable[str]) -> dict[str, str]:
    """Each name's key. Of `a[0]` and `a(0)`, which would get the same, one gets a number too."""
    keys = {name: _accepted(name) for name in names}
    taken = {key for name, key in keys.items() if key == name}
    for name in sorted(keys.keys() - taken):
        numbered = (f"{keys[name]}{n}" if n > 1 else keys[name] for n in count(1))
        keys[name] = next(key for key in numbered if key not in taken)
        taken.add(keys[name])
    return keys


def _accepted(name: str) -> str:
    """The name itself, but for an underscore in place of each character that MLflow refuses."""
    key = re.sub(r"[^\w./ -]", "_", name)[:LONGEST]
    # MLflow refuses a key that, read as a path, would not name a file of its own within a folder.
    if key.startswith("..") or any(part in ("", ".", "..") for part in key.split("/")):
        return re.sub(r"[./]", "_", key) or "_"
    return key
