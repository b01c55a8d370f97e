"""`--model`: what a user's `build` is asked and given, and the whole way to a served model."""

import math
import shutil
import sys
from pathlib import Path

import httpx
import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.samplers import NSGAIISampler
from torch import nn

import sweep
from sweep.messages import InputError
from sweep.search.asking import Asking
from sweep.search.journal import load_study
from sweep.search.space_file import load_space
from sweep.search.strategy import Strategy
from sweep.search.study import Study
from sweep.tracking.records import SweepRecord, TrialRecord
from sweep.tracking.store import connect
from tests.search.test_study import table

EXAMPLES = Path(__file__).parents[2] / "examples"


def checked(model, *settings, max_weights=None):
    options = dict(prune=True, ensemble=True, max_weights=max_weights)
    return Strategy.chosen("default", settings, model, "tpe", **options).for_table(table())


@pytest.fixture
def play(tmp_path):
    """Plans trials in a real study, and makes up each one's score from what was asked."""

    def play(build, n, score, *settings, max_weights=None):
        strategy = checked(build, *settings, max_weights=max_weights)
        about = dict(name="s", seed=0, metric="rmse", seconds=None, functions={"model": ""})
        record = SweepRecord.model_construct(**strategy.record_fields(), **about)
        trials = []
        for until in (n // 2, n):  # with a resume between
            study = Study(record, table(), tmp_path / "j", trials, build=strategy.code["model"])
            while study.can_ask() and len(trials) < until:
                plan = study.ask(math.inf)
                val = {"rmse": score(plan.spec.asked)}
                trials.append(TrialRecord(**dict(plan), state="complete", val=val))
                study.tell(trials[-1])
        return trials

    return play


def two_kinds(trial, n_inputs, n_outputs):
    if trial.suggest_categorical("kind", ["line", "net"]) == "line":
        return nn.Linear(n_inputs, n_outputs)
    width = trial.suggest_int("width", 2, 200)
    activation = trial.suggest_categorical("act", [nn.ReLU, nn.Tanh] if width > 99 else [nn.GELU])
    return nn.Sequential(nn.Linear(n_inputs, width), activation(), nn.Linear(width, n_outputs))


def test_conditional_parameters_are_searched_and_reach_optuna(play, tmp_path):
    trials = play(two_kinds, 40, lambda asked: abs(asked.get("width", 900) - 150))
    assert {len(trial.spec.asked) for trial in trials} == {1, 3}
    late = [abs(trial.params.get("width", 900) - 150) for trial in trials[20:]]
    assert np.median(late) < 30  # by chance, half would be lines
    in_study = load_study(tmp_path / "j").trials
    for name in ("kind", "width", "lr"):
        assert [t.params.get(name) for t in in_study] == [t.params.get(name) for t in trials]
    assert not {"widths", "activation", "dropout"} & trials[0].params.keys()


def test_set_and_max_weights_steer_what_is_asked(play):
    trials = play(two_kinds, 12, lambda _: 1, "kind=net", "width=10..90", max_weights=1500)
    widths = {trial.params["width"] for trial in trials}
    assert len(widths) > 3 and all(10 <= width <= 42 for width in widths)  # 5 * (7 * 42 + 1)


def asking(suggest):
    """A `build` that only asks."""

    def build(trial, n_inputs, n_outputs):
        suggest(trial)
        return nn.Linear(n_inputs, n_outputs)

    return build


def values_of(play, suggest, *settings):
    return {trial.params["p"] for trial in play(asking(suggest), 14, lambda _: 1, *settings)}


def test_ranges_keep_their_step_and_their_digits(play):
    assert values_of(play, lambda t: t.suggest_float("p", 0.1, 0.1)) == {0.1}
    assert len(values_of(play, lambda t: t.suggest_float("p", 0.999, 0.9999))) > 10
    assert len(values_of(play, lambda t: t.suggest_categorical("p", [lambda: 1, lambda: 2]))) == 2
    stepped = asking(lambda t: t.suggest_int("width", 32, 256, step=32))
    widths = {t.params["width"] for t in play(stepped, 8, lambda _: 1, "width=32..128")}
    assert widths <= {32, 64, 96, 128}


@pytest.mark.parametrize(
    ("choices", "typed", "meant"),
    [
        ([True, False], "no", False),
        ([None, "batch"], "None", None),
        ([(64,), (64, 32)], "64", (64,)),
        ([nn.ReLU, nn.GELU], "gelu", nn.GELU),
        (["32", "64"], "32", "32"),
        ([32, 64], "48", 48),
    ],
)
def test_a_typed_choice_is_the_one_in_the_code(choices, typed, meant):
    overruled = load_space("default", f"p={typed}", has_own_network=True).asked
    given = Asking(0, lambda _, drawn: drawn.choices[0], overruled).suggest_categorical(
        "p", choices
    )
    assert (given, type(given)) == (meant, type(meant))


def broken(trial, n_inputs, n_outputs):
    return nn.Linear(n_inputs + 1, n_outputs)


def asks_for_lr(trial, n_inputs, n_outputs):
    return nn.Linear(n_inputs, n_outputs, bias=trial.suggest_float("lr", 0, 1) > 0)


def prunes(trial, n_inputs, n_outputs):
    raise optuna.TrialPruned


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (broken, [], "shapes cannot be multiplied"),
        (asks_for_lr, [], '(?s)in asks_for_lr.*samples "lr" itself'),
        (prunes, [], "prunes every trial"),
        (lambda n_inputs, n_outputs: None, [], "takes 2 positional arguments"),
        (nn.Linear(1, 1), [], "a function that makes a new network"),
        (two_kinds, ["widht=3"], 'never asks for. Did you mean "width"'),
        (two_kinds, ["kind=net", "width=2.5"], "Give it a whole number"),
        (two_kinds, ["kind=nett"], 'none of its choices. Did you mean "net"'),
        ("resnet.py", [], "as in FILE.py:NAME"),
        ("absent.py:build", [], "there is no such file"),
        (f"{EXAMPLES}/resnet.py:biuld", [], 'Did you mean "build"'),
    ],
)
def test_what_cannot_work_is_refused_before_the_sweep(model, settings, message):
    with pytest.raises(InputError, match=message):
        checked(model, *settings)


