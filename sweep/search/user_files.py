"""Takes in a user's code: `FILE.py:NAME` from the command line, or the object from Python."""

import importlib.util
import inspect
import sys
import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from sweep.messages import InputError, did_you_mean, one_line, quoted
from sweep.search.pickling import LIBRARY_FOLDERS, by_value, users_path
from sweep.train.user_code import UserCode, labelled


def names_a_file(given: object) -> bool:
    return isinstance(given, str | Path) and ".py" in str(given)


def take_code(option: str, given: Any) -> UserCode:
    """`option` names it in errors, such as `--model`."""
    if isinstance(given, UserCode):  # from the sweep that is replayed
        return given
    if not isinstance(given, str | Path):
        name = getattr(given, "__name__", None) or type(getattr(given, "func", given)).__name__
        name = getattr(getattr(given, "func", None), "__name__", name)  # of a `partial`
        return UserCode(name.strip("<>"), name, _pickled(option, given), _sources_of(given))
    file, colon, name = str(given).rpartition(":")
    if not colon or not file.endswith(".py") or not name.isidentifier():
        raise InputError(
            f"{option} is {quoted(given, 200)}, but must be a Python file and a function in it, "
            "as in FILE.py:NAME."
        )
    if not (path := Path(file).expanduser().resolve()).is_file():
        raise InputError(f"{option} names {quoted(file, 200)}, but there is no such file.")
    with _imported(option, path) as (module, sources):
        if not callable(found := getattr(module, name, None)):
            own = [n for n, each in vars(module).items() if inspect.getmodule(each) is module]
            raise InputError(
                f'{option}: {file} has no function "{name}". {did_you_mean(name, own)}'
            )
        return UserCode(name, str(given), _pickled(option, found), sources)


def users_traceback(error: BaseException) -> str:
    """From the first line of the user's own code on. Our calls above it would only distract."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith((*LIBRARY_FOLDERS, "<frozen")):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


@contextmanager
def blaming(what: str, kind: type[InputError] = InputError) -> Iterator[None]:
    """Shows an error within as one in the user's code. What that prints goes to standard error."""
    try:
        with redirect_stdout(sys.stderr):  # or it would spoil the output of --json
            yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise kind(f"{what} failed:\n{users_traceback(error)}") from error


@contextmanager
def _imported(option: str, path: Path) -> Iterator[tuple[ModuleType, dict[str, str]]]:
    """The module, and the text of it and of the files beside it that it imports.

    All of them are forgotten afterwards, so that a notebook's next sweep sees any edits.
    """
    spec = importlib.util.spec_from_file_location(f"{path.stem}_{uuid.uuid4().hex[:8]}", path)
    assert spec
    known_before, module = set(sys.modules), importlib.util.module_from_spec(spec)

    def own_files() -> dict[str, Path]:
        new = {name: sys.modules[name] for name in sys.modules.keys() - known_before}
        files = {name: users_path(each) for name, each in new.items()}
        return {name: f for name, f in files.items() if f and f.is_relative_to(path.parent)}

    sys.modules[spec.name] = module
    sys.path.insert(0, str(path.parent))
    try:
        with blaming(f"{option}: importing {path.name}"):
            # Not through the loader, whose cached bytecode can miss an edit within the second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        files = [path, *filter(Path.is_file, own_files().values())]
        yield module, {file.relative_to(path.parent).as_posix(): _text(file) for file in files}
    finally:
        sys.path.remove(str(path.parent))
        for name in {spec.name, *own_files()}:
            del sys.modules[name]


def _pickled(option: str, code: Any) -> bytes:
    try:
        return labelled(by_value(code))
    except Exception as error:
        raise InputError(
            f"{option} cannot be stored with the sweep ({one_line(error)}). It refers to "
            "something, such as an open file, that cannot be pickled. Leave that out of it."
        ) from error


def _sources_of(code: Any) -> dict[str, str]:
    """The file or the notebook's cell that defines it, where Python still has that."""
    defined = getattr(code, "func", code)
    defined = defined if inspect.isroutine(defined) or inspect.isclass(defined) else type(defined)
    with suppress(OSError, TypeError):
        if not (file := inspect.getfile(defined)).startswith(LIBRARY_FOLDERS):
            name = Path(file).name if Path(file).is_file() else f"{defined.__name__.strip('<>')}.py"
            return {name: "".join(inspect.findsource(defined)[0])}
    return {}


def _text(path: Path) -> str:
    return importlib.util.decode_source(path.read_bytes())
