"""What crosses between the coordinator and a worker."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sweep.model.decision import MOST_PROBABLE, Decision
from sweep.model.spec import Spec
from sweep.train.cuts import Cut

if TYPE_CHECKING:
    from torch import nn

State = Literal["complete", "pruned", "diverged", "failed"]
RUNGS = (0.2, 0.35, 0.5, 0.75)  # the shares of a trial's epochs at which it may be pruned


@dataclass
class Pace:
    """Where the clock or a stop had a say in a training, so that a rerun can do the same."""

    catch_ups: dict[int, float] = field(default_factory=dict)  # the stride from each such step
    last_step: int | None = None  # at which it was stopped


@dataclass(frozen=True)
class TrialPlan:
    spec: Spec
    seed: int = 0
    metric: str = "rmse"
    seconds: float = math.inf  # the schedule speeds up if it would not end within this time
    thresholds: tuple[float, ...] = ()  # pruned if its best loss at a rung is above that rung's
    device: str = "cpu"
    cut: Cut | None = None  # how a classifier's decision is chosen
    # Makes one of the user's own networks, from the numbers of inputs and outputs.
    build: "Callable[[int, int], nn.Module] | None" = None
    max_weights: int | None = None  # a larger trial is pruned before it trains
    pace: Pace | None = None  # of an earlier training, to follow in place of the clock


@dataclass
class History:
    """How training went. The losses are the sweep's common measure, as means over the folds."""

    state: State = "complete"
    train_loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    rung_loss: list[float] = field(default_factory=list)  # the best so far, at each rung passed
    best_epoch: int = 0  # counted from 1
    best_loss: float = math.inf
    epochs_done: float = 0.0  # with the share of a last epoch that the clock cut short
    note: str = ""  # why it ended early
    traceback: str = ""  # of the error that made it fail
    pace: Pace = field(default_factory=Pace)


@dataclass(frozen=True)
class TrialResult:
    history: History
    seconds: float = 0.0
    train: dict[str, float] = field(default_factory=dict)
    val: dict[str, float] = field(default_factory=dict)
    decision: Decision = MOST_PROBABLE  # by which those scores were taken
    predictions: dict[str, np.ndarray] = field(default_factory=dict)  # train, val and test
    tensors: dict[str, np.ndarray] = field(default_factory=dict)  # as a model stores them
    graphs: list[dict[str, Any]] = field(default_factory=list)  # of a user's own network
    n_inputs: int = 0
    n_weights: int = 0  # of all folds
    broke_worker: bool = False  # its process can train no more, and must be replaced