def test_a_file_brings_those_beside_it_and_is_read_afresh(tmp_path):
    (tmp_path / "net.py").write_text("from my_layers import layer as build\n")
    (tmp_path / "my_layers.py").write_text("from torch import nn\ndef layer(t, i, o):\n  1 / 0\n")
    with pytest.raises(InputError, match=r'(?s)last\):\n  File ".*my_layers.py", line 3.*1 / 0'):
        checked(f"{tmp_path}/net.py:build")
    (tmp_path / "my_layers.py").write_text(
        "import torch\nlayer = lambda t, *n: torch.nn.Linear(*n)"
    )
    code = checked(f"{tmp_path}/net.py:build").code["model"]
    assert code.sources.keys() == {"net.py", "my_layers.py"}


ORDINARY_FILES = {
    "net.py": """
import functools
from typing import TYPE_CHECKING
import torch
import my_folder.sizes
import my_package

if TYPE_CHECKING:
    import optuna

@functools.cache
def doubled(n):
    return 2 * n

class Flat(torch.nn.Linear):
    def forward(self, x: optuna.Trial):
        return super().forward(x.view(x.size(0), -1))

def build(trial: optuna.Trial, n_inputs, n_outputs):
    torch.backends.cudnn.deterministic = False
    assert doubled(my_folder.sizes.WIDTH) == my_package.part.width()
    return Flat(n_inputs, n_outputs)
""",
    "my_folder/sizes.py": "WIDTH = 4",
    "my_package/__init__.py": "from . import part\nWIDTH = 8",
    "my_package/part.py": "import my_package\ndef width(): return my_package.WIDTH",
}


def test_ordinary_files_train_in_another_process_with_no_test_rows(run, houses, tmp_path):
    for name, text in ORDINARY_FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    options = dict(trials=1, test_size=0, folds=1, set="epochs=1", sampler=NSGAIISampler())
    result = run(houses, "price", model=f"{tmp_path}/net.py:build", **options)
    assert result.trials[0].state == "complete" and "my_folder" not in sys.modules
    assert result.folder.user_code("model").sources == ORDINARY_FILES


@pytest.mark.slow
def test_a_bad_trial_keeps_its_traceback_and_the_sweep_goes_on(run, shop):
    def build(trial, n_inputs, n_outputs):
        print("building")
        kind = trial.suggest_categorical("kind", ["good", "bad", "skipped"])
        if kind == "skipped":
            raise optuna.TrialPruned("not this one")
        return nn.Linear(n_inputs, n_outputs + 1 // (kind == "good") - 1)

    frame = shop.drop(columns=["regression", "binary"])
    result = run(frame, "multiclass", model=build, sampler="grid", trials=None, set="epochs=2")
    assert [trial.state for trial in result.trials] == ["complete", "failed", "pruned"]
    assert "in build" in result.trials[1].traceback and result.trials[2].note == "not this one"


@pytest.mark.slow
@pytest.mark.main_job
def test_the_example_resumes_promotes_and_serves_with_its_file_gone(
    cli, houses, tmp_path, serve_command
):
    source = shutil.copy(EXAMPLES / "resnet.py", tmp_path / "net.py").read_text()
    words = ["--target", "price", "--model", "net.py:build", "--set", "epochs=15", "--folds", 2]
    cli("run", houses, *words, "--trials", 2, "--name", "a")
    (tmp_path / "net.py").unlink()
    swept = cli("resume", "a", "--trials", 1, "--json").json
    assert swept["winner"]["test"]["rmse"] < swept["baselines"]["linear"]["test"]["rmse"]
    trial, client = swept["trials"][2], connect(store := tmp_path / "mlruns")
    logged = client.get_run(trial["run_id"]).data.params
    for name in ("blocks", "width", "lr", "optimizer", "epochs"):
        assert logged[name] == str(trial["params"][name])
    result = sweep.show("a", store=store)
    assert result.folder.user_code("model").sources == {"net.py": source}
    assert cli("rerun", "a", "--trial", 2, "--json").json["runs"][0]["val"] == trial["val"]

    shutil.rmtree(result.folder.path / "code")  # nothing from here on may need the user's code
    cli("promote", "a")
    rows = pd.read_csv(houses).loc[result.test_predictions.index].drop(columns="price")
    with serve_command("houses-price", "--store", store) as (_, url):
        served = httpx.post(f"{url}/predict", json=rows.to_dict("records"), trust_env=False).json()
    np.testing.assert_allclose(served["predictions"], result.test_predictions["prediction"], 1e-4)
