import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.model.predictor import Predictor
from sweep.model.storage import StoredModel
from sweep.promotion.gate import interface_changes
from sweep.tracking.registry import Registry, champions
from tests.copying import copy_of_store

QUICK = dict(trials=1, jobs=1, quiet=True, folds=2)


def local(uri):
    return Path(unquote(urlsplit(uri).path))


@pytest.fixture
def registry(ranking):
    return Registry(ranking[0].folder.store)


@pytest.fixture
def copied(swept, tmp_path):
    """A sweep in a store of its own, to damage."""
    store = copy_of_store(swept("regression").folder.store, tmp_path / "copy")
    return sweep.show("regression", store=store)


def test_the_champion_scores_on_raw_rows_what_the_sweep_reported(swept, task):
    result = swept(task)
    move = sweep.promote(result, as_=f"scored-{task}")
    rows = pd.read_csv(result.record.data.path).iloc[result.folder.dataset().test_rows]
    answers = sweep.load(move.model, store=result.folder.store).predict(rows)
    if task == "regression":
        score = np.sqrt(((answers["prediction"] - rows[task]) ** 2).mean())
    else:
        score = -np.log([answers.loc[i, f"probability_{c}"] for i, c in rows[task].items()]).mean()
    assert score == pytest.approx(result.winner.test[result.metric], rel=1e-4)
    assert score == pytest.approx(move.scores[f"test_{result.metric}"], rel=1e-4)


def test_a_version_links_to_its_run_and_is_made_once(ranking, registry):
    result, _ = ranking
    first, again = (sweep.promote(result, as_="once") for _ in range(2))
    assert (first.version, first.previous, again.version, again.previous) == (1, None, 1, 1)
    (version,) = registry.client.search_model_versions("name = 'once'")
    assert version.run_id == result.winner.run_id
    assert version.tags["sweep.fingerprint"] == result.record.data.fingerprint
    assert '"day": "date"' in version.tags["sweep.inputs"]
    assert float(version.tags["val_rmse"]) == result.winner.val["rmse"]
    assert ("once", 1, "regression", result.winner.name) in [
        (own.name, own.version, own.sweep, own.run) for own in champions(registry.store)
    ]


def test_a_worse_model_is_refused_with_the_figures_unless_forced(ranking, registry):
    result, (best, *_, worst) = ranking
    theirs = sweep.promote(result, trial=best, as_="guarded").scores["test_rmse"]
    with pytest.raises(sweep.InputError, match=rf"worse: rmse \d.* {theirs:.6g}, on 80 rows"):
        sweep.promote(result, trial=worst, as_="guarded")
    assert [version.version for version in registry.versions("guarded")] == [1]
    forced = sweep.promote(result, trial=worst, as_="guarded", force=True)
    assert forced.version == 2 and forced.comparison.worse and "Forced" in forced.notes[0]
    assert sweep.promote(result, trial=best, as_="guarded").version == 1


def test_rollback_walks_back_through_our_moves_and_those_made_in_mlflow(ranking, registry):
    result, order = ranking

    def back():
        return sweep.rollback("undone", store=registry.store).version

    for trial in order[2::-1]:
        sweep.promote(result, trial=trial, as_="undone")
    registry.client.set_registered_model_alias("undone", "champion", "1")
    assert sweep.load("undone", store=registry.store).version == 1
    assert [back(), back(), back()] == [3, 2, 1]
    with pytest.raises(sweep.InputError, match="before version 1"):
        back()
    registry.client.set_registered_model_alias("undone", "champion", "2")
    sweep.promote(result, trial=order[0], as_="undone")
    assert back() == 2
    registry.client.set_registered_model_alias("undone", "champion", "3")
    registry.client.delete_model_version("undone", "2")
    assert back() == 1


@pytest.mark.slow
def test_other_splits_need_rows_that_neither_trained_on(shop, tmp_path):
    table = shop.drop(columns=["binary", "multiclass"])
    seen, fresh, options = table[:300], table[300:], QUICK | {"store": tmp_path}
    seen.to_csv(path := tmp_path / "seen.csv", index=False)
    weak = sweep.run(path, "regression", set={"epochs": 1, "lr": 1e-4}, **options)
    strong = sweep.run(path, "regression", seed=1, **options)
    sweep.promote(weak)
    with pytest.raises(sweep.InputError, match=r"no fair comparison.*--test FILE"):
        sweep.promote(strong)
    trained = seen.iloc[weak.folder.dataset().seen_rows]
    with pytest.raises(sweep.InputError, match="only rows that one of the two trained on"):
        sweep.promote(strong, test=trained)
    with pytest.raises(sweep.InputError, match=r'--test: .* "regression"'):
        sweep.promote(strong, test=fresh.drop(columns="regression"))
    pd.concat([trained[:20], fresh]).to_csv(tmp_path / "test.csv", index=False)
    move = sweep.promote(strong, test=tmp_path / "test.csv")
    errors = sweep.load(move, store=tmp_path).predict(fresh)["prediction"] - fresh["regression"]
    assert move.comparison.rows == 100 and "leaving out 20" in str(move.comparison)
    assert move.comparison.candidate == pytest.approx(np.sqrt((errors**2).mean()), rel=1e-4)
    with pytest.raises(sweep.InputError, match="worse"):
        sweep.promote(weak, test=fresh)
    fewer = sweep.run(path, "regression", drop="branch", **options)  # the split is `weak`'s
    sweep.rollback(move, store=tmp_path)
    assert sweep.promote(fewer).comparison.rows == 60
    with pytest.raises(
        sweep.InputError, match='needs columns that the champion does not: "branch"'
    ):
        sweep.promote(strong, test=fresh)


