"""From a table to a new sweep's folder: the split, the encoder and the arrays."""

import hashlib
import platform
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from sweep import __version__
from sweep.api.seen import record_seen
from sweep.api.separate_test import with_test_file
from sweep.data.options import ReadOptions
from sweep.data.splits import split_rows
from sweep.data.table import read_table
from sweep.model.encoder import Encoder
from sweep.model.errors import InputError
from sweep.model.folds import TEST
from sweep.search.keys import word
from sweep.search.pool import in_background
from sweep.tracking.records import DataRecord, SeenRecord
from sweep.train import metrics
from sweep.train.dataset import Dataset


@dataclass(frozen=True)
class Prepared:
    record: DataRecord
    encoder: Encoder
    data: Dataset
    seen: SeenRecord


def prepare(
    source: Any,
    reading: ReadOptions,
    folds: int | None,
    test_size: float | None,
    test: Any,
    seed: int,
) -> Prepared:
    path = Path(source).expanduser().resolve() if isinstance(source, str | Path) else None
    path = path if path and path.is_file() else None  # a pipe can be read only once
    digest = in_background(file_digest, path) if path else None
    table = read_table(source, reading)
    classes = table.task != "regression"
    split = split_rows(
        table.values,
        table.y,
        classes=classes,
        folds=folds,
        test_size=test_size if test is None else 0.0,
        groups=table.group_numbers,
        order=table.order_values,
        seed=seed,
    )
    seen_rows = np.flatnonzero(split.fold != TEST)
    encoder, seen = table.fit(seen_rows), record_seen(table, seen_rows)
    encoded, target, notes = table.encode(encoder), encoder.target, [*table.notes, *split.notes]
    y = table.y if classes else ((table.y - target.mean) / target.scale).astype(np.float32)
    arrays = [encoded.numbers, encoded.codes, y, split.fold, split.units]
    numbers, codes, y, fold, units = map(np.ascontiguousarray, arrays)
    shape = np.array([target.mean, target.scale, len(target.classes) or 1], np.float64)
    data = Dataset(numbers, codes, y, fold, np.array(encoder.cardinalities, np.int64), shape, units)
    if test is not None:
        data, test_notes = with_test_file(data, encoder, seen, test, reading)
        notes += test_notes
    record = DataRecord(
        name=table.name,
        path=str(path) if path else None,
        file_digest=digest.result() if digest else None,
        fingerprint=table.fingerprint,
        options=asdict(reading),
        description=table.describe(),
        notes=notes,
        rows=table.rows,
        test_rows=len(data.test_rows),
        folds=data.n_folds,
        has_validation=data.has_validation,
    )
    return Prepared(record, encoder, data, seen)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def choose_metric(given: str | None, data: Dataset) -> str:
    known = metrics.REGRESSION if data.n_outputs == 1 else metrics.CLASSIFICATION
    named = {name.replace("_", ""): name for name in known}
    metric = named.get(word(given).replace("_", "")) if given else next(iter(known))
    if metric is None:
        kind = "regression" if data.n_outputs == 1 else "classes"
        raise InputError(
            f'--metric is "{given}", but for {kind} it must be one of {", ".join(known)}.'
        )
    guess = np.zeros((len(data.val_y), data.n_outputs), np.float32)
    if metric not in metrics.scores(data.val_y, guess, 1.0):
        raise InputError(
            f"{metric} is undefined here, since all validation rows have the same target. "
            "Use another --metric, or more --folds."
        )
    return metric


def library_versions() -> dict[str, str]:
    libraries = ("torch", "optuna", "mlflow", "numpy", "pandas", "scikit-learn")
    return {"sweep": __version__, "python": platform.python_version()} | {
        n: version(n) for n in libraries
    }
