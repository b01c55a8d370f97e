"""Fits a linear model to a user's own loss, so that the baselines aim at what the networks do."""

from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize

from sweep.model.metrics import Truth
from sweep.model.task import Regression, Task
from sweep.surroundings import single_threaded
from sweep.train.own_loss import OwnLoss, centred

MOST_STEPS = 100  # of L-BFGS, as for the logistic regression


def fit_to_own_loss(
    task: Task,
    x: Any,
    truth: Truth,
    weight: np.ndarray,
    bias: np.ndarray,
    of_logarithm: tuple[float, ...] = (),
) -> tuple[np.ndarray, np.ndarray]:
    """Betters the weight and the bias of a `Line`. `x` is (rows, inputs), and may be sparse.

    It starts from a usual fit, since at a constant many rows can lie on a kink of the loss.
    """
    loss = task.own_loss
    assert isinstance(loss, OwnLoss)
    start = np.vstack([weight, bias])
    penalty = 1 / len(truth.y)  # on the squared weights, as in ridge regression

    def predicted(outputs: torch.Tensor) -> torch.Tensor:
        if not isinstance(task, Regression):
            return centred(outputs.float())
        rescaling = torch.tensor((1, 0, *of_logarithm) if of_logarithm else ())
        return loss.held(task.link(outputs[:, 0], rescaling) * task.scale + task.mean)

    def value_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weight, bias = np.split(flat.reshape(start.shape), [-1])
        outputs = torch.tensor(x @ weight + bias, requires_grad=True)
        value = loss.mean(task, truth, predicted(outputs)) / loss.span
        slopes = torch.autograd.grad(value, outputs)[0].numpy()
        gradient = np.vstack([x.T @ slopes + 2 * penalty * weight, slopes.sum(0)])
        return value.item() + penalty * (weight**2).sum(), gradient.ravel()

    with single_threaded(), torch.enable_grad():
        options = {"maxiter": MOST_STEPS, "maxfun": 2 * MOST_STEPS}
        found = minimize(
            value_and_gradient, start.ravel(), method="L-BFGS-B", jac=True, options=options
        )
    best = found.x.reshape(start.shape)
    return best[:-1], best[-1]
