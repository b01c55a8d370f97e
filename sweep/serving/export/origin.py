"""What a model alone does not say of its sweep: where the table was, and how it was split."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Origin:
    """The defaults stand in for a sweep that is not known."""

    path: str | None = None  # None for a DataFrame
    options: dict[str, Any] = field(default_factory=dict)  # the ReadOptions that the user gave
    group_column: str | None = None
    order_column: dict[str, Any] | None = None  # these two as the encoder stores a column
    weight_column: dict[str, Any] | None = None
    test_share: float = 0.2
    folds: int | None = None  # that validate; 0 for a table too small to spare any rows
    has_wild_targets: bool = False  # whose rows were left out
    n_rows: int = 0
    test_rows: Sequence[int] = ()  # their places among those rows. Only the folder has them
