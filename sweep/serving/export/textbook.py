"""A plain network as PyTorch tutorials save one: a state dict and two StandardScalers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from sweep.model.layers import (
    EMBEDDINGS,
    FIRST_SERVED,
    Activation,
    Dropout,
    Linear,
    layers_of,
    linears,
    shapes_of,
)
from sweep.model.predictor import Predictor
from sweep.model.storage import Member


@dataclass(frozen=True)
class Textbook:
    shapes: list[tuple[int, int]]  # each Linear's inputs and outputs
    n_folds: int


def obstacle(model: Predictor) -> str | None:
    """Why this model is no `nn.Sequential` of `Linear` and `ReLU` behind a `StandardScaler`."""
    member, *others = model.stored.members
    spec = member.spec
    if any(column.kind != "number" for column in model.encoder.columns):
        return "it has text, date or category columns"
    if (
        (spec.scaling, spec.embedding, spec.trend) != ("standard", "none", "none")
        or len(member.tensors.get("features.hinted", ()))
        or not all(
            isinstance(layer, Linear | Dropout) or layer == Activation("relu")
            for layer in layers_of(spec)
        )
        or len(member.tensors["link"])
    ):
        return "it is not from --space plain or --space tutorial"
    if others:
        return "it is an ensemble; promote one network with --trial best"
    if model.classes and len(_served(member)[EMBEDDINGS]) > 1:
        return "it averages the probabilities of several folds; sweep with --folds 1"
    return None


def write_textbook(model: Predictor, folder: Path) -> Textbook:
    import joblib

    member, encoder = model.stored.members[0], model.encoder
    tensors = _served(member)
    n_folds, layers = len(tensors[EMBEDDINGS]), linears(layers_of(member.spec))
    state, shapes = {}, []
    for i, layer in enumerate(layers):
        weights, bias = tensors[layer.weight].mT, tensors[layer.bias].flatten()
        # Folds become blocks of one wider layer. They share the inputs, less the missing flags.
        weight = weights[..., : encoder.n_numbers].flatten(0, 1)
        weight = torch.block_diag(*weights) if i else weight
        if layer is layers[-1]:
            weight, bias = (part.unflatten(0, (n_folds, -1)).mean(0) for part in (weight, bias))
        state[f"network.{2 * i}.weight"] = weight.contiguous()
        state[f"network.{2 * i}.bias"] = bias
        shapes.append((weight.shape[1], weight.shape[0]))
    torch.save(state, folder / "model.pt")
    # The encoder's scaling and then the network's own, as one.
    mean = encoder.centers + encoder.spreads * member.tensors["features.center"]
    scale = encoder.spreads * member.tensors["features.scale"]
    joblib.dump(_scaler(mean, scale, model.columns), folder / "x_scaler.pkl")
    if not model.classes:
        target = np.array([[model.target.mean], [model.target.scale]])
        joblib.dump(_scaler(target[0], target[1], None), folder / "y_scaler.pkl")
    return Textbook(shapes, n_folds)


def _served(member: Member) -> dict[str, torch.Tensor]:
    """The learnt tensors, without the folds that only validated."""
    first = int(member.tensors.get(FIRST_SERVED, 0))
    names = shapes_of(layers_of(member.spec), 0, 0)
    return {name: torch.tensor(member.tensors[name][first:]) for name in names}


def _scaler(mean: np.ndarray, scale: np.ndarray, names: list[str] | None) -> object:
    """Fitted on the two rows that have this mean and standard deviation."""
    import pandas as pd
    from sklearn.preprocessing import StandardScaler

    rows = np.array([mean - scale, mean + scale])
    return StandardScaler().fit(pd.DataFrame(rows, columns=names) if names else rows)
