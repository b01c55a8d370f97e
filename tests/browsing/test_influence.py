import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweep.model.metrics import Objective
from sweep.model.spec import KEYS, Spec
from sweep.reporting import influence
from sweep.search.domains import Range
from sweep.search.space_file import load_space
from sweep.tracking.records import TrialRecord, ranked

DOMAINS = {
    "lr": Range(1e-4, 1e-2, log=True),
    "layers": Range(0, 4),
    "optimizer": ["adam", "sgd"],
    "momentum": Range(0.1, 0.9),
    "schedule": ["constant"],
}

RMSE = Objective.built_in("rmse")


def searched(n, error, metric="rmse", seed=0):
    rng, trials = np.random.default_rng(seed), []
    for number in range(n):
        spec = Spec(
            widths=(8,) * rng.integers(5),
            optimizer=str(rng.choice(["adam", "sgd"])),
            lr=10 ** rng.uniform(-4, -2),
            momentum=rng.uniform(0.1, 0.9),
        )
        val = {metric: error(spec) * rng.lognormal(0, 0.05)}
        trials.append(TrialRecord(number=number, state="complete", params=spec.to_dict(), val=val))
    trials = ranked(trials, Objective.built_in(metric))
    return trials, influence.axes(trials, DOMAINS)


def test_the_choice_that_matters_comes_first():
    trials, axes = searched(24, lambda spec: 4 if spec.optimizer == "sgd" else 1)
    shares = influence.importances(trials, axes, RMSE)
    assert shares["optimizer"] > 0.8 and next(iter(shares)) == "optimizer"
    assert "schedule" not in shares


@pytest.mark.parametrize("seed", range(3))
def test_noise_ranks_nothing(seed):
    assert influence.importances(*searched(60, lambda spec: 1, seed=seed), RMSE) == {}


def test_few_trials_tell_nothing():
    trials, axes = searched(10, lambda spec: 1 / spec.lr)
    assert influence.importances(trials, axes, RMSE) == {} and not influence.edges(trials, axes)


@pytest.mark.parametrize(
    ("metric", "error", "settings"),
    [
        ("rmse", lambda spec: 1 / spec.lr, ["lr=0.0001..0.04"]),
        ("r2", lambda spec: 1 / spec.lr, ["lr=2.5e-05..0.01"]),
        ("rmse", lambda spec: 0.1 + abs(np.log10(spec.lr) + 3), []),
        ("rmse", lambda spec: 5 - len(spec.widths), ["layers=0..6"]),
        ("rmse", lambda spec: 1 + len(spec.widths), []),  # there is nothing below 0 layers
    ],
)
def test_edges(metric, error, settings):
    assert [edge.setting for edge in influence.edges(*searched(100, error, metric))] == settings


@settings(max_examples=30)
@given(st.sampled_from([n for n, key in KEYS.items() if key.kind]), st.booleans(), st.data())
def test_a_suggested_setting_is_accepted_and_wider(name, at_top, data):
    key = KEYS[name]
    ends = data.draw(st.lists(st.integers(0, 8), min_size=2, max_size=2, unique=True))
    low, high = (key.kind(key.low + (key.high - key.low) * end / 8) for end in sorted(ends))
    domain = Range(low, high, log=low > 0 and data.draw(st.booleans()))
    trials = [TrialRecord(number=n, state="complete", params={}) for n in range(20)]
    axis = influence.Axis(name, domain, [high if at_top else low] * 20)
    found = influence.edges(trials, [axis])
    assert bool(found) == (high < key.high if at_top else low > key.low)
    for edge in found:
        wider = load_space("default", edge.setting).domains[name]
        assert wider.max > high if at_top else wider.min < low
