"""The loop's other step, which trains our layers under autograd."""

from dataclasses import replace

import numpy as np
import pytest

from sweep.model.spec import Spec
from sweep.train import explicit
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
