"""A stored sweep, as Python and `--json` give it."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from sweep.messages import InputError
from sweep.surroundings import borrowed
from sweep.tracking.records import TrialRecord
from sweep.tracking.standings import Standings

if TYPE_CHECKING:
    import optuna
    import pandas as pd


class SweepResult(Standings):
    """A sweep: `winner`, `leaderboard`, `trials`, `study`. A notebook shows its leaderboard."""

    @property
    def leaderboard(self) -> "pd.DataFrame":
        """One row a trial, best first."""
        import pandas as pd

        return pd.DataFrame(
            {"trial": trial.number, "state": trial.state}
            | {f"val_{name}": value for name, value in trial.val.items()}
            | {f"train_{name}": value for name, value in trial.train.items()}
            | trial.spec.as_params()
            | {"seconds": trial.seconds}
            for trial in self.ranked
        )

    @property
    def study(self) -> "optuna.Study":
        with borrowed():
            from sweep.search.study import load_study

            return load_study(self.folder.journal)

    def to_dict(self) -> dict[str, Any]:
        shown = {"number", "state", "run_id", "epochs_trained", "best_epoch", "params"}
        shown |= {"train", "val", "seconds", "note", "traceback", "run_deleted"}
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
            "has_validation": self.record.data.has_validation,
            "winner": asdict(self.winner) if self.winner else None,
            "ensemble": outcome.get("ensemble"),
            "baselines": outcome.get("baselines", {}),
            "notes": [*dict.fromkeys([*self.record.data.notes, *outcome.get("notes", [])])],
            "trials": [trial.model_dump(include=shown) for trial in self.trials],
        }

    def trial(self, number: int) -> TrialRecord:
        """One trial, with its curves."""
        found = next((trial for trial in self.trials if trial.number == number), None)
        if not found:
            numbers = [trial.number for trial in self.trials]
            hint = f"Its trials are {numbers[0]} to {numbers[-1]}." if numbers else "It has none."
            raise InputError(f'"{self.name}" has no finished trial {number}. {hint}')
        return found

    def _repr_html_(self) -> str:
        from sweep.reporting.html import render

        return render("notebook.html", self)

    def __repr__(self) -> str:
        winner = (
            self.winner
            and f"{self.winner.name}, val {self.metric} {self.winner.val[self.metric]:.4g}"
        )
        return f"<sweep {self.name}: {self.state}, {len(self.trials)} trials, winner {winner}>"
