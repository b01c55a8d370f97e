"""Runs and experiments that were deleted for good, and files that were damaged."""

import shutil

import mlflow.pyfunc
import pandas as pd
import pytest

import sweep
from sweep.tracking import store
from sweep.tracking.database import uri_of
from sweep.tracking.registry import Registry


@pytest.fixture
def purge(folder, collect_garbage):
    """Deletes these runs, or else the whole experiment, and runs `mlflow gc`."""

    def delete(*run_ids):
        client = store.connect(folder.store)
        for run_id in run_ids:
            client.delete_run(run_id)
        if not run_ids:
            client.delete_experiment(folder.experiment_id())
        collect_garbage(uri_of(folder.store / "mlflow.db"))

    return delete


@pytest.mark.parametrize(("fixture", "name"), [("copy", "houses-price"), ("released", "stored")])
@pytest.mark.slow
def test_a_champion_outlives_its_experiment(request, purge, houses, tmp_path, fixture, name):
    root, rows = request.getfixturevalue(fixture).store, pd.read_csv(houses)[:3]
    before = sweep.load(name, store=root).predict(rows)
    purge()
    assert not list((root / "artifacts").glob("*/*/artifacts/model"))
    root = shutil.move(root, tmp_path / "moved")
    pd.testing.assert_frame_equal(sweep.load(name, store=root).predict(rows), before)
    assert [model.problem for model in sweep.list(store=root).models] == [None]
    uri = Registry(root).client.get_model_version_download_uri(name, "1")
    assert len(mlflow.pyfunc.load_model(uri).predict(rows)) == 3


@pytest.mark.slow
def test_list_says_when_a_champions_files_are_gone_and_promote_mends_it(copy, cli):
    shutil.rmtree(copy.store / "artifacts" / "registered")
    assert "version 1, lost" in cli("list").stdout
    assert sweep.promote("s", store=copy.store).version == 1
    assert [model.problem for model in sweep.list(store=copy.store).models] == [None]


@pytest.mark.parametrize("verb", ["resume", "promote"])
@pytest.mark.slow
def test_a_sweep_goes_on_without_trials_that_were_deleted_for_good(
    copy, original, purge, tmp_path, verb
):
    gone = {*original.winner.members, *(trial.number for trial in original.ranked[:3])}
    purge(*{original.winner.run_id, *(copy.trial(number).run_id for number in gone)})
    assert sweep.report(output=tmp_path, store=copy.store).exists()
    if verb == "resume":
        sweep.resume("s", trials=1, jobs=1, store=copy.store, quiet=True)
    move = sweep.promote("s", force=True, store=copy.store)
    result = sweep.show("s", store=copy.store)
    assert move.run == result.winner.name and not gone & result.winner.members.keys()
    assert move.scores["test_rmse"] == result.winner.test["rmse"]
    assert f"{len(gone)} trials cannot win" in result.outcome.notes[0]
    assert {trial.number for trial in result.trials if trial.run_deleted} == gone
    with pytest.raises(sweep.InputError, match="deleted for good"):
        sweep.promote("s", trial=min(gone), store=copy.store)
    assert sweep.rollback("houses-price", store=copy.store).version == 1


@pytest.mark.slow
def test_a_sweep_that_lost_every_model_says_so_and_can_train_more(copy, original, purge):
    purge(*{original.winner.run_id, *(trial.run_id for trial in original.trials)})
    with pytest.raises(sweep.InputError, match="no complete trial that still has its model"):
        sweep.promote("s", force=True, store=copy.store)
    result = sweep.resume("s", trials=1, jobs=1, store=copy.store, quiet=True)
    assert result.winner.members.keys() <= {10, "linear"}
    assert sweep.promote(result, force=True).run == result.winner.title


@pytest.mark.parametrize("file", ["sweep.json", "outcome.json", "trials/trial-003.json"])
@pytest.mark.parametrize("content", [b"", b'{"format": 1, "na', b"{}", b"[1]", b"null", b"\xff\0"])
def test_a_damaged_sweep_is_named_and_the_others_go_on(copy, file, content):
    damaged = shutil.copytree(copy.path, copy.path.with_name("broken"))
    (damaged / file).write_bytes(content)
    listing = sweep.list(store=copy.store)
    assert {one.name: one.state for one in listing.sweeps} == {"s": "finished", "broken": "damaged"}
    assert listing.problems == [] and len(listing.models) == 1
    assert sweep.show("s", store=copy.store).winner
    assert sweep.resume("s", store=copy.store, quiet=True).winner
    for verb in (sweep.show, sweep.resume, sweep.promote, sweep.report):
        with pytest.raises(sweep.SweepError, match=f'"broken" is damaged: .*{file}'):
            verb("broken", store=copy.store)


@pytest.mark.parametrize("file", ["encoder.json", "arrays/y.npy", "trials/*.npz"])
def test_damage_to_the_other_files_is_named_and_costs_no_outcome(copy, file):
    for path in copy.path.glob(file):
        path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(sweep.SweepError, match='"s" is damaged'):
        sweep.promote("s", as_="other", store=copy.store)
    with pytest.raises(sweep.SweepError, match='"s" is damaged'):
        sweep.resume("s", trials=1, store=copy.store)
    assert copy.outcome().test and sweep.list(store=copy.store).sweeps[0].state == "damaged"


def test_the_commands_go_on_past_a_damaged_sweep_and_a_stray_file(copy, cli, houses):
    shutil.copytree(copy.path, copy.path.with_name("broken"))
    (copy.path.with_name("broken") / "sweep.json").write_text("{")
    shutil.copy(
        copy.path / "trials" / "trial-003.json", copy.path / "trials" / "trial-003 copy.json"
    )
    assert 'The sweep "broken" is damaged' in cli("list").stdout
    rows = pd.read_csv(houses).assign(price=lambda table: table["price"] + 1)
    second = sweep.show("s", store=copy.store).ranked[1].number
    assert sweep.promote("s", trial=second, test=rows, force=True, store=copy.store).comparison
