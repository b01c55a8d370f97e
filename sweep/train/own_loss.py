"""A user's own `loss(predicted, actual)`, as a score and as something to differentiate.

For amounts, both are (rows,) in the target's own units. For classes, they are logits
(rows, classes) and the classes' places.
"""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from sweep.model.decision import MOST_PROBABLE, Decision
from sweep.model.metrics import Truth, own_name
from sweep.model.task import Regression, Task, best_amount
from sweep.surroundings import single_threaded
from sweep.train.dataset import Dataset, sample_rows
from sweep.train.own_metric import hushed, loaded
from sweep.train.user_code import UserCode

LossFunction = Callable[[Tensor, Tensor], Tensor]
# It gives a value for each of the `rows`, or the `mean` or the sum of such values. Or else its
# rows depend on each other, as under a root or in a ranking, so it must see one `batch` at a time.
Form = Literal["rows", "mean", "batch"]
MOST_TOGETHER = 4096  # rows in such a batch, since it may compare each with every other
TRIED_ROWS = 64
# How far the right class's logit may lead in a perfect answer. Smoothed labels want little.
_MARGINS = (1, 2, 3, 4, 6, 8, 16)


@dataclass(frozen=True)
class OwnLoss:
    name: str
    code: UserCode
    form: Form = "batch"
    least: float | None = None  # that it is given, if it is undefined for amounts of 0 or less
    span: float = 1.0  # a constant's loss, less that of right answers
    # The target of all rows, as it is given that. A trial's own has been through its scaling.
    actual: np.ndarray = field(default_factory=lambda: np.zeros(0), compare=False, repr=False)
    standardised: np.ndarray | None = field(default=None, compare=False, repr=False)  # for trends
    sign: int = 1

    @classmethod
    @single_threaded()
    def fitted(cls, code: UserCode, data: Dataset) -> "OwnLoss":
        """Tries the function out, on rows outside the test."""
        task, truth = data.task, data.truth(sample_rows(data.seen_rows, 10_000))
        loss = cls(own_name(code.given, "loss"), code, actual=_actual(task, data.y))
        if data.is_by_time and data.slopes.any():
            loss = replace(loss, standardised=data.y)
        with hushed():
            if isinstance(task, Regression) and not loss._takes_any_amount(task, truth):
                loss = replace(loss, least=task.least_positive)
            loss = replace(loss, form=loss._form(*loss.example(task, truth)))
        of_constant = partial(loss.score, task, truth, decision=MOST_PROBABLE)
        if isinstance(task, Regression):
            constant = best_amount(truth, of_constant)
        else:
            constant = task.best_constant(truth, "log_loss")
        span = of_constant(np.tile(constant, (len(truth.y), 1))) - loss.perfect(task, truth)
        return replace(loss, span=span)

    def example(self, task: Task, truth: Truth) -> tuple[Tensor, Tensor]:
        """Poor predictions, beside amounts from the least to the greatest, or every class."""
        rng = np.random.default_rng(0)
        if isinstance(task, Regression):
            y = np.quantile(truth.y, np.linspace(0, 1, TRIED_ROWS), method="nearest")
            guesses = 0.9 * rng.permutation(y) + 0.1 * y.mean()
            return self._predicted(task, guesses[:, None]), torch.from_numpy(task.amounts(y))
        places = torch.arange(max(TRIED_ROWS, task.n_outputs)) % task.n_outputs
        return self._predicted(task, rng.dirichlet([1] * task.n_outputs, len(places))), places

    def _takes_any_amount(self, task: Regression, truth: Truth) -> bool:
        if task.floor is None:  # the target has negative amounts, so it has to
            return True
        _, actual = self.example(task, truth)
        with suppress(Exception):
            guesses = (torch.full_like(actual, amount) for amount in (0, -2 - task.scale))
            return all(loaded(self.code)(each, actual.clone()).isfinite().all() for each in guesses)
        return False

    def _form(self, predicted: Tensor, actual: Tensor) -> Form:
        function = loaded(self.code)
        whole = function(predicted.clone(), actual.clone())
        if not isinstance(whole, Tensor) or whole.numel() not in (1, len(actual)):
            found = tuple(whole.shape) if isinstance(whole, Tensor) else type(whole).__name__
            raise TypeError(
                f"{self.name} must return a tensor with a value for each row, or their mean. For "
                f"{len(actual)} rows it returned {found}."
            )
        agrees = partial(torch.allclose, rtol=1e-5, atol=0)
        # torch warns where it would have to call the function once for each row.
        with suppress(Exception), warnings.catch_warnings(action="error"):
            if whole.numel() > 1:
                parts = [function(predicted[part], actual[part]) for part in np.s_[:20, 20:]]
                return "rows" if agrees(torch.cat(parts), whole) else "batch"
            rows = replace(self, form="mean").of_rows(function, predicted, actual)
            return "mean" if agrees(rows.mean(), whole) or agrees(rows.sum(), whole) else "batch"
        return "batch"

    def of_rows(self, function: LossFunction, predicted: Tensor, actual: Tensor) -> Tensor:
        """(rows,). Where the function gives one value for a whole batch, each row has that."""
        if self.form == "mean":  # as many batches of one row, in a single call
            return torch.vmap(function)(predicted[:, None], actual[:, None]).flatten()
        return function(predicted, actual).flatten().expand(len(actual))

    def total(
        self, function: LossFunction, predicted: Tensor, actual: Tensor, shares: Tensor
    ) -> Tensor:
        """The sum of each row's loss times its share."""
        if self.form != "batch" or len(actual) <= MOST_TOGETHER:
            return (self.of_rows(function, predicted, actual) * shares).sum()
        n = math.ceil(len(actual) / MOST_TOGETHER)
        parts = [
            self.total(function, predicted[i::n], actual[i::n], shares[i::n]) for i in range(n)
        ]
        return torch.stack(parts).sum()

    def mean(self, task: Task, truth: Truth, predicted: Tensor) -> Tensor:
        """Over rows with their weights. `predicted` is as the function takes it."""
        weights = np.ones(len(truth.y)) if truth.weights is None else truth.weights.astype(float)
        actual, shares = torch.from_numpy(_actual(task, truth.y)), weights / weights.sum()
        with hushed():
            return self.total(loaded(self.code), predicted, actual, torch.from_numpy(shares))

    @torch.no_grad()
    def score(self, task: Task, truth: Truth, predicted: np.ndarray, decision: Decision) -> float:
        return float(self.mean(task, truth, self._predicted(task, predicted)))

    @torch.no_grad()
    def perfect(self, task: Task, truth: Truth) -> float:
        """The loss of right answers. For a likelihood that is not 0, and depends on the rows."""
        actual = torch.from_numpy(_actual(task, truth.y))
        if isinstance(task, Regression):
            return float(self.mean(task, truth, self.held(actual)))
        right = centred(torch.nn.functional.one_hot(actual, task.n_outputs).float())
        return min(float(self.mean(task, truth, margin * right)) for margin in _MARGINS)

    def held(self, amounts: Tensor) -> Tensor:
        return amounts if self.least is None else amounts.clamp_min(self.least)

    def _predicted(self, task: Task, predicted: np.ndarray) -> Tensor:
        """From a model's predicted values."""
        if isinstance(task, Regression):
            return self.held(torch.from_numpy(task.answers(predicted)[0]))
        return centred(torch.tensor(predicted, dtype=torch.float32).clamp_min(1e-37).log())


def centred(logits: Tensor) -> Tensor:
    """Probabilities tell logits only up to a shift, and scores must see what training did."""
    return logits - logits.mean(-1, keepdim=True)


def _actual(task: Task, y: np.ndarray) -> np.ndarray:
    return task.amounts(y) if isinstance(task, Regression) else y.astype(np.int64)
