"""Optuna's TPE, at a cost that stops growing with the number of trials."""

import copy
import sys
from collections.abc import Container
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from sweep.model.spec import KEYS
from sweep.search.domains import Domain, Range, nearest
from sweep.search.shapes import key_of

RANDOM_TRIALS = 8  # before TPE has enough to go on
BEST, RECENT = 20, 80  # TPE sees only these of the finished trials


class BoundedTPE(optuna.samplers.BaseSampler):
    """Proposes all keys together. The same trials so far, and the same seed, give the same."""

    def __init__(self, domains: dict[str, Domain], seed: int, is_random: bool = False) -> None:
        """`domains` are flat, and each has more than one value."""
        self.n_random = sys.maxsize if is_random else RANDOM_TRIALS
        self.domains, self.seed = domains, seed
        self.seen: dict[tuple[int, TrialState], FrozenTrial] = {}  # kept for the next proposal

    def before_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        # Optuna does not store a sampler's state, so one seed for all would repeat after a resume.
        seed = int(np.random.SeedSequence([self.seed, trial.number]).generate_state(1)[0])
        self.tpe = optuna.samplers.TPESampler(seed=seed, n_startup_trials=self.n_random)
        self.view: optuna.Study | None = None

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {name: _continuous(name, domain) for name, domain in self.domains.items()}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        view = self._view(study)
        return self.tpe.sample_relative(view, trial, search_space) or {
            name: self.tpe.sample_independent(view, trial, name, distribution)  # at random
            for name, distribution in search_space.items()
        }

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return self.tpe.sample_independent(self._view(study), trial, param_name, param_distribution)

    def _view(self, study: optuna.Study) -> optuna.Study:
        """TPE reads every trial of the study that it is given, so it is given a view of a few."""
        if self.view:
            return self.view
        trials = study.get_trials(deepcopy=False)
        finished = [trial for trial in trials if trial.state.is_finished()]
        complete = [trial for trial in finished if trial.state == TrialState.COMPLETE]
        complete.sort(key=lambda t: t.values, reverse=study.direction == StudyDirection.MAXIMIZE)
        # The trial that is being asked for has no params yet.
        running = [t for t in trials if t.state == TrialState.RUNNING and t.params]
        self.seen = {
            (t.number, t.state): self.seen.get((t.number, t.state)) or self._within_space(t)
            for t in (*complete[:BEST], *finished[-RECENT:], *running)
        }
        shown = sorted(self.seen.values(), key=lambda trial: trial.number)
        self.view = optuna.create_study(
            storage=_Showing(shown), sampler=self.tpe, direction=study.direction
        )
        return self.view

    def _within_space(self, trial: FrozenTrial) -> FrozenTrial:
        """TPE needs every key, within its domain. A `first` or a shrunk trial may lie outside."""
        params, last_width = dict(trial.params), 1
        for name, domain in self.domains.items():
            if key_of(name) == "width":  # a layer that the network lacks counts as its last
                last_width = params.setdefault(name, last_width)
            params[name] = nearest(domain, params.get(name, 0))
        seen = copy.copy(trial)
        seen.params, seen.intermediate_values = params, {}
        if trial.state == TrialState.FAIL:  # TPE would ignore it, and try the same again
            seen.state = TrialState.PRUNED
        return seen


class _Showing(optuna.storages.InMemoryStorage):
    """Shows these trials as the whole history, and takes no writes."""

    def __init__(self, shown: list[FrozenTrial]) -> None:
        super().__init__()
        self.shown = shown

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        return [trial for trial in self.shown if states is None or trial.state in states]

    def set_trial_system_attr(self, trial_id: int, key: str, value: Any) -> None:
        """TPE notes its proposal there for other processes, and a sweep has none."""


def _continuous(name: str, domain: Domain) -> BaseDistribution:
    """Whole numbers are proposed as floats and rounded later, which halves TPE's cost."""
    if not isinstance(domain, Range):
        return CategoricalDistribution(domain)
    margin = 0.499 if KEYS[key_of(name)].kind is int else 0  # so the ends are as likely as the rest
    return FloatDistribution(domain.min - margin, domain.max + margin, log=domain.log)
