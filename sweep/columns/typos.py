"""Finds the known label that an unseen one is a slip of the keyboard away from."""

from collections.abc import Iterator, Sequence

_SHORTEST, _LONGEST = 5, 80  # characters. Between shorter labels, one letter is a real difference


class Typos:
    """Two labels are near if they are equal once each has lost at most one character.

    That covers a letter that is missing, added, wrong or swapped with the next. Digits must agree,
    since flat 12 is not flat 13.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        """`labels` are commonest first, and where several are near, the commonest wins."""
        self.places: dict[str, int] = {}
        for place, label in enumerate(labels):
            for variant in _variants(label):
                self.places.setdefault(variant, place)

    def nearest(self, label: str) -> int | None:
        """Its place among the labels."""
        return min((self.places[v] for v in _variants(label) if v in self.places), default=None)


def _variants(label: str) -> Iterator[str]:
    if _SHORTEST <= len(label) <= _LONGEST:
        yield label
        for place, character in enumerate(label):
            if not character.isdigit():
                yield label[:place] + label[place + 1 :]
