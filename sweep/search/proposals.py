"""From a space and a sampler's draws to the spec of the next trial, and back to Optuna's params."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
    json_to_distribution,
)

from sweep.model.spec import KEYS, Spec
from sweep.search import sizing, weight_limit
from sweep.search.asking import Draw
from sweep.search.domains import BEST, Domain, Range, nearest
from sweep.search.shapes import flat_domains, flattened, key_of, spec_of
from sweep.search.space import Entry, Space
from sweep.tracking.records import PlannedTrial, SweepRecord, TrialRecord, rank_of
from sweep.train.cost import CostModel
from sweep.train.dataset import Dataset
from sweep.train.user_code import UserCode

if TYPE_CHECKING:
    from sweep.search.own_model import OwnModel

MOST_DRAWS = 30  # for a user's network that is within --max-weights


class Proposals:
    def __init__(self, sweep: SweepRecord, data: Dataset, build: UserCode | None) -> None:
        self.sweep, self.data, self.space = sweep, data, Space.of(sweep)
        # A user's sampler must see the very values that it chose, so none is rounded or shrunk.
        self.may_adjust = "sampler" not in sweep.functions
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
        self.costs = CostModel(data)
        self.best: TrialRecord | None = None
        self.own: OwnModel | None = None
        self.kinds_asked: dict[str, list[Any]] = defaultdict(list)  # see `_name_in_study`
        if build:
            from sweep.search.own_model import OwnModel

            self.own = OwnModel(build, self.space.asked, data)
            self.constants["model"] = build.name

    def learn_from(self, trial: TrialRecord) -> None:
        if trial.state in ("complete", "pruned") and trial.epochs_trained:
            self.costs.learn(trial.spec, trial.epochs_done or trial.epochs_trained, trial.seconds)
        if trial.state == "complete":
            objective = self.sweep.objective
            self.best = min(self.best or trial, trial, key=lambda t: rank_of(t.val, objective))

    def propose(self, number: int, draw: Draw, seconds: float) -> PlannedTrial:
        """A trial that should end within `seconds`."""
        is_first = number < len(self.first)
        spec = self._drawn(self.first[number] if is_first else {}, draw)
        entry = self.space.first[number] if is_first else {}
        if self.may_adjust and self.sweep.max_weights and not self.own:
            spec = weight_limit.shrunk(spec, self.space, entry, self.data, self.sweep.max_weights)
        if self.may_adjust and math.isfinite(seconds):
            free = sizing.free_keys(self.space, entry)
            spec = sizing.shrunk(spec, free, self.costs, self._allowance(is_first, seconds))
        if not self.sweep.prune:
            spec = replace(spec, patience=1.0)
        if not self.own:
            return PlannedTrial(number=number, params=spec.to_dict())
        return self._with_asked(self.own, spec, number, draw)

    def _with_asked(self, own: "OwnModel", spec: Spec, number: int, draw: Draw) -> PlannedTrial:
        """A network that is over `max_weights` is drawn again, each time with a lean to less."""
        rng = np.random.default_rng([self.sweep.seed, number])

        def draw_asked(n_too_large: int, name: str, distribution: BaseDistribution) -> Any:
            value = draw(self._name_in_study(name, distribution), distribution)
            if self.may_adjust and isinstance(distribution, FloatDistribution):
                if distribution.step:  # which leaves values such as 0.30000000000000004
                    return min(max(float(f"{value:.12g}"), distribution.low), distribution.high)
                return _readable(value, Range(distribution.low, distribution.high))
            if n_too_large and isinstance(distribution, IntDistribution):
                n_steps = (value - distribution.low) // distribution.step
                return distribution.low + round(n_steps * 0.8**n_too_large) * distribution.step
            if n_too_large and isinstance(distribution, CategoricalDistribution):
                return distribution.choices[rng.integers(len(distribution.choices))]
            return value

        for n_too_large in range(MOST_DRAWS if self.may_adjust else 1):
            built = own.ask(spec, number, partial(draw_asked, n_too_large))
            if (built.n_weights or 0) <= (self.sweep.max_weights or math.inf):
                break
        params = built.spec.to_dict()
        return PlannedTrial(number=number, params=params, distributions=built.distributions)

    def _drawn(self, entry: Entry, draw: Draw) -> Spec:
        """The keys of a `first` trial's entry, and the sampler's proposal for the others."""
        given = flattened(_stated(entry))
        if self.best:
            of_best = flattened(_our_keys(self.best.spec))
            taken = of_best if "like" in entry else of_best.keys() & entry.keys()
            given = {name: of_best[name] for name in taken} | given
        has_shape = "widths" in entry or {"layers", "width"} <= entry.keys()
        values = self.constants | given
        for name, domain in sorted(self.varied.items(), key=lambda item: item[0] != "layers"):
            if name in given or (has_shape and name.startswith("width")):
                continue
            if key_of(name) == "width" and int(name.removeprefix("width_")) > values["layers"]:
                continue
            value = draw(name, _distribution(name, self.choices.get(name, domain)))
            values[name] = _rounded(name, domain, value) if self.may_adjust else value
        return spec_of(flattened(values) | given)

    def _allowance(self, is_first: bool, seconds: float) -> float:
        """How much of the time that is left one trial should take."""
        if not self.best:
            return 0.4 * seconds  # so that there is soon a model, and a measure of the machine
        if is_first:
            return 0.9 * seconds
        return min(0.9 * seconds, max(0.2 * seconds, 1.5 * self.best.seconds))

    def params(self, trial: PlannedTrial) -> dict[str, tuple[Any, BaseDistribution]]:
        """The keys that vary, as far as Optuna can hold them. A range stretches to its value."""
        params, spec = {}, trial.spec
        for name, value in flattened(_our_keys(spec)).items():
            domain, choices = self.domains.get(key_of(name)), self.choices.get(name, [])
            if len(choices) > 1 and value in choices:
                params[name] = value, _distribution(name, choices)
            elif isinstance(domain, Range) and value != "full" and (value > 0 or not domain.log):
                stretched = Range(min(domain.min, value), max(domain.max, value), domain.log)
                params[name] = value, _distribution(name, stretched)
        for name, text in trial.distributions.items():
            distribution = json_to_distribution(text)
            params[self._name_in_study(name, distribution)] = spec.asked[name], distribution
        return params

    def _name_in_study(self, name: str, distribution: Any) -> str:
        """Optuna allows a name only one list of choices and one scale. Others get a suffix."""
        kind = type(distribution), getattr(distribution, "choices", None) or distribution.log
        if kind not in (kinds := self.kinds_asked[name]):
            kinds.append(kind)
        return f"{name} ({kinds.index(kind) + 1})" if kinds.index(kind) else name


def _our_keys(spec: Spec) -> dict[str, Any]:
    return replace(spec, asked={}).to_dict()


def _stated(entry: Entry) -> Entry:
    """Without what it takes from the best trial."""
    return {name: value for name, value in entry.items() if value != BEST}


def _distribution(name: str, domain: Domain) -> BaseDistribution:
    if not isinstance(domain, Range):
        return CategoricalDistribution(domain)
    kind: Any = IntDistribution if KEYS[key_of(name)].kind is int else FloatDistribution
    return kind(domain.min, domain.max, log=domain.log)


def _readable(value: float, within: Range) -> float:
    """To three digits, and more in a range such as 0.999 to 0.9999, whose first ones never vary."""
    if within.min == within.max:
        return within.min
    narrowness = max(abs(within.min), abs(within.max)) / (within.max - within.min)
    digits = 3 + max(0, round(math.log10(narrowness)))
    return nearest(within, float(f"{value:.{digits}g}"))


def _rounded(name: str, domain: Domain, value: Any) -> Any:
    """To a whole number, or to few digits."""
    if not isinstance(domain, Range):
        return nearest(domain, value)
    if KEYS[key_of(name)].kind is not int:
        return _readable(value, domain)
    is_wide_layer = key_of(name) == "width" and value > 32 and domain.max >= 2 * domain.min
    step = 8 if is_wide_layer else 1  # matmuls run fastest on multiples of 8
    return nearest(domain, round(value / step) * step)
