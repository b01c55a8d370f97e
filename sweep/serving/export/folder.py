"""A folder that predicts with neither `sweep` nor MLflow."""

import csv
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep.columns.spreadsheets import as_text
from sweep.messages import InputError, SweepError, quoted
from sweep.model.metrics import METRICS
from sweep.serving.export.origin import Origin
from sweep.serving.export.pages import render
from sweep.serving.export.runtime import copy_runtime, requirements

if TYPE_CHECKING:
    from sweep.model.predictor import Predictor

FORMATS = ("torch", "onnx")


@dataclass(frozen=True)
class Export:
    path: Path
    files: list[str]
    notes: list[str]

    def __fspath__(self) -> str:
        return str(self.path)


def check_export(folder: Path, format: str) -> None:
    if format not in FORMATS:
        raise InputError(f"--format is {quoted(format)}. Use {' or '.join(FORMATS)}.")
    if format == "onnx" and not all(map(find_spec, ("onnxscript", "onnxruntime"))):
        raise InputError(
            "--format onnx needs more: pip install onnx onnxruntime onnxscript. If pip finds no "
            "onnxruntime for your Python, use Python 3.14."
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{quoted(folder, 200)} exists. Give a new or empty folder.")


def export_model(model: "Predictor", origin: Origin | None, folder: Path, format: str) -> Export:
    """Writes all of it or nothing."""
    try:
        (home := folder if folder.exists() else folder.parent).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home, prefix=".export-") as scratch:
            notes = _write(model, origin, Path(scratch), format == "onnx")
            folder.mkdir(exist_ok=True)
            paths = [path.rename(folder / path.name) for path in sorted(Path(scratch).iterdir())]
    except OSError as error:
        raise SweepError(f"{folder} cannot be written: {error.strerror}.") from error
    return Export(folder, [path.name + "/" * path.is_dir() for path in paths], notes)


def _write(model: "Predictor", origin: Origin | None, folder: Path, onnx: bool) -> list[str]:
    from sweep.serving.export import textbook, train_script

    model.stored.save(folder)
    pages, notes = ["README.md", "predict.py"], []
    libraries = ["onnxruntime" if onnx else "torch"]
    facts: dict[str, Any] = {"model": model, "package": copy_runtime(folder), "onnx": onnx}
    if onnx:
        from sweep.serving.export.graph import write_graph

        write_graph(model, folder)
    elif reason := textbook.obstacle(model):
        notes.append(f"There is no tutorial-style model.pt: {reason}.")
    else:
        facts["textbook"] = textbook.write_textbook(model, folder)
        pages.append("network.py")
        libraries += ["joblib", "scikit-learn"]
    if reason := train_script.obstacle(model):
        notes.append(f"There is no train.py: {reason}.")
    else:
        facts["script"] = script = train_script.write_train_script(model, origin, folder)
        notes += script.notes
        if not onnx:  # whose point is to predict without torch
            libraries += script.libraries
    is_binary = model.threshold is not None
    facts["of_positive"] = [name for name, m in METRICS.items() if m.is_of_positive and is_binary]
    for page in pages:
        (folder / page).write_text(render(page, **facts, scores=_scores(model)), "utf-8")
    (folder / "requirements.txt").write_text("\n".join(requirements(*libraries)) + "\n")
    with (folder / "example.csv").open("w", encoding="utf-8", newline="") as file:
        for cells in (model.encoder.example.keys(), model.encoder.example.values()):
            csv.writer(file).writerow(map(as_text, cells))
    return notes


def _scores(model: "Predictor") -> list[list[str]]:
    def shown(key: str) -> str:
        return f"{model.scores[key]:,.5g}" if key in model.scores else "-"

    metrics = [key.removeprefix("val_") for key in model.scores if key.startswith("val_")]
    return [[name, shown(f"val_{name}"), shown(f"test_{name}")] for name in sorted(metrics)]
