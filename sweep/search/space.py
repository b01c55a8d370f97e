"""A search space, and how a file or `--set` changes the one that it extends."""

import re
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from sweep.model.errors import InputError
from sweep.search import keys
from sweep.search.keys import KEYS, SIZED, Domain, Range

Entry = dict[str, Any]  # some keys of one trial


@dataclass(frozen=True)
class Space:
    domains: dict[str, Domain] = field(default_factory=dict)  # `widths` overrules layers and width
    first: list[Entry] = field(default_factory=list)
    folds: int | None = None  # None decides by the table's size
    ensemble: bool = True

    def changed(self, given: dict[Any, Any]) -> "Space":
        """With these keys in place of its own. Inherited `first` trials are made to obey them."""
        given = _known_keys(given, [*KEYS, "widths", "first", "folds", "ensemble"])
        new = {k: keys.parse_domain(k, v) for k, v in given.items() if k in KEYS or k == "widths"}
        domains = self.domains | new
        _check_one_form(new)
        if new.keys() & {"layers", "width"}:
            domains.pop("widths", None)
        first: list[Entry] = []
        for entry in (_obeying(entry, new) for entry in self.first):
            first += [entry] * (not new or entry not in first)
        space = replace(self, domains=domains, first=first)
        if "first" in given:
            space = replace(space, first=_parse_first(given["first"]))
        if "folds" in given:
            folds = keys.parse_value("folds", given["folds"], keys.FOLDS)
            space = replace(space, folds=None if folds == "auto" else folds)
        if "ensemble" in given:
            space = replace(space, ensemble=keys.parse_flag("ensemble", given["ensemble"]))
        return space

    def to_dict(self) -> dict[str, Any]:
        """In the form of a space file; `Space().changed` reads it back."""
        unused = ("layers", "width") if "widths" in self.domains else ()
        domains = {
            name: asdict(d) if isinstance(d, Range) else d if len(d) > 1 else d[0]
            for name, d in self.domains.items()
            if name not in unused
        }
        return domains | {
            "folds": self.folds or "auto",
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
        if (name := keys.word(key)) not in known:
            aliases = {"learning_rate": "lr", "hidden_layers": "layers", "batch": "batch_size"}
            hint = keys.suggestion(aliases.get(name, name), known)
            raise InputError(f'There is no key "{key}". {hint}')
        if name in named:
            raise InputError(f"{name} is given twice. Keep one.")
        named[name] = value
    return named


def _check_one_form(named: dict[str, Any]) -> None:
    if "widths" in named and named.keys() & {"layers", "width"}:
        raise InputError("widths already says the layers and their width. Keep one form.")


def _parse_first(given: Any) -> list[Entry]:
    given = [given] if isinstance(given, dict) else given or []
    if not isinstance(given, list | tuple) or not all(isinstance(entry, dict) for entry in given):
        raise InputError("first must be a list of trials, such as [{widths: [16, 8], lr: 0.001}].")

    def parse(name: str, value: Any) -> Any:
        if name == "widths":
            return keys.parse_widths(value)
        if name == "like":
            return keys.parse_value(name, value, keys.LIKE)
        if name in SIZED and (keys.word(value) == "auto" or multiple(value)):
            return value if multiple(value) else "1x"
        return keys.parse_value(name, value)

    entries = []
    for i, entry in enumerate(given, 1):
        try:
            named = _known_keys(entry, [*KEYS, "widths", "like"])
            _check_one_form(named)
            entries.append({name: parse(name, value) for name, value in named.items()})
        except InputError as error:
            raise InputError(f"first, trial {i}: {error}") from None
    return entries


def _obeying(entry: Entry, domains: dict[str, Domain]) -> Entry:
    entry = dict(entry)
    if "widths" in domains:
        entry = {name: value for name, value in entry.items() if name not in ("layers", "width")}
    elif "widths" in entry and domains.keys() & {"layers", "width"}:
        widths = list(entry.pop("widths"))
        layers = keys.nearest(domains.get("layers", [len(widths)]), len(widths))
        if layers > len(widths):
            entry["layers"] = layers
        else:
            own = domains.get("width", ["auto"])
            entry["widths"] = tuple(
                w if own == ["auto"] else keys.nearest(own, w) for w in widths[:layers]
            )
    for name in entry.keys() & domains.keys():
        if not multiple(entry[name]) and (name not in SIZED or domains[name] != ["auto"]):
            entry[name] = keys.nearest(domains[name], entry[name])
    return entry
