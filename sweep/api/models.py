"""Promote a model, and use it: load it, predict for a file, serve it, or export it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep.api.options import check_whole
from sweep.messages import InputError
from sweep.model.storage import MANIFEST
from sweep.promotion.promote import Promotion, promote_sweep, roll_back
from sweep.serving.export.folder import Export, check_export, export_model
from sweep.tracking.folder import SweepFolder, check_name, store_path
from sweep.tracking.origins import find_origin
from sweep.tracking.registry import Registry, is_registered
from sweep.train.cuts import Cut

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from sweep.api.result import SweepResult
    from sweep.model.predictor import Predictor
    from sweep.serving.http.follower import Follower
    from sweep.serving.http.server import Server
    from sweep.serving.predict_file import Predicted

    Model = str | os.PathLike[str] | Promotion | Predictor


def promote(
    name: "str | SweepResult | None" = None,
    *,
    trial: int | str | None = None,
    as_: str | None = None,
    threshold: str | float | None = None,
    test: Any = None,
    force: bool = False,
    store: str | Path | None = None,
) -> Promotion:
    """Register a sweep's winner, or one `trial`, under the name `as_`, and move `@champion` to it.

    Unless `force`, it must take the champion's columns, give its classes, and score no worse on
    the test split that they share, or on `test`, a path or a DataFrame. `threshold` gives a
    model of two classes its cut: `0.3`, `"recall=0.8"` or `"precision=0.5"`.
    """
    cut = None if threshold is None else Cut.parse(threshold)
    if name is None or isinstance(name, str):
        folder = SweepFolder.find(store_path(store), name)
    else:
        folder = name.folder
    model = folder.record().model_name if as_ is None else check_name(as_, "model")
    return promote_sweep(folder, trial, model, cut, test, force)


def rollback(model: str | Promotion, *, store: str | Path | None = None) -> Promotion:
    """Give `@champion` back to the version that had it before. Each call goes one further back."""
    name = (model if isinstance(model, str) else model.model).removesuffix("@champion")
    return roll_back(store_path(store), check_name(name, "model"))


def exported(model: str | os.PathLike[str], store: Path) -> Path | None:
    """The folder that `model` names, or None if it names a model in the registry."""
    path = Path(model).expanduser()
    is_export = (path / MANIFEST).exists()
    if isinstance(model, str) and not model.startswith((".", "/", "~")):
        # An export that bears its model's name must not hide the later champions.
        return path if is_export and not is_registered(store, model) else None
    if not is_export:
        raise InputError(f"{path} holds no {MANIFEST}. Give a folder that `sweep export` wrote.")
    return path


def load(model: "Model", *, store: str | Path | None = None) -> "Predictor":
    """`name` (its champion), `name@alias`, `name/3`, an exported folder, or what `promote` gave."""
    from sweep.model.predictor import Predictor

    if isinstance(model, Predictor):
        return model
    if isinstance(model, Promotion):
        model = f"{model.model}/{model.version}"
    if folder := exported(model, store_path(store)):
        return Predictor.load(folder)
    registry = Registry(store_path(store))
    return registry.load(registry.find(str(model)))


def predict(
    model: "Model",
    data: str | Path,
    output: str | Path | None = None,
    *,
    interval: float | None = None,
    store: str | Path | None = None,
    quiet: bool = False,
    **reading: Any,
) -> "Predicted":
    """Write the rows of the file `data`, with their answers, to `output` or to standard output.

    `interval=0.9` adds the bounds that hold 90% of the true amounts.
    `reading` takes `sheet`, `header`, `decimal_comma`, `decimal_point`, `day_first`, `month_first`.
    """
    from sweep.columns.options import ReadOptions
    from sweep.files.reader import Reader
    from sweep.files.writers import output_format
    from sweep.serving.predict_file import predict_file

    reader = Reader(data, ReadOptions(**reading))
    path = Path(output).expanduser() if output else None
    output_format(path)  # a slip is refused before the model takes its time to load
    if path and path.is_file() and path.samefile(Path(data).expanduser()):
        raise InputError(f"{path} is the input. Give -o another file, so that it stays as it is.")
    return predict_file(load(model, store=store), reader, path, quiet, interval)


def serve(
    model: "str | Path | Promotion",
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    store: str | Path | None = None,
    wait: bool = True,
) -> "Server":
    """Serve `model` until Ctrl-C or SIGTERM, following its alias. `wait=False` returns at once."""
    from sweep.serving.http.server import start

    check_whole("port", port, 0, 65535)
    check_whole("workers", workers, 1, 256)
    root, name = store_path(store), model if isinstance(model, str | Path) else model.model
    name = folder.resolve() if (folder := exported(name, root)) else name
    server = start([str(name), str(root)], _follow, f"{__name__}:worker_app", host, port, workers)
    if wait:
        server.wait()
    return server


def worker_app() -> "ASGIApp":
    """What Uvicorn calls in each of several worker processes."""
    from sweep.serving.http.server import app_for_worker

    return app_for_worker(_follow)


def _follow(name: str, store: str) -> "Follower":
    from sweep.serving.http.follower import Follower

    if exported(name, Path(store)):
        return Follower(lambda: name, load)
    registry = Registry(Path(store))
    return Follower(lambda: registry.find(name), registry.load)


def export(
    model: "Model", folder: str | Path, *, format: str = "torch", store: str | Path | None = None
) -> Export:
    """Write a folder that predicts, and trains again, without `sweep` or MLflow.

    `format` is `torch` or `onnx`.
    """
    path = Path(folder).expanduser()
    check_export(path, format)
    loaded = load(model, store=store)
    return export_model(loaded, find_origin(loaded.tags, store_path(store)), path, format)
