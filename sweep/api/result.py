"""A stored sweep, as Python and `--json` give it."""

from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sweep.messages import InputError
from sweep.search.ensemble import blended
from sweep.surroundings import borrowed
from sweep.tracking import sentences
from sweep.tracking.records import TrialRecord
from sweep.tracking.standings import Standings

if TYPE_CHECKING:
    import optuna
    import pandas as pd

    from sweep.model.predictor import Predictor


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
            | {"n_weights": trial.n_weights, "seconds": trial.seconds}
            for trial in self.ranked
        )

    def predict(self, rows: Any, *, interval: float | None = None) -> "pd.DataFrame":
        """The winner's answers, just as it would give them once promoted. Nothing is registered.

        `rows` is a DataFrame, one row as a dict, a list of those, or a dict of columns. For
        amounts, `interval=0.9` adds the bounds that hold 90% of the true ones.
        """
        return self.model.predict(rows, interval=interval)

    @cached_property
    def model(self) -> "Predictor":
        """The winner, as `sweep.load` would give it once promoted."""
        if not self.winner:
            raise InputError(
                f'"{self.name}" has no complete trial to predict with. Wait for one, or train '
                f"more with `{self.folder.resume_command} --time 1m`."
            )
        with borrowed():
            from sweep.promotion.assembly import assemble

            model = assemble(self.folder, self.winner.members, self.winner.decision)
        model.name = self.name
        return model

    @property
    def out_of_fold_predictions(self) -> "pd.DataFrame":
        """The winner's answers for the validation rows, each by networks that did not train on it.

        They have the columns of `predict`, and the input's index. A file's rows count from 0.
        """
        if not self.record.data.has_validation:
            raise InputError(f'"{self.name}" had too few rows to spare any for validation.')
        return self._predictions("val")

    @property
    def test_predictions(self) -> "pd.DataFrame":
        """The same for the test rows, by the model that serves."""
        if not self.outcome:
            raise InputError(
                f'"{self.name}" is {self.state}, and its test rows are scored when it ends. Wait '
                f"for that, or end it with `{self.folder.resume_command}`."
            )
        return self._predictions("test")

    def _predictions(self, part: str) -> "pd.DataFrame":
        import pandas as pd

        data = self.folder.dataset()
        if not self.winner:
            raise InputError(f'"{self.name}" has no complete trial, so it has no predictions.')
        if not data.source_rows.size:
            raise InputError(
                f'"{self.name}" is a sweep of version 0.1.0, which did not keep the places of its '
                "rows. Run a new sweep."
            )
        predicted = blended(self.folder, self.winner.members, part)
        places, index = data.source_rows[data.rows_of[part]], self.folder.index(part)
        columns = data.task.named_answers(predicted, self.winner.decision)
        frame = pd.DataFrame(columns, places if index is None else index).infer_objects()
        return frame.iloc[places.argsort()]

    @property
    def verdict(self) -> list[str]:
        """How good the winner is, in plain sentences."""
        return sentences.verdict(self)

    @property
    def study(self) -> "optuna.Study":
        with borrowed():
            from sweep.search.journal import load_study

            return load_study(self.folder.journal)

    def to_dict(self) -> dict[str, Any]:
        shown = {"number", "state", "run_id", "epochs_trained", "best_epoch", "params"}
        shown |= {"train", "val", "seconds", "note", "traceback", "run_deleted", "decision"}
        shown |= {"n_weights"}
        outcome = self.outcome.model_dump() if self.outcome else {}
        return {
            "name": self.name,
            "state": self.state,
            "task": self.task,
            "target": self.record.target,
            "metric": self.metric,
            "positive": self.record.positive_name,
            "tags": self.record.tags,
            "note": self.record.note,
            "space": self.record.space,
            "verdict": self.verdict,
            "experiment_id": self.folder.experiment_id(),
            "rows": self.record.data.rows,
            "test_rows": self.record.data.test_rows,
            "folds": self.record.data.folds,
            "has_validation": self.record.data.has_validation,
            "winner": asdict(self.winner) if self.winner else None,
            "ensemble": outcome.get("ensemble"),
            "cuts": outcome.get("cuts", []),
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
            and f"{self.winner.title}, val {self.metric} {self.winner.val[self.metric]:.4g}"
        )
        return f"<sweep {self.name}: {self.state}, {len(self.trials)} trials, winner {winner}>"
