import json

import pytest

from sweep.api.options import parse_time
from sweep.messages import InputError
from sweep.search.domains import Range
from sweep.search.space import Space
from sweep.search.space_file import BUILT_IN, load_space

CLEAN = "extends: plain\nlr: {min: 0.0001, max: 0.01, log: true}\noptimizer: [adam, sgd]\n"
AS_JSON = {
    "extends": "plain",
    "lr": {"min": 1e-4, "max": 0.01, "log": True},
    "optimizer": ["adam", "sgd"],
}


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8", settings=()):
        (tmp_path / "space.yaml").write_bytes(text.encode(encoding))
        return load_space(tmp_path / "space.yaml", settings)

    return from_text


@pytest.mark.parametrize("name", ["default", "plain", "tutorial"])
def test_a_built_in_space_survives_being_stored(name):
    space = load_space(name)
    assert name in BUILT_IN
    assert Space().changed(json.loads(json.dumps(space.to_dict()))) == space


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace("0.0001", "1e-4").replace("0.01", "1E-2"), "utf-8"),
        (CLEAN.replace("adam", "Adam").replace("sgd", "SGD").replace("lr", "LR"), "utf-8"),
        (CLEAN.replace("0.01", '"0.01"').replace("true", "Yes"), "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN, "utf-16"),
        ("// ours\n" + json.dumps(AS_JSON), "utf-8"),
        ("# café\n" + CLEAN, "cp1252"),
        (json.dumps(AS_JSON, indent="\t"), "utf-8"),
    ],
)
def test_a_file_as_people_save_it(load, text, encoding):
    space = load(text, encoding)
    assert space.domains["lr"] == Range(1e-4, 0.01, log=True)
    assert space.domains["optimizer"] == ["adam", "sgd"]
    assert space == load(CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("optimiser: adam", 'no key "optimiser". Did you mean "optimizer"'),
        ("learning_rate: 0.1", 'Did you mean "lr"'),
        ("lr: 0.1\nlr: 0.2", "line 2: lr is given twice"),
        ("lr: 0.1\nLR: 0.2", "lr is given twice"),
        ("lr: {min: 0.1, max: 0.01}", "lr has min 0.1 above max 0.01. Swap them"),
        ("dropout: {min: 0, max: 0.3, log: true}", "dropout is a log range from 0. Raise min"),
        ("lr: {low: 1, max: 2}", 'lr has "low". A range has min, max'),
        ("lr: {min: 1}", "lr has no max"),
        ("lr: .nan", "lr is .* but must be a number"),
        ("lr:", "lr is empty"),
        ("epochs: 2.5", "must be a whole number"),
        ("epochs: []", "epochs is an empty list"),
        ("optimizer: lion", "must be adamw, adam, sgd, rmsprop or muon"),
        ("optimizer: {min: 1, max: 2}", "optimizer cannot be a range"),
        ("width: 100000", "from 1 to 16,384"),
        ("first: [{lr: 0.1}, {widht: 3}]", 'first, trial 2: There is no key "widht"'),
        ("first: 3", "first must be a list of trials"),
        ("extends:", "extends must name a space"),
        ("extends: plian", 'Did you mean "plain"'),
        ("extends: space.yaml", "extends itself"),
        ("- lr", "must hold lines of `key: value`"),
        ("lr: [0.1", "not valid YAML or JSON"),
    ],
)
def test_a_bad_file_names_the_key_and_the_fix(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("setting", "domain"),
    [
        ("lr=1e-3", [0.001]),
        ("lr = 1e-4..1e-2", Range(1e-4, 1e-2, log=True)),
        ("lr={min:0.1,max:0.2}", Range(0.1, 0.2)),
        ("dropout=0..0.5", Range(0, 0.5)),
        ("weight_decay=0..0.5", Range(0, 0.5)),
        ("optimizer=Adam,sgd", ["adam", "sgd"]),
        ("activation=LeakyReLU", ["leaky_relu"]),
        ("widths=16-8-4", [(16, 8, 4)]),
        ("widths=[16,8,4]", [(16, 8, 4)]),
        ("widths=linear,16-8", [(), (16, 8)]),
    ],
)
def test_set(setting, domain):
    assert load_space("default", [setting]).domains[setting.split("=")[0].strip()] == domain


def test_inherited_first_trials_obey_the_user():
    first = load_space("tutorial", ["epochs=20..50", "width=5..10", "optimizer=sgd"]).first
    assert [(e["widths"], e["epochs"], e["optimizer"]) for e in first] == [
        ((), 50, "sgd"),
        ((10, 8, 5), 50, "sgd"),
    ]


def test_a_users_own_first_trials_stand_even_outside_the_ranges(load):
    space = load("extends: plain\nfirst: [{widths: [999], lr: 1}, {widths: [999], lr: 1}]")
    assert space.first == [{"widths": (999,), "lr": 1.0}] * 2


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("90s", 90), ("1.5m", 90), ("1h30m", 5400), (2, 2)]
)
def test_times(text, seconds):
    assert parse_time(text) == seconds


@pytest.mark.parametrize("text", ["0", "-5", "soon", "5ms", ""])
def test_bad_times(text):
    with pytest.raises(InputError, match="such as 90s"):
        parse_time(text)
