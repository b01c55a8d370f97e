from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep.columns.options import ReadOptions
from sweep.model.network import Blend
from sweep.model.spec import KEYS, Spec
from sweep.model.storage import Member, StoredModel
from sweep.search.prepare import prepare
from sweep.train import cost, inputs
from sweep.train.dataset import ALWAYS_TRAIN
from sweep.train.loop import train
from sweep.train.plan import TrialPlan
from sweep.train.trial import Trial, run_trial
from tests.made_up import work_table

BASE = Spec((16, 8), "adamw", 0.01, 6, 16, embedding="piecewise")
CHANGES = {
    "widths": [(16, 9), (16,), ()],
    "optimizer": ["sgd", "rmsprop", "muon"],
    "lr": [0.02],
    "epochs": [3],
    "batch_size": [32, "full"],
    "activation": ["leaky_relu", "gelu", "silu", "tanh", "sigmoid"],
    "loss": ["mae", "huber"],
    "dropout": [0.2],
    "weight_decay": [0.1],
    "momentum": [0.9],
    "beta2": [0.9],
    "schedule": ["linear", "cosine"],
    "scaling": ["robust"],
    "target_scaling": ["log"],
    "embedding": ["none", "periodic"],
    "bins": [4],
    "frequency": [2.0],
    "one_hot_max": [8],
    "sparsity": [0.1],
    "averaging": [0.5],
    "calibration": ["temperature"],
    "precision": ["bfloat16"],
}


def val_of(data, spec, seed=0):
    return run_trial(data, TrialPlan(spec, seed)).predictions["val"]


@pytest.mark.parametrize("key", ["target_encoding", "trend"])
def test_each_way_to_use_hints_and_time_changes_the_model(key):
    data = prepare(work_table(), ReadOptions("y", order_by="day"), None, None, None, 0).data
    specs = [replace(BASE, **{key: word}) for word in KEYS[key].words]
    assert len({val_of(data, spec).tobytes() for spec in specs}) == len(specs)


@pytest.mark.parametrize(
    "key",
    sorted(
        {field.name for field in fields(Spec)}
        - {"patience", "target_encoding", "trend", "model", "asked"}
    ),
)
def test_each_parameter_changes_the_model(make_data, key):
    base = replace(BASE, optimizer="sgd") if key == "momentum" else BASE
    specs = [base, *(replace(base, **{key: value}) for value in CHANGES[key])]
    data = make_data(classes=3 if key == "calibration" else 1)
    assert len({val_of(data, spec).tobytes() for spec in specs}) == len(specs)


@pytest.mark.parametrize("key", sorted(CHANGES.keys() & KEYS.keys() - {"calibration"}))
@pytest.mark.parametrize(
    "others",
    [
        {"widths": ()},
        {"optimizer": "sgd", "embedding": "none"},
        {"optimizer": "muon", "embedding": "periodic"},
        {},
    ],
)
def test_each_key_has_an_effect_just_where_it_says(make_data, key, others):
    base = replace(BASE, epochs=4, **others)
    other = replace(base, **{key: next(v for v in CHANGES[key] if v != getattr(base, key))})
    is_same = np.array_equal(val_of(make_data(), base), val_of(make_data(), other))
    assert KEYS[key].has_effect(base) != is_same


def test_the_seed_decides_the_model(make_data):
    spec = replace(BASE, dropout=0.1, embedding="periodic")
    assert np.array_equal(val_of(make_data(), spec, 1), val_of(make_data(), spec, 1))
    assert not np.array_equal(val_of(make_data(), spec, 1), val_of(make_data(), spec, 2))


@pytest.mark.parametrize("target_scaling", ["standard", "log"])
def test_the_kept_weights_are_the_best_epochs_and_give_the_scores(make_data, target_scaling):
    data, spec = make_data(), replace(BASE, epochs=60, target_scaling=target_scaling, averaging=0.2)
    result = run_trial(data, TrialPlan(spec))
    history = result.history
    assert history.best_epoch == np.argmin(history.val_loss) + 1 < len(history.val_loss) == 60
    assert result.val["rmse"] == pytest.approx(history.best_loss**0.5 * data.task.scale, rel=1e-4)
    model, rows = (
        Blend(StoredModel({}, [Member("", 1.0, spec, result.tensors)]), data.task),
        data.test_rows,
    )
    assert np.array_equal(model.predict(*data.encoded(rows)), result.predictions["test"])


