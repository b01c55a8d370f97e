"""A network as a list of layers. This is its only definition, and it needs no torch.

The module that serves, the explicit backward, the cost model and the exports all walk this list.
Every tensor has a first axis for the folds, since a trial trains one network for each.
"""

from dataclasses import dataclass
from itertools import pairwise

from .spec import Spec

EMBEDDINGS = "table"  # the categories' learnt vectors, (folds, levels, EMBEDDING_SIZE)
EMBEDDING_SIZE = 8
FIRST_SERVED = "first_served"  # the folds before this one only validate, and do not serve
TEMPERATURE = "temperature"  # divides the outputs of a user's own network


@dataclass(frozen=True)
class Linear:
    weight: str  # the name of its (folds, n_in, n_out) tensor
    bias: str  # and of its (folds, 1, n_out) tensor
    n_in: int
    n_out: int


@dataclass(frozen=True)
class Activation:
    name: str


@dataclass(frozen=True)
class Dropout:
    rate: float


Layer = Linear | Activation | Dropout


def layers_of(spec: Spec, n_inputs: int = 0, n_outputs: int = 0) -> list[Layer]:
    """`n_inputs` includes the category embeddings. Code that has the tensors needs no sizes."""
    layers: list[Layer] = []
    for number, (n_in, n_out) in enumerate(pairwise([n_inputs, *spec.widths, n_outputs])):
        if number:
            layers.append(Activation(spec.activation))
        if number and spec.dropout:
            layers.append(Dropout(spec.dropout))
        layers.append(Linear(f"weight_{number}", f"bias_{number}", n_in, n_out))
    return layers


def fold_prefix(fold: int) -> str:
    """Starts the stored name of each tensor that a user's own network has in this fold."""
    return f"fold_{fold}."


def linears(layers: list[Layer]) -> list[Linear]:
    return [layer for layer in layers if isinstance(layer, Linear)]


def shapes_of(layers: list[Layer], n_folds: int, n_levels: int) -> dict[str, tuple[int, ...]]:
    """Of every learnt tensor, by its stored name. The matrices come first, in their order."""
    matrices = {layer.weight: (n_folds, layer.n_in, layer.n_out) for layer in linears(layers)}
    biases = {layer.bias: (n_folds, 1, layer.n_out) for layer in linears(layers)}
    return {**matrices, **biases, EMBEDDINGS: (n_folds, n_levels, EMBEDDING_SIZE)}
