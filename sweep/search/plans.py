"""Makes the plan that a worker gets, for a new trial or to train a stored one again."""

import numpy as np

from sweep.search.asking import Build
from sweep.search.space import Space
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import PlannedTrial, TrialRecord
from sweep.train.plan import TrialPlan


class Plans:
    def __init__(self, folder: SweepFolder) -> None:
        self.sweep, self.build = folder.record(), folder.user_code("model")
        self.overruled = Space.of(self.sweep).asked

    def of(self, trial: PlannedTrial) -> TrialPlan:
        """With no time limit."""
        sweep, spec = self.sweep, trial.spec
        return TrialPlan(
            spec,
            seed=int(np.random.SeedSequence([sweep.seed, trial.number]).generate_state(2)[1]),
            metric=sweep.metric,
            thresholds=tuple(trial.thresholds),
            cut=sweep.cut,
            build=self.build and Build(self.build, trial.number, spec.asked, self.overruled),
            max_weights=sweep.max_weights,
            pace=trial.pace,
        )

    def again(self, trial: TrialRecord) -> TrialPlan:
        """It ends where the trial did, even if that was pruned, hurried by the clock or stopped."""
        return self.of(trial.as_planned())
