"""One trial, from a task to its result: train, then score through the module that will serve."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from sweep.model.network import Network
from sweep.train.dataset import Dataset
from sweep.train.loop import Training
from sweep.train.metrics import scores
from sweep.train.task import Result, Task


def predict(network: Network, data: Dataset, rows: np.ndarray, fold: int | None) -> np.ndarray:
    parts = [np.empty((0, data.n_outputs), np.float32)]
    for start in range(0, len(rows), network.rows_per_pass):
        own = rows[start : start + network.rows_per_pass]
        numbers, codes = torch.from_numpy(data.numbers[own]), torch.from_numpy(data.codes[own])
        parts.append(network(numbers, codes, fold).numpy())
    return np.concatenate(parts)


@torch.inference_mode()
def run_trial(data: Dataset, task: Task, stop: Callable[[], bool] = bool) -> Result:
    """Once `stop` says so, training ends and the best epoch so far is the result."""
    started = time.monotonic()
    training = Training(data, task)
    history = training.run(0.95 * task.seconds - (time.monotonic() - started), stop)
    weights = training.weights
    n_weights = sum(tensor.numel() for tensor in weights.own(weights.flat).values())
    result = Result(history, n_inputs=weights.shapes["weight_0"][1], n_weights=n_weights)
    if history.state != "diverged":
        # Scored where it will be served: a GPU may round to TF32, and `promote` checks the scores.
        network = training.network().cpu()
        del training, weights
        result = _scored(result, network, data)
    return replace(result, seconds=time.monotonic() - started)


def _scored(result: Result, network: Network, data: Dataset) -> Result:
    predictions = {
        part: np.concatenate([predict(network, data, own, k) for k, own in enumerate(rows)])
        for part, rows in (("train", data.probe_rows), ("val", data.val_rows))
    }
    if not all(np.isfinite(predicted).all() for predicted in predictions.values()):
        history = replace(result.history, state="diverged", note="its predictions overflow")
        return replace(result, history=history)
    train = scores(data.probe_y, predictions["train"], data.scale)
    result = replace(result, train=train, val=scores(data.val_y, predictions["val"], data.scale))
    if result.history.state == "pruned":
        return result
    # Kept unscored until the winner has been chosen.
    predictions["test"] = predict(network, data, data.test_rows, None)
    tensors = {name: t.numpy().copy() for name, t in network.state_dict().items()}
    return replace(result, predictions=predictions, tensors=tensors)
