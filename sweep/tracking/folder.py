"""A sweep's own folder, `<store>/sweeps/<name>/`. Results land here before MLflow hears of them."""

import io
import json
import os
import re
import shlex
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout

from sweep.columns.encoder import Encoder
from sweep.columns.target import Target
from sweep.messages import InputError, SweepError, did_you_mean, one_line
from sweep.model.metrics import own_name
from sweep.model.storage import StoredModel
from sweep.model.task import task_of
from sweep.tracking.disk import flush, write_whole, writing
from sweep.tracking.records import (
    FORMAT,
    MemberKey,
    Outcome,
    SeenRecord,
    SweepRecord,
    TrialRecord,
    member_name,
)
from sweep.train.dataset import Dataset, DatasetFiles
from sweep.train.own_metric import OwnMetric
from sweep.train.user_code import UserCode

if TYPE_CHECKING:
    import pandas as pd

# What JSON, pydantic and NumPy raise for a file that is cut short or holds something else.
_DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile)


def store_path(store: str | Path | None = None) -> Path:
    return Path(store or os.environ.get("SWEEP_STORE") or "mlruns").expanduser().resolve()


def check_name(name: str, what: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,119}", name):
        raise InputError(
            f'"{name}" cannot name a {what}. Use up to 120 letters, digits, dots, dashes and '
            "underscores, starting with a letter or digit."
        )
    return name


def slug(text: str) -> str:
    return re.sub(r"\W+", "-", text)[:50].strip("-") or "table"


