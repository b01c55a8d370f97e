"""One network and how it is trained. The field names are the keys of a space file."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal


@dataclass(frozen=True)
class Spec:
    """The defaults are textbook PyTorch; docs/spaces.md explains each field."""

    widths: tuple[int, ...] = ()
    optimizer: str = "adam"
    lr: float = 1e-3
    epochs: int = 100
    batch_size: int | Literal["full"] = "full"
    activation: str = "relu"
    loss: str = "mse"
    dropout: float = 0.0
    weight_decay: float = 0.0
    momentum: float = 0.0
    beta2: float = 0.999
    schedule: str = "constant"
    scaling: str = "standard"
    target_scaling: str = "standard"
    embedding: str = "none"
    bins: int = 16
    frequency: float = 1.0
    one_hot_max: int = 1024
    sparsity: float = 0.0
    averaging: float = 0.0
    calibration: str = "none"
    patience: float = 1.0
    precision: str = "float32"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"widths": list(self.widths)}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Spec":
        return replace(cls(**fields), widths=tuple(fields["widths"]))

    def batch_rows(self, n_rows: int) -> int:
        return n_rows if self.batch_size == "full" else min(self.batch_size, n_rows)

    @property
    def shape(self) -> str:
        """The hidden layers in a word: `16-8-4`, or `linear`."""
        return "-".join(map(str, self.widths)) or "linear"
