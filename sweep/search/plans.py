"""Makes the plan that a worker gets, for a new trial or to train a stored one again."""

from dataclasses import replace

import numpy as np

from sweep.model.spec import Spec
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import TrialRecord
from sweep.train.plan import TrialPlan


class Plans:
    def __init__(self, folder: SweepFolder) -> None:
        self.sweep = folder.record()

    def new(self, number: int, spec: Spec) -> TrialPlan:
        """With no time limit and no pruning."""
        sweep = self.sweep
        seed = int(np.random.SeedSequence([sweep.seed, number]).generate_state(2)[1])
        return TrialPlan(spec, seed, sweep.metric, cut=sweep.cut, max_weights=sweep.max_weights)

    def again(self, trial: TrialRecord) -> TrialPlan:
        """It ends where the trial did, even if that was pruned, hurried by the clock or stopped."""
        plan = self.new(trial.number, trial.spec)
        return replace(plan, thresholds=tuple(trial.thresholds), pace=trial.pace)
