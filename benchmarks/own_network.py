"""CPU seconds of a trial of a user's own network, beside a careful script on the same folds.

    python benchmarks/own_network.py

The script has a fused optimizer and no DataLoader, validates after each epoch, and keeps the best
weights. The trial also takes its training loss with no dropout, and records and checks the graphs.
Each time is the best of three, on one core.
"""

import copy
import math
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from sweep.model.spec import Spec
from sweep.model.task import Regression
from sweep.train.dataset import Dataset
from sweep.train.plan import TrialPlan
from sweep.train.trial import run_trial

N_INPUTS = 20
CASES = [  # rows, folds, width, blocks, batch, epochs
    (1_000, 5, 32, 2, 64, 20),
    (5_000, 5, 128, 2, 128, 5),
    (20_000, 1, 64, 2, 256, 10),
    (20_000, 1, 256, 3, 256, 3),
]
Build = Callable[[int, int], nn.Module]


class Block(nn.Sequential):
    def __init__(self, width: int) -> None:
        hidden = nn.BatchNorm1d(width), nn.Linear(width, width), nn.ReLU(), nn.Dropout(0.1)
        super().__init__(*hidden, nn.Linear(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def residual(width: int, n_blocks: int, n_inputs: int, n_outputs: int) -> nn.Module:
    blocks = (Block(width) for _ in range(n_blocks))
    return nn.Sequential(nn.Linear(n_inputs, width), *blocks, nn.Linear(width, n_outputs))


def table(n_rows: int, n_folds: int) -> Dataset:
    """Each fold validates on a fifth of the rows."""
    numbers = np.random.default_rng(0).standard_normal((n_rows, N_INPUTS), np.float32)
    fold = np.arange(n_rows) % 5
    fold[fold >= n_folds] = -2
    y, no_codes = numbers[:, 0] * numbers[:, 1], np.empty((n_rows, 0), np.int32)
    return Dataset(Regression(), numbers, no_codes, y, fold, np.empty(0, int), np.arange(n_rows))


def script(data: Dataset, spec: Spec, build: Build) -> None:
    all_x, all_y = torch.from_numpy(data.numbers), torch.from_numpy(data.y)[:, None]
    for train_rows, val_rows in zip(data.train_rows, data.val_rows, strict=True):
        x, y, val_x, val_y = all_x[train_rows], all_y[train_rows], all_x[val_rows], all_y[val_rows]
        network, best_loss = build(N_INPUTS, 1), math.inf
        optimizer = torch.optim.AdamW(network.parameters(), spec.lr, fused=True)
        for _ in range(spec.epochs):
            network.train()
            train_loss = 0.0
            for rows in torch.randperm(len(x)).split(spec.batch_rows(len(x))):
                loss = nn.functional.mse_loss(network(x[rows]), y[rows])
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                train_loss += loss.item() * len(rows)
            with torch.no_grad():
                val_loss = nn.functional.mse_loss(network.eval()(val_x), val_y).item()
            if val_loss < best_loss:
                best_loss, best_weights = val_loss, copy.deepcopy(network.state_dict())
        network.load_state_dict(best_weights)
        with torch.no_grad():
            network(val_x)  # for its scores


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def main() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    print("| Rows | Folds | Width | Blocks | Batch | Epochs | Script | Trial | Trial over script |")
    print("|---|---|---|---|---|---|---|---|---|")
    for case in CASES:
        n_rows, n_folds, width, n_blocks, batch, epochs = case
        data, build = table(n_rows, n_folds), partial(residual, width, n_blocks)
        spec = Spec(model="residual", optimizer="adamw", epochs=epochs, batch_size=batch)
        both = (
            partial(script, data, spec, build),
            partial(run_trial, data, TrialPlan(spec, build=build)),
        )
        theirs, ours = np.min([[seconds(work) for work in both] for _ in range(3)], axis=0)
        cells = " | ".join(f"{number:,}" for number in case)
        print(f"| {cells} | {theirs:.2f} | {ours:.2f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
