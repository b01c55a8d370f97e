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
from sweep.search.space import Space
from sweep.tracking.records import SweepRecord, TrialRecord
from sweep.train.cost import CostModel
from sweep.train.dataset import Dataset
from sweep.train.metrics import sign
from sweep.train.task import Task


class Study:
    def __init__(self, sweep: SweepRecord, data: Dataset, journal: Path) -> None:
        self.sweep, self.space = sweep, Space().changed(sweep.space)
        domains = sizing.sized_domains(self.space, data)
        self.first = [sizing.sized_entry(entry, domains, data) for entry in self.space.first]
        self.sampler, self.pruner, self.costs = (
            Sampler(domains, sweep.seed),
            Pruner(),
            CostModel(data),
        )
        self.journal = Journal(journal, sweep, domains, self.first)
        self.n_finished = 0

    def ask(self, number: int, seconds: float) -> Task:
        """Trial `number`, which must end within `seconds`."""
        is_first = number < len(self.first)
        spec = self.sampler.propose(number, self.first[number] if is_first else {})
        free = sizing.free_keys(self.space, self.space.first[number] if is_first else {})
        if math.isfinite(seconds):
            wanted = self.costs.epoch_seconds(spec) * spec.epochs
            # Leave room for another trial, unless that one would be too short to matter.
            share = 0.3 if not self.n_finished else 1.0 if wanted > 0.6 * seconds else 0.6
            spec = sizing.fit(spec, free, self.costs, 0.92 * share * seconds)
        if not self.sweep.prune:
            spec = replace(spec, patience=1.0)
        self.sampler.start(number, spec)
        seed = int(np.random.SeedSequence([self.sweep.seed, number]).generate_state(2)[1])
        thresholds = self.pruner.thresholds() if self.sweep.prune and not is_first else ()
        return Task(spec, seed, self.sweep.metric, seconds, thresholds)

    def tell(self, trial: TrialRecord) -> None:
        spec, metric = Spec.from_dict(trial.params), self.sweep.metric
        loss = sign(metric) * trial.val[metric] if trial.state == "complete" else None
        self.sampler.finish(trial.number, spec, loss)
        self.pruner.add(trial)
        self.journal.add(trial)
        if trial.state in ("complete", "pruned"):
            self.costs.learn(spec, trial.epochs_trained, trial.seconds)
        self.n_finished += 1
