"""What `sweep rerun` found, as Python and `--json` give it."""

import statistics
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from sweep import __version__
from sweep.messages import counted
from sweep.reporting import plain_text
from sweep.search.luck import margin_of_seeds
from sweep.tracking.records import Scores, TrialRecord
from sweep.tracking.reruns import RerunRecord
from sweep.tracking.standings import Standings
from sweep.tracking.text import headline_metrics, metric_name, number

ENOUGH_SEEDS = 5  # with fewer, the spread is so unsure that almost any gap is within luck
LIBRARIES_THAT_TRAIN = ("sweep", "torch", "numpy")


@dataclass(frozen=True)
class Gap:
    """Between the mean of the runs and the best of the other trials."""

    rival: int  # that trial's number
    gain: float  # above 0 if the runs are better
    luck: float  # the largest gap that seeds alone give, 19 times in 20
    is_luck: bool


@dataclass(frozen=True, repr=False)
class RerunResult:
    """A trial's `runs`, their `mean` and `spread`, and whether the first `is_exact`."""

    sweep: Standings
    trial: TrialRecord
    runs: list[RerunRecord]

    @property
    def is_exact(self) -> bool:
        """Whether the first run gave the trial's stored digits."""
        first, trial = self.runs[0], self.trial
        scores = {name: first.val.get(name) for name in trial.val}  # a later version may have more
        return (first.state, scores, first.val_loss) == (trial.state, trial.val, trial.val_loss)

    @cached_property
    def _scores(self) -> dict[str, list[float]]:
        """For each metric, the validation scores of the runs that have it."""
        scores: dict[str, list[float]] = {}
        for run in self.runs:
            for name, score in run.val.items():
                scores.setdefault(name, []).append(score)
        return scores

    @property
    def mean(self) -> Scores:
        return {name: statistics.mean(scores) for name, scores in self._scores.items()}

    @property
    def spread(self) -> Scores:
        """The standard deviation between the runs. One run has none."""
        return {name: statistics.stdev(s) for name, s in self._scores.items() if len(s) > 1}

    @property
    def _rival(self) -> TrialRecord | None:
        others = (each for each in self.sweep.ranked if each.number != self.trial.number)
        return next((each for each in others if each.state == "complete"), None)

    @cached_property
    def gap(self) -> Gap | None:
        """None without another complete trial, or without a spread to measure luck by."""
        metric, rival = self.sweep.metric, self._rival
        if not rival or not self.spread.get(metric):
            return None
        gain = self.sweep.record.objective.sign * (rival.val[metric] - self.mean[metric])
        luck = margin_of_seeds(self._scores[metric])
        return Gap(rival.number, gain, luck, abs(gain) <= luck)

    @property
    def verdict(self) -> list[str]:
        """In plain sentences."""
        sentences = [self._on_exactness(), *self._on_runs_without_score(), self._on_luck()]
        return [sentence for sentence in sentences if sentence]

    def _on_exactness(self) -> str:
        first, trial, metric = self.runs[0], self.trial, self.sweep.metric
        if self.is_exact:
            return f"The first run is {trial.name} itself, to every stored digit."
        if trial.state == "failed":
            return f"{trial.name} had failed, so it has no digits to repeat: {trial.note}"
        if first.state == "failed":
            return f"The first run failed, so it does not repeat {trial.name}."
        now, then = (each.val.get(metric, each.state) for each in (first, trial))
        figures = f"{now}, and was {then}" if now != then else "the same, but other digits are not"
        return (
            f"The first run does not repeat {trial.name} exactly: its {self.sweep.val_name} "
            f"{metric} is {figures}. {self._likely_cause()}"
        )

    def _likely_cause(self) -> str:
        from sweep.search.prepare import library_versions

        record = self.sweep.record
        if self.trial.pace is None:
            return "An earlier version of sweep trained it, and did not keep all that this takes."
        then, now = record.versions, library_versions(__version__)
        changed = [name for name in LIBRARIES_THAT_TRAIN if then.get(name) != now[name]]
        if changed:
            versions = (f"{name} was {then.get(name)} and is {now[name]}" for name in changed)
            return f"The likely cause is other libraries: {', '.join(versions)}."
        cause = "The likely cause is another kind of processor, or a GPU, which rounds otherwise"
        if record.functions.keys() - {"sampler"}:
            cause += ", or your own code, if it draws random numbers from anything but torch"
        return f"{cause}."

    def _on_runs_without_score(self) -> list[str]:
        endings = [(run.state, run.note) for run in self.runs if not run.val]
        return [
            f"{counted(endings.count((state, note)), 'run')} {state}, with no score: {note}"
            for state, note in dict.fromkeys(endings)
        ]

    def _on_luck(self) -> str:
        metric, rival, gap = self.sweep.metric, self._rival, self.gap
        if len(self.runs) == 1:
            return f"--seeds {ENOUGH_SEEDS} shows how much of its score is luck."
        if self.spread.get(metric) == 0:
            return f"All runs have the same {metric}, so they give no measure of luck."
        if not (gap and rival):
            return ""
        ranked = self.sweep.ranked
        which = "the next best" if ranked[0].number == self.trial.number else "the best"
        sentence = (
            f"On average its {self.sweep.val_name} {metric_name(self.sweep.record, metric)} is "
            f"{number(abs(gap.gain))} {'better' if gap.gain > 0 else 'worse'} than that of "
            f"{which} trial, {rival.name}. That is {'within' if gap.is_luck else 'more than'} "
            f"what luck gives, which is up to {number(gap.luck)}."
        )
        if self.trial.state == "pruned":
            sentence += " But it was pruned, and these runs end where it did."
        elif gap.is_luck and len(self._scores[metric]) < ENOUGH_SEEDS:
            sentence += " More --seeds would narrow that."
        return sentence

    def _rows(self) -> list[list[str]]:
        """As text: a header, a row for each run, and then their mean and spread."""
        metrics = headline_metrics(self.sweep.record)

        def cells(scores: Scores) -> list[str]:
            return [number(scores.get(name)) for name in metrics]

        rows = [["seed", *(f"{self.sweep.val_name} {name}" for name in metrics), "epochs", "state"]]
        for run in self.runs:
            rows.append([str(run.seed), *cells(run.val), f"{run.epochs_trained:,}", run.state])
        if self.spread:
            rows += [["mean", *cells(self.mean), "", ""], ["spread", *cells(self.spread), "", ""]]
        return rows

    def to_dict(self) -> dict[str, Any]:
        shown = {"seed", "state", "val", "train", "epochs_trained", "best_epoch", "seconds"}
        shown |= {"note", "traceback", "run_id"}
        return {
            "name": self.sweep.name,
            "trial": self.trial.number,
            "metric": self.sweep.metric,
            "runs": [run.model_dump(include=shown) for run in self.runs],
            "is_exact": self.is_exact,
            "mean": self.mean,
            "spread": self.spread,
            "gap": asdict(self.gap) if self.gap else None,
            "verdict": self.verdict,
        }

    def __repr__(self) -> str:
        runs = counted(len(self.runs), "run")
        title = f"{self.sweep.name}, {self.trial.name}: {runs} on the same split"
        return plain_text.as_text(title, plain_text.figures(self._rows()), *self.verdict)
