"""The command that gives a sweep's winner again, and `--replay`, which it may need."""

import shlex
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from sweep.messages import InputError
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import PlannedTrial, SweepRecord, TrialRecord
from sweep.train.dataset import Dataset

# A replay takes these from the sweep that it replays.
_REPLAYED = (
    "--time",
    "--trials",
    "--space",
    "--set",
    "--model",
    "--sampler",
    "--max-weights",
    "--loss",
    "--metric",
)
_REPLAYED_SWITCHES = ("--no-prune", "--no-ensemble")


def with_command(
    record: SweepRecord, path: Path, trials: Sequence[TrialRecord] | None
) -> SweepRecord:
    """`path` is the sweep's folder. `trials` are None while it runs."""
    n_trials = record.trials if trials is None else len(trials)
    # A trial that failed may only have lost its worker, and would then train in a repeat.
    is_whole = all(
        trial.number < len(trials or ()) and not trial.cut_short and trial.state != "failed"
        for trial in trials or ()
    )
    arguments = record.arguments or shlex.split(record.command)  # format 1 has only the command
    words = _without(arguments, ("--time", "--trials"))
    place = record.place or str(_from_here(path))
    if record.is_repeatable and is_whole:
        words += ["--trials", str(n_trials), "--jobs", str(record.jobs)]
    elif record.format < 2:  # no command repeats it, so this one gives its whole budget
        words += ["--time", f"{record.seconds:.0f}s"] if record.seconds else []
        words += ["--trials", str(record.trials)] if record.trials else []
    else:
        words = [word for word in _without(words, _REPLAYED) if word not in _REPLAYED_SWITCHES]
        words += ["--replay", place]
    words += ["--device", record.device] if record.device != "auto" else []
    return record.but(command=shlex.join(words), arguments=arguments, place=place)


def has_objects(arguments: list[str]) -> bool:
    """Whether Python passed something that no command can give, but that a replay has stored."""
    return any(flag in _REPLAYED and value == "FILE" for flag, value in pairwise(arguments))


def _without(words: list[str], flags: Sequence[str]) -> list[str]:
    """Each of these options takes one value."""
    places = [place for place, word in enumerate(words) if word in flags]
    return [word for place, word in enumerate(words) if not {place, place - 1} & {*places}]


def _from_here(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def find_replayed(store: Path, given: str | Path, arguments: list[str]) -> SweepFolder:
    """By its name in this store, or by its folder in any. `arguments` are the replay's."""
    for flag in (word for word in arguments if word in (*_REPLAYED, *_REPLAYED_SWITCHES)):
        raise InputError(f"--replay takes its trials from the other sweep, so leave out {flag}.")
    folder = SweepFolder(Path(given).expanduser().resolve())
    return folder if folder.exists() else SweepFolder.find(store, str(given))


def trials_to_replay(
    source: SweepFolder, data: Dataset, fingerprint: str, seed: int
) -> list[PlannedTrial]:
    """Refuses where they would not train as they did."""
    record = source.record()
    if record.format < 2:
        raise InputError(
            f'"{source.name}" is a sweep of version 0.1.0, which read tables and trained in other '
            f"ways, so it cannot be replayed. For a sweep like it: {record.command}"
        )
    is_same = {
        "table": record.data.fingerprint == fingerprint,
        "--seed": record.seed == seed,
        "split": np.array_equal(source.dataset().fold, data.fold),
    }
    for what in (what for what, same in is_same.items() if not same):
        raise InputError(
            f'"{source.name}" had another {what}, so a replay would not give its trials. It '
            f"began with: {shlex.join(record.arguments)}"
        )
    trials = [trial for trial in source.trials() if trial.state != "failed"]
    if not trials:
        raise InputError(f'"{source.name}" has no trial to replay. Start a new sweep.')
    return [trial.as_planned() for trial in trials]
