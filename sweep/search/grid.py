"""The cells of `--sampler grid`: every combination of the lists that the user gave, once."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice, product
from typing import TYPE_CHECKING, Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from sweep.messages import InputError, as_typed
from sweep.model.spec import KEYS, Spec
from sweep.search import sizing
from sweep.search.asking import CannotDraw
from sweep.search.domains import Range
from sweep.search.shapes import flattened, spec_of
from sweep.search.space import Space
from sweep.tracking.records import PlannedTrial
from sweep.train.dataset import Dataset

if TYPE_CHECKING:
    from sweep.search.own_model import OwnModel

MOST_CELLS = 10_000
MOST_STEPS = 16  # a `suggest_int` with more values than this is a range, and no list


def check_lists(space: Space) -> None:
    """Needs no table, so that a slip is refused at once."""
    if "first" in space.named and space.first:
        raise InputError("A grid runs its cells and nothing else, so leave `first` out of it.")
    domains = space.domains | space.asked
    has_list = any(isinstance(d := domains.get(key), list) and len(d) > 1 for key in space.named)
    # With no list of the user's, the grid could only have been meant for the space as it stands.
    meant = space.named if has_list or space.has_own_network else (*space.named, "lr", *domains)
    for key in meant:
        if isinstance(domain := domains.get(key), Range):
            raise _range_refused(key, domain.min, domain.max)


def as_grid(space: Space, data: Dataset) -> Space:
    """A key that the user did not name is held at one value, so that cells differ in theirs."""
    held, sized = sizing.usual_values(space, data), sizing.sized_domains(space, data)
    domains = {
        key: sized[key] if key in space.named and space.domains[key] != ["auto"] else [held[key]]
        for key in space.domains
    }
    domains |= {
        key: [getattr(Spec(), key)] for key in data.task.fixed_keys
    }  # the task overrules them
    return replace(space, domains=domains, first=[])


def cells_of(grid: Space, data: Dataset, own: "OwnModel | None", prune: bool) -> list[PlannedTrial]:
    domains: dict[str, Any] = sizing.sized_domains(grid, data)
    if (n_cells := math.prod(map(len, domains.values()))) > MOST_CELLS:
        raise _too_many(f"{n_cells:,}")
    specs: dict[Spec, Spec] = {}
    for values in product(*domains.values()):
        keys = dict(zip(domains, values, strict=True)) | ({} if prune else {"patience": 1.0})
        spec = spec_of(flattened(keys) | ({"model": own.code.name} if own else {}))
        specs.setdefault(_as_far_as_it_matters(spec), spec)
    if not own:
        return [PlannedTrial(number=n, params=s.to_dict()) for n, s in enumerate(specs.values())]
    numbers = count()
    each = (cell for spec in specs.values() for cell in _answered_every_way(own, spec, numbers))
    if len(cells := list(islice(each, MOST_CELLS + 1))) > MOST_CELLS:
        raise _too_many(f"more than {MOST_CELLS:,}")
    return cells


def _as_far_as_it_matters(spec: Spec) -> Spec:
    """Equal for cells that would train alike, such as Adam with two values of SGD's momentum."""
    idle = [name for name, key in KEYS.items() if name != "width" and not key.has_effect(spec)]
    return replace(spec, **{name: getattr(Spec(), name) for name in idle})


def _answered_every_way(
    own: "OwnModel", spec: Spec, numbers: Iterator[int]
) -> Iterator[PlannedTrial]:
    """Depth first, since what `build` asks next may depend on the answers so far."""
    beginnings: list[dict[str, Any]] = [{}]
    while beginnings:
        answers = beginnings.pop()

        def draw(name: str, distribution: BaseDistribution, answers: Any = answers) -> Any:
            if name not in answers:
                value, *others = _values(name, distribution)
                beginnings.extend(answers | {name: other} for other in reversed(others))
                answers[name] = value
            return answers[name]

        number = next(numbers)
        built = own.ask(spec, number, draw)
        yield PlannedTrial(
            number=number, params=built.spec.to_dict(), distributions=built.distributions
        )


def _values(name: str, distribution: Any) -> list[Any]:
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    low, high, step = distribution.low, distribution.high, distribution.step
    if low == high:
        return [low]
    if step is None or (n_values := round((high - low) / step) + 1) > MOST_STEPS:
        raise _range_refused(name, low, high)
    if isinstance(distribution, IntDistribution):
        return list(range(low, high + 1, step))
    return [min(high, float(f"{low + i * step:.12g}")) for i in range(n_values)]


def _range_refused(name: str, low: float, high: float) -> CannotDraw:
    return CannotDraw(
        f"{name} is a range, and a grid needs a list. Give its values, as in "
        f"{as_typed('--set', f'{name}={low:g},{high:g}')}, or use --sampler random."
    )


def _too_many(n_cells: str) -> InputError:
    return InputError(
        f"The grid has {n_cells} cells, and the limit is {MOST_CELLS:,}. Shorten its lists, or "
        "use --sampler random."
    )
