"""From a table to a new sweep's folder: the split, the encoder, the arrays and the record."""

import hashlib
import platform
import shutil
import time
import uuid
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sweep.columns.encoder import Encoder
from sweep.columns.options import ReadOptions
from sweep.columns.table import Table, build_table
from sweep.columns.weights import with_mean_of_one
from sweep.columns.wild_targets import slips
from sweep.files.reader import read_raw
from sweep.messages import counted, listed
from sweep.model.task import task_of
from sweep.search.domains import word
from sweep.search.hints import with_hints
from sweep.search.overlap import record_seen
from sweep.search.repeating import with_command
from sweep.search.separate_test import with_test_file
from sweep.search.slopes import with_slopes
from sweep.search.workers.pool import in_background
from sweep.surroundings import single_threaded
from sweep.tracking.disk import flush, writing
from sweep.tracking.folder import SweepFolder, slug
from sweep.tracking.planned import save_planned
from sweep.tracking.records import DataRecord, PlannedTrial, SeenRecord, SweepRecord
from sweep.tracking.store import server
from sweep.train.dataset import LEFT_OUT, TEST, Dataset
from sweep.train.splits import Split, final_folds, split_rows
from sweep.train.user_code import UserCode


@dataclass(frozen=True)
class Prepared:
    record: DataRecord
    encoder: Encoder
    data: Dataset
    seen: SeenRecord
    hints: dict[str, np.ndarray]  # the tensors that every model of the sweep carries
    indexes: dict[str, pd.Index]  # of the DataFrames that the `val` and `test` rows came from


def prepare(
    source: Any,
    reading: ReadOptions,
    folds: int | None,
    test_size: float | None,
    test: Any,
    seed: int,
    metric: str | None = None,
    final_networks: int | None = 0,
) -> Prepared:
    path = Path(source).expanduser().resolve() if isinstance(source, str | Path) else None
    path = path if path and path.is_file() else None  # a pipe can be read only once
    digest = in_background(file_digest, path) if path else None
    # Test rows from a file are the user's own choice, and need not be the later ones.
    shuffle = reading.shuffle or (test is not None and reading.order_by is None)
    raw = read_raw(source, reading)
    table = build_table(raw, replace(reading, shuffle=shuffle))
    indexes = {"val": raw.row_labels, "test": raw.row_labels}
    del raw  # its cells take more memory than the arrays that follow
    assert table.target
    split = split_rows(
        [column.values for column in table.inputs],
        table.y,
        classes=bool(table.target.classes),
        folds=folds,
        test_size=test_size if test is None else 0.0,
        groups=table.group_numbers,
        times=table.order_values,
        seed=seed,
    )
    split = _without_slips(split, table, by_median=word(metric) == "mae")
    seen_rows = np.flatnonzero((split.fold != TEST) & (split.fold != LEFT_OUT))
    encoder, seen = table.fit(seen_rows), record_seen(table, seen_rows)
    is_by_time = table.order is not None
    data = Dataset(
        task_of(encoder.target),
        **table.encode(encoder)._asdict(),
        y=encoder.target.encode(table.y),
        fold=split.fold,
        cardinalities=np.array(encoder.cardinalities, np.int64),
        units=split.units,
        is_by_time=np.array(is_by_time),
        n_final_folds=np.array(final_folds(split.fold, is_by_time, final_networks)),
        weights=_weights(table, seen_rows),
        source_rows=table.source_rows,
    )
    notes = [*table.notes, *split.notes, *_code_notes(encoder)]
    if test is not None:
        data, indexes["test"], test_notes = with_test_file(data, encoder, seen, test, reading)
        notes += test_notes
    with single_threaded():
        data, hints = with_hints(data, encoder, table.order_values)
        data = with_slopes(data, table.order_values)
    record = DataRecord(
        name=table.name,
        path=str(path) if path else None,
        file_digest=digest.result() if digest else None,
        fingerprint=table.fingerprint,
        options=asdict(reading),
        description=table.describe(),
        notes=notes,
        leaks=table.leaks,
        rows=table.rows,
        test_rows=len(data.test_rows),
        folds=data.n_val_folds,
        final_folds=int(data.n_final_folds),
        is_by_time=is_by_time,
        has_validation=data.has_validation,
    )
    own_indexes = {part: index for part, index in indexes.items() if index is not None}
    return Prepared(record, encoder, data, seen, hints, own_indexes)


def _weights(table: Table, seen_rows: np.ndarray) -> np.ndarray:
    if table.weights is None:
        return np.zeros(0)
    weights = with_mean_of_one(table.weights.values)
    # Again among themselves, since a test row's weight must have no say in training.
    weights[seen_rows] = with_mean_of_one(table.weights.values[seen_rows])
    return weights


def _without_slips(split: Split, table: Table, by_median: bool) -> Split:
    if table.target is None or table.target.classes:
        return split
    rows = slips(table.y, table.inputs, np.flatnonzero(split.fold != TEST), by_median)
    if not len(rows):
        return split
    fold = split.fold.copy()
    fold[rows] = LEFT_OUT
    note = f"Training and validation leave out {counted(len(rows), 'row')} with a wild target."
    return replace(split, fold=fold, notes=[*split.notes, note])


def _code_notes(encoder: Encoder) -> list[str]:
    names = [column.name for column in encoder.coded_columns if column.kind == "number"]
    note = f"The whole numbers of {listed(names)} act like codes, so they are tried as labels too."
    return [note] if names else []


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def library_versions(sweep_version: str) -> dict[str, str]:
    libraries = ("torch", "optuna", "mlflow", "numpy", "pandas", "scikit-learn")
    return {"sweep": sweep_version, "python": platform.python_version()} | {
        n: version(n) for n in libraries
    }


def create_sweep(
    store: Path,
    name: str | None,
    prepared: Prepared,
    code: dict[str, UserCode],
    planned: list[PlannedTrial],
    **options: Any,
) -> SweepFolder:
    """A new folder, still locked. `options` are the fields of its record that the user chose."""
    target = prepared.encoder.target
    model_name = f"{slug(prepared.record.name)}-{slug(target.name)}"
    with writing(store):
        folder = SweepFolder.create(store, name, model_name)
        try:
            prepared.data.save(folder.arrays)
            flush(*folder.arrays.iterdir())
            folder.save_encoder(prepared.encoder.to_dict())
            folder.save_hints(prepared.hints)
            folder.save_seen(prepared.seen)
            for role, each in code.items():
                folder.save_user_code(role, each)
            for part, index in prepared.indexes.items():
                places = prepared.data.source_rows[prepared.data.rows_of[part]]
                folder.save_index(part, index[places])
            save_planned(folder, planned)
            record = SweepRecord(
                id=uuid.uuid4().hex[:12],
                name=folder.name,
                model_name=model_name,
                created=time.time(),
                data=prepared.record,
                target=target.name,
                task=target.task,
                functions={role: each.given for role, each in code.items()},
                server=server(store),
                command="",
                **options,
            )
            # Last, since this file is what makes the folder a sweep.
            folder.save_record(with_command(record, folder.path, None))
        except BaseException:
            shutil.rmtree(folder.path, ignore_errors=True)
            folder.unlock()
            raise
    return folder
