"""The loop's other step, which trains any module."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import Tensor, nn

from sweep.model.spec import Spec
from sweep.train import explicit
from sweep.train.loop import train
from sweep.train.losses import batch_loss
from sweep.train.plan import TrialPlan
from sweep.train.step import AutogradStep
from sweep.train.trial import Trial, run_trial

SPEC = Spec((35, 8), "adamw", 0.01, 4, 16, "gelu", embedding="piecewise", one_hot_max=8)


@pytest.mark.parametrize(
    ("classes", "changes"),
    [
        (1, {}),
        (1, {"loss": "huber", "target_scaling": "log", "averaging": 0.3}),
        (1, {"loss": "mae", "optimizer": "sgd", "sparsity": 0.1}),
        (3, {"optimizer": "muon", "calibration": "temperature"}),
    ],
)
def test_a_layer_with_no_explicit_backward_trains_alike(make_data, monkeypatch, classes, changes):
    data, plan = make_data(classes=classes), TrialPlan(replace(SPEC, **changes))
    fast = run_trial(data, plan)
    monkeypatch.delitem(explicit.ACTIVATION_LAYERS, "gelu")
    assert isinstance(Trial(data, plan).step, AutogradStep)
    plain = run_trial(data, plan)
    assert plain.history.val_loss == pytest.approx(fast.history.val_loss, rel=1e-3)
    np.testing.assert_allclose(plain.predictions["test"], fast.predictions["test"], atol=2e-3)


def test_a_module_that_is_not_ours_learns_and_keeps_its_best_epoch(make_data):
    data, plan = make_data(rows=400), TrialPlan(Spec(lr=0.01, epochs=30, batch_size=32))
    trial = Trial(data, plan)

    def build():
        hidden = nn.Linear(trial.n_inputs, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.1)
        return nn.Sequential(*hidden, nn.Linear(32, 1))

    torch.manual_seed(0)
    step = AutogradStep(
        OnePerFold(build() for _ in range(data.n_folds)),
        batch_loss(data.task, plan.spec, trial.rescaling),
    )
    history = train(step, trial.batches, trial.validation, plan)
    assert history.best_loss < 0.7 * history.val_loss[0]

    kept = OnePerFold(build() for _ in range(data.n_folds)).eval()
    kept.load_state_dict(step.kept_tensors())
    x = trial.features(torch.from_numpy(data.numbers), torch.from_numpy(data.codes))
    predicted = torch.cat(
        [module(x[rows]) for module, rows in zip(kept, data.val_rows, strict=True)]
    )
    error = np.square(predicted.detach().numpy()[:, 0] - data.truth_of["val"].y).mean()
    assert error == pytest.approx(history.best_loss, rel=1e-4)


class OnePerFold(nn.ModuleList):
    """Lets ordinary modules, from (batch, inputs) to (batch, outputs), train as a trial's folds."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([module(rows) for module, rows in zip(self, x, strict=True)])
