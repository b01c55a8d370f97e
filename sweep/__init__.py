"""Find the best neural network for a table, and serve it. docs/commands.md is the manual."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sweep.messages import InputError, SweepError

if TYPE_CHECKING:
    from sweep.api.browsing import list, report, show, ui  # noqa: F401
    from sweep.api.estimators import Classifier, Regressor
    from sweep.api.experiments import compare, rerun
    from sweep.api.models import export, load, predict, promote, rollback, serve
    from sweep.api.result import SweepResult
    from sweep.api.sweeps import resume, run

__version__ = "0.1.0"
__all__ = [
    "Classifier",
    "InputError",
    "Regressor",
    "SweepError",
    "SweepResult",
    "compare",
    "export",
    "load",
    "predict",
    "promote",
    "report",
    "rerun",
    "resume",
    "rollback",
    "run",
    "serve",
    "show",
    "ui",
]

# Each verb is imported on first use, so that `sweep --help` loads no heavy library.
_MODULES = {
    **dict.fromkeys(("run", "resume"), "sweeps"),
    **dict.fromkeys(("list", "show", "ui", "report"), "browsing"),
    **dict.fromkeys(("promote", "rollback", "load", "predict", "serve", "export"), "models"),
    "SweepResult": "result",
    **dict.fromkeys(("rerun", "compare"), "experiments"),
    **dict.fromkeys(("Regressor", "Classifier"), "estimators"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sweep' has no attribute {name!r}")
    from sweep.surroundings import borrowed

    with borrowed():
        found = getattr(import_module(f"sweep.api.{_MODULES[name]}"), name)
    globals()[name] = found if isinstance(found, type) else borrowed()(found)
    return globals()[name]
