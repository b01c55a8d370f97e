"""What a key may be in a space, and the forms in which that may be typed."""

import math
import re
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sweep.messages import InputError
from sweep.model.spec import KEYS, MOST_LAYERS, Key


@dataclass(frozen=True)
class Range:
    min: float
    max: float
    log: bool = False


# What a key may be in a space: a range, or a choice. A fixed value is a choice of one.
Domain = Range | list[Any]


SIZED = ("width", "epochs", "batch_size", "bins")  # may be `auto`, or in `first` a multiple: `2x`
BEST = "best"  # in `first`, a value that is taken from the best trial so far
LIKE = Key(words=(BEST,))
FOLDS = Key(kind=int, low=1, high=100, words=("auto",))
FINAL_NETWORKS = Key(kind=int, low=0, high=20, words=("auto",))


def word(text: object) -> str:
    return re.sub(r"[\s-]+", "_", str(text).strip().lower())


def parse_value(name: str, given: Any, key: Key | None = None) -> Any:
    key = key or KEYS[name]
    for known in key.words:
        if word(given).replace("_", "") == known.replace("_", ""):
            return known
    if key.kind and not isinstance(given, bool):
        try:
            number = float(given)
        except TypeError, ValueError:
            number = math.nan
        if key.low <= number <= key.high and key.kind(number) == number:
            return key.kind(number)
    shown = "empty" if given is None else f'"{given}"'
    raise InputError(f"{name} is {shown}, but must be {key.allowed}.")


def parse_widths(given: Any) -> tuple[int, ...]:
    """`[16, 8, 4]`, `16-8-4`, or `linear`."""
    if not isinstance(given, list | tuple):
        given = [] if word(given) == "linear" else str(given).split("-")
    if len(given) > MOST_LAYERS:
        raise InputError(f"widths has {len(given)} layers; the limit is {MOST_LAYERS}.")
    return tuple(parse_value("widths", width, replace(KEYS["width"], words=())) for width in given)


def parse_domain(name: str, given: Any) -> Domain:
    listed = isinstance(given, list | tuple)
    if name == "widths":
        several = listed and any(isinstance(v, list | tuple) or not str(v).isdigit() for v in given)
        return list(dict.fromkeys(map(parse_widths, given if several else [given])))
    if isinstance(given, dict):
        return _parse_range(name, {word(key): value for key, value in given.items()}, KEYS[name])
    if listed and not given:
        raise InputError(f"{name} is an empty list. Give it at least one value.")
    values = list(dict.fromkeys(parse_value(name, v) for v in (given if listed else [given])))
    if name in SIZED and "auto" in values and len(values) > 1:
        raise InputError(f"{name} mixes auto with other values. Give auto alone, or leave it out.")
    return values


def parse_asked(name: str, given: Any) -> Domain:
    """Of a parameter that a user's own network asks for, whose type is not known yet."""
    if isinstance(given, dict):
        any_number = Key(kind=float, low=-sys.float_info.max, high=sys.float_info.max)
        return _parse_range(name, {word(key): value for key, value in given.items()}, any_number)
    values = given if isinstance(given, list | tuple) else [given]
    if not values:
        raise InputError(f"{name} is an empty list. Give it at least one value.")
    return list(dict.fromkeys(map(as_choice, values)))


def as_choice(value: Any) -> Any:
    """As Optuna, JSON and MLflow can hold it. A class or a tuple goes by its name or its text."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return "-".join(str(as_choice(part)) for part in value) or "()"
    return getattr(value, "__name__", None) or re.sub(r" at 0x\w+", "", repr(value))


def parse_flag(name: str, given: Any) -> bool:
    if word(given) not in ("true", "yes", "on", "false", "no", "off"):
        raise InputError(f'{name} is "{given}", but must be true or false.')
    return word(given) in ("true", "yes", "on")


def _parse_range(name: str, given: dict[str, Any], key: Key) -> Domain:
    if not key.kind:
        raise InputError(f"{name} cannot be a range. Give a list: [{', '.join(key.words[:2])}].")
    for part in given.keys() - {"min", "max", "log"}:
        raise InputError(f'{name} has "{part}". A range has min, max and, if you like, log.')
    for part in sorted({"min", "max"} - given.keys()):
        raise InputError(f"{name} has no {part}. A range needs both min and max.")
    log = parse_flag(f"{name}.log", given.get("log", False))
    if log and word(given["min"]) in ("0", "0.0"):
        raise InputError(f"{name} is a log range from 0. Raise min above 0, or remove log.")
    numbers = replace(key, words=())
    low, high = (parse_value(f"{name}.{end}", given[end], numbers) for end in ("min", "max"))
    if low > high:
        raise InputError(f"{name} has min {low} above max {high}. Swap them.")
    return Range(low, high, log) if low < high else [low]


def nearest(domain: Domain, value: Any) -> Any:
    """The value of a domain that is most like this one."""
    is_number = isinstance(value, int | float)
    if isinstance(domain, Range):
        return min(max(value, domain.min), domain.max) if is_number else domain.max
    numbers = [v for v in domain if isinstance(v, int | float)]
    if value in domain:
        return value
    return min(numbers, key=lambda v: abs(v - value)) if is_number and numbers else domain[0]
