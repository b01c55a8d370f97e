"""`sweep compare`: what it shows, which sweeps it compares, and how often it is wrong."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.columns.options import ReadOptions
from sweep.model.decision import MOST_PROBABLE
from sweep.model.metrics import Objective
from sweep.search import shared_rows
from sweep.search.head_to_head import differences
from sweep.search.prepare import prepare
from sweep.search.shared_rows import why_not_shared
from sweep.tracking.folder import SweepFolder
from sweep.train.user_code import UserCode


@pytest.fixture
def twin(swept, tmp_path):
    """`twin(name, **changes)` copies a real sweep into `tmp_path`, with another record."""

    def copy(name, **changes):
        original, folder = (
            swept("regression").folder,
            SweepFolder(tmp_path / "mlruns/sweeps" / name),
        )
        shutil.copytree(original.path, folder.path)
        folder.save_record(original.record().but(name=name, **changes))
        return folder

    return copy


@pytest.fixture
def compare(tmp_path):
    return lambda *names: sweep.compare(*names, store=tmp_path / "mlruns")


@pytest.fixture
def split(swept):
    """A table's real split and encoding, as a sweep would have them, with no predictions yet."""

    def split(frame, seed=0, test=None, test_size=None, **reading):
        options = ReadOptions(**{"target": "y"} | reading)
        prepared = prepare(frame, options, None, test_size, test, seed)
        target = prepared.encoder.target
        record = swept("regression").record.but(
            data=prepared.record, seed=seed, target=target.name, task=target.task
        )
        return shared_rows.Tested(record, prepared.encoder, prepared.data, None, MOST_PROBABLE)

    return split


def table(n=200, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    frame["colour"] = rng.choice(["red", "green", "blue"], n)
    return frame.assign(w=rng.random(n) + 0.5, y=1000 + 30 * frame.a + rng.normal(size=n))


def by_class(frame, labels=("no", "yes")):
    return frame.assign(y=np.repeat(labels, len(frame) // 2))


def named(tested, name, predicted, **changes):
    record = tested.record.but(name=name, **changes)
    return replace(tested, record=record, predicted=predicted)


def test_only_what_differs_is_listed(twin, compare):
    record = twin("a").record()
    space = record.space | {"lr": {"min": 0.01, "max": 0.1, "log": True}}
    versions = record.versions | {"torch": "1.0"}
    note = "[bold]wider\x1b[2J " + "x" * 200
    twin("b", space=space, tags={"team": "pricing"}, note=note, jobs=7, versions=versions)
    result = compare(["a", "b"])
    found = json.loads(json.dumps(result.to_dict()))
    assert {section: set(rows) for section, rows in found["differs"].items() if rows} == {
        "options": {"jobs", "tag team", "note"},
        "space": {"lr"},
        "versions": {"torch"},
    }
    assert found["differs"]["options"]["tag team"] == {"a": "-", "b": "pricing"}
    winner = found["sweeps"][0]["winner"]
    assert found["differences"][0]["scores"] == pytest.approx([winner["test"]["rmse"]] * 2)
    text = repr(result)
    assert f"{winner['n_weights']:,}" in text and "score the same" in text
    assert "[bold]wider\\x1b" in text and "optimizer" not in text
    assert max(map(len, text.splitlines())) <= 80


def test_ten_sweeps_in_any_state_fit_the_terminal(twin, compare):
    folders = [twin(f"sweep-{i}-" + "long" * i, seed=i) for i in range(10)]
    running, killed, failed, damaged, untested, lacking = folders[4:]
    running.clear_outcome()
    killed.clear_outcome()
    failed.save_outcome(failed.outcome().but(state="failed", winner=None, ensemble=None, test={}))
    for trial in failed.trials():
        failed.save_trial(trial.but(state="failed", val={}))
    (damaged.path / "sweep.json").write_text("{")
    record = untested.record()
    untested.save_record(record.but(data=record.data.but(test_rows=0)))
    for path in lacking.path.glob("trials/*.npz"):
        path.unlink()
    with running.locked():
        result = compare(*(folder.name for folder in folders))
    reasons = ["is running", "sweep resume", "no complete", "damaged", "no test rows", "damaged"]
    for each, folder, reason in zip(result.incomparable, folders[4:], reasons, strict=True):
        assert each.sweeps == (folder.name,) and reason in each.reason
    assert len(result.differences) == 3 and len(result.to_dict()["sweeps"]) == 10
    assert max(map(len, repr(result).splitlines())) <= 80


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["base"], 'needs two different sweeps, and got only "base"'),
        (["base", "base"], "needs two different sweeps"),
        ([], "got none"),
        (["base", "bose"], 'No sweep "bose"'),
        (["base", 3], "takes the names of sweeps"),
    ],
)
def test_bad_names_are_refused(twin, compare, names, message):
    twin("base")
    with pytest.raises(sweep.InputError, match=message):
        compare(*names)


