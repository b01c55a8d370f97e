"""The run that is up for promotion: its model, its scores, and what the registry keeps about it."""

import hashlib
import json
import sys
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sweep.messages import InputError, SweepError
from sweep.model.decision import Decision
from sweep.model.predictor import Predictor
from sweep.promotion.assembly import completed
from sweep.promotion.tags import CUT_TAG, POSITIVE_TAG, THRESHOLD_TAG
from sweep.search.ensemble import blended
from sweep.search.resume import log_what_is_left
from sweep.surroundings import single_threaded
from sweep.tracking.experiment import Experiment
from sweep.tracking.folder import SweepFolder
from sweep.tracking.origins import origin_tags
from sweep.tracking.records import MemberKey, Scores, TrialRecord
from sweep.tracking.registry import Version
from sweep.tracking.standings import Standings
from sweep.tracking.text import markdown, metric_name, number
from sweep.train.cuts import Cut, check_cut, unmet_goal
from sweep.train.dataset import Dataset, sample_rows
from sweep.train.scoring import score

_CHECKED_ROWS = 2000  # of the test rows, and of each fold's validation rows
_TOLERANCE = 1e-4  # in standard deviations of the target, or in probability
_MOST_TAG = 5000  # characters that every MLflow store keeps in a tag


@dataclass(frozen=True)
class Candidate:
    sweep: Standings
    name: str  # `ensemble`, `trial-007` or `linear baseline`
    run_id: str
    members: dict[MemberKey, float]
    val: Scores
    decision: Decision
    cut: Cut | None  # the rule by which `decision` was chosen

    @classmethod
    def choose(cls, folder: SweepFolder, trial: int | str | None) -> "Candidate":
        """The winner, the best single trial, or the trial of that number."""
        chosen = cls._as_stored(folder, trial)
        if chosen is not None and chosen.experiment.run(chosen.run_id) is not None:
            return chosen
        with folder.locked():
            if chosen is not None:  # its run was deleted for good
                chosen.experiment.mark_deleted_trials()
                if trial is None and (outcome := folder.outcome()):
                    folder.save_outcome(outcome.but(run_id=None))  # so the winner is found again
            log_what_is_left(folder, warn=lambda line: print(line, file=sys.stderr))
        return cls.choose(folder, trial)

    @classmethod
    def _as_stored(cls, folder: SweepFolder, trial: int | str | None) -> "Candidate | None":
        """None if MLflow has not heard of it yet."""
        sweep = Standings(folder)
        if (winner := sweep.winner) is None:
            raise InputError(
                f'"{sweep.name}" has no complete trial that still has its model. Wait for one, or '
                f"train more with `{folder.resume_command} --time 1m`."
            )
        if trial is None:
            found = winner.title, winner.run_id, winner.members, winner.val, winner.decision
        else:
            single = _trial(sweep, str(trial))
            found = single.name, single.run_id, {single.number: 1.0}, single.val, single.decision
        name, run_id, members, val, decision = found
        if run_id is None:
            return None
        return cls(sweep, name, run_id, members, val, decision, sweep.record.cut)

    def with_cut(self, cut: Cut) -> "Candidate":
        """The same networks, with a threshold that is chosen on their out-of-fold predictions."""
        check_cut(cut, self.data.task, self.data.truth_of["val"])
        decision, scores = score(self.data, cut, {"val": self.predictions("val")})
        if problem := unmet_goal(cut, scores["val"]):
            raise InputError(problem)
        return replace(self, val=scores["val"], decision=decision, cut=cut)

    def predictions(self, part: str) -> np.ndarray:
        return blended(self.sweep.folder, self.members, part)

    def __str__(self) -> str:
        return f"{self.name} of {self.sweep.name}"

    @cached_property
    def data(self) -> Dataset:
        return self.sweep.folder.dataset(with_code=True)

    @cached_property
    def experiment(self) -> Experiment:
        return Experiment(self.sweep.folder)

    @cached_property
    def model(self) -> Predictor:
        if not self.experiment.is_active(self.run_id):
            raise InputError(f"{self} was deleted in MLflow. Restore it there, or choose another.")
        trained = self.experiment.model(self.run_id)
        return completed(trained, self.sweep.folder, self.members, self.decision)

    @cached_property
    def test(self) -> Scores:
        truth = self.data.truth_of["test"]
        return self.data.task.scores(truth, self.predictions("test"), self.decision)

    @single_threaded()
    def check(self, model: Predictor) -> None:
        """Raises unless `model` gives the predictions that this run was scored on."""
        data, folder = self.data, self.sweep.folder
        starts = np.cumsum([len(rows) for rows in data.val_rows])[:-1]
        out_of_fold = np.split(self.predictions("val"), starts)
        parts = [
            (data.test_rows, self.predictions("test"), None),
            *zip(data.val_rows, out_of_fold, range(data.n_val_folds), strict=True),
        ]
        same = model.stored.encoder == folder.encoder() and model.stored.decision == self.decision
        for rows, scored, fold in parts:
            some = sample_rows(np.arange(len(rows)), _CHECKED_ROWS)
            same = same and np.allclose(
                model.predict_encoded(*data.encoded(rows[some]), fold),
                scored[some],
                rtol=_TOLERANCE,
                atol=_TOLERANCE,
            )
        if not same:
            raise SweepError(
                f"The stored model for {self} does not give the predictions that it was scored "
                "on, so nothing was promoted. Restore the store from a copy, or run a new sweep."
            )

    @cached_property
    def tags(self) -> dict[str, str]:
        record, encoder = self.sweep.record, self.model.encoder
        inputs = json.dumps({column.name: column.kind for column in encoder.columns})
        return {
            "sweep.name": record.name,
            "sweep.id": record.id,
            "sweep.run": self.name,
            "sweep.target": record.target,
            "sweep.task": record.task,
            "sweep.metric": record.metric,
            "sweep.fingerprint": record.data.fingerprint,
            "sweep.file": record.data.file_digest or "",
            "sweep.test_rows": self._test_digest(),
            **self._decision_tags(),
            **origin_tags(self.sweep.folder),
            **({"sweep.inputs": inputs} if len(inputs) <= _MOST_TAG else {}),
            **{f"val_{name}": repr(value) for name, value in self.val.items()},
            **{f"test_{name}": repr(value) for name, value in self.test.items()},
        }

    def _decision_tags(self) -> dict[str, str]:
        if (positive := self.sweep.record.positive_name) is None:
            return {}
        tags = {POSITIVE_TAG: positive[:_MOST_TAG], THRESHOLD_TAG: repr(self.decision.flags_from)}
        return tags | ({CUT_TAG: str(self.cut)} if self.cut else {})

    def is_registered_as(self, version: Version) -> bool:
        """A run gets one version for each cut. Those of format 1 have no tag for it."""
        ours = self._decision_tags()
        return (
            version.run_id == self.run_id
            and version.tags.get(THRESHOLD_TAG, "0.5") == ours.get(THRESHOLD_TAG, "0.5")
            and version.tags.get(CUT_TAG) == ours.get(CUT_TAG)
        )

    @property
    def description(self) -> str:
        metric = self.sweep.metric
        test = f", test {number(self.test[metric])}" if metric in self.test else ""
        part = "Validation" if self.sweep.record.data.has_validation else "Training"
        name = metric_name(self.sweep.record, metric)
        return markdown(f"{self}. {part} {name} {number(self.val[metric])}{test}.")

    def _test_digest(self) -> str:
        """Equal for two sweeps of one table only if they held out the same rows."""
        data, rows = self.data, self.data.test_rows
        arrays = [rows, *(array for array in data.truth(rows) if array is not None)]
        # The rows of a --test file come after the table's, so any two files of one length have the
        # same row numbers. Only their contents tell them apart.
        if self.sweep.record.data.rows < len(data.y):
            arrays += data.encoded(rows)
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def _trial(sweep: Standings, wanted: str) -> TrialRecord:
    usable = [trial for trial in sweep.ranked if trial.has_model]
    if wanted == "best" and usable:
        return usable[0]
    digits = wanted.removeprefix("trial-")
    trial = next((t for t in sweep.trials if digits.isdecimal() and t.number == int(digits)), None)
    if trial and trial.has_model:
        return trial
    if trial is None:
        cause = "does not exist"
    elif trial.run_deleted:
        cause = "was deleted for good in MLflow, with its model"
    else:
        cause = f"ended as {trial.state}, so it has no model"
    best = ", ".join(str(trial.number) for trial in usable[:5])
    fix = f"Give --trial best, or the number of a complete trial, such as {best}."
    raise InputError(
        f'Trial "{wanted}" of "{sweep.name}" {cause}. {fix if usable else "Leave out --trial."}'
    )
