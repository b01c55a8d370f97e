import numpy as np
import pytest
import torch

from sweep.model.layers import layers_of, linears, shapes_of
from sweep.model.spec import Spec
from sweep.train.optimizers import MUON_MOMENTUM, optimizer_for
from sweep.train.schedule import lr_factor
from sweep.train.step import Weights

TORCH = {
    "adam": lambda p, s: torch.optim.Adam(p, s.lr, (0.9, s.beta2), weight_decay=s.weight_decay),
    "adamw": lambda p, s: torch.optim.AdamW(p, s.lr, (0.9, s.beta2), weight_decay=s.weight_decay),
    "sgd": lambda p, s: torch.optim.SGD(p, s.lr, s.momentum, weight_decay=s.weight_decay),
    "rmsprop": lambda p, s: torch.optim.RMSprop(
        p, s.lr, momentum=s.momentum, weight_decay=s.weight_decay
    ),
}


def new_weights(spec):
    layers = layers_of(spec, 12, 1)
    weights = Weights(shapes_of(layers, 2, 0), "cpu", [layer.weight for layer in linears(layers)])
    torch.manual_seed(0)
    weights.flat.uniform_(-0.3, 0.3)
    return weights


@pytest.mark.parametrize("extras", [{}, {"weight_decay": 0.1, "momentum": 0.9, "beta2": 0.95}])
@pytest.mark.parametrize("name", TORCH)
def test_steps_match_torch_optim(name, extras):
    spec = Spec((6,), name, 0.01, **extras)
    weights = new_weights(spec)
    twin = weights.flat.clone().requires_grad_()
    ours, theirs = optimizer_for(spec, weights), TORCH[name]([twin], spec)
    for _ in range(30):
        twin.grad = weights.grad.normal_().clone()
        ours.step(spec.lr)
        theirs.step()
    torch.testing.assert_close(weights.flat, twin.detach())


def test_muon_matches_torch_optim_on_hidden_layers_and_adamw_on_the_rest():
    spec = Spec((6, 10), "muon", 0.01, weight_decay=0.1)
    weights = new_weights(spec)
    values, grads = weights.views(weights.flat), weights.views(weights.grad)
    twins = {name: values[name][1].clone().requires_grad_() for name in values if name != "table"}
    start = {name: twin.detach().clone() for name, twin in twins.items()}
    hidden = ("weight_0", "weight_1")
    theirs = [
        torch.optim.Muon(
            [twins[name] for name in hidden],
            spec.lr,
            spec.weight_decay,
            MUON_MOMENTUM,
            adjust_lr_fn="match_rms_adamw",
        ),
        TORCH["adamw"]([twin for name, twin in twins.items() if name not in hidden], spec),
    ]
    ours = optimizer_for(spec, weights)
    for _ in range(10):
        weights.grad.normal_()
        for name, twin in twins.items():
            twin.grad = grads[name][1].clone()
        ours.step(spec.lr)
        for optimizer in theirs:
            optimizer.step()
    for name, twin in twins.items():  # torch orthogonalises in bfloat16
        assert (values[name][1] - twin).norm() < 0.03 * (twin - start[name]).norm()


@pytest.mark.parametrize("schedule", ["linear", "cosine"])
def test_a_schedule_warms_up_and_then_decays_to_zero(schedule):
    factors = np.array([lr_factor(schedule, step / 100) for step in range(101)])
    assert factors.argmax() == 5
    assert factors[[0, 5, 100]] == pytest.approx([0, 1, 0])
    assert (np.diff(factors[5:]) < 0).all()
