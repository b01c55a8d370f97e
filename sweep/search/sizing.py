"""Sizes `auto` keys: first to the table, then to the time that is left."""

import math
from dataclasses import replace
from typing import Any

from sweep.messages import InputError
from sweep.model.spec import Spec
from sweep.search.domains import SIZED, Domain, Range, nearest
from sweep.search.shapes import NARROWEST, flattened, spec_of
from sweep.search.space import Entry, Space, multiple
from sweep.train import cost
from sweep.train.dataset import Dataset

MOST_WEIGHTS = 250_000_000  # of all folds; training holds six float32 copies, 6 GB
MOST_ACTIVATIONS = 500_000_000  # of one batch; training holds three float32 copies, 6 GB
FEWEST_BINS = 4
_SIZES = {"widths", "layers", "width", "batch_size"}


def usual_sizes(data: Dataset) -> dict[str, int]:
    """What `1x` means on this table."""
    root, curved = math.sqrt(data.n_train_rows), max(1, int((data.n_distinct > 2).sum()))
    return {
        "width": 64,
        "epochs": min(max(round(1500 / root), 4), 200),
        "batch_size": min(max(2 ** round(math.log2(2 * root)), 32), 512),
        "bins": max(4, round(min(max(root / 2, 28), 96, 700 / curved))),
    }


def sized_domains(space: Space, data: Dataset) -> dict[str, Domain]:
    """The space's domains, with a range or a choice in place of each `auto`."""
    usual = usual_sizes(data)
    auto: dict[str, Domain] = {
        "width": Range(NARROWEST, 256, log=True),
        "epochs": Range(usual["epochs"] // 2, usual["epochs"] * 6, log=True),
        "batch_size": [usual["batch_size"] // 2, usual["batch_size"], usual["batch_size"] * 2],
        "bins": Range(FEWEST_BINS, usual["bins"] * 2, log=True),
    }
    domains = {k: auto[k] if k in SIZED and d == ["auto"] else d for k, d in space.domains.items()}
    if "trend" in domains:  # a sweep of format 1 has neither of these two keys
        domains["trend"] = _trends_that_differ(domains["trend"], data)
    if "target_encoding" in domains and not data.hints.size:
        domains["target_encoding"] = ["none"]
    return domains | {key: [value] for key, value in data.task.fixed_keys.items()}


def _trends_that_differ(trends: Any, data: Dataset) -> list[str]:
    """Without the choices that validation could not tell apart on this table."""
    if not data.drifting.any():
        # No validation row lies far past the range. Only straight effects have a slope then.
        return ["straight"] if "straight" in trends else trends[:1]
    if not data.slopes.any():
        return [trend for trend in trends if trend not in ("damped", "straight")] or trends[:1]
    return trends


def sized_entry(entry: Entry, domains: dict[str, Domain], data: Dataset) -> Entry:
    """A `first` trial, with a number in place of each multiple."""
    usual = usual_sizes(data)
    sized = {
        name: nearest(domains.get(name, Range(1, 512)), round(times * usual[name]))
        for name, value in entry.items()
        if (times := multiple(value))
    }
    for name in {"trend", "target_encoding"} & entry.keys() & domains.keys():
        if not (data.drifting.any() if name == "trend" else data.hints.size):  # no choice to make
            sized[name] = nearest(domains[name], entry[name])
    return entry | sized | data.task.fixed_keys


def usual_values(space: Space, data: Dataset) -> dict[str, Any]:
    """One sound value for each key: that of the recipe's first trial, or else the textbook's."""
    domains = sized_domains(space, data)
    textbook = vars(Spec()) | {"layers": 2, "width": 64}
    values = {key: nearest(domain, textbook[key]) for key, domain in domains.items()}
    values |= {
        key: size for key, size in usual_sizes(data).items() if space.domains.get(key) == ["auto"]
    }
    first = sized_entry(space.first[0], domains, data) if space.first else {}
    return values | {
        key: value
        for key, value in first.items()
        if key in domains and nearest(domains[key], value) == value
    }


def usual_spec(space: Space, data: Dataset) -> Spec:
    return spec_of(flattened(usual_values(space, data)))


def free_keys(space: Space, entry: Entry) -> set[str]:
    """The sizes of a trial that are the sweep's to choose. A user's own are never changed."""
    free = {k for k in SIZED if space.domains.get(k) == ["auto"] and multiple(entry.get(k, "1x"))}
    return free - ({"width"} if "widths" in entry else set())


def shrunk(spec: Spec, free: set[str], costs: cost.CostModel, seconds: float) -> Spec:
    """Shrink the free sizes until the trial takes about `seconds`. Epochs give way first."""
    usual = usual_sizes(costs.data)["epochs"]
    enough = min(spec.epochs, 0.8 * usual) if "epochs" in free else spec.epochs
    while costs.epoch_seconds(spec) * enough > seconds:
        smaller = spec
        if "width" in free:
            widths = tuple(min(w, max(NARROWEST, w * 7 // 64 * 8)) for w in spec.widths)
            smaller = replace(smaller, widths=widths)
        if "bins" in free:
            smaller = replace(smaller, bins=min(spec.bins, max(FEWEST_BINS, spec.bins * 7 // 8)))
        if smaller == spec:
            break
        spec = smaller
    if "epochs" in free and costs.epoch_seconds(spec) * spec.epochs > seconds:
        spec = replace(spec, epochs=max(1, int(seconds / costs.epoch_seconds(spec))))
    return spec


def check_limits(space: Space, data: Dataset) -> None:
    """Refuse a space whose largest network would not fit in memory."""
    domains, rows = sized_domains(space, data), data.n_train_rows

    def largest(name: str, domain: Domain) -> Any:
        if isinstance(domain, Range):
            return domain.max
        if name == "widths":
            return max(domain, key=lambda widths: sum(width**2 for width in widths))
        return "full" if "full" in domain else max(domain)

    sizes = {name: largest(name, domains[name]) for name in domains.keys() & _SIZES}
    if "width" in sizes:
        sizes["width_1"] = sizes.pop("width")  # so that a `first` trial's own widths overrule it
    for entry in [{}, *(sized_entry(entry, domains, data) for entry in space.first)]:
        spec = spec_of(flattened(sizes) | flattened({k: entry[k] for k in entry.keys() & _SIZES}))
        if (n := cost.n_weights(data, spec)) > MOST_WEIGHTS:
            raise InputError(
                f"The network {spec.shape} has {n:,} weights over {data.n_folds} folds, and the "
                f"limit is {MOST_WEIGHTS:,}. Lower width, layers or --folds."
            )
        batch, layers = spec.batch_rows(rows), cost.expected_layers(data, spec)
        n_values = layers[0].n_in + sum(layer.n_out for layer in layers)
        if (n := data.n_folds * batch * n_values) > MOST_ACTIVATIONS:
            raise InputError(
                f"A batch of {batch:,} rows through the network {spec.shape} holds {n:,} values, "
                f"and the limit is {MOST_ACTIVATIONS:,}. Lower batch_size or width."
            )
