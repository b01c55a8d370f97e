"""Find the best neural network for a table, and serve it. docs/python.md is the manual."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sweep.model.errors import InputError, SweepError

if TYPE_CHECKING:
    from sweep.api.browsing import ui
    from sweep.api.listing import list  # noqa: F401
    from sweep.api.models import export, load, predict
    from sweep.api.promotion import promote, rollback
    from sweep.api.reports import report
    from sweep.api.result import SweepResult, show
    from sweep.api.server import serve
    from sweep.api.sweeps import resume, run

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "SweepError",
    "SweepResult",
    "export",
    "load",
    "predict",
    "promote",
    "report",
    "resume",
    "rollback",
    "run",
    "serve",
    "show",
    "ui",
]

# Each verb is imported on first use, so that `sweep --help` loads no heavy library.
_MODULES = {
    "serve": "server",
    "export": "models",
    "load": "models",
    "predict": "models",
    "promote": "promotion",
    "rollback": "promotion",
    "run": "sweeps",
    "resume": "sweeps",
    "show": "result",
    "list": "listing",
    "report": "reports",
    "ui": "browsing",
    "SweepResult": "result",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sweep' has no attribute {name!r}")
    from sweep.surroundings import borrowed

    with borrowed():
        found = getattr(import_module(f"sweep.api.{_MODULES[name]}"), name)
    globals()[name] = found if isinstance(found, type) else borrowed()(found)
    return globals()[name]
