"""What a store holds: its sweeps and its promoted models."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sweep.model.errors import SweepError
from sweep.tracking.folder import SweepFolder, store_path
from sweep.tracking.registry import champions
from sweep.tracking.standings import Standings


@dataclass(frozen=True)
class Listed:
    name: str
    state: str
    trials: int
    metric: str
    best: float | None  # the winner's validation score
    created: float


@dataclass(frozen=True)
class Champion:
    name: str
    version: int
    sweep: str | None  # none for a model that was registered some other way
    run: str | None


@dataclass(frozen=True)
class Listing:
    sweeps: Sequence[Listed]  # oldest first
    models: Sequence[Champion]
    problems: Sequence[str]  # why something is left out

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def list(*, store: str | Path | None = None) -> Listing:
    """The sweeps of a store, and each model's champion."""
    root = store_path(store)
    sweeps, models, problems = [], [], []
    for folder in SweepFolder.all(root):
        try:
            sweeps.append(_listed(Standings(folder)))
        except SweepError as error:
            problems.append(str(error))
    try:
        models = [Champion(own.name, own.version, own.sweep, own.run) for own in champions(root)]
    except SweepError as error:
        problems.append(str(error))
    return Listing(sweeps, models, problems)


def _listed(own: Standings) -> Listed:
    best = own.winner.val[own.metric] if own.winner else None
    return Listed(own.name, own.state, len(own.trials), own.metric, best, own.record.created)