def _save_arrays(path: Path, arrays: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    write_whole(path, buffer.getvalue())


class Damaged(SweepError):
    """A file in a sweep's folder is not as it was written."""


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.name, self.store = path, path.name, path.parent.parent
        self.arrays, self.journal = path / "arrays", path / "study.journal"
        self._lock = FileLock(path / "lock", timeout=0, thread_local=False)

    @classmethod
    def create(cls, store: Path, name: str | None, stem: str) -> "SweepFolder":
        """A new, locked folder: `name`, or else the first free `<stem>-<n>`."""
        (store / "sweeps").mkdir(parents=True, exist_ok=True)
        for candidate in [name] if name else (f"{stem}-{n}" for n in count(1)):
            folder = cls(store / "sweeps" / candidate)
            if folder.exists():
                continue
            if folder._try_lock() and not folder.exists():
                (folder.path / "trials").mkdir(exist_ok=True)
                return folder
            folder.unlock()
        raise folder.name_taken()

    def name_taken(self) -> InputError:
        return InputError(
            f'A sweep named "{self.name}" exists. Pick another --name, or continue it with '
            f"`{self.resume_command} --time 1m`."
        )

    @property
    def resume_command(self) -> str:
        elsewhere = [] if self.store == store_path() else ["--store", str(self.store)]
        return shlex.join(["sweep", "resume", self.name, *elsewhere])

    def set_aside(self) -> None:
        """Free the name, and destroy nothing."""
        (self.store / "deleted").mkdir(exist_ok=True)
        with self.locked():
            pass  # only to be sure that it is not running
        self.path.rename(self.store / "deleted" / f"{self.name}-{self.record().id}")

    @classmethod
    def all(cls, store: Path) -> list["SweepFolder"]:
        """Oldest first."""
        folders = (cls(path.parent) for path in (store / "sweeps").glob("*/sweep.json"))
        return sorted(folders, key=cls.created)

    @classmethod
    def with_id(cls, store: Path, sweep_id: str | None) -> "SweepFolder | None":
        for folder in cls.all(store):
            with suppress(SweepError):
                if folder.record().id == sweep_id:
                    return folder
        return None

    def created(self) -> float:
        """Even of a damaged sweep, whose arrays were written once, as it began."""
        with suppress(*_DAMAGE):
            return float(self._json("sweep.json")["created"])
        return (self.arrays if self.arrays.exists() else self.path).stat().st_mtime

    @classmethod
    def find(cls, store: Path, name: str | None) -> "SweepFolder":
        """The sweep of this name, or with none the latest."""
        folders = {folder.name: folder for folder in cls.all(store)}
        if not folders:
            raise InputError(
                f"There are no sweeps in {store}. Start one with `sweep run`, or give --store."
            )
        if name is None:
            return list(folders.values())[-1]
        if name not in folders:
            hint = did_you_mean(name, folders, "`sweep list` shows them all.")
            raise InputError(f'No sweep "{name}" in {store}. {hint}')
        return folders[name]

    def exists(self) -> bool:
        return (self.path / "sweep.json").exists()

    def _try_lock(self, seconds: float = 0) -> bool:
        try:
            self._lock.acquire(seconds)
        except Timeout:
            return False
        return True

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its process dies, so none is ever stale."""
        with writing(self.store):
            is_ours = self._try_lock(0.5)  # `is_running` holds it for a moment
        if not is_ours:
            raise InputError(
                f'Another process is running "{self.name}". Wait for it, or stop it with Ctrl-C.'
            )
        try:
            yield
        finally:
            self.unlock()

    def unlock(self) -> None:
        self._lock.release()

    def is_running(self) -> bool:
        probe = SweepFolder(self.path)
        try:
            free = probe._try_lock()
        except OSError:  # the store is read-only here, so the lock cannot be tried
            return False
        probe.unlock()
        return not free

    def damaged(self, file: str, cause: str) -> Damaged:
        return Damaged(
            f'The sweep "{self.name}" is damaged: {self.path / file} {cause}. Restore that from '
            "a copy, or move the sweep's folder out of the store."
        )

    @contextmanager
    def _reading(self, file: str) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            cause = getattr(error, "strerror", None) or "it is not as sweep wrote it"
            raise self.damaged(file, f"cannot be read ({cause})") from error

    def _json(self, file: str) -> Any:
        return json.loads((self.path / file).read_bytes())

    def record(self) -> SweepRecord:
        with self._reading("sweep.json"):
            fields = self._json("sweep.json")
            if fields["format"] > FORMAT:
                raise SweepError(
                    f'The sweep "{self.name}" has format {fields["format"]}, and this version of '
                    f"sweep reads up to {FORMAT}. Upgrade sweep to open it."
                )
            return SweepRecord(**fields)

    def save_record(self, record: SweepRecord) -> None:
        write_whole(self.path / "sweep.json", record.model_dump_json(indent=1).encode())

    def check_whole(self, trials: list[TrialRecord]) -> None:
        """Raises unless the sweep has all that it needs to go on from these trials."""
        self.dataset()
        self.hints()
        for path in (self._trial_file(trial.number, "npz") for trial in trials if trial.has_model):
            if not zipfile.is_zipfile(path):
                raise self.damaged(f"trials/{path.name}", "is missing or cut short")

    def dataset(self, *, with_code: bool = False) -> Dataset:
        """Only `with_code` can its task score by a function of the user's own.

        That runs what the store holds, so it is for run, resume, rerun and promote alone.
        """
        files = self.dataset_files(with_code=with_code)
        with self._reading(self.arrays.name):
            data = files.arrays()
        metric = self.user_code("metric") if with_code else None
        try:
            if metric:
                metric.fresh_copy()  # so that it fails here, and not in every trial
            return data.with_loss(files.loss) if files.loss else data
        except Exception as error:
            raise SweepError(
                f'The loss or metric that "{self.name}" was given no longer runs '
                f"({one_line(error)}). Install what it needs, or start a new sweep."
            ) from error

    def dataset_files(self, *, with_code: bool = True) -> DatasetFiles:
        """For the workers. See `dataset` on `with_code`."""
        record, task = self.record(), task_of(Target(**self.encoder()["target"]))
        objective = record.objective
        if objective.source == "scorer" or (objective.source == "function" and with_code):
            code = self.user_code("metric") if with_code else None
            task = replace(task, own_metric=OwnMetric(objective.name, objective.sign, code))
        if "loss" in record.functions:
            task = replace(task, own_loss_name=own_name(record.functions["loss"], "loss"))
        return DatasetFiles(self.arrays, task, self.user_code("loss") if with_code else None)

    def seen(self) -> SeenRecord:
        if not (self.path / "seen.json").exists():
            return SeenRecord()
        with self._reading("seen.json"):
            return SeenRecord(**self._json("seen.json"))

    def save_seen(self, seen: SeenRecord) -> None:
        write_whole(self.path / "seen.json", seen.model_dump_json().encode())

    def index(self, part: str) -> "pd.Index | None":
        """The input's labels for the `val` or `test` rows. None if they are the rows' places."""
        from sweep.tracking.row_labels import from_parquet

        if not (path := self.path / f"index-{part}.parquet").exists():
            return None
        with self._reading(path.name):
            return from_parquet(path.read_bytes())

    def save_index(self, part: str, index: "pd.Index") -> None:
        from sweep.tracking.row_labels import as_parquet

        write_whole(self.path / f"index-{part}.parquet", as_parquet(index))

    def encoder(self) -> dict[str, Any]:
        with self._reading("encoder.json"):
            stored = self._json("encoder.json")
            Encoder.from_dict(stored)  # raises if a part is missing
            return stored

    def save_encoder(self, encoder: dict[str, Any]) -> None:
        write_whole(self.path / "encoder.json", json.dumps(encoder).encode())

    def hints(self) -> dict[str, np.ndarray]:
        """The tensors that all of the sweep's models share. A sweep of format 1 has none."""
        if not self.dataset().hints.size:
            return {}
        with self._reading("hints.npz"), np.load(self.path / "hints.npz") as tensors:
            return dict(tensors)

    def save_hints(self, tensors: dict[str, np.ndarray]) -> None:
        if tensors:
            _save_arrays(self.path / "hints.npz", tensors)

    def user_code(self, role: str) -> UserCode | None:
        """The user's own `model`, `loss`, `metric` or `sampler`. Reading it runs none of it."""
        if role not in self.record().functions:
            return None
        with self._reading(f"code/{role}.json"):
            about = self._json(f"code/{role}.json")
            return UserCode(**about, pickled=(self.path / f"code/{role}.pickle").read_bytes())

    def save_user_code(self, role: str, code: UserCode) -> None:
        (self.path / "code").mkdir(exist_ok=True)
        about = {"name": code.name, "given": code.given, "sources": code.sources}
        write_whole(self.path / f"code/{role}.json", json.dumps(about).encode())
        write_whole(self.path / f"code/{role}.pickle", code.pickled)

    def experiment_id(self) -> str | None:
        path = self.path / "experiment"
        with self._reading(path.name):
            return path.read_text() if path.exists() else None

    def save_experiment_id(self, experiment_id: str) -> None:
        write_whole(self.path / "experiment", experiment_id.encode())

    def _trial_file(self, number: MemberKey, suffix: str) -> Path:
        return self.path / "trials" / f"{member_name(number)}.{suffix}"

    def trial(self, number: int) -> TrialRecord:
        path = self._trial_file(number, "json")
        with self._reading(f"trials/{path.name}"):
            return TrialRecord.model_validate_json(path.read_bytes())

    def trials(self) -> list[TrialRecord]:
        """The finished trials, by number. A stray file, such as `trial-003 copy.json`, is none."""
        names = (path.name for path in (self.path / "trials").glob("trial-*.json"))
        found = (re.fullmatch(r"trial-([0-9]{3,})\.json", name) for name in names)
        return [self.trial(number) for number in sorted(int(m[1]) for m in found if m)]

    def save_trial(self, trial: TrialRecord) -> None:
        """Save its predictions and model first: the record is what says that it finished."""
        write_whole(self._trial_file(trial.number, "json"), trial.model_dump_json().encode())

    def discard_trial(self, number: int) -> None:
        self._trial_file(number, "json").unlink()
        shutil.rmtree(self.model_path(number), ignore_errors=True)

    def save_model(self, number: MemberKey, model: StoredModel) -> None:
        model.save(self.model_path(number))
        flush(*self.model_path(number).iterdir())

    def model_path(self, number: MemberKey) -> Path:
        """Where a complete trial's model waits until MLflow holds it. The linear one stays."""
        return self._trial_file(number, "model")

    def predictions(self, number: MemberKey, part: str) -> np.ndarray:
        """A complete trial's outputs on the `train` sample, `val` (out of fold) or `test` rows."""
        path = self._trial_file(number, "npz")
        with self._reading(f"trials/{path.name}"), np.load(path) as parts:
            return parts[part]

    def save_predictions(self, number: MemberKey, predictions: dict[str, Any]) -> None:
        _save_arrays(self._trial_file(number, "npz"), predictions)

    def outcome(self) -> Outcome | None:
        with self._reading("outcome.json"), suppress(FileNotFoundError):
            return Outcome(**self._json("outcome.json"))
        return None

    def save_outcome(self, outcome: Outcome) -> None:
        write_whole(self.path / "outcome.json", outcome.model_dump_json(indent=1).encode())

    def clear_outcome(self) -> None:
        (self.path / "outcome.json").unlink(missing_ok=True)
