"""A user's own network: how it trains, and the graph that stands for it afterwards."""

import copy
import json
import pickle
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from sweep.messages import InputError, SweepError
from sweep.model.graph import GraphRunner
from sweep.model.network import Blend
from sweep.model.operators import allowed_operator
from sweep.model.spec import Spec
from sweep.model.storage import Member, StoredModel
from sweep.train.dataset import TEST
from sweep.train.graphs import graph_of
from sweep.train.inputs import count_inputs
from sweep.train.loop import train
from sweep.train.own_network import check_network, count_weights, seeded
from sweep.train.plan import TrialPlan
from sweep.train.trial import Trial, run_trial
from tests.train.own_networks import Residual, Sequence, Stepped, Transformer, Untidy

SPEC = Spec(model="build", lr=0.02, epochs=5, batch_size=16, one_hot_max=8)


@pytest.fixture(autouse=True)
def _same_draws():
    """`run_trial` seeds itself, but some tests make a `Trial` or a module without it."""
    with seeded(0):
        yield


def plan_for(build, **changes):
    return TrialPlan(replace(SPEC, **changes), build=build)


def by_time(data):
    """The first fold trains on 3 rows, so most of its batches have one row or none."""
    fold = np.repeat([-2, 0, 1, TEST], [3, 40, 53, 7]).astype(np.int16)
    return replace(data, fold=fold, is_by_time=np.array(True), n_final_folds=np.array(1))


@pytest.mark.parametrize(
    ("build", "changes"),
    [
        (Residual, {}),
        (Residual, {"optimizer": "muon", "averaging": 0.5, "embedding": "periodic"}),
        (Transformer, {"optimizer": "rmsprop", "lr": 0.003, "epochs": 2}),
        (Sequence, {"optimizer": "sgd", "lr": 0.003, "epochs": 2}),
        (Untidy, {"optimizer": "adamw", "weight_decay": 0.1, "averaging": 0.3}),
    ],
)
def test_the_stored_graph_is_the_network_of_the_best_epoch(make_data, tmp_path, build, changes):
    data, plan = make_data(), plan_for(build, **changes)
    result = run_trial(data, plan)
    assert result.history.best_loss < result.history.val_loss[0]
    # The first was taken through the graph, and the second through the user's module.
    error = np.square(result.predictions["val"][:, 0] - data.truth_of["val"].y).mean()
    assert error == pytest.approx(result.history.best_loss, rel=1e-4)
    assert result.n_inputs == count_inputs(data, plan.spec)
    assert result.n_weights == count_weights(data, plan.spec, build(result.n_inputs, 1))

    StoredModel({}, [Member("trial", 1.0, plan.spec, result.tensors, result.graphs)]).save(tmp_path)
    model = pickle.loads(pickle.dumps(Blend(StoredModel.load(tmp_path), data.task)))
    for n_rows in (0, 1, 2, 7):
        predicted = model.predict(*data.encoded(data.test_rows[:n_rows]))
        np.testing.assert_allclose(predicted, result.predictions["test"][:n_rows], atol=1e-5)


def test_a_trial_repeats_to_the_digit_and_leaves_the_generators_alone(make_data):
    data, plan = make_data(), plan_for(Untidy, epochs=2)
    before = random.getstate(), torch.get_rng_state().tolist()
    first = run_trial(data, plan)
    assert (random.getstate(), torch.get_rng_state().tolist()) == before
    random.random(), torch.rand(1)
    assert run_trial(data, plan).val == first.val != run_trial(data, replace(plan, seed=1)).val


