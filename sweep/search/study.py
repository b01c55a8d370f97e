"""The sweep's Optuna study. `ask` plans the next trial, and `tell` takes its result.

It is the study that `result.study` opens. Its params are those that were trained, after rounding
and after any shrinking to fit the time.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.storages.journal import BaseJournalBackend, JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from sweep.model.spec import KEYS, Spec
from sweep.search import sizing
from sweep.search.domains import BEST, Domain, Range, nearest
from sweep.search.pruning import Pruner
from sweep.search.sampler import BoundedTPE
from sweep.search.shapes import flat_domains, flattened, key_of, spec_of
from sweep.search.space import Entry, Space
from sweep.surroundings import quieten
from sweep.tracking.records import SweepRecord, TrialRecord, rank_of
from sweep.train.cost import CostModel
from sweep.train.dataset import Dataset
from sweep.train.plan import TrialPlan

# A diverged trial counts as pruned, since samplers avoid those and ignore failed ones.
_STATES = {"complete": TrialState.COMPLETE, "failed": TrialState.FAIL}


def load_study(journal: Path) -> optuna.Study:
    storage = JournalStorage(JournalFileBackend(str(journal)))
    return optuna.load_study(study_name=optuna.get_all_study_names(storage)[0], storage=storage)


class Study:
    def __init__(
        self,
        sweep: SweepRecord,
        data: Dataset,
        journal: Path,
        finished: Sequence[TrialRecord] = (),
        sampler: optuna.samplers.BaseSampler | None = None,
    ) -> None:
        quieten("optuna")
        self.sweep, self.journal, self.space = sweep, journal, Space().changed(sweep.space)
        self.domains = sizing.sized_domains(self.space, data)
        self.first = [sizing.sized_entry(entry, self.domains, data) for entry in self.space.first]
        flat = flat_domains(self.domains)
        self.constants = {
            name: d[0] for name, d in flat.items() if isinstance(d, list) and len(d) == 1
        }
        self.varied = {name: domain for name, domain in flat.items() if name not in self.constants}
        # Optuna allows no change to a list of choices, so each holds what `first` trials use too.
        in_first = [flattened(_stated(entry)) for entry in self.first]
        self.choices = {
            name: list(dict.fromkeys([*domain, *(e[name] for e in in_first if name in e)]))
            for name, domain in flat.items()
            if isinstance(domain, list)
        }
        self.sampler = sampler or BoundedTPE(self.varied, sweep.seed)
        self.pruner, self.costs = Pruner(), CostModel(data)
        self.best: TrialRecord | None = None
        self.running: dict[int, optuna.Trial] = {}
        self.restore(finished)
        for trial in finished:
            self._learn_from(trial)

    def restore(self, finished: Sequence[TrialRecord]) -> None:
        """Writes the journal afresh from the trials' records, so a kill cannot leave it torn."""
        self.storage = JournalStorage(_Journal(self.journal))
        self.optuna = optuna.create_study(
            storage=self.storage,
            sampler=self.sampler,
            study_name=self.sweep.name,
            direction="minimize" if self.sweep.objective.sign > 0 else "maximize",
        )
        by_number = {trial.number: trial for trial in finished}
        for number in range(max(by_number, default=-1) + 1):
            # A number that never finished waits, so that Optuna hands it out again first.
            waiting = optuna.trial.create_trial(state=TrialState.WAITING)
            self.optuna.add_trial(
                self._frozen(by_number[number]) if number in by_number else waiting
            )

    def ask(self, seconds: float) -> tuple[int, TrialPlan]:
        """The next trial's number, and a plan for it that ends within `seconds`."""
        trial = self.optuna.ask()
        number, is_first = trial.number, trial.number < len(self.first)
        study_id = self.storage.get_study_id_from_name(self.sweep.name)
        trial_id = self.storage.get_trial_id_from_study_id_trial_number(study_id, number)

        spec = self._propose(
            trial, self.storage.get_trial(trial_id), self.first[number] if is_first else {}
        )
        if math.isfinite(seconds):
            free = sizing.free_keys(self.space, self.space.first[number] if is_first else {})
            spec = sizing.shrunk(spec, free, self.costs, self._allowance(is_first, seconds))
        if not self.sweep.prune:
            spec = replace(spec, patience=1.0)

        for name, (value, distribution) in self._params(spec).items():
            self.storage.set_trial_param(
                trial_id, name, distribution.to_internal_repr(value), distribution
            )
        self.running[number] = trial
        seed = int(np.random.SeedSequence([self.sweep.seed, number]).generate_state(2)[1])
        thresholds = self.pruner.thresholds() if self.sweep.prune and not is_first else ()
        return number, TrialPlan(
            spec, seed, self.sweep.metric, seconds, thresholds, cut=self.sweep.cut
        )

    def tell(self, record: TrialRecord) -> None:
        trial = self.running.pop(record.number)
        trial.set_user_attr("state", record.state)
        for rung, loss in enumerate(record.rung_loss):
            trial.report(loss, rung)
        self.optuna.tell(trial, self._value(record), _STATES.get(record.state, TrialState.PRUNED))
        self._learn_from(record)

    def _learn_from(self, trial: TrialRecord) -> None:
        self.pruner.add(trial)
        if trial.state in ("complete", "pruned"):
            self.costs.learn(trial.spec, trial.epochs_done or trial.epochs_trained, trial.seconds)
        if trial.state == "complete":
            self.best = min(
                self.best or trial, trial, key=lambda t: rank_of(t.val, self.sweep.objective)
            )

    def _propose(self, trial: optuna.Trial, frozen: FrozenTrial, entry: Entry) -> Spec:
        """The keys of a `first` trial's entry, and the sampler's proposal for the others."""
        given = flattened(_stated(entry))
        if self.best:
            of_best = flattened(vars(self.best.spec))
            taken = of_best if "like" in entry else of_best.keys() & entry.keys()
            given = {name: of_best[name] for name in taken} | given
        has_shape = "widths" in entry or {"layers", "width"} <= entry.keys()
        proposed = {}
        for name, domain in self.varied.items():
            if name in given or (has_shape and name.startswith("width")):
                continue
            value = trial.relative_params.get(name)  # the keys that the sampler proposes together
            if value is None:
                distribution = _distribution(name, domain)
                value = self.sampler.sample_independent(self.optuna, frozen, name, distribution)
            proposed[name] = _rounded(name, domain, value)
        values = flattened(self.constants | proposed) | given
        if values["weight_decay"] == "default":  # as in torch.optim
            values["weight_decay"] = 0.01 if values["optimizer"] == "adamw" else 0.0
        return spec_of(values)

    def _allowance(self, is_first: bool, seconds: float) -> float:
        """How much of the time that is left one trial should take."""
        if not self.best:
            return 0.4 * seconds  # so that there is soon a model, and a measure of the machine
        if is_first:
            return 0.9 * seconds
        return min(0.9 * seconds, max(0.2 * seconds, 1.5 * self.best.seconds))

    def _params(self, spec: Spec) -> dict[str, tuple[Any, BaseDistribution]]:
        """The keys that vary, as far as Optuna can hold them. A range stretches to its value."""
        params = {}
        for name, value in flattened(vars(spec)).items():
            domain, choices = self.domains.get(key_of(name)), self.choices.get(name, [])
            if len(choices) > 1 and value in choices:
                params[name] = value, _distribution(name, choices)
            elif isinstance(domain, Range) and value != "full" and (value > 0 or not domain.log):
                stretched = Range(min(domain.min, value), max(domain.max, value), domain.log)
                params[name] = value, _distribution(name, stretched)
        return params

    def _value(self, trial: TrialRecord) -> float | None:
        return trial.val[self.sweep.metric] if trial.state == "complete" else None

    def _frozen(self, trial: TrialRecord) -> FrozenTrial:
        params = self._params(trial.spec)
        frozen = optuna.trial.create_trial(
            state=_STATES.get(trial.state, TrialState.PRUNED),
            value=self._value(trial),
            params={name: value for name, (value, _) in params.items()},
            distributions={name: distribution for name, (_, distribution) in params.items()},
            intermediate_values=dict(enumerate(trial.rung_loss)),
            user_attrs={"state": trial.state},
        )
        frozen.datetime_start = datetime.fromtimestamp(trial.started)
        frozen.datetime_complete = datetime.fromtimestamp(trial.started + trial.seconds)
        return frozen


