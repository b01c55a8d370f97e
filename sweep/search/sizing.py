"""Sizes `auto` keys: first to the table, then to the time that is left."""

import math
from dataclasses import replace

from sweep.model.errors import InputError
from sweep.model.spec import Spec
from sweep.search.keys import SIZED, Domain, Range, nearest
from sweep.search.space import Entry, Space, multiple
from sweep.train import cost
from sweep.train.dataset import Dataset

MOST_WEIGHTS = 250_000_000  # of all folds; training holds six float32 copies, 6 GB
MOST_ACTIVATIONS = 500_000_000  # of one batch; training holds three float32 copies, 6 GB
NARROWEST, FEWEST_BINS = 32, 4
OF_CLASSES = {"loss": "cross_entropy", "target_scaling": "standard"}  # whatever the space says


def usual_sizes(data: Dataset) -> dict[str, int]:
    """What `1x` means on this table."""
    root, curved = math.sqrt(len(data.train_rows[0])), max(1, int((data.n_distinct > 2).sum()))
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
    return domains | ({k: [v] for k, v in OF_CLASSES.items()} if data.n_outputs > 1 else {})


def sized_entry(entry: Entry, domains: dict[str, Domain], data: Dataset) -> Entry:
    """A `first` trial, with a number in place of each multiple."""
    usual = usual_sizes(data)
    sized = {
        name: nearest(domains.get(name, Range(1, 512)), round(times * usual[name]))
        for name, value in entry.items()
        if (times := multiple(value))
    }
    return entry | sized | (OF_CLASSES if data.n_outputs > 1 else {})


def free_keys(space: Space, entry: Entry) -> set[str]:
    """The sizes of a trial that are the sweep's to choose. A user's own are never changed."""
    free = {k for k in SIZED if space.domains.get(k) == ["auto"] and multiple(entry.get(k, "1x"))}
    return free - ({"width"} if "widths" in entry or "widths" in space.domains else set())


def fit(spec: Spec, free: set[str], costs: cost.CostModel, seconds: float) -> Spec:
    """Shrink the free sizes until the trial takes about `seconds`. Epochs give way first."""
    usual = usual_sizes(costs.data)["epochs"]
    enough = min(spec.epochs, 0.8 * usual) if "epochs" in free else spec.epochs
    while costs.epoch_seconds(spec) * enough > seconds:
        smaller = spec
        if "width" in free:
            widths = tuple(max(NARROWEST, w * 7 // 64 * 8) for w in spec.widths)
            smaller = replace(smaller, widths=widths)
        if "bins" in free:
            smaller = replace(smaller, bins=max(FEWEST_BINS, spec.bins * 7 // 8))
        if smaller == spec:
            break
        spec = smaller
    if "epochs" in free and costs.epoch_seconds(spec) * spec.epochs > seconds:
        spec = replace(spec, epochs=max(1, int(seconds / costs.epoch_seconds(spec))))
    return spec


def check_limits(space: Space, data: Dataset) -> None:
    """Refuse a space whose largest network would not fit in memory."""
    domains, rows = sized_domains(space, data), len(data.train_rows[0])

    def largest(entry: Entry, name: str) -> int:
        domain = [entry[name]] if name in entry else domains[name]
        values = [domain.max] if isinstance(domain, Range) else domain
        return int(max(rows if value == "full" else value for value in values))

    for entry in [{}, *(sized_entry(entry, domains, data) for entry in space.first)]:
        if "widths" in entry:
            widths = entry["widths"]
        elif isinstance(shapes := domains.get("widths"), list) and not entry.keys() & {
            "layers",
            "width",
        }:
            widths = max(shapes, key=lambda shape: sum(w * w for w in shape))
        else:
            widths = (largest(entry, "width"),) * largest(entry, "layers")
        spec = Spec(widths, batch_size=largest(entry, "batch_size"))
        if (n := cost.n_weights(data, spec)) > MOST_WEIGHTS:
            raise InputError(
                f"The network {spec.shape} has {n:,} weights over {data.n_folds} folds, and the "
                f"limit is {MOST_WEIGHTS:,}. Lower width, layers or --folds."
            )
        batch = spec.batch_rows(rows)
        if (n := data.n_folds * batch * sum(cost.layer_sizes(data, spec))) > MOST_ACTIVATIONS:
            raise InputError(
                f"A batch of {batch:,} rows through the network {spec.shape} holds {n:,} values, "
                f"and the limit is {MOST_ACTIVATIONS:,}. Lower batch_size or width."
            )
