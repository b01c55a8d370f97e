"""Reads a space from a built-in name, a YAML or JSON file, or a dict, and applies `--set`."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import YAMLError

from sweep.messages import InputError, did_you_mean
from sweep.model.spec import OF_ANY_NETWORK
from sweep.search.domains import SIZED, Range, word
from sweep.search.space import Space

MOST_BYTES = 2**20
_PACKAGE = Path(__file__).parent.parent
# A wheel carries the folder inside the package; a checkout has it beside the package.
BUILT_IN = {
    path.stem: path
    for folder in (_PACKAGE.parent, _PACKAGE)
    for path in sorted((folder / "search_spaces").glob("*.yaml"))
}
SpaceSource = str | Path | Mapping[str, Any]
Settings = str | Iterable[str] | Mapping[str, Any]


def load_space(
    source: SpaceSource = "default", settings: Settings = (), has_own_network: bool = False
) -> Space:
    space = _load(source, Path(), (), has_own_network)
    try:
        if isinstance(settings, Mapping):
            return space.changed_by_user(dict(settings))
        texts = [settings] if isinstance(settings, str) else settings
        pairs = [_setting(text, space) for text in texts]
        for name, _ in pairs:
            if sum(name == other for other, _ in pairs) > 1:
                raise InputError(f"{name} is given twice. For a choice, type {name}=a,b.")
        return space.changed_by_user(dict(pairs))
    except InputError as error:
        raise InputError(f"--set: {error}") from None


def _load(
    source: SpaceSource, folder: Path, within: tuple[Path, ...], has_own_network: bool
) -> Space:
    if has_own_network and not isinstance(source, Mapping) and word(source) in BUILT_IN:
        name = "own" if word(source) == "default" else source
        return _load(name, folder, within, False).for_own_network()
    if isinstance(source, Mapping):
        path, given = None, dict(source)
    else:
        path = BUILT_IN.get(word(source), folder / Path(source).expanduser())
        if not path.is_file():
            hint = did_you_mean(word(source), BUILT_IN)
            raise InputError(f'The space "{source}" is neither a file nor built in. {hint}')
        if path.resolve() in within:
            raise InputError(f"{path} extends itself, through {within[-1].name}. Break the loop.")
        given, folder, within = _read(path), path.parent, (*within, path.resolve())
    named = [key for key in given if word(key) == "extends"]
    parent = given.pop(named[0]) if named else "default"
    if not parent or not isinstance(parent, str):
        raise InputError(f"{path or 'The space'}: extends must name a space, such as plain.")
    base = (
        Space() if path == BUILT_IN["default"] else _load(parent, folder, within, has_own_network)
    )
    try:
        return base.changed(given) if path in BUILT_IN.values() else base.changed_by_user(given)
    except InputError as error:
        raise InputError(f"{path or 'The space'}: {error}") from None


def _read(path: Path) -> dict[Any, Any]:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than 1 MB, so it is no space file. Check the path.")
    from charset_normalizer import from_path

    text = str(from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or "")
    text = re.sub(r"(?m)^(\s*)//", r"\1#", text)  # JSON's usual comments
    given = _parse(text.expandtabs(2).replace("\xa0", " "), str(path))
    if not isinstance(given, dict):
        raise InputError(f"{path} must hold lines of `key: value`, such as `lr: 0.001`.")
    return given


def _parse(text: str, where: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except DuplicateKeyError as error:
        line, key = error.problem_mark.line + 1, error.problem.split('"')[1]
        raise InputError(f"{where}, line {line}: {key} is given twice. Keep one.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", error)
        raise InputError(f"{where}{line} is not valid YAML or JSON: {problem}.") from None


def _setting(text: str, space: Space) -> tuple[str, Any]:
    """`lr=0.01`, `optimizer=adam,sgd`, `lr=1e-4..1e-2`, or any YAML after the `=`."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f'"{text}" must be KEY=VALUE, such as lr=0.001.')
    name = word(name)
    if ends := re.fullmatch(r"([\w.+-]+?)\s*\.\.\s*([\w.+-]+)", value):
        old = space.domains.get(name)
        log = old.log if isinstance(old, Range) else name in ("lr", *SIZED)
        if space.has_own_network and name not in OF_ANY_NETWORK:
            log = False  # it keeps the scale and the step that the user's code gives it
        return name, {"min": ends[1], "max": ends[2], "log": log and ends[1].strip("0.") != ""}
    if "," in value and value[0] not in "[{":
        value = f"[{value}]"
    return name, _parse(re.sub(r":(?=\S)", ": ", value), f'"{text}"')
