"""The search space as it was understood, in the few lines that a sweep begins with."""

import textwrap
from dataclasses import replace
from typing import Any

from sweep.messages import counted, printable, readable
from sweep.model.metrics import own_name
from sweep.model.spec import Spec
from sweep.search.domains import SIZED, Domain, Range
from sweep.search.space import Space
from sweep.tracking.records import SweepRecord

LINE = 80  # characters


def space_lines(sweep: SweepRecord) -> list[str]:
    """The keys that the user named come first, and each has a line of its own."""
    if sweep.replays:
        return [f"Replays the trials of {sweep.replays}"]
    space, is_grid = _in_effect(sweep), sweep.sampler == "grid"
    domains = space.domains | space.asked
    varied = [name for name in domains if _varies(name, space)]
    spelt_out = [name for name in sweep.named_keys if name in domains]
    if is_grid:
        spelt_out += [name for name in varied if name not in spelt_out]
    meanings = {name: _meaning(name, space, is_grid) for name in spelt_out}
    meanings |= _of_the_sweep(sweep.named_keys, space)
    others = [name for name in varied if name not in meanings]
    in_code = (
        [f"what {'else ' * bool(space.asked)}your network asks for"]
        if space.has_own_network
        else []
    )

    sampled = "" if sweep.sampler == "tpe" else f", sampled by {sweep.sampler}"
    if is_grid:
        heading = f"Grid of {counted(sweep.cells or 1, 'cell')}, each run once:"
        held = [f"{k}={_value(k, d, space)}" for k, d in _fixed(domains) if k not in meanings]
        ending = _listed("Also varied:", in_code) + _listed("Held at:", held)
    elif meanings:
        heading = f"Space: {sweep.space_name}{sampled}, with"
        ending = _listed("Also searched:", [*others, *in_code])
    else:
        searched = " and ".join([counted(len(others), "key"), *in_code])
        return [f"Space: {sweep.space_name}{sampled}, which searches {searched}"]
    indent = max(map(len, meanings), default=0)
    return [heading, *(f"  {k:{indent}}  {meaning}" for k, meaning in meanings.items()), *ending]


def _in_effect(sweep: SweepRecord) -> Space:
    """The task decides some keys whatever the space says, and so does a user's own loss."""
    space, decided = Space.of(sweep), sweep.task_kind.fixed_keys
    if given := sweep.functions.get("loss"):
        decided |= {"loss": own_name(given, "loss")}
    return replace(space, domains=space.domains | {key: [value] for key, value in decided.items()})


def _is_auto(name: str, space: Space) -> bool:
    return name in SIZED and space.domains.get(name) == ["auto"]


def _varies(name: str, space: Space) -> bool:
    domain = (space.domains | space.asked)[name]
    return isinstance(domain, Range) or len(domain) > 1 or _is_auto(name, space)


def _fixed(domains: dict[str, Domain]) -> list[tuple[str, Any]]:
    return [(name, d[0]) for name, d in domains.items() if isinstance(d, list) and len(d) == 1]


def _meaning(name: str, space: Space, is_grid: bool) -> str:
    domain = (space.domains | space.asked)[name]
    is_ours = name in space.domains
    if _is_auto(name, space):
        return "auto, a range that suits the table"
    each_layer = ""
    if is_ours and name == "width":
        each_layer = ", the same in all layers" if is_grid else ", for each layer"
    if isinstance(domain, Range):
        scale = " on a log scale" if domain.log else ""
        return f"a range from {readable(domain.min)} to {readable(domain.max)}{scale}{each_layer}"
    *most, last = (_value(name, value, space) for value in domain)
    if most:
        networks = f"{len(domain)} networks: " if is_ours and name == "widths" else ""
        values = f"{', '.join(most)} {'and' if is_grid else 'or'} {last}"
        return f"{'each of' if is_grid else 'a choice of'} {networks}{values}{each_layer}"
    if is_ours and name == "widths":
        return _one_network(domain[0])
    return f"fixed at {last}"


def _one_network(widths: tuple[int, ...]) -> str:
    """`widths=16,64` is easily typed for a choice, so the line also says how to get that."""
    if not widths:
        return "one network, with no hidden layer"
    said = f"one network, with {counted(len(widths), 'hidden layer')}: {Spec(widths).shape}"
    if len(set(widths)) == 1:
        return said
    return f"{said} (a choice is width={','.join(map(str, dict.fromkeys(widths)))})"


def _of_the_sweep(named: list[str], space: Space) -> dict[str, str]:
    """The named keys that are no trial's own."""
    finals = "auto" if space.final_networks is None else space.final_networks
    meanings = {
        "folds": str(space.folds or "auto"),
        "final_networks": str(finals),
        "ensemble": "on" if space.ensemble else "off",
        "first": f"{counted(len(space.first), 'trial')} to begin with",
    }
    return {name: meanings[name] for name in named if name in meanings}


def _value(name: str, value: Any, space: Space) -> str:
    if name == "widths" and name in space.domains:
        return Spec(value).shape
    return f"{value:g}" if isinstance(value, float) else printable(value)


def _listed(label: str, items: list[str]) -> list[str]:
    text = f"{label} {', '.join(items)}" if items else ""
    return textwrap.wrap(
        text, LINE, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
    )
