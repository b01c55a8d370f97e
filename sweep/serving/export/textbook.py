"""A plain network as PyTorch tutorials save one: a state dict, and scikit-learn's encoders."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from sweep.columns.category import CategoryColumn
from sweep.columns.column import DIGEST_MARK, Column
from sweep.messages import quoted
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
from sweep.serving.markdown import yes_and_no_like


@dataclass(frozen=True)
class Textbook:
    shapes: list[tuple[int, int]]  # each Linear's inputs and outputs
    n_folds: int
    has_categories: bool
    takes_gaps: bool


def obstacle(model: Predictor) -> str | None:
    """Why this model is no `nn.Sequential` of `Linear` and `ReLU` behind a scaler and one-hots."""
    member, *others = model.stored.members
    spec = member.spec
    if any(each.spec.model for each in model.stored.members):
        return "the network is your own"
    if (
        (spec.scaling, spec.embedding, spec.trend) != ("standard", "none", "none")
        or not all(
            isinstance(layer, Linear | Dropout) or layer == Activation("relu")
            for layer in layers_of(spec)
        )
        or len(member.tensors["link"])
    ):
        return "it is not from --space plain or --space tutorial"
    if any(column.kind in ("text", "date") for column in model.encoder.columns):
        return "it has text or date columns"
    if len(member.tensors.get("features.hinted", ())) or len(member.tensors["features.embedded"]):
        return "a category has too many labels for one-hot inputs alone"
    for column in _categories(model):
        if _labels(column, model) is None:
            return f"the labels of {quoted(column.name)} need more than trimming and lower case"
    if others:
        return "it is an ensemble; promote one network with --trial best"
    return None


def write_textbook(model: Predictor, folder: Path) -> Textbook:
    import joblib

    member, encoder = model.stored.members[0], model.encoder
    tensors = _served(member)
    n_folds, layers = len(tensors[EMBEDDINGS]), linears(layers_of(member.spec))
    # A model of format 1 also takes flags for its gaps, between the numbers and the one-hots.
    is_no_flag = torch.ones(tensors[layers[0].weight].shape[1], dtype=torch.bool)
    is_no_flag[encoder.n_numbers :][: len(member.tensors["features.flagged"])] = False
    state, shapes = {}, []
    for i, layer in enumerate(layers):
        weights, bias = tensors[layer.weight].mT, tensors[layer.bias].flatten()
        # Folds become blocks of one wider layer. They share the inputs, less the flags.
        weight = torch.block_diag(*weights) if i else weights.flatten(0, 1)[:, is_no_flag]
        if layer is layers[-1] and not model.classes:  # network.py averages probabilities
            weight, bias = (part.unflatten(0, (n_folds, -1)).mean(0) for part in (weight, bias))
        state[f"network.{2 * i}.weight"] = weight.contiguous()
        state[f"network.{2 * i}.bias"] = bias
        shapes.append((weight.shape[1], weight.shape[0]))
    torch.save(state, folder / "model.pt")
    if encoder.n_numbers:
        # The encoder's scaling and then the network's own, as one.
        mean = encoder.centers + encoder.spreads * member.tensors["features.center"]
        scale = encoder.spreads * member.tensors["features.scale"]
        joblib.dump(_scaler(mean, scale, encoder.number_sources), folder / "x_scaler.pkl")
    if has_categories := bool(_categories(model)):
        joblib.dump(_one_hot(model), folder / "one_hot.pkl")
    if not model.classes:
        target = np.array([[model.target.mean], [model.target.scale]])
        joblib.dump(_scaler(target[0], target[1], None), folder / "y_scaler.pkl")
    return Textbook(shapes, n_folds, has_categories, bool(is_no_flag.all()))


def _categories(model: Predictor) -> list[Column]:
    """The columns that give one-hot inputs, which may include whole numbers."""
    sources = model.stored.members[0].tensors["features.hot_source"]
    return [model.encoder.coded_columns[place] for place in np.unique(sources)]


def _labels(column: Column, model: Predictor) -> list[str] | None:
    """Its levels as trimmed cells in lower case. None if a cell takes more to become its level."""
    if not isinstance(column, CategoryColumn) or column.exact or column.apart:
        return None
    labels = list(column.levels[: column.n_common_codes - 1])
    commonest = str(model.encoder.example[column.name]).lower()
    if column.boolean:
        spellings = yes_and_no_like(commonest)
        labels = [spellings.get(label, label) for label in labels]
    has_digests = any(label.startswith(DIGEST_MARK) for label in labels)
    return labels if commonest in labels and not has_digests else None


def _one_hot(model: Predictor) -> object:
    import pandas as pd
    from sklearn.preprocessing import OneHotEncoder

    labels = {column.name: _labels(column, model) for column in _categories(model)}
    encoder = OneHotEncoder(
        categories=list(labels.values()), handle_unknown="ignore", sparse_output=False
    )
    return encoder.fit(pd.DataFrame([dict.fromkeys(labels, "")]))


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
