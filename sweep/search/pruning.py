"""The loss above which a trial cannot be expected to finish among the better ones."""

import numpy as np

from sweep.tracking.records import TrialRecord
from sweep.train.plan import RUNGS

FEWEST = 5  # complete trials, before any is pruned
KEPT = 60  # it looks at this many of the best final losses, and of the latest trials' gains


class Pruner:
    """Comparing losses at a rung would kill slow starters, whose learning rate decays late.

    So a trial is granted nearly the largest gain that any complete trial made after that rung, and
    is pruned only if it would still end behind the better trials.
    """

    def __init__(self) -> None:
        self.finals: list[float] = []
        self.gains: list[list[float]] = []  # each trial's loss at each rung, over its final loss

    def add(self, trial: TrialRecord) -> None:
        if trial.has_model and trial.best_loss:
            # One that stopped early had nothing more to gain.
            rungs = [*trial.rung_loss, *[trial.best_loss] * len(RUNGS)][: len(RUNGS)]
            self.finals = sorted([*self.finals, trial.best_loss])[:KEPT]
            self.gains = [*self.gains, [loss / trial.best_loss for loss in rungs]][-KEPT:]

    def thresholds(self) -> tuple[float, ...]:
        if len(self.finals) < FEWEST:
            return ()
        return tuple((np.median(self.finals) * np.quantile(self.gains, 0.9, axis=0)).tolist())