def test_each_fold_trains_as_torch_would_train_it_on_its_own_rows(make_data):
    def build(n_inputs, n_outputs):
        hidden = nn.Linear(n_inputs, 8, bias=False), nn.BatchNorm1d(8), nn.Tanh()
        return nn.Sequential(*hidden, nn.Linear(8, n_outputs))

    data = by_time(make_data())
    plan = plan_for(build, optimizer="adamw", weight_decay=0.5, batch_size="full", one_hot_max=99)
    trial = Trial(data, plan)
    twins = copy.deepcopy(trial.step.modules)
    assert not torch.equal(twins[0][0].weight, twins[1][0].weight)
    train(trial.step, trial.batches, trial.validation, plan)
    x = trial.features(torch.from_numpy(data.numbers), torch.from_numpy(data.codes))
    for twin, module, rows in zip(twins, trial.step.modules, data.train_rows, strict=True):
        optimizer = torch.optim.AdamW(twin.parameters(), SPEC.lr, weight_decay=0.5)
        for _ in range(SPEC.epochs):
            optimizer.zero_grad()
            functional.mse_loss(twin(x[rows])[:, 0], torch.from_numpy(data.y[rows])).backward()
            optimizer.step()
        torch.testing.assert_close(module.state_dict(), twin.state_dict(), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("batch_size", [1, 16])
def test_batch_norm_trains_on_batches_of_one_row_or_none(make_data, batch_size):
    plan = plan_for(Residual, batch_size=batch_size, epochs=1, lr=0.003)
    assert run_trial(by_time(make_data()), plan).history.state == "complete"


def test_a_table_with_no_test_rows(make_data):
    data = make_data()
    data = replace(data, fold=np.maximum(data.fold, 0))
    assert run_trial(data, plan_for(Residual, epochs=1)).predictions["test"].shape == (0, 1)


def test_frozen_parameters_stay_and_buffers_are_those_of_the_best_epoch(make_data):
    data, plan = make_data(), plan_for(Untidy, weight_decay=0.1, epochs=2)
    trial = Trial(data, plan)
    history = train(trial.step, trial.batches, trial.validation, plan)
    trial.step.forward(trial.batches.example)  # a step after the best epoch, which it counts
    assert (trial.kept_tensors()["fold_0.frozen"] == 0.5).all()
    module = trial.step.modules[0]
    n_before_training = 1  # its lazy layer that is never called was looked for in a training pass
    assert module.n_steps == n_before_training + history.best_epoch * trial.batches.n_steps


def test_temperature_divides_a_classifiers_outputs(make_data):
    data = make_data(classes=3, folds=2)
    data = replace(data, n_final_folds=np.array(1))  # one network serves, so it gets all of it
    result = run_trial(data, plan_for(Residual, calibration="temperature", epochs=1, lr=0.2))
    assert result.tensors["temperature"] != 1
    assert result.val["log_loss"] == pytest.approx(result.history.best_loss, rel=1e-4)


def test_muon_takes_the_hidden_matrices(make_data):
    trial = Trial(make_data(classes=3), plan_for(Residual, optimizer="muon"))
    assert trial.step.weights.hidden == ["first.weight", "block.3.weight"]


def test_folds_share_no_layers_and_have_the_same_ones(make_data):
    data = make_data()
    shared = nn.Linear(count_inputs(data, SPEC), 1)
    with pytest.raises(InputError, match="the same layers twice"):
        run_trial(data, plan_for(lambda *sizes: nn.Sequential(shared)))
    with pytest.raises(InputError, match="other layers"):
        run_trial(data, plan_for(lambda *sizes: Residual(*sizes, random.randint(2, 99))))


def test_what_shows_only_after_training_fails_the_trial_too(make_data):
    def step(y, module):
        if module.training:
            module.count += 1
        return y - (module.count > 3) * y.mean()

    with pytest.raises(InputError, match="other rows"):
        run_trial(make_data(), plan_for(lambda *sizes: Stepped(step, *sizes)))


def masked(y, _):
    y = y.clone()
    y[y > 0] = y[y > 0] * 2
    return y


def filled_then_read(y, _):
    copied = torch.zeros(len(y), 2)
    copied[:, :1] = y
    return y * copied.sum().item()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            lambda y, _: y if y.abs().max() < 99 else -y,
            r"test_own_network.py, line \d+.*torch.where",
        ),
        (lambda y, _: y + 0 * max(y.flatten().tolist()), "torch.where"),
        (lambda y, _: y + torch.from_numpy(y.detach().numpy() * 0), "torch.where"),
        (lambda y, _: y + 0 * torch.tensor([y[0, 0].detach()]), "torch.where"),
        (filled_then_read, "torch.where"),
        (masked, r"x\[mask\].*torch.where"),
        (lambda y, _: y - y.mean(), "other rows"),
        (lambda y, _: y.cumsum(0), "other rows"),
        (lambda y, _: y / len(y), "other rows"),
        (lambda y, _: functional.dropout(y), "random numbers"),
        (lambda y, _: y + 0 * torch.randn_like(y), "random numbers"),
        (lambda y, _: y * random.random(), "random numbers"),
        (lambda y, _: torch.stack([row * 2 for row in y]), "number of rows"),
        (lambda y, _: torch.cat([part * 2 for part in y.split(128)]), "number of rows"),
        (lambda y, module: y + 0 * module.count.add_(1), "changes its own tensors"),
        (lambda y, _: y.as_strided(y.shape, y.stride()), "aten.as_strided"),
        (lambda y, _: (y, y), "type tuple"),
        (lambda y, _: y.T, r"shape \(1, 37\).*\(rows, n_outputs\)"),
        (lambda y, _: y.double(), "float64"),
        (lambda y, _: y.detach(), "No gradient"),
    ],
)
def test_a_network_that_cannot_be_used_is_refused_with_the_fix(step, message):
    with pytest.raises(InputError, match=message):
        check_network(Stepped(step), 3, 1)


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (None, "returned None"),
        (nn.Linear, "the class Linear itself"),
        (nn.AdaptiveAvgPool1d(1), "no parameters"),
        (nn.Linear(3, 1).requires_grad_(False), "no parameters"),
        (nn.Linear(3, 1).double(), r"network.float\(\)"),
    ],
)
def test_what_is_no_network_is_refused(module, message):
    with pytest.raises(InputError, match=message):
        check_network(module, 3, 1)


def test_a_graph_is_strict_json_and_holds_for_any_number_of_rows():
    def step(y, module):
        y = y.masked_fill(y > 9, -torch.inf).view(len(y) * 2, 1).to(torch.float64)
        return torch.where(y > 0, y, y * float(module.count + 2)).float().view(-1, 2)

    module, x = Stepped(step, 3, 2), torch.randn(3000, 3)
    graph, tensors = graph_of(module, x)
    runner = GraphRunner(json.loads(json.dumps(graph, allow_nan=False)), tensors)
    for n_rows in (1, 5, 3000):
        torch.testing.assert_close(runner(x[:n_rows]), module(x[:n_rows]))


@pytest.mark.parametrize(
    "name",
    [
        "from_file.default",
        "save.default",
        "_print.default",
        "rand.default",
        "set_.default",
        "add.x",
    ],
)
def test_a_stored_graph_may_call_only_harmless_operators(name):
    graph = {"calls": [{"operator": name, "args": [], "results": [1]}], "output": {"value": 1}}
    with pytest.raises(SweepError, match="does not allow"):
        GraphRunner(graph, {})
    assert allowed_operator("add_.Tensor") is torch.ops.aten.add_.Tensor
