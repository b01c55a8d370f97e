"""A sweep's own folder, `<store>/sweeps/<name>/`. Results land here before MLflow hears of them."""

import difflib
import io
import json
import os
import re
import shlex
import shutil
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from sweep.model.errors import InputError, SweepError
from sweep.model.storage import StoredModel
from sweep.tracking.records import FORMAT, Outcome, SweepRecord, TrialRecord, trial_name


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


def write_whole(path: Path, content: bytes) -> None:
    """A reader, even after a power cut, finds the old content or the new."""
    draft = path.with_name(f".{path.name}.part")
    try:
        draft.write_bytes(content)
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def flush(*paths: Path) -> None:
    """Returns once the files are on the disk itself."""
    for path in paths:
        with path.open("rb+") as file:
            os.fsync(file.fileno())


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
        elsewhere = ["--store", str(self.store)] * (self.store != store_path())
        return shlex.join(["sweep", "resume", self.name, *elsewhere])

    def set_aside(self) -> None:
        """Free the name, and destroy nothing."""
        (self.store / "deleted").mkdir(exist_ok=True)
        self.lock()
        self.unlock()
        self.path.rename(self.store / "deleted" / f"{self.name}-{self.record().id}")

    @classmethod
    def all(cls, store: Path) -> list["SweepFolder"]:
        """Oldest first."""
        folders = (cls(path.parent) for path in (store / "sweeps").glob("*/sweep.json"))
        return sorted(folders, key=lambda folder: folder._json("sweep.json")["created"])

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
            near = difflib.get_close_matches(name, folders, 1)
            hint = f'Did you mean "{near[0]}"?' if near else "`sweep list` shows them all."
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

    def lock(self) -> None:
        """The system frees the lock when its process dies, so none is ever stale."""
        if not self._try_lock(0.5):  # `is_running` holds it for a moment
            raise InputError(
                f'Another process is running "{self.name}". Wait for it, or stop it with Ctrl-C.'
            )

    def unlock(self) -> None:
        self._lock.release()

    def is_running(self) -> bool:
        probe = SweepFolder(self.path)
        free = probe._try_lock()
        probe.unlock()
        return not free

    def _json(self, name: str) -> Any:
        try:
            return json.loads((self.path / name).read_bytes())
        except ValueError as error:
            raise SweepError(f"{self.path / name} is damaged ({error}). Restore it.") from error

    def record(self) -> SweepRecord:
        fields = self._json("sweep.json")
        if fields["format"] > FORMAT:
            raise SweepError(
                f'The sweep "{self.name}" has format {fields["format"]}, and this version of '
                f"sweep reads up to {FORMAT}. Upgrade sweep to open it."
            )
        return SweepRecord(**fields)

    def save_record(self, record: SweepRecord) -> None:
        write_whole(self.path / "sweep.json", record.model_dump_json(indent=1).encode())

    def encoder(self) -> dict[str, Any]:
        return self._json("encoder.json")

    def save_encoder(self, encoder: dict[str, Any]) -> None:
        write_whole(self.path / "encoder.json", json.dumps(encoder).encode())

    def experiment_id(self) -> str | None:
        path = self.path / "experiment"
        return path.read_text() if path.exists() else None

    def save_experiment_id(self, experiment_id: str) -> None:
        write_whole(self.path / "experiment", experiment_id.encode())

    def _trial_file(self, number: int, suffix: str) -> Path:
        return self.path / "trials" / f"{trial_name(number)}.{suffix}"

    def trial(self, number: int) -> TrialRecord:
        return TrialRecord.model_validate_json(self._trial_file(number, "json").read_bytes())

    def trials(self) -> list[TrialRecord]:
        """The finished trials, by number."""
        paths = (self.path / "trials").glob("trial-*.json")
        return [self.trial(n) for n in sorted(int(p.stem.removeprefix("trial-")) for p in paths)]

    def save_trial(self, trial: TrialRecord) -> None:
        """Save its predictions and model first: the record is what says that it finished."""
        write_whole(self._trial_file(trial.number, "json"), trial.model_dump_json().encode())

    def discard_trial(self, number: int) -> None:
        self._trial_file(number, "json").unlink()
        shutil.rmtree(self.model_path(number), ignore_errors=True)

    def save_model(self, number: int, model: StoredModel) -> None:
        model.save(self.model_path(number))
        flush(*self.model_path(number).iterdir())

    def model_path(self, number: int) -> Path:
        """Where a complete trial's model waits until MLflow holds it."""
        return self._trial_file(number, "model")

    def predictions(self, number: int, part: str) -> np.ndarray:
        """A complete trial's outputs on the `train` probe, `val` (out of fold) or `test` rows."""
        with np.load(self._trial_file(number, "npz")) as parts:
            return parts[part]

    def save_predictions(self, number: int, predictions: dict[str, Any]) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, **predictions)
        write_whole(self._trial_file(number, "npz"), buffer.getvalue())

    def outcome(self) -> Outcome | None:
        exists = (self.path / "outcome.json").exists()
        return Outcome(**self._json("outcome.json")) if exists else None

    def save_outcome(self, outcome: Outcome) -> None:
        write_whole(self.path / "outcome.json", outcome.model_dump_json(indent=1).encode())

    def clear_outcome(self) -> None:
        (self.path / "outcome.json").unlink(missing_ok=True)
