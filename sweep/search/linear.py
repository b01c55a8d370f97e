"""The linear baseline: ridge or logistic regression, on scaled numbers and one-hot categories.

With a loss of the user's own it learns by that. It can be stored as a network with no hidden layer,
so that it can be served where it is the best.
"""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.model.layers import EMBEDDINGS, FIRST_SERVED, layers_of, linears, shapes_of
from sweep.model.spec import Spec
from sweep.model.storage import Member
from sweep.model.task import (
    LEAST_LOG_FOR_OWN_LOSS,
    LOG_HEADROOM,
    Regression,
    above,
    factor_for_mape,
)
from sweep.surroundings import single_threaded
from sweep.tracking.records import LINEAR
from sweep.tracking.store import without_autologging
from sweep.train.dataset import Dataset, sample_rows

MOST_CELLS = 1_000_000  # a linear model gains little from more rows than hold this many cells
MOST_OUTPUTS = 5_000_000  # rows times classes, which a logistic regression holds several times
FEWEST_ROWS = 2000
_NEVER = -30.0  # the output for a class that the training rows lack


@dataclass(frozen=True)
class Line:
    scale: np.ndarray  # (numbers,)
    weight: np.ndarray  # (inputs, outputs) for the numbers, then each category's codes from 1
    bias: np.ndarray  # (outputs,)
    of_logarithm: tuple[float, ...] = ()  # the origin and the ceiling, if it learnt logarithms

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        from scipy.special import softmax

        parts = np.array_split(rows, 1 + len(rows) * _n_columns(data) // MOST_CELLS)
        with single_threaded():
            products = [_inputs(data, self.scale, part) @ self.weight for part in parts]
        outputs = (np.concatenate(products) + self.bias).astype(np.float32)
        if self.of_logarithm:
            origin, ceiling = self.of_logarithm
            return np.exp(np.minimum(outputs, ceiling)) + origin
        return outputs if isinstance(data.task, Regression) else softmax(outputs, 1)


def fit_line(data: Dataset, rows: np.ndarray, metric: str) -> Line:
    from sklearn.linear_model import LogisticRegression, Ridge

    n_outputs = data.task.n_outputs
    most_rows = min(MOST_CELLS // _n_columns(data), MOST_OUTPUTS // n_outputs)
    rows = sample_rows(rows, max(FEWEST_ROWS, most_rows))
    scale = np.nan_to_num(data.sorted_sample).std(1) + np.float32(1e-6)
    x, (y, row_weights) = _inputs(data, scale, rows), data.truth(rows)
    of_logarithm: tuple[float, ...] = ()
    if (origin := data.task.log_origin(metric)) is not None:
        y = np.log(above(y, origin))
        y = y.clip(LEAST_LOG_FOR_OWN_LOSS) if data.task.own_loss else y
        of_logarithm = origin, math.log(above(data.y[data.seen_rows].max(), origin)) + LOG_HEADROOM
    weight, bias = np.zeros((x.shape[1], n_outputs)), np.full(n_outputs, _NEVER)
    # A baseline that has not quite converged is still a fair one. This is not `catch_warnings`,
    # which is unsafe on a thread; the caller's filters are put back when the verb ends.
    warnings.filterwarnings("ignore", module="sklearn|scipy")
    with without_autologging(), single_threaded():
        if isinstance(data.task, Regression):
            model = Ridge().fit(x, y, row_weights)
            weight[:, 0], bias[0] = model.coef_, model.intercept_
            if metric == "mape":
                bias += math.log(factor_for_mape(data.truth(rows), np.exp(y - model.predict(x))))
        else:
            present = np.unique(y)  # a rare class may be missing from these rows
            bias[present] = 0
            if len(present) > 1:
                model = LogisticRegression(max_iter=100).fit(x, y, row_weights)
                fitted = present[-len(model.coef_) :]  # of two classes, only the second is
                weight[:, fitted], bias[fitted] = model.coef_.T, model.intercept_
    if data.task.own_loss:
        from sweep.search.own_line import fit_to_own_loss

        weight, bias = fit_to_own_loss(data.task, x, data.truth(rows), weight, bias, of_logarithm)
    return Line(scale, weight.astype(np.float32), bias.astype(np.float32), of_logarithm)


def as_member(lines: list[Line], data: Dataset) -> Member:
    """`lines` has one for each fold."""
    spec = Spec(loss=data.task.own_loss_name) if data.task.own_loss_name else Spec()
    n_levels, of_logarithm = _n_levels(data), lines[0].of_logarithm
    layers = layers_of(spec, *lines[0].weight.shape)
    [layer] = linears(layers)
    no_indexes, no_values = np.zeros(0, np.int64), np.zeros(0, np.float32)
    levels = [level for n in n_levels for level in range(1, n + 1)]
    features = {
        "center": np.zeros_like(lines[0].scale),
        "scale": lines[0].scale,
        "hot_source": np.repeat(np.arange(len(n_levels)), n_levels),
        "hot_level": np.array(levels, np.int32),
        **dict.fromkeys(("flagged", "basis_source", "embedded", "embedded_start"), no_indexes),
        **dict.fromkeys(("basis_slope", "basis_offset", "basis_gain", "basis_mean"), no_values),
    }
    tensors = {f"features.{name}": tensor for name, tensor in features.items()} | {
        layer.weight: np.stack([line.weight for line in lines]),
        layer.bias: np.stack([line.bias for line in lines])[:, None],
        EMBEDDINGS: np.zeros(shapes_of(layers, len(lines), 0)[EMBEDDINGS], np.float32),
        FIRST_SERVED: np.array(data.first_served),
        "link": np.array((1, 0, *of_logarithm) if of_logarithm else (), np.float32),
    }
    return Member(LINEAR, 1.0, spec, tensors)


def _n_columns(data: Dataset) -> int:
    return data.numbers.shape[1] + data.codes.shape[1]


def _n_levels(data: Dataset) -> np.ndarray:
    """Of each column of codes, without code 0. Whole numbers count as amounts alone."""
    return (data.cardinalities - 1) * (~data.number_codes if data.hints.size else 1)


def _inputs(data: Dataset, scale: np.ndarray, rows: np.ndarray) -> Any:
    """Scaled numbers with gaps at the median, then one input for each level of each category."""
    from scipy import sparse

    numbers, n_levels = np.nan_to_num(data.numbers[rows]) / scale, _n_levels(data)
    if not n_levels.any():
        return numbers
    codes = data.codes[rows]
    row, column = np.nonzero((codes > 0) & (codes <= n_levels))
    inputs = (n_levels.cumsum() - n_levels)[column] + codes[row, column] - 1
    one_hot = sparse.csr_matrix((np.ones(len(row)), (row, inputs)), (len(rows), n_levels.sum()))
    return sparse.hstack([sparse.csr_matrix(numbers), one_hot], "csr")
