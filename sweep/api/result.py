"""A stored sweep, as Python and `--json` give it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep.model.spec import Spec
from sweep.tracking.folder import SweepFolder, store_path
from sweep.tracking.records import Scores
from sweep.tracking.runs import ranked

if TYPE_CHECKING:
    import optuna
    import pandas as pd


@dataclass(frozen=True)
class Winner:
    name: str
    run_id: str | None
    train: Scores
    val: Scores
    test: Scores
    interval: tuple[float, float] | None  # 95%, of the test score that was optimised
    members: dict[int, float]  # each trial's share


class SweepResult:
    """Read from the sweep's folder alone, so it needs no MLflow and works while the sweep runs."""

    def __init__(self, folder: SweepFolder) -> None:
        self.folder, self.record, self.outcome = folder, folder.record(), folder.outcome()
        self.name, self.task, self.metric = folder.name, self.record.task, self.record.metric
        self.trials = folder.trials()
        self.ranked = ranked(self.trials, self.metric)

    @property
    def state(self) -> str:
        """`running`, `finished`, `interrupted` or `failed`."""
        if self.outcome:
            return self.outcome.state
        return "running" if self.folder.is_running() else "interrupted"

    @property
    def winner(self) -> Winner | None:
        """Until the sweep has concluded, the best trial so far, with no test score."""
        test, interval = (self.outcome.test, self.outcome.interval) if self.outcome else ({}, None)
        if self.outcome and self.outcome.winner == "ensemble" and (own := self.outcome.ensemble):
            return Winner("ensemble", own.run_id, own.train, own.val, test, interval, own.members)
        if not self.ranked or (best := self.ranked[0]).state != "complete":
            return None
        return Winner(
            best.name, best.run_id, best.train, best.val, test, interval, {best.number: 1.0}
        )

    @property
    def leaderboard(self) -> "pd.DataFrame":
        """One row a trial, best first."""
        import pandas as pd

        return pd.DataFrame(
            {"trial": trial.number, "state": trial.state}
            | {f"val_{name}": value for name, value in trial.val.items()}
            | {f"train_{name}": value for name, value in trial.train.items()}
            | trial.params
            | {"widths": Spec.from_dict(trial.params).shape, "seconds": trial.seconds}
            for trial in self.ranked
        )

    @property
    def study(self) -> "optuna.Study":
        from sweep.search.journal import load_study

        return load_study(self.folder.journal)

    def to_dict(self) -> dict[str, Any]:
        shown = {"number", "state", "run_id", "epochs_trained", "best_epoch", "params"}
        shown |= {"train", "val", "seconds", "note"}
        outcome = self.outcome.model_dump() if self.outcome else {}
        return {
            "name": self.name,
            "state": self.state,
            "task": self.task,
            "target": self.record.target,
            "metric": self.metric,
            "experiment_id": self.folder.experiment_id(),
            "rows": self.record.data.rows,
            "test_rows": self.record.data.test_rows,
            "folds": self.record.data.folds,
            "winner": asdict(self.winner) if self.winner else None,
            "ensemble": outcome.get("ensemble"),
            "baselines": outcome.get("baselines", {}),
            "notes": [*self.record.data.notes, *outcome.get("notes", [])],
            "trials": [trial.model_dump(include=shown) for trial in self.trials],
        }

    def __repr__(self) -> str:
        winner = (
            self.winner
            and f"{self.winner.name}, val {self.metric} {self.winner.val[self.metric]:.4g}"
        )
        return f"<sweep {self.name}: {self.state}, {len(self.trials)} trials, winner {winner}>"


def show(name: str | None = None, *, store: str | Path | None = None) -> SweepResult:
    """A stored sweep; by default the latest."""
    return SweepResult(SweepFolder.find(store_path(store), name))
