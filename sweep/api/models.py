"""Use a promoted or exported model: load it, predict for a file, or export it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep.model.errors import InputError
from sweep.model.storage import MANIFEST
from sweep.serving.export import Export, check_export, export_model
from sweep.tracking.folder import store_path
from sweep.tracking.registry import Registry, is_registered

if TYPE_CHECKING:
    from sweep.api.promotion import Promotion
    from sweep.model.predictor import Predictor
    from sweep.serving.files import Predicted

    Model = str | os.PathLike[str] | Promotion | Predictor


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
    from sweep.api.promotion import Promotion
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
    store: str | Path | None = None,
    quiet: bool = False,
    **reading: Any,
) -> "Predicted":
    """Write the rows of the file `data`, with their answers, to `output` or to standard output.

    `reading` takes `sheet`, `header`, `decimal_comma`, `decimal_point`, `day_first`, `month_first`.
    """
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    from sweep.data.files import Chunks
    from sweep.data.options import ReadOptions
    from sweep.serving.files import predict_file
    from sweep.serving.writers import output_format

    chunks, path = (
        Chunks(data, ReadOptions(**reading)),
        Path(output).expanduser() if output else None,
    )
    output_format(path)
    if path and path.is_file() and path.samefile(Path(data).expanduser()):
        raise InputError(f"{path} is the input. Give -o another file, so that it stays as it is.")
    loaded, console = load(model, store=store), Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        TextColumn("{task.fields[rows]:,} rows"),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=quiet or not console.is_terminal,
    ) as bar:
        task = bar.add_task("Predicting", total=1.0, rows=0)
        return predict_file(
            loaded, chunks, path, lambda done, rows: bar.update(task, completed=done, rows=rows)
        )


def export(
    model: "Model", folder: str | Path, *, format: str = "torch", store: str | Path | None = None
) -> Export:
    """Write a folder that predicts without `sweep` or MLflow. `format` is `torch` or `onnx`."""
    path = Path(folder).expanduser()
    check_export(path, format)
    return export_model(load(model, store=store), path, format)
