"""Three cases from a first PyTorch tutorial."""

from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from sweep.model.layers import layers_of
from sweep.model.spec import Spec
from sweep.tracking.folder import SweepFolder
from sweep.train.batches import Batch
from sweep.train.explicit import ExplicitStep
from sweep.train.optimizers import optimizer_for
from sweep.train.plan import TrialPlan
from sweep.train.step import initial_tensors
from sweep.train.trial import Trial, run_trial

torch.set_num_threads(1)


def twin_of(named, sizes):
    """An nn.Sequential that starts from the same weights."""
    layers = []
    for i, (a, b) in enumerate(pairwise(sizes)):
        linear = nn.Linear(a, b)
        linear.weight.data.copy_(named[f"weight_{i}"][0].T)
        linear.bias.data.copy_(named[f"bias_{i}"][0, 0])
        layers += [linear, nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def test_house_prices(cli, houses, tmp_path):
    shown = cli("run", houses, "--target", "price", "--space", "tutorial", "--trials", 2).stdout
    assert all(word in shown for word in ("train", "val", "linear", "16-8-4"))
    folder = SweepFolder.find(tmp_path / "mlruns", "houses-price-1")
    data, specs = folder.dataset(), [Spec.from_dict(t.params) for t in folder.trials()]
    assert specs == [Spec(widths, "adam", 0.001, 1000, "full") for widths in [(), (16, 8, 4)]]

    raw = pd.read_csv(houses).to_numpy(float)
    table = (raw - raw[data.seen_rows].mean(0)) / raw[data.seen_rows].std(0)
    train, val = (torch.tensor(table[r[0]]).float() for r in (data.train_rows, data.val_rows))
    for spec in specs:
        twin = twin_of(Trial(data, TrialPlan(spec)).step.kept_tensors(), [8, *spec.widths, 1])
        optimizer, losses = torch.optim.Adam(twin.parameters(), 0.001), []
        for _ in range(1000):
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(twin(train[:, :8]), train[:, 8:])
            loss.backward()
            optimizer.step()
            errors = (twin(rows[:, :8]) - rows[:, 8:] for rows in (train, val))
            losses.append([error.square().mean().item() for error in errors])
        history = run_trial(data, TrialPlan(spec)).history
        ours = np.c_[history.train_loss, history.val_loss]
        np.testing.assert_allclose(ours[:100], losses[:100], rtol=1e-3)
        np.testing.assert_allclose(ours, losses, rtol=0.03)  # rounding flips a ReLU now and then

    converged = run_trial(data, TrialPlan(replace(specs[0], lr=0.02, epochs=1500))).history
    design = np.c_[train[:, :8].double(), np.ones(len(train))]
    residual = np.linalg.lstsq(design, train[:, 8].double().numpy())[1][0]
    assert converged.train_loss[-1] == pytest.approx(residual / len(train), rel=1e-3)


def test_a_2_3_1_network_learns_one_example_step_for_step():
    spec, x, y = Spec((3,), "sgd", 0.001), torch.tensor([[[2.0, 3.0]]]), torch.tensor([[[20.0]]])
    out = torch.empty_like(y)
    batch = Batch(x, x.mT, None, y, torch.ones_like(y), out, [1], torch.tensor([[0]]))
    layers = layers_of(spec, 2, 1)
    tensors = initial_tensors(layers, 1, 0, seed=1)
    step = ExplicitStep(spec, layers, tensors, SimpleNamespace(x=x, example=batch), None)
    twin = twin_of(tensors, [2, 3, 1])
    ours, theirs = optimizer_for(spec, step.weights), torch.optim.SGD(twin.parameters(), 0.001)
    for _ in range(1000):
        step.forward(batch)
        expected = twin(x)
        assert out.item() == pytest.approx(expected.item(), rel=1e-5)
        step.backward(batch)
        ours.step(spec.lr)
        theirs.zero_grad()
        nn.functional.mse_loss(expected, y).backward()
        theirs.step()
    assert out.item() == pytest.approx(20, abs=1e-3)


@pytest.mark.parametrize("budget", [("--trials", 3), ()], ids=["three trials", "default"])
@pytest.mark.slow
def test_four_people(cli, tmp_path, budget):
    rows = ["Name,Weight,Height,Gender", "A,133,65,F", "B,160,72,M", "C,152,70,M", "D,120,60,F"]
    (tmp_path / "people.csv").write_text("\n".join(rows))
    said = cli("run", "people.csv", "--target", "Gender", *budget).stderr
    assert 'Ignored "Name"' in said
    assert "4 rows leave none for a test score" in said
    cli("promote", "people-Gender-1")
    cli("predict", "people-Gender", "people.csv", "-o", "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["prediction"].tolist() == ["F", "M", "M", "F"]
