"""What a model predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

TASKS = ("regression", "binary", "multiclass")


@dataclass(frozen=True)
class Target:
    name: str
    task: str
    classes: Sequence[Any] = ()  # the labels as the user spelt them, sorted; none in a regression
    mean: float = 0.0  # networks learn (y - mean) / scale
    scale: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", list(self.classes))
