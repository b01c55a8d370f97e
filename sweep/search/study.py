"""Decides each next trial from the space, the results so far and the time that is left."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from sweep.model.spec import Spec
from sweep.search import sizing
from sweep.search.journal import Journal
from sweep.search.pruning import Pruner
from sweep.search.sampler import Sampler
from sweep.search.space import Entry, Space
from sweep.surroundings import quieten
from sweep.tracking.records import SweepRecord, TrialRecord
from sweep.tracking.runs import rank_of
from sweep.train.cost import CostModel
from sweep.train.dataset import Dataset
from sweep.train.metrics import sign
from sweep.train.task import Task


class Study:
    def __init__(self, sweep: SweepRecord, data: Dataset, journal: Path) -> None:
        quieten("optuna")
        self.sweep, self.space = sweep, Space().changed(sweep.space)
        domains = sizing.sized_domains(self.space, data)
        self.first = [sizing.sized_entry(entry, domains, data) for entry in self.space.first]
        self.sampler, self.pruner, self.costs = (
            Sampler(domains, sweep.seed),
            Pruner(),
            CostModel(data),
        )
        self.journal = Journal(journal, sweep, domains, self.first)
        self.best: TrialRecord | None = None

    def ask(self, number: int, seconds: float) -> Task:
        """Trial `number`, which must end within `seconds`."""
        is_first = number < len(self.first)
        spec = self.sampler.propose(number, self._entry(self.first[number]) if is_first else {})
        if math.isfinite(seconds):
            free = sizing.free_keys(self.space, self.space.first[number] if is_first else {})
            spec = sizing.fit(spec, free, self.costs, self._allowance(is_first, seconds))
        if not self.sweep.prune:
            spec = replace(spec, patience=1.0)
        self.sampler.start(number, spec)
        seed = int(np.random.SeedSequence([self.sweep.seed, number]).generate_state(2)[1])
        thresholds = self.pruner.thresholds() if self.sweep.prune and not is_first else ()
        return Task(spec, seed, self.sweep.metric, seconds, thresholds)

    def _entry(self, entry: Entry) -> Entry:
        """With `like: best`, the keys left out are those of the best trial so far."""
        own = {name: value for name, value in entry.items() if name != "like"}
        if "like" not in entry or not self.best:
            return own
        best = dict(vars(Spec.from_dict(self.best.params)))
        if own.keys() & {"layers", "width"}:
            widths = best.pop("widths")
            best |= {"layers": len(widths), "width": max(widths, default=sizing.NARROWEST)}
        return best | own

    def _allowance(self, is_first: bool, seconds: float) -> float:
        """How much of the time that is left one trial should take."""
        if not self.best:
            return 0.4 * seconds  # so that there is soon a model, and a measure of the machine
        if is_first:
            return 0.9 * seconds
        return min(0.9 * seconds, max(0.2 * seconds, 1.5 * self.best.seconds))

    def tell(self, trial: TrialRecord) -> None:
        spec, metric = Spec.from_dict(trial.params), self.sweep.metric
        loss = sign(metric) * trial.val[metric] if trial.state == "complete" else None
        self.sampler.finish(trial.number, spec, loss)
        self.pruner.add(trial)
        self.journal.add(trial)
        if trial.state in ("complete", "pruned"):
            self.costs.learn(spec, trial.epochs_trained, trial.seconds)
        if loss is not None:
            self.best = min(self.best or trial, trial, key=lambda t: rank_of(t.val, metric))
