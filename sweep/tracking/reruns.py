"""The runs of `sweep rerun`, in a sweep's folder and in MLflow. They are never among its trials."""

import hashlib
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from sweep.tracking import runs
from sweep.tracking.disk import write_whole
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import SweepRecord, TrialRecord, trial_name
from sweep.tracking.text import architecture, course, markdown


class RerunRecord(TrialRecord):
    """One more training of the trial that has this `number`."""

    place: int  # among the trial's seeds; 0 is its own
    seed: int

    @property
    def name(self) -> str:
        return f"rerun-{self.number:03}-{self.place}"

    @property
    def key(self) -> str:
        """The same for a repeat that gave the same digits, so that it makes no second run."""
        result = self.model_dump_json(include={"params", "state", "val", "val_loss"})
        return f"{self.name}-{hashlib.sha256(result.encode()).hexdigest()[:12]}"


def _path(folder: SweepFolder, rerun: RerunRecord) -> Path:
    return folder.path / "reruns" / trial_name(rerun.number) / f"{rerun.key}.json"


def _read(path: Path) -> RerunRecord | None:
    """None if it is missing or damaged. That does no harm, since a rerun can make it again."""
    try:
        return RerunRecord.model_validate_json(path.read_bytes())
    except OSError, ValidationError:
        return None


def stored(folder: SweepFolder, rerun: RerunRecord) -> RerunRecord:
    """As the folder has it, with the id of its run once that is logged."""
    return _read(_path(folder, rerun)) or rerun


def save(folder: SweepFolder, rerun: RerunRecord) -> None:
    path = _path(folder, rerun)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, rerun.model_dump_json().encode())


def unlogged(folder: SweepFolder, number: int | None = None) -> list[RerunRecord]:
    """Those that MLflow does not hold yet, of one trial or of all."""
    trials = "*" if number is None else trial_name(number)
    found = map(_read, sorted(folder.path.glob(f"reruns/{trials}/rerun-*.json")))
    return [rerun for rerun in found if rerun and rerun.run_id is None]


def as_run(sweep: SweepRecord, rerun: RerunRecord) -> runs.Run:
    """Like a trial's run, but with no model, and without the score that the leaderboard sorts."""
    run, trial = runs.trial_run(sweep, rerun), trial_name(rerun.number)
    seed = "another seed" if rerun.place else "its own seed"
    note = (
        f"**{trial} again, with {seed}:** {markdown(architecture(sweep, rerun))}\n\n"
        f"{markdown(course(rerun))} It cannot win, and its weights are not kept."
    )
    return replace(
        run,
        key=rerun.key,
        params={"seed": rerun.seed} | run.params,
        tags=run.tags | {"state": "rerun", "sweep.rerun_of": trial, runs.NOTE: note},
        metrics=[point for point in run.metrics if point[0] != runs.RANKED_BY],
    )