@pytest.mark.parametrize("optimizer", KEYS["optimizer"].words)
@pytest.mark.parametrize("activation", KEYS["activation"].words)
def test_the_spare_units_of_a_wide_layer_stay_empty(make_data, activation, optimizer):
    spec = Spec((35, 41), optimizer, 0.01, 2, 16, activation, dropout=0.1, weight_decay=0.1)
    trial = Trial(make_data(), plan := TrialPlan(spec))
    train(trial.step, trial.batches, trial.validation, plan)
    flat = trial.step.weights.flat
    assert trial.kept_tensors()["weight_1"].shape[1:] == (35, 41)
    assert (
        sum(t.count_nonzero() for t in trial.step.without_spare_units(flat).values())
        == flat.count_nonzero()
    )


def test_a_calibrated_network_is_stored_as_it_was_judged(make_data):
    data = make_data(rows=300, folds=3, classes=3)
    data.fold[data.fold > 0] = ALWAYS_TRAIN
    spec = replace(BASE, epochs=40)
    plain, calibrated = (
        run_trial(data, TrialPlan(replace(spec, calibration=kind)))
        for kind in ("none", "temperature")
    )
    assert calibrated.val["log_loss"] == pytest.approx(calibrated.history.best_loss, rel=1e-4)
    assert calibrated.val["log_loss"] < plain.val["log_loss"]


def test_patience_ends_a_trial_that_overfits(make_data):
    history = run_trial(make_data(), TrialPlan(replace(BASE, epochs=200, patience=0.1))).history
    assert history.state == "complete"
    assert history.best_epoch + 20 < len(history.val_loss) < 200


def test_test_rows_change_nothing_that_is_trained(make_data):
    data, other = make_data(), make_data()
    for array, value in ((other.numbers, 500), (other.y, -500), (other.codes, 0)):
        array[other.test_rows] = value
    spec = replace(BASE, scaling="robust", target_scaling="log")
    assert np.array_equal(val_of(data, spec), val_of(other, spec))


def test_a_fold_never_learns_from_its_validation_targets(make_data):
    data, other = make_data(), make_data()
    n = len(other.val_rows[0])
    other.y[other.val_rows[0]] += 5
    one_epoch = replace(BASE, epochs=1)
    ours, theirs = val_of(data, one_epoch), val_of(other, one_epoch)
    assert np.array_equal(ours[:n], theirs[:n])
    assert not np.array_equal(ours[n:], theirs[n:])


@given(rows=st.integers(12, 90), folds=st.integers(2, 4), batch=st.integers(1, 40))
def test_an_epoch_shows_each_training_row_once(make_data, rows, folds, batch):
    data = make_data(rows, folds)
    batches = Trial(data, TrialPlan(Spec(batch_size=batch))).batches
    batches.shuffle()
    shares = batches.share[:, :, 0].numpy()
    assert shares.shape[2] <= batch
    for fold, own in enumerate(data.train_rows):
        assert sorted(batches.index[:, fold][shares[:, fold] > 0]) == own.tolist()


@pytest.mark.parametrize("scaling", ["standard", "robust"])
@pytest.mark.parametrize("embedding", ["none", "piecewise", "periodic"])
def test_a_constant_column_an_empty_one_and_a_last_batch_of_one_train(
    make_data, scaling, embedding
):
    data = make_data(rows=7 + 66, folds=2)
    data.numbers[:, 1], data.numbers[:, 2] = 4, np.nan
    assert len(data.train_rows[0]) == 33
    result = run_trial(
        data, TrialPlan(replace(BASE, scaling=scaling, embedding=embedding, epochs=30))
    )
    assert result.history.state == "complete"
    assert result.train["r2"] > 0.3


def test_inputs_too_large_to_cache_train_alike(make_data, monkeypatch):
    cached = val_of(make_data(), BASE)
    monkeypatch.setattr(inputs, "CACHE_BYTES", 0)
    assert np.array_equal(val_of(make_data(), BASE), cached)


