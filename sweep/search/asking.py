"""The `trial` that a user's `build(trial, n_inputs, n_outputs)` gets.

`build` runs twice for a trial. In the coordinator, the sampler answers what it asks. In the worker,
it gets the same answers again, once for each fold.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from sweep.messages import InputError, did_you_mean, quoted
from sweep.model.spec import OF_ANY_NETWORK
from sweep.search.domains import Domain, Range, as_choice, word
from sweep.train.user_code import UserCode

Draw = Callable[[str, BaseDistribution], Any]  # gives a parameter its value
# The leaderboard has these columns beside a trial's parameters.
_TAKEN = ("model", "trial", "run", "state", "seconds", "n_weights")
_SPELLINGS = {"yes": "true", "on": "true", "no": "false", "off": "false"}


class CannotDraw(InputError):
    """A `Draw` failed. That ends the sweep, where an error in `build` ends only its trial."""


class Asking(optuna.trial.FixedTrial):
    """`overruled` has the domains that the user's space gives in place of those in the code."""

    def __init__(self, number: int, draw: Draw, overruled: Mapping[str, Domain]) -> None:
        super().__init__({}, number)
        self.draw, self.overruled = draw, overruled
        self.values: dict[str, Any] = {}
        self.drawn_from: dict[str, BaseDistribution] = {}

    def suggest_float(
        self, name: str, low: float, high: float, *, step: float | None = None, log: bool = False
    ) -> float:
        return float(self._number_for(name, FloatDistribution(low, high, log, step), float))

    def suggest_int(
        self, name: str, low: int, high: int, *, step: int = 1, log: bool = False
    ) -> int:
        return int(self._number_for(name, IntDistribution(low, high, log, step), int))

    def suggest_categorical(self, name: str, choices: Sequence[Any]) -> Any:
        by_name = _by_name(choices)
        domain = self.overruled.get(word(name), list(by_name))
        if isinstance(domain, Range):
            raise ValueError(f"{name} is a choice, so give it a list and no range.")
        domain = list(dict.fromkeys(_meant(name, given, list(by_name)) for given in domain))
        value = self._value(name, CategoricalDistribution(domain))
        return by_name.get(value, value)

    @property
    def params(self) -> dict[str, Any]:
        return dict(self.values)

    @property
    def distributions(self) -> dict[str, BaseDistribution]:
        return dict(self.drawn_from)

    def _number_for(
        self, name: str, in_code: FloatDistribution | IntDistribution, kind: type
    ) -> Any:
        if (domain := self.overruled.get(word(name))) is None:
            return self._value(name, in_code)
        numbers = [domain.min, domain.max] if isinstance(domain, Range) else domain
        for number in numbers:
            if type(number) not in (int, float) or kind(number) != number:
                wanted = "a whole number" if kind is int else "a number"
                raise ValueError(f"The space gives {name} the value {number!r}. Give it {wanted}.")
        numbers = list(map(kind, numbers))
        if not isinstance(domain, Range):
            return self._value(name, CategoricalDistribution(numbers))
        is_log = (domain.log or in_code.log) and domain.min > 0
        step = None if is_log and kind is float else 1 if is_log else in_code.step
        distribution: Any = type(in_code)
        return self._value(name, distribution(*numbers, is_log, step))

    def _value(self, name: str, distribution: BaseDistribution) -> Any:
        if name in OF_ANY_NETWORK:
            raise ValueError(
                f'The sweep samples "{name}" itself, and `--set {name}=...` gives its values. If '
                "yours is something else, give it another name."
            )
        if name in _TAKEN or not re.fullmatch(r"\w[\w .-]{0,99}", name):
            raise ValueError(
                f"{name!r} cannot name a parameter. Use up to 100 letters, digits, spaces, dots, "
                f"dashes and underscores, and none of {', '.join(_TAKEN)}."
            )
        if name not in self.values:  # as in Optuna, asking twice gives the same
            self.values[name] = self.draw(name, distribution)
            self.drawn_from[name] = distribution
        return self.values[name]


def _by_name(choices: Sequence[Any]) -> dict[Any, Any]:
    """Objects that share a name, as all lambdas do, get their place in the list after it."""
    by_name: dict[Any, Any] = {}
    for place, choice in enumerate(choices, 1):
        name = as_choice(choice)
        is_another = name in by_name and by_name[name] is not choice and isinstance(name, str)
        by_name[f"{name}_{place}" if is_another and name != choice else name] = choice
    return by_name


def _meant(name: str, given: Any, choices: list[Any]) -> Any:
    """The choice that a value in the space stands for. Among numbers, any other number will do."""
    typed = word(given)
    exact = [choice for choice in choices if choice == given and type(choice) is type(given)]
    alike = [choice for choice in choices if word(choice) in (typed, _SPELLINGS.get(typed))]
    if found := exact or alike:
        return found[0]
    if type(given) in (int, float) and any(type(choice) in (int, float) for choice in choices):
        return given
    raise ValueError(
        f"The space gives {name} the value {quoted(given)}, which is none of its choices. "
        f"{did_you_mean(str(given), choices)}"
    )


@dataclass(frozen=True)
class Build:
    """A `TrialPlan`'s `build`: the user's function, with the answers that this trial gives it."""

    code: UserCode
    number: int
    answers: dict[str, Any]
    overruled: dict[str, Domain]

    def __call__(self, n_inputs: int, n_outputs: int) -> Any:
        return self.code(Asking(self.number, self._answer, self.overruled), n_inputs, n_outputs)

    def _answer(self, name: str, distribution: BaseDistribution) -> Any:
        if name not in self.answers:
            raise ValueError(
                f'{self.code.name} asks for "{name}", and did not when the trial was planned. Let '
                "what it asks depend only on its arguments and on earlier answers."
            )
        return self.answers[name]


def suggesting(trial: optuna.Trial) -> Draw:
    """Draws as a script does, so that any sampler sees the calls that it expects."""

    def draw(name: str, distribution: Any) -> Any:
        if isinstance(distribution, CategoricalDistribution):
            return trial.suggest_categorical(name, distribution.choices)
        is_whole = isinstance(distribution, IntDistribution)
        suggest: Any = trial.suggest_int if is_whole else trial.suggest_float
        ends = distribution.low, distribution.high
        return suggest(name, *ends, step=distribution.step, log=distribution.log)

    return draw
