"""Which cells a grid has, and which spaces it refuses."""

from itertools import product

import optuna
import pytest
from torch import nn

from sweep.messages import InputError
from sweep.search.strategy import Strategy
from tests.search.test_study import table


def cells(*settings, space="default", model=None, sampler="grid"):
    options = dict(prune=True, ensemble=True, max_weights=None)
    strategy = Strategy.chosen(space, settings, model, sampler, **options).for_table(table())
    assert [cell.number for cell in strategy.planned] == list(range(len(strategy.planned)))
    return [cell.spec for cell in strategy.planned]


@pytest.mark.parametrize("space", ["default", "plain", "tutorial"])
def test_each_cell_comes_once_and_other_keys_are_held(space):
    specs = cells("lr=0.01,0.1", "optimizer=adam,sgd", "widths=8,16-8", space=space)
    wanted = product([0.01, 0.1], ["adam", "sgd"], [(8,), (16, 8)])
    assert sorted((s.lr, s.optimizer, s.widths) for s in specs) == sorted(wanted)
    assert len({(s.epochs, s.batch_size, s.embedding, s.activation, s.loss) for s in specs}) == 1


def test_cells_that_would_train_alike_come_once():
    assert [s.widths for s in cells("layers=0,2", "width=8,16")] == [(), (8, 8), (16, 16)]
    assert len(cells("optimizer=adam,sgd", "momentum=0,0.9")) == 3


def build(trial, n_inputs, n_outputs):
    layers = []
    if trial.suggest_categorical("hidden", [False, True]):
        layers.append(trial.suggest_categorical("activation", [nn.ReLU, nn.Tanh])())
        layers.append(nn.Dropout(trial.suggest_float("dropout", 0.1, 0.3, step=0.1)))
    width = trial.suggest_int("width", 4, 64)
    return nn.Sequential(nn.Linear(n_inputs, width), *layers, nn.Linear(width, n_outputs))


def test_a_users_network_is_asked_every_way():
    asked = [spec.asked for spec in cells("width=8", model=build)]
    with_hidden = [
        {"hidden": True, "activation": activation, "dropout": dropout, "width": 8}
        for activation, dropout in product(["ReLU", "Tanh"], [0.1, 0.2, 0.3])
    ]
    assert asked == [{"hidden": False, "width": 8}, *with_hidden]
    assert len(cells("width=8,16", "lr=0.1,0.2", "hidden=false", model=build)) == 4


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ([], {}, "lr is a range, and a grid needs a list.* --set lr=0.002,0.06"),
        (["optimizer=adam,sgd", "width=8..64"], {}, "width is a range.* --set width=8,64"),
        ([], {"model": build}, "width is a range.* --set width=4,64"),
        (["lr=0.1,0.2", "first=[{lr: 1}]"], {}, "leave `first` out"),
        (
            [f"{key}={list(range(2, 30))}" for key in ("epochs", "width", "bins")],
            {},
            "21,952 cells",
        ),
        ([], {"sampler": "gird"}, 'Did you mean "grid"'),
    ],
)
def test_refusals(settings, options, message):
    with pytest.raises(InputError, match=message):
        cells(*settings, **options)


SMALL = dict(space="plain", folds=1, trials=None)


@pytest.mark.slow
def test_a_grid_needs_no_budget_and_resumes_to_its_last_cell(cli, houses):
    lists = ["--set", "lr=0.01,0.1", "--set", "optimizer=adam,sgd", "--set", "widths=8,16-8"]
    words = ["run", houses, "--target", "price", "--sampler", "grid", *lists, "--set", "epochs=3"]
    whole = cli(*words, "--json").json
    assert len({str(trial["params"]) for trial in whole["trials"]}) == len(whole["trials"]) == 8
    assert len(cli(*words, "--name", "part", "--trials", 3, "--json").json["trials"]) == 3
    resumed = cli("resume", "part", "--trials", 20, "--json").json
    assert [t["val"] for t in resumed["trials"]] == [t["val"] for t in whole["trials"]]
    assert "has run every cell" in cli("resume", "part", "--time", "1m").stderr


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_optunas_own_exhaustive_samplers_end_the_sweep(run, houses):
    settings = ["lr=0.01,0.1", "widths=8,4-4", "epochs=2", "optimizer=adam", "batch_size=64"]
    lists = {"lr": [0.01, 0.1], "widths": ["8", "4-4"]}
    for sampler in (optuna.samplers.BruteForceSampler(0), optuna.samplers.GridSampler(lists, 0)):
        result = run(houses, "price", **SMALL | dict(set=settings, sampler=sampler, trials=9))
        assert len({trial.spec for trial in result.trials}) == len(result.trials) == 4
