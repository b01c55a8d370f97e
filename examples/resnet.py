"""A residual network of your own.

sweep run examples/houses.csv --target price --model examples/resnet.py:build
"""

import optuna
from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            nn.BatchNorm1d(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(2 * width, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


def build(trial: optuna.Trial, n_inputs: int, n_outputs: int) -> nn.Module:
    n_blocks = trial.suggest_int("blocks", 1, 3)
    width = trial.suggest_categorical("width", [32, 64, 128])
    # A conditional parameter: a single block gets no dropout, and so none is sampled for it.
    dropout = trial.suggest_float("dropout", 0.0, 0.3) if n_blocks > 1 else 0.0
    blocks = [Block(width, dropout) for _ in range(n_blocks)]
    return nn.Sequential(nn.Linear(n_inputs, width), *blocks, nn.Linear(width, n_outputs))
