"""Proposes each trial's spec with Optuna's TPE."""

from collections.abc import Container
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import FrozenTrial, TrialState

from sweep.model.spec import Spec
from sweep.search.keys import KEYS, Domain, Range, nearest
from sweep.search.sizing import NARROWEST
from sweep.search.space import Entry

RANDOM_TRIALS = 8  # before TPE has enough to go on
BEST, RECENT = 20, 80  # TPE sees only these trials, so that its cost stops growing


class Window(optuna.storages.InMemoryStorage):
    """Shows a sampler these trials as the whole history."""

    def __init__(self, shown: list[FrozenTrial]) -> None:
        super().__init__()
        self.shown = shown

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        return [trial for trial in self.shown if states is None or trial.state in states]


class Sampler:
    """TPE sees one flat vector, with a width for each layer that a network could have.

    Whole numbers are declared as floats, which halves its cost.
    """

    def __init__(self, domains: dict[str, Domain], seed: int) -> None:
        self.seed, self.domains = seed, dict(domains)
        if "widths" in domains:
            self.domains = {k: d for k, d in domains.items() if k not in ("layers", "width")}
        else:
            width = self.domains.pop("width")
            depth = nearest(domains["layers"], 10**6)
            self.domains |= {f"width_{i}": width for i in range(1, max(1, depth) + 1)}
        self.distributions = {
            name: _distribution(name, domain)
            for name, domain in self.domains.items()
            if isinstance(domain, Range) or len(domain) > 1
        }
        self.running: dict[int, FrozenTrial] = {}
        self.best: list[FrozenTrial] = []
        self.recent: list[FrozenTrial] = []

    def propose(self, number: int, fixed: Entry) -> Spec:
        """The spec of trial `number`, with these keys as given. The same history gives the same."""
        given = {*fixed, *(("layers", "width") if "widths" in fixed else ())}
        wanted = any(_key(name) not in given for name in self.distributions)
        sampled = self._sample(number) if wanted else {}
        values = {name: self._value(name, sampled.get(name)) for name in self.domains} | fixed
        own = [values.pop(name) for name in list(values) if name.startswith("width_")]
        layers, width = values.pop("layers", None), values.pop("width", None)
        if "widths" not in values or fixed.keys() & {"layers", "width"}:
            own = own or list(values["widths"]) or [NARROWEST]
            depth = len(own) if layers is None else layers
            values["widths"] = tuple(width or own[min(i, len(own) - 1)] for i in range(depth))
        if values["weight_decay"] == "default":  # as in torch.optim
            values["weight_decay"] = 0.01 if values["optimizer"] == "adamw" else 0.0
        return Spec(**values)

    def _sample(self, number: int) -> dict[str, Any]:
        shown = {t.number: t for t in (*self.best, *self.recent, *self.running.values())}
        seed = int(np.random.SeedSequence([self.seed, number]).generate_state(1)[0])
        tpe = optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
        window = Window([shown[n] for n in sorted(shown)])
        study = optuna.create_study(storage=window, sampler=tpe)
        trial = window.get_trial(window.create_new_trial(study._study_id))
        trial.number = number
        return tpe.sample_relative(study, trial, self.distributions) or {
            name: tpe.sample_independent(study, trial, name, distribution)
            for name, distribution in self.distributions.items()
        }

    def _value(self, name: str, sampled: Any) -> Any:
        domain = self.domains[name]
        if not isinstance(domain, Range):
            return domain[sampled or 0]
        if sampled is None:
            return domain.min
        if _is_whole(name):
            # Matmuls run fastest on multiples of 8.
            step = (
                8
                if name.startswith("width") and sampled > 32 and domain.max >= 2 * domain.min
                else 1
            )
            return nearest(domain, round(sampled / step) * step)
        return nearest(domain, float(f"{sampled:.3g}"))

    def start(self, number: int, spec: Spec) -> None:
        self.running[number] = self._trial(number, spec, TrialState.RUNNING, None)

    def finish(self, number: int, spec: Spec, loss: float | None) -> None:
        """With no loss the trial counts as pruned: TPE avoids those, and ignores failed ones."""
        self.running.pop(number, None)
        state = TrialState.PRUNED if loss is None else TrialState.COMPLETE
        trial = self._trial(number, spec, state, loss)
        self.recent = [*self.recent, trial][-RECENT:]
        if loss is not None:
            self.best = sorted([*self.best, trial], key=lambda t: t.values)[:BEST]

    def _trial(self, number: int, spec: Spec, state: TrialState, loss: float | None) -> FrozenTrial:
        values = vars(spec) | {"layers": len(spec.widths)}
        params = {}
        for name in self.distributions:
            if name.startswith("width_"):  # a layer that it lacks counts as its last
                value = (1, *spec.widths)[: int(name.removeprefix("width_")) + 1][-1]
            else:
                value = values[name]
            domain = self.domains[name]
            value = nearest(domain, value)
            params[name] = value if isinstance(domain, Range) else domain.index(value)
        trial = optuna.trial.create_trial(
            state=state, value=loss, params=params, distributions=self.distributions
        )
        trial.number = number
        return trial


def _key(name: str) -> str:
    return "width" if name.startswith("width_") else name


def _is_whole(name: str) -> bool:
    return KEYS[_key(name)].kind is int


def _distribution(name: str, domain: Domain) -> BaseDistribution:
    if not isinstance(domain, Range):
        return CategoricalDistribution(range(len(domain)))
    margin = 0.499 * _is_whole(name)  # so that rounding reaches the ends as often as the rest
    return FloatDistribution(domain.min - margin, domain.max + margin, log=domain.log)
