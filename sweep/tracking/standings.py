"""Where a sweep stands: its state, its trials in order, and its winner."""

from dataclasses import dataclass

from sweep.model.decision import Decision
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import LINEAR, EnsembleRecord, MemberKey, Scores, ranked, trial_name
from sweep.tracking.text import blend_name, val_name


@dataclass(frozen=True)
class Winner:
    name: str
    run_id: str | None
    train: Scores
    val: Scores
    test: Scores
    interval: tuple[float, float] | None  # 95%, of the test score that was optimised
    members: dict[MemberKey, float]  # each one's share
    decision: Decision
    n_weights: int  # over all folds and members

    @property
    def title(self) -> str:
        """Its name, unless that would pass the linear baseline off as a blend of networks."""
        return blend_name(self.members) if list(self.members) == [LINEAR] else self.name


class Standings:
    """Read from the sweep's folder alone, so it needs no MLflow and works while the sweep runs."""

    def __init__(self, folder: SweepFolder) -> None:
        self.folder, self.record, self.outcome = folder, folder.record(), folder.outcome()
        self.name, self.task, self.metric = folder.name, self.record.task, self.record.metric
        self.trials = folder.trials()
        self.ranked = ranked(self.trials, self.record.objective)
        if self.outcome and isinstance(chosen := self.outcome.winner, int):
            # The test score is this trial's, so it leads whatever ties with it.
            self.ranked.sort(key=lambda trial: trial.number != chosen)
            if not self.ranked or self.ranked[0].number != chosen:
                raise folder.damaged(f"trials/{trial_name(chosen)}.json", "is missing")

    @property
    def val_name(self) -> str:
        return val_name(self.record)

    @property
    def scored_part(self) -> str:
        """The rows to quote the winner's scores on: `test`, else `val`, else `train`."""
        return "test" if self.outcome and self.metric in self.outcome.test else self.val_name

    @property
    def state(self) -> str:
        """`running`, `finished`, `interrupted` or `failed`."""
        if self.outcome:
            return self.outcome.state
        return "running" if self.folder.is_running() else "interrupted"

    @property
    def sources(self) -> dict[str, dict[str, str]]:
        """For each of the user's own functions, by its role: the text of its files, by name."""
        codes = {role: self.folder.user_code(role) for role in self.record.functions}
        return {role: code.sources for role, code in codes.items() if code}

    def weights_of(self, blend: EnsembleRecord) -> int:
        """A sweep of format 1 did not store their number."""
        return blend.n_weights or sum(t.n_weights for t in self.trials if t.number in blend.members)

    @property
    def winner(self) -> Winner | None:
        """Until the sweep has concluded, the best trial so far, with no test score."""
        test, interval = (self.outcome.test, self.outcome.interval) if self.outcome else ({}, None)
        if self.outcome and self.outcome.winner == "ensemble" and (blend := self.outcome.ensemble):
            return Winner(
                "ensemble",
                blend.run_id,
                blend.train,
                blend.val,
                test,
                interval,
                blend.members,
                blend.decision,
                self.weights_of(blend),
            )
        was_chosen = self.outcome and self.outcome.winner is not None
        if not was_chosen and not any(trial.has_model for trial in self.ranked[:1]):
            return None
        best = self.ranked[0]
        return Winner(
            best.name,
            best.run_id,
            best.train,
            best.val,
            test,
            interval,
            {best.number: 1.0},
            best.decision,
            best.n_weights,
        )
