"""A constant and a linear model on the sweep's own split. This runs in a worker."""

import warnings

import numpy as np

from sweep.train.dataset import Dataset, spread

MOST_VALUES = 1_000_000  # a linear model gains little from more rows than make this many inputs
MOST_LEVELS = 50  # of each category column; the rarer ones share no input
Predictions = dict[str, np.ndarray]  # on the `val` and `test` rows


def fit_baselines(data: Dataset) -> dict[str, Predictions]:
    inputs = _Inputs(data)
    parts: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {"constant": [], "linear": []}
    for train, val in zip(data.train_rows, data.val_rows, strict=True):
        y, rows = data.y[train], np.concatenate([val, data.test_rows])
        if data.n_outputs == 1:
            mean = y.mean(keepdims=True)
        else:
            mean = np.bincount(y, minlength=data.n_outputs) / len(y)
        constant = np.tile(mean.astype(np.float32), (len(rows), 1))
        sample = spread(train, max(2000, MOST_VALUES // inputs.width))
        linear = _linear(data, inputs, sample, rows) if np.ptp(data.y[sample]) else constant
        for name, predicted in (("constant", constant), ("linear", linear)):
            parts[name].append((predicted[: len(val)], predicted[len(val) :]))
    return {
        name: {"val": np.concatenate([v for v, _ in own]), "test": np.mean([t for _, t in own], 0)}
        for name, own in parts.items()
    }


class _Inputs:
    """Standardised numbers with gaps at the median, and one-hot categories."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.scale = np.nan_to_num(data.sorted_sample).std(1) + np.float32(1e-6)
        self.levels = np.minimum(data.cardinalities - 1, MOST_LEVELS)
        self.width = max(1, len(self.scale) + int(self.levels.sum()))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        codes = self.data.codes[rows]
        hot = [codes[:, [i]] == np.arange(1, n + 1) for i, n in enumerate(self.levels)]
        return np.hstack(
            [np.nan_to_num(self.data.numbers[rows]) / self.scale, *hot], dtype=np.float32
        )


def _linear(data: Dataset, inputs: _Inputs, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression, Ridge

    chunks = np.array_split(rows, 1 + len(rows) * inputs.width // MOST_VALUES)
    with warnings.catch_warnings(action="ignore"):
        if data.n_outputs == 1:
            ridge = Ridge().fit(inputs(train), data.y[train])
            return np.concatenate([ridge.predict(inputs(own)) for own in chunks])[:, None]
        model = LogisticRegression(max_iter=60, tol=1e-3).fit(inputs(train), data.y[train])
        predicted = np.zeros((len(rows), data.n_outputs), np.float32)
        predicted[:, model.classes_] = np.concatenate(
            [model.predict_proba(inputs(own)) for own in chunks]
        )
        return predicted
