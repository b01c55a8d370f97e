"""What a store holds: its sweeps and its promoted models."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sweep.messages import SweepError
from sweep.tracking.folder import Damaged, SweepFolder
from sweep.tracking.registry import Version, champions
from sweep.tracking.standings import Standings


@dataclass(frozen=True)
class Listed:
    name: str
    state: str  # a sweep's own state, or `damaged`
    trials: int
    metric: str
    best: float | None  # the winner's validation score
    created: float
    has_validation: bool = True  # if not, `best` was taken on the training rows
    problem: str | None = None  # what is damaged
    positive: str | None = None  # of two classes, the one that is looked for
    data: str | None = None  # the table's name; of a damaged sweep, it and the target are unknown
    target: str | None = None
    tags: dict[str, str] = field(default_factory=dict, hash=False)
    note: str = ""


@dataclass(frozen=True)
class Champion:
    name: str
    version: int
    sweep: str | None  # none for a model that was registered some other way
    run: str | None
    problem: str | None = None  # why it cannot predict


@dataclass(frozen=True)
class Listing:
    sweeps: Sequence[Listed]  # oldest first
    models: Sequence[Champion]
    problems: Sequence[str]  # why something is left out

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def list_store(root: Path) -> Listing:
    """The sweeps of a store, and each model's champion."""
    sweeps, models, problems = [], [], []
    for folder in SweepFolder.all(root):
        try:
            sweeps.append(_listed(Standings(folder)))
        except Damaged as error:
            created = folder.created()
            sweeps.append(Listed(folder.name, "damaged", 0, "", None, created, problem=str(error)))
        except SweepError as error:
            problems.append(str(error))
    try:
        models = [_champion(version, has_files) for version, has_files in champions(root).items()]
    except SweepError as error:
        problems.append(str(error))
    return Listing(sweeps, models, problems)


def _listed(sweep: Standings) -> Listed:
    sweep.folder.check_whole(sweep.trials)
    best = sweep.winner.val[sweep.metric] if sweep.winner else None
    record = sweep.record
    return Listed(
        sweep.name,
        sweep.state,
        len(sweep.trials),
        sweep.metric,
        best,
        record.created,
        record.data.has_validation,
        positive=record.positive_name,
        data=record.data.name,
        target=record.target,
        tags=record.tags,
        note=record.note,
    )


def _champion(version: Version, has_files: bool) -> Champion:
    problem = (
        f"The files of {version.name}, {version}, are gone. Promote its sweep again, or use "
        f"`sweep rollback {version.name}`."
    )
    found = version.name, version.version, version.sweep, version.run
    return Champion(*found, None if has_files else problem)
