"""Checks the options of a sweep that need no table, so that a slip is refused at once."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from sweep.messages import InputError, quoted

DEFAULT_SECONDS = 60.0
LONGEST_TAG, LONGEST_NOTE = 250, 1000  # characters
OUR_TAGS = ("state", "reason", "winner")  # which the runs in MLflow have already
Tags = str | Iterable[str] | Mapping[str, Any]
UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d*\.?\d+)\s*(d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?)\s*"


def parse_time(given: str | float | None) -> float | None:
    """Seconds, from `90`, `90s`, `1.5m` or `1h30m`."""
    if given is None:
        return None
    text = re.sub(r"^([\d.]+)$", r"\1s", str(given).strip().lower())
    parts = re.findall(f"{_PART}(?![a-z])", text) if re.fullmatch(f"(?:{_PART})+", text) else []
    seconds = sum(float(number) * UNITS[unit[0]] for number, unit in parts)
    if not 0 < seconds < math.inf:
        raise InputError(
            f'--time is "{given}", but must be a time above 0, such as 90s, 1.5m or 1h30m.'
        )
    return seconds


def check_whole(option: str, value: Any, low: int, high: int) -> None:
    if value is not None and not (hasattr(value, "__index__") and low <= value <= high):
        raise InputError(
            f"--{option} is {value!r}, but must be a whole number from {low} to {high:,}."
        )


def check_test(test_size: float | None, test: object) -> None:
    if test_size is not None and not 0 <= test_size <= 0.9:
        raise InputError(
            f"--test-size is {test_size}, but must be a share from 0 to 0.9, such as 0.2."
        )
    if test_size and test is not None:
        raise InputError("--test gives the test rows, so leave out --test-size.")


def parse_tags(given: Tags) -> dict[str, str]:
    """From `KEY=VALUE`, a list of those, or a dict."""
    if isinstance(given, Mapping):
        pairs = [(str(key), "=", str(value)) for key, value in given.items()]
    else:
        pairs = [
            str(text).partition("=") for text in ([given] if isinstance(given, str) else given)
        ]
    tags: dict[str, str] = {}
    for key, equals, value in pairs:
        if not equals:
            raise InputError(
                f"--tag is {quoted(key)}, but must be KEY=VALUE, such as team=pricing."
            )
        if not re.fullmatch(r"\w[\w -]{0,99}", key := key.strip()) or key.lower() in OUR_TAGS:
            raise InputError(
                f"--tag cannot have the key {quoted(key)}. Use up to 100 letters, digits, spaces, "
                f"dashes and underscores, and none of {', '.join(OUR_TAGS)}."
            )
        if key in tags:
            raise InputError(f"--tag gives {key} twice. Keep one.")
        _check_text(f"--tag {key}", value, LONGEST_TAG)
        tags[key] = value
    return tags


def check_note(note: str) -> None:
    _check_text("--note", note, LONGEST_NOTE)


def _check_text(option: str, text: Any, longest: int) -> None:
    if not isinstance(text, str) or re.search(r"[\0\ud800-\udfff]", text):
        raise InputError(f"{option} is {quoted(text)}, but must be text, in UTF-8.")
    if len(text) > longest:
        raise InputError(f"{option} has {len(text):,} characters. Cut it to {longest:,}.")


def check_workers(jobs: int | None, device: str) -> str:
    """Gives the device to use. `auto` is the CPU, for as long as CUDA is untested."""
    check_whole("jobs", jobs, 1, 1024)
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f'--device is "{device}", but must be auto, cpu or cuda.')
    return "cpu" if device == "auto" else device


def command_line(data: Any, chosen: dict[str, Any], defaults: dict[str, Any]) -> list[str]:
    """The words that start this sweep. FILE stands for what Python passed as an object."""

    def text(value: Any) -> str:
        return str(value) if isinstance(value, str | Path | Real) else "FILE"

    words = ["sweep", "run", text(data)]
    for option, value in chosen.items():
        flag = option.replace("_", "-")
        if option == "set" and isinstance(value, dict):
            value = [f"{key}={_setting(each)}" for key, each in value.items()]
        if isinstance(value, bool):
            if value != defaults.get(option, False):
                words.append(f"--{flag}" if value else f"--no-{flag}")
        elif value is not None and text(value) != str(defaults.get(option)):
            values = value if isinstance(value, list | tuple) else [value]
            words += [word for each in values for word in (f"--{flag}", text(each))]
    return words


def _as_json(value: Any) -> Any:
    from sweep.search.domains import as_choice

    return as_choice(value)


def _setting(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=_as_json)
