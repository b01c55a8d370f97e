import numpy as np
import pytest
import torch

from sweep.model.task import Classification, Regression
from sweep.train.dataset import TEST, Dataset

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def make_data():
    """A small table with gaps, a skewed target, and categories of 3 and of 30 levels."""

    def make(rows=103, folds=3, classes=1, seed=0):
        rng = np.random.default_rng(seed)
        numbers = rng.normal(size=(rows, 3)).astype(np.float32)
        codes = np.stack([rng.integers(1, 4, rows), rng.integers(0, 31, rows)], 1).astype(np.int32)
        y = np.exp(0.7 * numbers[:, 0]) + numbers[:, 1] * numbers[:, 2] + (codes[:, 0] == 1)
        numbers[rng.random(rows) < 0.1, 2] = np.nan
        task = (
            Classification(tuple(range(classes))) if classes > 1 else Regression(y.mean(), y.std())
        )
        if classes > 1:
            y = y.argsort().argsort() * classes // rows
        else:
            y = ((y - y.mean()) / y.std()).astype(np.float32)
        fold = np.arange(rows, dtype=np.int16) % folds
        fold[-7:] = TEST
        return Dataset(task, numbers, codes, y, fold, np.array([4, 31]), np.arange(rows))

    return make
