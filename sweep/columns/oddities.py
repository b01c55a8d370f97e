"""Warnings about rows that got an answer, but that are unlike the rows of training."""

from collections.abc import Sequence
from typing import NamedTuple

from ..messages import counted, listed

_MOST_IN_FULL = 5  # past this many warnings, those of one kind are summed up


class Oddity(NamedTuple):
    column: str
    kind: str  # in words that can follow "3 more columns with"
    text: str


def summed_up(oddities: Sequence[Oddity]) -> list[str]:
    if len(oddities) <= _MOST_IN_FULL:
        return [oddity.text for oddity in oddities]
    by_kind: dict[str, list[Oddity]] = {}
    for oddity in oddities:
        by_kind.setdefault(oddity.kind, []).append(oddity)
    texts = []
    for kind, (first, *others) in by_kind.items():
        names = [oddity.column for oddity in others]
        more = (
            f" {counted(len(names), 'more column')} with {kind}: {listed(names, 5)}."
            if names
            else ""
        )
        texts.append(first.text + more)
    return texts