def test_it_runs_no_stored_code_and_loads_no_heavy_library(twin, tmp_path):
    for name, source in (("a", "0.9"), ("b", "0.5")):
        folder = twin(name, functions={"loss": "mine.py:pinball"})
        folder.save_user_code("loss", UserCode("pinball", "", b"no pickle", {"mine.py": source}))
    program = (
        "import sys; from sweep.cli import app; "
        "app(['compare', 'a', 'b', '--json'], standalone_mode=False); "
        "assert not {'torch', 'mlflow', 'sklearn'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert list(json.loads(done.stdout)["differs"]["options"]) == ["loss source"]


def test_the_same_rows_are_known_through_other_columns_and_scales(split):
    frame, test = table(), table(60, seed=1)
    assert not why_not_shared(split(frame), split(frame, drop="a"))
    assert not why_not_shared(split(frame), split(frame.assign(b=frame.b**2, new=frame.c * 2)))
    one, other = split(frame, test=test), split(table(300, seed=2), seed=5, test=test)
    assert one.encoder.target.mean != other.encoder.target.mean
    assert not why_not_shared(one, other)


def test_the_same_rows_are_known_through_another_order_of_classes(split):
    test, labels = by_class(table(60, seed=1), ("b", "c")), ("b", "c")
    two = split(by_class(table(), labels), test=test)
    three = split(pd.concat([by_class(table(), labels), table(30, 2).assign(y="a")]), test=test)
    assert not np.array_equal(two.truth.y, three.truth.y)
    assert not why_not_shared(two, three)


@pytest.mark.parametrize(
    ("ours", "theirs", "fix"),
    [
        ({}, dict(seed=1), "give both the same --seed."),
        ({}, dict(test_size=0.4), "give both the same --test-size."),
        ({}, dict(target="a"), "same --target"),
        ({}, dict(weight="w"), "same --weight"),
        ({}, dict(frame=by_class(table())), "same --task"),
        ({}, dict(frame=table(seed=1)), "Their tables differ"),
        ({}, dict(test=table(40, 1)), "Only one has a --test file"),
        (dict(test=table(40, 1)), dict(test=table(40, 2)), "--test rows differ"),
        (dict(test=table(40, 1)), dict(test=table(40, 1).assign(b=0.5, c=range(40))), "differ"),
        # In these, the targets of the test rows are equal, and the rows are not.
        (dict(frame=by_class(table())), dict(frame=by_class(table()), seed=1), "same --seed"),
        (dict(frame=by_class(table())), dict(frame=by_class(table(seed=1))), "tables differ"),
    ],
)
def test_other_rows_get_a_cause_and_a_fix(split, ours, theirs, fix):
    one, other = (split(**{"frame": table()} | options) for options in (ours, theirs))
    assert fix in why_not_shared(one, other)


def test_noise_is_rarely_called_a_difference_and_a_gain_is_found(split):
    """Rows of one group err together, so a bootstrap of single rows would often be fooled."""
    rng = np.random.default_rng(0)
    tested = split(table(500).assign(shop=np.arange(500) % 50), group_by="shop")
    units = tested.data.units[tested.data.test_rows]

    def is_found(our_error, their_error):
        group = [
            named(tested, name, (tested.truth.y + rng.normal(0, error, 50)[units])[:, None])
            for name, error in (("a", our_error), ("b", their_error))
        ]
        return differences(group)[0][0].is_more_than_noise

    assert sum(is_found(1, 1) for _ in range(60)) <= 6
    assert sum(is_found(0.1, 1) for _ in range(10)) >= 8


def test_the_metrics_are_those_that_both_can_be_scored_by(split):
    def tested_by(*group):
        found, notes = differences(list(group))
        return [each.metric for each in found], " ".join(notes)

    amounts = split(table())
    guess = amounts.truth.y[:, None] + 0.1
    by_rmse, by_mae = named(amounts, "a", guess), named(amounts, "b", guess, metric="mae")
    assert tested_by(by_rmse, by_mae) == (["rmse", "mae"], "")
    own = named(amounts, "b", guess, metric="pinball", own_metric=Objective("pinball", 1, ""))
    metrics, note = tested_by(by_rmse, own)
    assert metrics == ["rmse"] and '"pinball" is no built-in metric' in note

    even = np.full((40, 2), 0.5)
    yes, no = (
        named(split(by_class(table()), positive=label), label, even, metric="f1")
        for label in ("yes", "no")
    )
    metrics, note = tested_by(yes, no)
    assert metrics == ["log_loss"] and "of different classes" in note


def test_a_ranking_of_two_rare_rows_is_not_tested(split):
    test = by_class(table(40, seed=1)).head(22)
    tested = split(by_class(table()), test=test)
    perfect = np.eye(2)[tested.truth.y]
    group = [named(tested, n, p, metric="auc") for n, p in (("a", perfect), ("b", 1 - perfect))]
    (found,), _ = differences(group)
    assert found.noise is None and not found.is_more_than_noise and "too few" in found.sentence


@pytest.mark.slow
def test_real_sweeps_on_the_command_line(houses, run, cli):
    small = dict(trials=1, folds=1, set="epochs=30")
    run(houses, "price", name="all", **small)
    run(houses, "price", name="fewer", drop="city_index", **small)
    run(houses, "price", name="other", seed=1, **small)
    text = " ".join(cli("compare", "fewer", "all", "other").stdout.split())
    assert '"all" is better than "fewer" by more than noise' in text
    assert '"fewer" and "other" cannot be compared' in text and "same --seed" in text


@pytest.mark.slow
def test_a_sweep_of_format_1_is_compared_with_a_new_one(houses, run, compare, tmp_path):
    archive = Path(__file__).parents[1] / "durability" / "stored_sweep.zip"
    shutil.unpack_archive(archive, tmp_path / "mlruns")
    rows = pd.read_csv(houses).head(120)
    run(rows.assign(garage=rows["garage"].map("{} cars".format)), "price", name="new", trials=1)
    assert "sweep resume s" in compare("s", "new").incomparable[0].reason
    sweep.resume("s", jobs=1, store=tmp_path / "mlruns", quiet=True)
    assert compare("s", "new").to_dict()["same_test_rows"] == [["s", "new"]]