@pytest.mark.slow
def test_a_sweep_with_no_test_rows_is_checked_out_of_fold(shop, tmp_path):
    result = sweep.run(shop, "binary", drop="multiclass", test_size=0, store=tmp_path, **QUICK)
    assert "test_log_loss" not in sweep.promote(result).scores
    val = result.folder.predictions(0, "val")
    result.folder.save_predictions(0, {"val": val[::-1], "test": val[:0]})
    with pytest.raises(sweep.SweepError, match="scored"):
        sweep.promote(result, as_="other")


def test_other_classes_are_refused(swept):
    sweep.promote(swept("binary"), as_="classes")
    with pytest.raises(sweep.InputError, match='gives the classes "high", "low", "mid", and'):
        sweep.promote(swept("multiclass"), as_="classes")


def test_a_column_of_another_kind_is_a_change(stored):
    old = sweep.load(stored["binary"])
    columns = [{"name": "size", "kind": "category"}, *old.stored.encoder["columns"][1:]]
    new = Predictor(replace(old.stored, encoder=old.stored.encoder | {"columns": columns}))
    assert interface_changes(old, old) == []
    assert interface_changes(old, new) == [
        'It reads "size" as a category, and the champion as a number.'
    ]


def test_weights_that_were_not_scored_are_never_promoted(copied):
    registry = Registry(copied.folder.store)
    folder = local(registry.client.get_run(copied.winner.run_id).info.artifact_uri) / "model"
    model = StoredModel.load(folder)
    model.members[0].tensors["bias_0"] = model.members[0].tensors["bias_0"] + 0.1
    model.save(folder)
    with pytest.raises(sweep.SweepError, match="does not give the predictions"):
        sweep.promote(copied, as_="altered")
    assert "altered" not in registry.names()


def test_a_damaged_version_is_refused_by_rollback_and_mended_by_promoting_it(ranking, registry):
    result, order = ranking
    sweep.promote(result, trial=order[1], as_="mended")
    sweep.promote(result, trial=order[0], as_="mended")
    source = local(registry.client.get_model_version("mended", "1").source)
    (source / "data/model/weights.safetensors").write_bytes(b"")
    with pytest.raises(sweep.SweepError, match="mended/1 is damaged"):
        sweep.rollback("mended", store=registry.store)
    assert registry.champion("mended").version == 2
    assert sweep.promote(result, trial=order[1], as_="mended", force=True).version == 1
    assert sweep.load("mended", store=registry.store).version == 1


def test_a_killed_sweep_gives_its_best_trial_even_if_mlflow_never_heard_of_it(copied):
    folder, best = copied.folder, copied.ranked[0]
    run = Registry(folder.store).client.get_run(best.run_id)
    shutil.move(local(run.info.artifact_uri) / "model", folder.model_path(best.number))
    folder.save_trial(best.but(run_id=None, started=best.started + 1))
    folder.clear_outcome()
    move = sweep.promote("regression", as_="killed", store=folder.store)
    assert move.run == best.name and move.run_id == folder.trial(best.number).run_id != best.run_id
    assert "interrupted" in move.notes[0]


def test_a_moved_store_still_predicts(swept, shop, tmp_path, agree):
    result = swept("regression")
    expected = sweep.load(sweep.promote(result, as_="moved"), store=result.folder.store)
    store = copy_of_store(result.folder.store, tmp_path / "new place")
    assert store in local(Registry(store).client.get_model_version("moved", "1").source).parents
    agree(sweep.load("moved", store=store).predict(shop[:3]), expected.predict(shop[:3]))


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("nmaed", 'Did you mean "named"'),
        ("named@staging", "no @staging"),
        ("named/7", "no version 7. It has 1"),
        ("regression", "That is a sweep"),
        ("./named", "sweep export"),
        ("", "No model"),
    ],
)
def test_a_bad_reference_says_what_there_is(ranking, registry, reference, message):
    sweep.promote(ranking[0], as_="named")
    with pytest.raises(sweep.InputError, match=message):
        sweep.load(reference, store=registry.store)


@pytest.mark.parametrize("options", [{"trial": 99}, {"trial": "worst"}, {"as_": "a/b"}])
def test_bad_options_register_nothing(ranking, registry, options):
    before = registry.names()
    with pytest.raises(sweep.InputError, match=str(*options.values())):
        sweep.promote(ranking[0], **options)
    assert registry.names() == before


def test_an_export_with_the_models_name_does_not_hide_the_champion(ranking, tmp_path, monkeypatch):
    result, store = ranking[0], ranking[0].folder.store
    monkeypatch.chdir(tmp_path)
    for name in ("twin", "folder"):
        sweep.export(sweep.promote(result, as_="twin"), name, store=store)
    versions = [sweep.load(name, store=store).version for name in ("twin", "./twin", "folder")]
    assert versions == [1, None, None]


def test_listing_champions_creates_no_store(tmp_path):
    assert champions(tmp_path / "mlruns") == {} and not any(tmp_path.iterdir())


@pytest.mark.slow
def test_the_commands(cli, ranking):
    result, (best, *_, worst) = ranking
    words = ["promote", "regression", "--as", "typed", "--store", result.folder.store, "--trial"]
    assert "typed@champion is now version 1" in cli(*words, best).stdout
    assert "--force" in cli(*words, worst, code=2).stderr
    assert cli(*words, worst, "--force", "--json").json["previous"] == 1
    assert cli("rollback", "typed", "--store", result.folder.store, "--json").json["version"] == 1