def _stated(entry: Entry) -> Entry:
    """Without what it takes from the best trial."""
    return {name: value for name, value in entry.items() if value != BEST}


def _distribution(name: str, domain: Domain) -> BaseDistribution:
    if not isinstance(domain, Range):
        return CategoricalDistribution(domain)
    kind: Any = IntDistribution if KEYS[key_of(name)].kind is int else FloatDistribution
    return kind(domain.min, domain.max, log=domain.log)


def _rounded(name: str, domain: Domain, value: Any) -> Any:
    """To a whole number, or to three digits so that people can read it."""
    if not isinstance(domain, Range):
        return nearest(domain, value)
    if KEYS[key_of(name)].kind is not int:
        return nearest(domain, float(f"{value:.3g}"))
    is_wide_layer = key_of(name) == "width" and value > 32 and domain.max >= 2 * domain.min
    step = 8 if is_wide_layer else 1  # matmuls run fastest on multiples of 8
    return nearest(domain, round(value / step) * step)


class _Journal(BaseJournalBackend):
    """Optuna's journal file, with no lock and no fsync, which would cost 24 ms a trial.

    It needs neither: it has one writer, and it is made again from the trials' records.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.unread = path, list[dict[str, Any]]()
        for leftover in path.parent.glob(f"{path.name}*"):
            leftover.unlink()

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        with self.path.open("a") as file:
            file.writelines(f"{json.dumps(log)}\n" for log in logs)
        self.unread += logs

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        logs, self.unread = self.unread, []
        return logs