def test_a_trial_that_blows_up_is_diverged(make_data):
    result = run_trial(make_data(), TrialPlan(replace(BASE, optimizer="sgd", lr=1000)))
    assert (result.history.state, result.val, result.tensors) == ("diverged", {}, {})


def test_a_trial_above_its_threshold_is_pruned_at_that_rung(make_data):
    history = run_trial(
        make_data(), TrialPlan(replace(BASE, epochs=21), thresholds=(9, 0, 0, 0))
    ).history
    assert (history.state, len(history.val_loss)) == ("pruned", 8)


@pytest.mark.parametrize(("seconds", "stop"), [(0, False), (1000, True)])
def test_a_trial_can_end_within_an_epoch_and_leave_a_model(make_data, seconds, stop):
    task = TrialPlan(replace(BASE, epochs=1000), seconds=seconds)
    result = run_trial(make_data(rows=20_000), task, lambda: stop)
    assert result.history.state == "complete"
    assert 0 < result.history.epochs_done < 1
    assert result.history.note and result.tensors


@pytest.mark.parametrize("embedding", ["none", "piecewise", "periodic"])
def test_the_size_of_a_network_is_known_before_it_is_built(make_data, embedding):
    spec = replace(BASE, embedding=embedding)
    actual = run_trial(make_data(), TrialPlan(spec)).n_weights
    assert cost.n_weights(make_data(), spec) == pytest.approx(actual, rel=0.1)


def test_the_cost_model_learns_a_machine(make_data):
    data, costs = make_data(rows=2000), cost.CostModel(make_data(rows=2000))

    def epoch_seconds(spec):
        """On a made-up machine that takes 0.4 ms a step, and 0.3 ns for each weight and row."""
        trial = Trial(data, TrialPlan(spec))
        return 4e-4 * trial.batches.n_steps + 3e-10 * trial.n_weights * len(data.train_rows[0])

    def spec(width, batch_size):
        return replace(BASE, widths=(width, width), batch_size=batch_size)

    unseen = [spec(96, 32), spec(16, 8), spec(384, 256)]
    assert all(costs.epoch_seconds(s) < epoch_seconds(s) / 2 for s in unseen)
    for timed in [spec(8, 16), spec(512, 128)] * 5:
        costs.learn(timed, 10, 10 * epoch_seconds(timed))
    for s in unseen:
        assert costs.epoch_seconds(s) == pytest.approx(epoch_seconds(s), rel=0.3)


@pytest.mark.parametrize("epochs", [1, 2, 3, 5])
def test_the_average_holds_the_last_step_of_a_short_training(make_data, epochs):
    spec = replace(BASE, batch_size="full", epochs=epochs)
    plain, averaged = (val_of(make_data(), replace(spec, averaging=share)) for share in (0, 0.15))
    np.testing.assert_allclose(averaged, plain, atol=1e-6)  # its window is shorter than one step


@pytest.mark.parametrize("changes", [{"dropout": 0.5}, {"averaging": 0.5}, {"loss": "huber"}])
def test_the_training_curve_is_of_the_weights_that_are_kept(make_data, changes):
    data = make_data()
    result = run_trial(data, TrialPlan(replace(BASE, **changes)))
    kept = result.history.train_loss[result.history.best_epoch - 1]
    assert result.train["rmse"] == pytest.approx(kept**0.5 * data.task.scale, rel=1e-4)


def test_both_curves_of_a_classifier_are_at_one_temperature(make_data):
    data = make_data(rows=300, classes=3)
    data.fold[data.fold > 0] = ALWAYS_TRAIN
    result = run_trial(data, TrialPlan(replace(BASE, epochs=40, calibration="temperature")))
    kept = result.history.train_loss[result.history.best_epoch - 1]
    assert result.train["log_loss"] == pytest.approx(kept, rel=1e-4)


@pytest.mark.parametrize("widths", [(), (8,)])
def test_embedded_categories_alone_train(make_data, widths):
    data = make_data()
    data = replace(data, numbers=data.numbers[:, :0])
    result = run_trial(data, TrialPlan(replace(BASE, widths=widths, one_hot_max=0, epochs=30)))
    assert result.history.state == "complete" and result.train["r2"] > 0.1
