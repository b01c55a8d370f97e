"""What a sweep says of its space as it starts."""

import pytest

from sweep.reporting.space_lines import space_lines
from sweep.search.space_file import load_space


@pytest.fixture
def said(hostile):
    def lines(*settings, name="default", **fields):
        space = load_space(name, settings, "functions" in fields)
        about = dict(space=space.to_dict(), space_name=name, named_keys=list(space.named))
        found = space_lines(hostile.record.but(**about, **fields))
        assert max(map(len, found)) <= 80
        return [" ".join(line.split()) for line in found]

    return lines


@pytest.mark.parametrize(
    ("setting", "meaning"),
    [
        (
            "widths=16,64",
            "widths one network, with 2 hidden layers: 16-64 (a choice is width=16,64)",
        ),
        ("widths=16", "widths one network, with 1 hidden layer: 16"),
        ("widths=linear", "widths one network, with no hidden layer"),
        ("widths=16-8,linear", "widths a choice of 2 networks: 16-8 or linear"),
        ("width=16,64", "width a choice of 16 or 64, for each layer"),
        ("width=16..64", "width a range from 16 to 64 on a log scale, for each layer"),
        ("dropout=0..0.5", "dropout a range from 0 to 0.5"),
        ("lr=0.01", "lr fixed at 0.01"),
        ("epochs=auto", "epochs auto, a range that suits the table"),
        ("ensemble=no", "ensemble off"),
    ],
)
def test_a_named_key_comes_first_and_cannot_be_mistaken(said, setting, meaning):
    heading, first, others, *_ = said(setting)
    assert (heading, first) == ("Space: default, with", meaning)
    assert others.startswith("Also searched: ") and "optimizer" in others


def test_an_untouched_space_takes_one_line(said):
    assert said(name="plain") == ["Space: plain, which searches 6 keys"]
    assert "sampled by random" in said(sampler="random")[0]
    assert said("lr=0.1", replays="earlier") == ["Replays the trials of earlier"]


def test_a_grid_has_its_cells_and_what_is_held(said):
    settings = ["widths=8,16-8", "lr=0.01,0.1", "optimizer=sgd", "epochs=5", "batch_size=32"]
    lines = said(*settings, name="plain", sampler="grid", cells=4)
    assert lines[:4] == [
        "Grid of 4 cells, each run once:",
        "widths each of 2 networks: 8 and 16-8",
        "lr each of 0.01 and 0.1",
        "optimizer fixed at sgd",
    ]
    assert "Held at: activation=relu, loss=cross_entropy, dropout=0, " in " ".join(lines)


def test_a_users_own_width_is_not_ours(said):
    lines = said("width=16,64", "norm=true,null", functions={"model": "net.py:build"})
    assert lines[1:3] == ["width a choice of 16 or 64", "norm a choice of True or None"]
    assert " ".join(lines).endswith("what else your network asks for")
