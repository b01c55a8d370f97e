"""The two ways to give a network's shape: `widths`, or `layers` and `width`.

A parsed space holds one of the two. The sampler sees a third, flat form, in which each layer has a
key of its own: `layers`, `width_1`, `width_2`, and so on.
"""

from collections.abc import Mapping
from typing import Any

from sweep.messages import InputError
from sweep.model.spec import MOST_LAYERS, OF_ANY_NETWORK, Spec
from sweep.search.domains import Domain, nearest, parse_widths

NARROWEST = 32  # of the layers whose width the sweep chooses
_BY_LAYER = {"layers", "width"}


def check_one_form(given: Mapping[str, Any]) -> None:
    if "widths" in given and given.keys() & _BY_LAYER:
        raise InputError("widths already says the layers and their width. Keep one form.")


def overruled_by(given: Mapping[str, Any]) -> set[str]:
    """The keys of the other form, which lose their say once these keys are given."""
    return _BY_LAYER if "widths" in given else {"widths"} if given.keys() & _BY_LAYER else set()


def obeying_shape(entry: dict[str, Any], domains: Mapping[str, Domain]) -> dict[str, Any]:
    """An inherited `first` trial, put into the form of these new domains as far as it must be."""
    kept = {name: value for name, value in entry.items() if name not in overruled_by(domains)}
    if "widths" not in entry or "widths" in kept:
        return kept
    widths, width_domain = entry["widths"], domains.get("width", ["auto"])
    n_layers = nearest(domains.get("layers", [len(widths)]), len(widths))
    if n_layers > len(widths):
        return kept | {"layers": n_layers}
    if width_domain != ["auto"]:
        widths = [nearest(width_domain, width) for width in widths]
    return kept | {"widths": tuple(widths[:n_layers])}


def flat_domains(domains: Mapping[str, Domain]) -> dict[str, Domain]:
    """With a width for each layer that a network could have, and with whole shapes as words."""
    flat = dict(domains)
    if not flat.keys() & {"widths", *_BY_LAYER}:  # the network is the user's own
        return flat
    if isinstance(shapes := flat.get("widths"), list):
        return flat | {"widths": [Spec(widths).shape for widths in shapes]}
    width, most_layers = flat.pop("width"), nearest(flat["layers"], MOST_LAYERS)
    return flat | {f"width_{i}": width for i in range(1, max(1, most_layers) + 1)}


def flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """Some keys of a trial, with any `widths` spelt out layer by layer as well."""
    if "widths" not in values:
        return dict(values)
    widths = parse_widths(values["widths"])
    each = {f"width_{i}": width for i, width in enumerate(widths, 1)}
    return {**values, "widths": Spec(widths).shape, "layers": len(widths), **each}


def key_of(flat_name: str) -> str:
    return "width" if flat_name.startswith("width_") else flat_name


def spec_of(flat: Mapping[str, Any]) -> Spec:
    """`width`, if it is there, is that of every layer. A layer with none is like the one before."""
    if flat.get("weight_decay") == "default":  # as in torch.optim
        flat = {**flat, "weight_decay": 0.01 if flat["optimizer"] == "adamw" else 0.0}
    if "layers" not in flat:  # the network is the user's own
        return Spec(**{k: v for k, v in flat.items() if k in ("model", *OF_ANY_NETWORK)})
    widths = [NARROWEST]
    for i in range(1, flat["layers"] + 1):
        widths.append(flat.get("width") or flat.get(f"width_{i}") or widths[-1])
    others = {k: v for k, v in flat.items() if key_of(k) not in (*_BY_LAYER, "widths")}
    return Spec(tuple(widths[1:]), **others)
