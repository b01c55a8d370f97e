"""Pickles a user's code by value, since a worker may have none of the user's files."""

import annotationlib
import functools
import importlib
import inspect
import io
import site
import sys
import sysconfig
import threading
from contextlib import ExitStack
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

LIBRARY_FOLDERS = (
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    *site.getsitepackages(),
    site.getusersitepackages(),
    f"{Path(__file__).parent.parent}/",
)
_CachedFunction = type(functools.cache(int))


def users_path(module: object) -> Path | None:
    """Its file, or its folder if it has no `__init__.py`. None for a library's module."""
    # Statically, since some libraries' modules import more when they are asked for anything.
    file = inspect.getattr_static(module, "__file__", None)
    if file is None:
        spec = inspect.getattr_static(module, "__spec__", None)
        folders = getattr(getattr(spec, "submodule_search_locations", None), "_path", None)
        file = folders[0] if folders else None
    elif not str(file).endswith(".py"):
        return None
    if not isinstance(file, str) or file.startswith(LIBRARY_FOLDERS):
        return None
    return Path(file) if Path(file).is_absolute() else None


def by_value(code: Any) -> bytes:
    registered = cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as undo, io.BytesIO() as buffer:
        for name, module in list(sys.modules.items()):
            if name not in registered and users_path(module) and module.__name__ == name:
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        _Pickler(buffer).dump(code)
        return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):
    """For what ordinary code holds, and cloudpickle refuses."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, ModuleType) and users_path(obj):
            # Filled in once it exists, so that modules may import each other.
            contents = {name: v for name, v in vars(obj).items() if not name.startswith("__")}
            return ModuleType, (obj.__name__,), contents
        if isinstance(obj, ModuleType) and type(obj) is not ModuleType:  # as torch.backends.cudnn
            return importlib.import_module, (obj.__name__,)
        if isinstance(obj, _CachedFunction) and _is_the_users(obj):
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        if isinstance(obj, threading.Lock):  # some of Optuna's samplers have one
            return threading.Lock, ()
        if isinstance(obj, FunctionType) and _is_the_users(obj):
            _settle_annotations(obj)
        return super().reducer_override(obj)


def _is_the_users(function: Any) -> bool:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code is not None and not code.co_filename.startswith((*LIBRARY_FOLDERS, "<frozen"))


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _settle_annotations(function: FunctionType) -> None:
    """cloudpickle evaluates them, which fails for a name that is imported only for type checks."""
    try:
        annotationlib.get_annotations(function)
    except NameError:
        as_text = annotationlib.Format.STRING
        function.__annotations__ = annotationlib.get_annotations(function, format=as_text)
