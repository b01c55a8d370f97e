"""Shortens names that are shown together, so that they still differ."""

from collections import Counter
from collections.abc import Iterable

from sweep.messages import cut, printable

LONGEST_LEAD = 8  # characters of a word that are kept ahead of the one at which two names differ


def shortened(names: Iterable[object], longest: int) -> list[str]:
    """No two are equal, and each has at most `longest` characters.

    A long name loses its end. Where that would make two alike, each keeps its beginning and the
    words at which it differs from the others: `How satis…delivery`.
    """
    whole = [printable(name) for name in names]
    ends_cut = [cut(name, longest) for name in whole]
    labels = []
    for name, label in zip(whole, ends_cut, strict=True):
        if len(name) > longest and ends_cut.count(label) > 1:
            label = _around_differences(name, whole, longest)
        labels.append(label)
    if max(Counter(labels).values(), default=1) == 1:
        return labels
    # There is no room for all the differences, so only a number can tell the names apart.
    return [cut(f"{number}. {label}", longest) for number, label in enumerate(labels, 1)]


def _around_differences(name: str, others: list[str], longest: int) -> str:
    differences = {_first_difference(name, other) for other in others if other != name}
    # A name that is the beginning of another differs from it in where it ends.
    differences = {min(place, len(name) - 1) for place in differences}
    starts = {0} | {_word_start(name, place) for place in differences}

    def distance_from_a_start(place: int) -> int:
        return min(place - start for start in starts if start <= place)

    kept = differences
    for place in sorted(range(len(name)), key=distance_from_a_start):
        if len(_with_only(name, kept | {place})) > longest:
            break
        kept = kept | {place}
    return cut(_with_only(name, kept), longest)


def _first_difference(name: str, other: str) -> int:
    shorter = min(len(name), len(other))
    return next((place for place in range(shorter) if name[place] != other[place]), shorter)


def _word_start(name: str, place: int) -> int:
    start = place
    while start > max(0, place - LONGEST_LEAD) and name[start - 1].isalnum():
        start -= 1
    return start


def _with_only(name: str, kept: set[int]) -> str:
    """The characters at these places, with an ellipsis for each run of others."""
    shown = ""
    for place, character in enumerate(name):
        if place in kept:
            shown += character
        elif not shown.endswith("…"):
            shown += "…"
    return shown
