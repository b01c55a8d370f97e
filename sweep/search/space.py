"""A search space, and how a file or `--set` changes the one that it extends."""

import re
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from sweep.messages import InputError, did_you_mean
from sweep.model.spec import KEYS, OF_ANY_NETWORK, OF_OUR_LAYERS
from sweep.search.domains import (
    BEST,
    FINAL_NETWORKS,
    FOLDS,
    LIKE,
    SIZED,
    Domain,
    Range,
    nearest,
    parse_asked,
    parse_domain,
    parse_flag,
    parse_value,
    parse_widths,
    word,
)
from sweep.search.shapes import check_one_form, obeying_shape, overruled_by

if TYPE_CHECKING:
    from sweep.tracking.records import SweepRecord

Entry = dict[str, Any]  # some keys of one trial


@dataclass(frozen=True)
class Space:
    domains: dict[str, Domain] = field(default_factory=dict)  # `widths`, or `layers` and `width`
    first: list[Entry] = field(default_factory=list)
    folds: int | None = None  # None decides by the table's size
    final_networks: int | None = None  # and so here
    ensemble: bool = True
    # The other form of the shape, as inherited. A space that extends this one may turn back to it.
    overruled: dict[str, Domain] = field(default_factory=dict, compare=False)
    named: tuple[str, ...] = field(default=(), compare=False)  # the keys that the user gave
    # With a user's own network, `domains` has no keys of our layers. What the network asks of its
    # trial has a domain in `asked`, if the user gave one in place of that in the code.
    has_own_network: bool = False
    asked: dict[str, Domain] = field(default_factory=dict)

    @classmethod
    def of(cls, sweep: "SweepRecord") -> "Space":
        empty = cls(named=tuple(sweep.named_keys), has_own_network="model" in sweep.functions)
        return empty.changed(sweep.space)

    def for_own_network(self) -> "Space":
        def kept(keys: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in keys.items() if name not in OF_OUR_LAYERS}

        first = [kept(entry) for entry in self.first]
        return replace(
            self, domains=kept(self.domains), first=first, overruled={}, has_own_network=True
        )

    def changed_by_user(self, given: dict[Any, Any]) -> "Space":
        named = dict.fromkeys([*self.named, *map(word, given)])
        return replace(self.changed(given), named=tuple(named))

    def changed(self, given: dict[Any, Any]) -> "Space":
        """With these keys in place of its own. Inherited `first` trials are made to obey them."""
        of_sweep = ["first", "folds", "final_networks", "ensemble"]
        space = self
        if self.has_own_network:
            ours = [*OF_ANY_NETWORK, *of_sweep]
            asked = {word(k): parse_asked(k, v) for k, v in given.items() if word(k) not in ours}
            given = {key: value for key, value in given.items() if word(key) in ours}
            space = replace(self, asked=self.asked | asked)
        given = _known_keys(given, [*KEYS, "widths", *of_sweep])
        new = {k: parse_domain(k, v) for k, v in given.items() if k in KEYS or k == "widths"}
        check_one_form(new)
        if new:
            known = self.overruled | self.domains | new
            unused = overruled_by(new) or self.overruled.keys()
            first: list[Entry] = []
            for entry in (_obeying(entry, new) for entry in self.first):
                if entry not in first:  # two may have become the same
                    first.append(entry)
            space = replace(
                space,
                domains={name: domain for name, domain in known.items() if name not in unused},
                overruled={name: domain for name, domain in known.items() if name in unused},
                first=first,
            )
        if "first" in given:
            space = replace(space, first=_parse_first(given["first"], self.has_own_network))
        if "folds" in given:
            folds = parse_value("folds", given["folds"], FOLDS)
            space = replace(space, folds=None if folds == "auto" else folds)
        if "final_networks" in given:
            finals = parse_value("final_networks", given["final_networks"], FINAL_NETWORKS)
            space = replace(space, final_networks=None if finals == "auto" else finals)
        if "ensemble" in given:
            space = replace(space, ensemble=parse_flag("ensemble", given["ensemble"]))
        return space

    def to_dict(self) -> dict[str, Any]:
        """In the form of a space file; `Space().changed` reads it back."""
        domains = {
            name: asdict(d) if isinstance(d, Range) else d if len(d) > 1 else d[0]
            for name, d in (self.domains | self.asked).items()
        }
        return domains | {
            "folds": self.folds or "auto",
            "final_networks": "auto" if self.final_networks is None else self.final_networks,
            "ensemble": self.ensemble,
            "first": self.first,
        }


def multiple(value: Any) -> float | None:
    """The 2 of `2x`: a size that the sweep picks for the table, times this."""
    found = re.fullmatch(r"(\d*\.?\d+)x", value) if isinstance(value, str) else None
    return float(found[1]) if found else None


def _known_keys(given: dict[Any, Any], known: list[str]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for key, value in given.items():
        if (name := word(key)) not in known:
            aliases = {"learning_rate": "lr", "hidden_layers": "layers", "batch": "batch_size"}
            hint = did_you_mean(aliases.get(name, name), known)
            raise InputError(f'There is no key "{key}". {hint}')
        if name in named:
            raise InputError(f"{name} is given twice. Keep one.")
        named[name] = value
    return named


def _parse_first(given: Any, has_own_network: bool) -> list[Entry]:
    given = [given] if isinstance(given, dict) else given or []
    if not isinstance(given, list | tuple) or not all(isinstance(entry, dict) for entry in given):
        raise InputError("first must be a list of trials, such as [{widths: [16, 8], lr: 0.001}].")

    def parse(name: str, value: Any) -> Any:
        if name == "widths":
            return parse_widths(value)
        if name == "like":
            return parse_value(name, value, LIKE)
        if word(value) == BEST and not KEYS[name].kind:
            return BEST
        if name in SIZED and (word(value) == "auto" or multiple(value)):
            return value if multiple(value) else "1x"
        return parse_value(name, value)

    entries, keys = [], OF_ANY_NETWORK if has_own_network else (*KEYS, "widths")
    for i, entry in enumerate(given, 1):
        try:
            named = _known_keys(entry, [*keys, "like"])
            check_one_form(named)
            entries.append({name: parse(name, value) for name, value in named.items()})
        except InputError as error:
            raise InputError(f"first, trial {i}: {error}") from None
    return entries


def _obeying(entry: Entry, domains: dict[str, Domain]) -> Entry:
    entry = obeying_shape(entry, domains)
    for name in entry.keys() & domains.keys():
        is_left_to_sweep = multiple(entry[name]) or (name in SIZED and domains[name] == ["auto"])
        if not is_left_to_sweep and entry[name] != BEST:
            entry[name] = nearest(domains[name], entry[name])
    return entry
