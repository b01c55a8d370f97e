"""What a user's own network must be, checked before any time is spent on training it."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from sweep.messages import InputError, quoted
from sweep.model.graph import Graph, outputs_of
from sweep.model.layers import EMBEDDING_SIZE
from sweep.model.spec import Spec
from sweep.train.dataset import Dataset
from sweep.train.graphs import graph_of
from sweep.train.inputs import count_inputs, embedded_levels

_MADE_UP_ROWS = 37  # an unlikely width, so that outputs with their axes swapped do not pass


def check_network(module: Any, n_inputs: int, n_outputs: int) -> None:
    """Raises an InputError unless it can be trained and stored. Its own errors pass through."""
    with seeded(0):
        checked_graph(module, n_inputs, n_outputs)


def checked_graph(module: Any, n_inputs: int, n_outputs: int) -> Graph:
    """Runs it forward and backward on made-up rows, so it is not one to train afterwards."""
    if not isinstance(module, nn.Module):
        raise InputError(
            f"The function that builds your network returned {_described(module)}. It must return "
            "a torch.nn.Module, as in `return nn.Linear(n_inputs, n_outputs)`."
        )
    _check_precision(module)
    x = torch.rand(_MADE_UP_ROWS, n_inputs)
    with torch.no_grad():
        _check_outputs(module.cpu().eval()(x.clone()), n_outputs)
    if not any(parameter.requires_grad for parameter in parameters_of(module).values()):
        raise InputError(
            "Your network has no parameters to train. Keep its layers in attributes, an "
            "nn.Sequential or an nn.ModuleList, not in a plain list, and leave some unfrozen."
        )
    with torch.enable_grad():
        _check_outputs(outputs := module.train()(x.clone()), n_outputs)
        if not outputs.requires_grad:
            raise InputError(
                "No gradient reaches your network's parameters from its outputs. Look for a "
                "`detach()`, a `no_grad()` or an `argmax()` on the way, and take it out."
            )
        outputs.sum().backward()
    return graph_of(module, x)[0]


def count_weights(data: Dataset, spec: Spec, module: nn.Module) -> int:
    """Of a trial that trains such a module for each fold, with the categories' embeddings."""
    if any(map(is_lazy, module.parameters())) or not parameters_of(module):
        with seeded(0):
            materialize(module, torch.rand(_MADE_UP_ROWS, count_inputs(data, spec)))
    n_own = sum(parameter.numel() for parameter in parameters_of(module).values())
    return data.n_folds * (n_own + EMBEDDING_SIZE * int(embedded_levels(data, spec).sum()))


@torch.no_grad()
def materialize(module: nn.Module, x: Tensor) -> None:
    """Lazy layers make their parameters when they first see some rows."""
    outputs_of(module.eval(), x)
    if any(map(is_lazy, module.parameters())):  # in a branch that only training takes
        outputs_of(module.train(), x)


def parameters_of(module: nn.Module) -> dict[str, nn.Parameter]:
    """Tied weights come once. A lazy layer that is never called has none."""
    return {name: each for name, each in module.named_parameters() if not is_lazy(each)}


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds each generator that a user's code may draw from, and afterwards puts them back."""
    of_python, of_numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            random.seed(seed)
            np.random.seed(seed % 2**32)
            torch.manual_seed(seed)
            yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)


def _check_precision(module: nn.Module) -> None:
    for name, parameter in module.named_parameters():
        if parameter.requires_grad and parameter.dtype != torch.float32:
            raise InputError(
                f"Your network's parameter {quoted(name)} is {parameter.dtype}, but networks "
                "train in torch.float32. Return `network.float()`."
            )


def _check_outputs(outputs: Any, n_outputs: int) -> None:
    wanted = (_MADE_UP_ROWS, n_outputs)
    shapes = [wanted, wanted[:1]] if n_outputs == 1 else [wanted]
    if not isinstance(outputs, Tensor) or outputs.shape not in shapes:
        raise InputError(
            f"For {_MADE_UP_ROWS} rows, your network returned {_described(outputs)}. It must "
            f"return one tensor of shape (rows, n_outputs), here {wanted}. End it with a layer "
            "such as nn.Linear(width, n_outputs)."
        )
    if outputs.dtype != torch.float32:
        raise InputError(
            f"Your network returned {outputs.dtype}, but must return torch.float32: amounts, or "
            "a logit for each class. Return `outputs.float()`."
        )


def _described(given: object) -> str:
    if isinstance(given, Tensor):
        return f"a tensor of shape {tuple(given.shape)}"
    if isinstance(given, type):
        return f"the class {given.__name__} itself"
    return "None" if given is None else f"an object of type {type(given).__name__}"
