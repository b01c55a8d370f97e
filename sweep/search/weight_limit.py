"""Keeps trials within `--max-weights`, by shrinking them as far as the space allows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sweep.messages import InputError
from sweep.model.spec import Spec
from sweep.search import sizing
from sweep.search.domains import nearest
from sweep.search.space import Entry, Space, multiple
from sweep.train.cost import n_weights
from sweep.train.dataset import Dataset

NARROWEST = 4  # of an `auto` layer. Below that, fewer layers or inputs are the better saving


def shrunk(spec: Spec, space: Space, entry: Entry, data: Dataset, most: int) -> Spec:
    """`entry` is that of a `first` trial. Sizes that a user wrote there stay as they are."""
    is_as_written = "widths" in entry or not multiple(entry.get("width", "1x"))
    if "first" in space.named and is_as_written:
        return spec
    for smaller in _ever_smaller(spec, space, data):
        if n_weights(data, smaller) <= most:
            break
    return smaller


def check_reachable(space: Space, data: Dataset, most: int) -> None:
    if "first" in space.named and space.first:  # the user's own may be smaller than any other
        return
    spec = sizing.usual_spec(space, data)
    least = min(n_weights(data, smaller) for smaller in _ever_smaller(spec, space, data))
    if least > most:
        raise InputError(
            f"--max-weights is {most:,}, but the smallest network of this space has {least:,}, "
            f"over the {data.n_folds} that a trial trains. Raise it, allow smaller networks, or "
            "train fewer with --folds 1 --set final_networks=0."
        )


def _ever_smaller(spec: Spec, space: Space, data: Dataset) -> Iterator[Spec]:
    """Widths and bins give way first, then the embeddings, and then the layers."""
    domains = space.domains

    def lowered(key: str, value: int, least_if_auto: int) -> int:
        if domains[key] == ["auto"]:
            return min(value, max(least_if_auto, value * 7 // 8))
        if isinstance(choices := domains[key], list):
            return max((choice for choice in choices if choice < value), default=value)
        return min(value, nearest(choices, value * 7 // 8))

    def narrowed(spec: Spec) -> Iterator[Spec]:
        while True:
            yield spec
            smaller = replace(spec, bins=lowered("bins", spec.bins, sizing.FEWEST_BINS))
            if "width" in domains:
                widths = tuple(lowered("width", width, NARROWEST) for width in spec.widths)
                smaller = replace(smaller, widths=widths)
            if smaller == spec:
                return
            spec = smaller

    yield from narrowed(spec)
    spec = replace(spec, embedding=nearest(domains["embedding"], "none"))
    if isinstance(encodings := sizing.sized_domains(space, data)["target_encoding"], list):
        with_each = [spec, *(replace(spec, target_encoding=each) for each in encodings)]
        spec = min(with_each, key=partial(n_weights, data))
    if isinstance(shapes := domains.get("widths"), list):
        by_size = sorted(shapes, key=sum, reverse=True)
    else:
        allowed = {nearest(domains["layers"], n) for n in range(len(spec.widths) + 1)}
        by_size = [spec.widths[:n] for n in sorted(allowed, reverse=True)]
    for widths in (spec.widths, *by_size):
        yield from narrowed(replace(spec, widths=widths))
