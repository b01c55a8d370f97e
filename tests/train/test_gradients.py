"""The explicit backward is held to autograd on the plain module."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from sweep.model.network import ACTIVATIONS, Layers
from sweep.model.spec import KEYS, Spec
from sweep.train.explicit_layers import ExplicitDropout
from sweep.train.plan import TrialPlan
from sweep.train.trial import Trial

LOSSES = {
    "mse": functional.mse_loss,
    "mae": functional.l1_loss,
    "huber": functional.huber_loss,
    "cross_entropy": functional.cross_entropy,
}


def our_and_autograd(data, spec):
    """The explicit gradients beside those of torch's own losses, one fold at a time."""
    trial = Trial(data, TrialPlan(spec))
    batch, step = next(trial.batches.chunks()).batches[0], trial.step
    with torch.no_grad():
        step.forward(batch)
        step.backward(batch)
    module = Layers(spec, {name: t.clone() for name, t in step.kept_tensors().items()})
    for fold, rows in enumerate(data.train_rows):  # of unequal sizes, so some are padded
        numbers, codes, y = (torch.from_numpy(a[rows]) for a in (data.numbers, data.codes, data.y))
        outputs = module(
            trial.features(numbers, codes),
            trial.features.embedding_rows(codes),
            slice(fold, fold + 1),
        )[0]
        LOSSES[spec.loss](outputs.squeeze(1), y).backward()
    ours = step.without_spare_units(step.weights.grad)
    return [(ours[name], p.grad) for name, p in module.named_parameters() if p.numel()]


def test_every_word_of_the_space_is_tested():
    assert set(KEYS["activation"].words) == set(ACTIVATIONS)
    assert set(KEYS["loss"].words) < set(LOSSES)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradients_match_autograd(make_data, activation, loss):
    data = make_data(rows=104, classes=4 if loss == "cross_entropy" else 1)
    spec = Spec((35, 5), activation=activation, loss=loss, embedding="piecewise", one_hot_max=8)
    pairs = our_and_autograd(data, spec)
    assert len(pairs) == 7  # three layers and the category table
    for ours, theirs in pairs:
        assert theirs.abs().max() > 0
        torch.testing.assert_close(ours, theirs, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("embedding", KEYS["embedding"].words)
def test_a_linear_model_matches_autograd(make_data, embedding):
    spec = Spec(embedding=embedding, scaling="robust", one_hot_max=8)
    for ours, theirs in our_and_autograd(make_data(), spec):
        torch.testing.assert_close(ours, theirs, atol=1e-6, rtol=1e-4)


def test_bfloat16_gradients_are_close(make_data):
    spec = Spec((16, 16), activation="silu", precision="bfloat16", one_hot_max=8)
    for ours, theirs in our_and_autograd(make_data(), spec):
        assert 0 < (ours - theirs).norm() < 0.05 * theirs.norm()


def test_dropout_drops_its_share_and_passes_gradient_to_the_rest():
    layer = ExplicitDropout(torch.ones(2, 64, 64), 0.25, np.random.default_rng(0))
    layer.forward()
    first = layer.out.clone()
    assert (first == 0).float().mean() == pytest.approx(0.25, abs=0.02)
    assert first.mean() == pytest.approx(1, abs=0.03)
    assert torch.equal(layer.backward(torch.ones_like(first)), first)
    layer.forward()
    assert not torch.equal(layer.out, first)
