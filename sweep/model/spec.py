"""One network and how it is trained. Each field is a key of the search space, declared here once.

The parser, the sampler, MLflow's params, the report and the table in docs/spaces.md read this.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

MOST_LAYERS, MOST_WIDTH = 32, 16_384


@dataclass(frozen=True)
class Key:
    means: str = ""  # in Markdown, for the docs
    kind: type | None = None  # int or float, if it takes numbers
    low: float = 0
    high: float = math.inf
    words: tuple[str, ...] = ()  # what it takes instead of numbers, or as well
    has_effect: Callable[["Spec"], bool] = lambda spec: True

    @property
    def allowed(self) -> str:
        number = "a whole number" if self.kind is int else "a number"
        numbers = [f"{number} from {self.low:,} to {self.high:,}"] if self.kind else []
        *most, last = [*numbers, *self.words]
        return f"{', '.join(most)} or {last}" if most else last


def _key(default: Any, *args: Any, **kwargs: Any) -> Any:
    return field(default=default, metadata={"key": Key(*args, **kwargs)})


def _has_hidden_layers(spec: "Spec") -> bool:
    return bool(spec.widths)


def _has_embedding(spec: "Spec") -> bool:
    return spec.embedding != "none"


@dataclass(frozen=True)
class Spec:
    """The defaults are textbook PyTorch."""

    widths: tuple[int, ...] = ()  # of the hidden layers; a space may give `layers` and `width`
    optimizer: str = _key(
        "adam",
        "as in `torch.optim`. Muon trains the hidden layers' matrices, with AdamW for the rest",
        words=("adamw", "adam", "sgd", "rmsprop", "muon"),
    )
    lr: float = _key(1e-3, "the peak learning rate", float, 1e-12, 1_000_000)
    epochs: int = _key(100, "the best of them is kept", int, 1, 1_000_000, ("auto",))
    batch_size: int | Literal["full"] = _key(
        "full",
        "an epoch's rows are spread evenly over batches of at most this size",
        int,
        1,
        100_000_000,
        ("full", "auto"),
    )
    activation: str = _key(
        "relu",
        "after each hidden layer",
        words=("relu", "leaky_relu", "gelu", "silu", "tanh", "sigmoid"),
        has_effect=_has_hidden_layers,
    )
    loss: str = _key("mse", "classes always use cross-entropy", words=("mse", "mae", "huber"))
    dropout: float = _key(0.0, "after each hidden layer", float, 0, 0.95, (), _has_hidden_layers)
    weight_decay: float = _key(
        0.0, "`default` is torch's: 0.01 for AdamW, else 0", float, 0, 100, ("default",)
    )
    momentum: float = _key(
        0.0, "of SGD and RMSprop", float, 0, 0.999, (), lambda s: s.optimizer in ("sgd", "rmsprop")
    )
    beta2: float = _key(
        0.999,
        "of Adam and AdamW",
        float,
        0,
        0.99999,
        (),
        lambda s: s.optimizer in ("adam", "adamw", "muon"),
    )
    schedule: str = _key(
        "constant",
        "the last two warm up for 5% of training, then decay to 0",
        words=("constant", "linear", "cosine"),
    )
    scaling: str = _key(
        "standard",
        "`robust` uses the median and quartiles, clips outliers smoothly, and flags gaps",
        words=("standard", "robust"),
    )
    target_scaling: str = _key(
        "standard",
        "what a regression learns; scores stay in the target's units",
        words=("standard", "log"),
    )
    embedding: str = _key(
        "none",
        "more inputs from each number column: ramps between its quantiles, or cosines",
        words=("none", "piecewise", "periodic"),
    )
    bins: int = _key(
        16, "how many ramps or cosines a column gets", int, 2, 256, ("auto",), _has_embedding
    )
    frequency: float = _key(
        1.0,
        "the fastest cosine, or how steep the ramps are; higher fits finer detail",
        float,
        0.001,
        1000,
        (),
        _has_embedding,
    )
    one_hot_max: int = _key(
        1024, "a category with more levels gets a learnt embedding of 8 numbers", int, 0, 1024
    )
    target_encoding: str = _key(
        "none",
        "hints from the targets of a row's levels and words, `added` to the learnt embeddings or "
        "`instead` of them",
        words=("none", "added", "instead"),
    )
    trend: str = _key(
        "none",
        "how a straight-line effect goes on past the training range; see [Time](time.md#trends)",
        words=("none", "flat", "damped", "straight", "ignored"),
    )
    sparsity: float = _key(
        0.0, "an L1 pull on the first layer, which mutes useless inputs", float, 0, 100
    )
    averaging: float = _key(
        0.0, "the weights are averaged over about this share of the training so far", float, 0, 1
    )
    calibration: str = _key(
        "none",
        "judges a classifier's epochs at their best temperature, and corrects its confidence",
        words=("none", "temperature"),
    )
    patience: float = _key(
        1.0,
        "a trial that overfits ends after this share of its epochs with no gain",
        float,
        0.01,
        1,
    )
    precision: str = _key(
        "float32",
        "of training's matmuls. `auto` takes bfloat16 for large layers on processors that have it",
        words=("float32", "bfloat16", "auto"),
    )

    # For a user's own network: the name of the function that builds it, and the values that this
    # asked of its trial. They take the place of `OF_OUR_LAYERS`, whose names they may have too.
    model: str = ""
    asked: dict[str, Any] = field(default_factory=dict, hash=False)

    def to_dict(self) -> dict[str, Any]:
        """Flat, so that a user's own parameters stand beside `lr` and `epochs`."""
        keys = {name: getattr(self, name) for name in KEYS if name not in ("layers", "width")}
        if not self.model:
            return {"widths": list(self.widths)} | keys
        of_training = {name: value for name, value in keys.items() if name in OF_ANY_NETWORK}
        return {"model": self.model} | self.asked | of_training

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Spec":
        if "model" not in fields:
            return replace(cls(**fields), widths=tuple(fields["widths"]))
        ours = {name: fields[name] for name in fields.keys() & {"model", *OF_ANY_NETWORK}}
        return cls(**ours, asked={name: v for name, v in fields.items() if name not in ours})

    def batch_rows(self, n_rows: int) -> int:
        return n_rows if self.batch_size == "full" else min(self.batch_size, n_rows)

    @property
    def shape(self) -> str:
        """The hidden layers in a word: `16-8-4`, or `linear`. Of a user's own: `blocks=2`."""
        if self.model:
            shown = {k: f"{v:g}" if isinstance(v, float) else v for k, v in self.asked.items()}
            return " ".join(f"{name}={value}" for name, value in shown.items()) or self.model
        return "-".join(map(str, self.widths)) or "linear"

    def as_params(self) -> dict[str, Any]:
        """For tables and for MLflow, where the widths are one word."""
        return self.to_dict() | ({} if self.model else {"widths": self.shape})


KEYS: dict[str, Key] = {
    "layers": Key("hidden layers; 0 is the linear model", int, 0, MOST_LAYERS),
    "width": Key("units in each hidden layer", int, 1, MOST_WIDTH, ("auto",), _has_hidden_layers),
} | {declared.name: declared.metadata["key"] for declared in fields(Spec) if declared.metadata}
# These describe or need our own layers, so a sweep of a user's network has none of them.
OF_OUR_LAYERS = ("widths", "layers", "width", "activation", "dropout", "sparsity", "precision")
OF_ANY_NETWORK = tuple(name for name in KEYS if name not in OF_OUR_LAYERS)
