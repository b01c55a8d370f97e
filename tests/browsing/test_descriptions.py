"""The descriptions of experiments, runs and models, and what a user has written in them."""

from html import unescape

import pytest

import sweep
from sweep.tracking import experiment_description, links, model_description
from sweep.tracking.experiment import Experiment
from sweep.tracking.registry import Registry
from sweep.tracking.runs import NOTE, ensemble_sentence
from sweep.tracking.standings import Standings
from sweep.tracking.text import markdown
from tests.copying import copy_of_store


@pytest.fixture
def experiment(swept, tmp_path):
    """Of a copy, which a test may change."""
    store = copy_of_store(swept("regression").folder.store, tmp_path / "mlruns")
    return Experiment(sweep.show("regression", store=store).folder)


def note_of(experiment):
    return experiment.client.get_experiment(experiment.id).tags[NOTE]


def test_the_line_of_version_0_1_is_replaced_and_a_users_words_stay(hostile):
    record, board = hostile.record, links.leaderboard_page("7")
    released = (
        f"**[Leaderboard]({board})** · [Charts]({board}&compareRunsMode=CHART) · "
        "[Report](#/experiments/7/runs/abc/artifacts/report.html) · "
        f"Predicts **{markdown(record.target)}** from {markdown(record.data.name)}"
    )
    standings = Standings(hostile.folder)
    note = experiment_description.updated(f"Before. {released} After.", standings, "7", "def")
    assert unescape(note).startswith(f"Before. {record.target} from {record.data.name} · log_loss ")
    assert note.endswith("(#/experiments/7/runs/def/artifacts/report.html) After.")
    assert note.count("[Report]") == note.count("[Leaderboard]") == 1
    assert experiment_description.updated(note, standings, "7", "def") == note
    assert "Report" not in experiment_description.updated(note, standings, "7", None)
    assert experiment_description.updated("All mine.", standings, "7", "def") == "All mine."


@pytest.mark.parametrize(
    ("target", "written"),
    [
        ("sale_price", "sale_price"),
        ("Sepal.Length", "Sepal.Length"),
        ("_a_", "&#95;a&#95;"),
        ("www.a.org", "www&#46;a.org"),
        ("1. a", "&#49;. a"),
        ("- a", "&#45; a"),
    ],
)
def test_only_what_could_be_markup_is_escaped(hostile, target, written):
    line = experiment_description.first(hostile.record.but(target=target), "7")
    assert line.startswith(f"{written} from ")


@pytest.mark.slow
def test_the_report_link_goes_with_the_first_new_trial(experiment, tmp_path):
    """A resume that is killed never concludes, and no UI need be running."""
    folder = experiment.folder
    sweep.report("regression", output=tmp_path, store=folder.store)
    assert "[Report]" in note_of(experiment)
    folder.clear_outcome()
    folder.save_trial(folder.trial(0).but(number=9, state="pruned", run_id=None))
    Experiment(folder).log_trial(9)
    assert "[Report]" not in note_of(experiment)


def test_the_verdict_heads_the_winners_page_and_moves_with_the_winner(experiment):
    folder, client = experiment.folder, experiment.client

    def note(run_id):
        return unescape(client.get_run(run_id).data.tags[NOTE])

    before = sweep.show("regression", store=folder.store)
    first, other = before.winner.run_id, before.ranked[1]
    assert note(first).startswith(f"**{before.verdict[0]}** {' '.join(before.verdict[1:])}")
    client.set_tag(first, NOTE, client.get_run(first).data.tags[NOTE] + " Mine.")
    folder.save_outcome(folder.outcome().but(winner=other.number))
    experiment.present()
    assert "Off by" not in note(first) and note(first).endswith(" Mine.")
    assert note(other.run_id).count("Off by") == 1


@pytest.mark.slow
def test_a_linear_member_has_no_link_and_logging_again_keeps_a_users_words(experiment):
    folder, client = experiment.folder, experiment.client
    outcome, best = folder.outcome(), Standings(folder).ranked[0]
    run_id = outcome.ensemble.run_id
    client.set_tag(run_id, NOTE, client.get_run(run_id).data.tags[NOTE] + " Mine.")
    experiment.log_outcome(outcome)
    assert client.get_run(run_id).data.tags[NOTE].endswith(" Mine.")

    blend = outcome.ensemble.but(members={best.number: 0.75, "linear": 0.25})
    folder.save_outcome(folder.outcome().but(ensemble=blend))
    client.set_tag(run_id, NOTE, f"{ensemble_sentence(blend)} Mine.")
    experiment.present()
    note = client.get_run(run_id).data.tags[NOTE]
    assert note.count("](") == 1 and best.run_id in note
    assert note.endswith("the linear baseline (25%). Mine.")


@pytest.mark.slow
def test_a_models_description_follows_its_champion_and_keeps_a_users_words(experiment, shop):
    store = experiment.folder.store
    client = Registry(store).client

    def description():
        return client.get_registered_model("described").description

    sweep.promote("regression", as_="described", store=store)
    first = description()
    assert first.startswith("Predicts `regression` (an amount) from `size`, `weight`, `colour`")
    client.update_registered_model("described", f"Mine.\n\n{first}")
    options = dict(name="narrow", trials=1, jobs=1, set="epochs=2", store=store, quiet=True)
    sweep.run(shop[["weight", "regression"]], "regression", **options)
    sweep.promote("narrow", as_="described", force=True, store=store)
    assert description().startswith("Mine.\n\nPredicts `regression` (an amount) from `weight`. ")
    sweep.rollback("described", store=store)
    assert description() == f"Mine.\n\n{first}"
    client.update_registered_model("described", "All mine.")
    sweep.promote("narrow", as_="described", force=True, store=store)
    assert description() == "All mine."


def test_a_models_description_fits_in_mlflow_however_many_columns_there_are():
    inputs = "{" + ", ".join(f'"c{i}": "date"' for i in range(1000)) + "}"
    text = model_description.description("m", {"sweep.target": "y", "sweep.inputs": inputs})
    assert len(text) < 2500 and " more. " in text
