"""Microseconds per training step on one core, beside the matmul floor and a plain PyTorch loop.

    python benchmarks/step.py

The floor is the step's multiplications at the speed of a large float32 matmul. Ours is a whole
epoch with its shuffling and gathering, divided by its steps. Each is the best of several tries.
"""

import math
import time
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from sweep.model.spec import Spec
from sweep.model.task import Regression
from sweep.train.dataset import ALWAYS_TRAIN, Dataset
from sweep.train.optimizers import optimizer_for
from sweep.train.plan import TrialPlan
from sweep.train.schedule import Schedule
from sweep.train.trial import Trial

CASES = [  # layer sizes, batch
    ((8, 32, 32, 1), 64),
    ((8, 64, 64, 1), 256),
    ((20, 128, 128, 128, 1), 256),
    ((50, 256, 256, 256, 1), 256),
    ((100, 512, 512, 512, 1), 512),
]
STEPS = 20


def best_seconds(work: Callable[[], object], tries: int = 7) -> float:
    def once() -> float:
        started = time.process_time()
        work()
        return time.process_time() - started

    return min(once() for _ in range(tries))


@torch.inference_mode()
def our_step(sizes: tuple[int, ...], batch: int, folds: int) -> float:
    """Seconds per fold."""
    rng, fold = np.random.default_rng(0), np.full(STEPS * batch + 1, ALWAYS_TRAIN)
    fold[:folds] = np.arange(folds)  # each fold validates on one row
    numbers = rng.standard_normal((len(fold), sizes[0]), np.float32)
    no_codes, y = np.empty((len(fold), 0), np.int32), numbers[:, 0].copy()
    data = Dataset(Regression(), numbers, no_codes, y, fold, np.empty(0, int), fold)
    spec = Spec(sizes[1:-1], epochs=100, batch_size=batch)
    trial = Trial(data, TrialPlan(spec))
    step, schedule = trial.step, Schedule(spec, trial.batches, math.inf)
    optimizer = optimizer_for(spec, step.weights)

    def epoch() -> None:
        for each, lr in schedule.epoch(bool):
            step.forward(each)
            step.backward(each)
            optimizer.step(lr)

    return best_seconds(epoch) / STEPS / folds


def plain_step(sizes: tuple[int, ...], batch: int) -> float:
    layers = [module for a, b in pairwise(sizes) for module in (nn.Linear(a, b), nn.ReLU())]
    network, x = nn.Sequential(*layers[:-1]), torch.randn(batch, sizes[0])
    optimizer = torch.optim.Adam(network.parameters())

    def epoch() -> None:
        for _ in range(STEPS):
            optimizer.zero_grad()
            nn.functional.mse_loss(network(x), x[:, :1]).backward()
            optimizer.step()

    return best_seconds(epoch) / STEPS


def main() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    a, b, out = torch.randn(3, 1024, 1024)
    rate = 2 * 1024**3 / best_seconds(lambda: torch.mm(a, b, out=out), 20)
    print(f"{rate / 1e9:.0f} GFLOP/s\n")
    print("| Network, batch | Floor | Plain loop | Ours | Ours, per fold of 5 | Ours over floor |")
    print("|---|---|---|---|---|---|")
    for sizes, batch in CASES:
        products = [a * b for a, b in pairwise(sizes)]
        floor = batch * (6 * sum(products) - 2 * products[0]) / rate
        times = [floor, plain_step(sizes, batch), *(our_step(sizes, batch, n) for n in (1, 5))]
        cells = " | ".join(f"{seconds * 1e6:,.0f}" for seconds in times)
        print(f"| {'-'.join(map(str, sizes))}, {batch} | {cells} | {times[2] / floor:.2f} |")


if __name__ == "__main__":
    main()
