import re
from html import unescape

import matplotlib
import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.messages import printable
from sweep.reporting import columns, sizes
from sweep.reporting.html import wrappable
from sweep.reporting.page import build_report
from sweep.reporting.publish import Reporter
from sweep.tracking.experiment import Experiment
from sweep.tracking.text import number
from tests.browsing.views import text_of


@pytest.fixture(scope="module")
def written(hostile, tmp_path_factory):
    return sweep.report(
        "hostile", output=tmp_path_factory.mktemp("out"), store=hostile.folder.store
    )


def test_the_report_gives_the_answer_and_the_way_to_repeat_it(hostile, written):
    text, winner = text_of(written.read_text("utf-8")), hostile.winner
    low, high = map(number, winner.interval)
    assert written.name == "hostile-report.html"
    assert f"Reproduce {' '.join(hostile.verdict)}" in text  # straight after the links
    assert f"Winner: {winner.name} Test log_loss: {number(winner.test['log_loss'])}" in text
    assert "accuracy: the share of rows that get the right label; higher is better." in text
    assert f"95% interval {low} to {high}" in text
    assert f"linear baseline {number(hostile.outcome.baselines['linear'].test['log_loss'])}" in text
    for part in ("kept epoch", "Too few trials", "Confusion matrix", "ROC", "Calibration"):
        assert part in text
    assert " ".join(printable(hostile.record.command).split()) in text
    assert "Note: <script>x</script> *why* " in text and "Tags: team=pricing, " in text
    smallest = sizes.smallest_near_best(hostile)
    assert f"To serve {smallest.name}: sweep promote hostile --trial {smallest.number}" in text


def test_names_stay_text(hostile, written):
    html = written.read_text("utf-8")
    drawn = [unescape(text) for text in re.findall(r"<(?:text|span)[^>]*>([^<]*)</", html)]
    assert {"<script>alert(1)</script>", "$a_b$", "=1+1", "$\\frac$", "[red]"} <= set(drawn)
    assert not re.search("<script|<img", html)
    assert wrappable("<b>_" * 6) == "&lt;b&gt;_<wbr>" * 6
    assert f"{hostile.record.target} from {hostile.record.data.name}" in text_of(html)


def test_it_is_attached_with_the_winners_plots_however_often_it_is_built(hostile, written):
    experiment, reporter = Experiment(hostile.folder), Reporter(hostile.folder)
    client = experiment.client
    client.set_experiment_tag(
        experiment.id,
        "mlflow.note.content",
        client.get_experiment(experiment.id).tags["mlflow.note.content"] + "\n\nMine.",
    )
    reporter.attach()
    assert reporter.report.html == written.read_text("utf-8")
    assert "report.html" in [file.path for file in client.list_artifacts(hostile.outcome.run_id)]
    plots = {file.path for file in client.list_artifacts(hostile.winner.run_id, "plots")}
    assert plots == {"plots/network.png", "plots/predictions.png", "plots/columns.png"}
    note = client.get_experiment(experiment.id).tags["mlflow.note.content"]
    assert note.count("[Report]") == 1 and note.endswith("Mine.")
    assert client.get_run(hostile.winner.run_id).data.tags["mlflow.note.content"].count("![") == 3


def test_building_it_leaves_the_verb_and_matplotlib_alone(written):
    assert callable(sweep.report) and matplotlib.rcParams["text.parse_math"]


@pytest.mark.parametrize("most", [200, 1])
def test_the_column_that_decides_the_target_matters_most(hostile, monkeypatch, most):
    monkeypatch.setattr(columns, "MOST_COLUMNS", most)
    model = Experiment(hostile.folder).model(hostile.winner.run_id)
    found = columns.reliance(model, hostile.folder.dataset())
    (name, rise), *others = found.rises.items()
    assert name == "$a_b$" and rise > 0.5 and all(own < rise / 10 for _, own in others)
    assert found.n_untested + len(found.rises) == 3


def test_a_sweep_with_no_complete_trial(hostile, altered):
    failed = hostile.trials[0].but(state="failed", note="out of memory", val={}, train={})
    report = build_report(altered(hostile, [failed]), None)
    assert "No trial has completed" in report.html and "out of memory" in report.html


@pytest.mark.parametrize(
    ("output", "message"), [("table.csv", "is no HTML file"), ("no/r.html", "There is no folder")]
)
def test_a_bad_destination_is_refused_and_nothing_is_lost(hostile, tmp_path, output, message):
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(sweep.InputError, match=message):
        sweep.report(output=tmp_path / output, store=hostile.folder.store)
    assert (tmp_path / "table.csv").read_text() == "mine"


def test_500_trials_of_a_killed_sweep_stay_small_and_leave_the_test_rows_alone(hostile, altered):
    rng, best = np.random.default_rng(0), hostile.ranked[0]

    def trial(number):
        lr, epochs = 10 ** rng.uniform(-3, -1.3), list(range(1, 201))
        params = hostile.trials[number % 3].params | {"lr": lr, "weight_decay": rng.random()}
        curves = {key: rng.random(200).tolist() for key in ("train_loss", "val_loss")}
        val = best.val | {"log_loss": best.val["log_loss"] + 1e-3 / lr}
        own = dict(number=number, finished_at=number, val=val, params=params, curve_epochs=epochs)
        return best.but(**own, **curves)

    html = build_report(altered(hostile, [best, *map(trial, range(3, 502))]), None).html
    text = text_of(html)
    assert len(html.encode()) < 2_000_000 and "All 500 trials" in text and "--set lr=" in text
    assert "The best 6 of 500 complete trials." in text and "that mattered less" in text
    assert f"Best so far: {best.name}" in text and "on the test rows" not in text


@pytest.mark.slow
def test_four_rows_and_no_test_score(tmp_path):
    frame = pd.DataFrame({"weight": [133, 160, 152, 120], "gender": list("FMMF")})
    sweep.run(frame, "gender", trials=1, jobs=1, store=tmp_path, quiet=True)
    text = text_of(sweep.report(output=tmp_path, store=tmp_path).read_text("utf-8"))
    assert "There is no test score" in text and "Confusion matrix" in text


@pytest.mark.slow
@pytest.mark.parametrize("task", ["regression", "binary"])
def test_it_opens_offline_with_no_error(swept, cli, page, tmp_path, task):
    result, requests = swept(task), []
    assert cli("report", task, "-o", "r.html", "--store", result.folder.store).stderr == ""
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url := (tmp_path / "r.html").as_uri())
    assert page.errors == [] and [own for own in requests if own[:5] != "data:"] == [url]
    assert result.winner.name in page.locator("#answer h2").inner_text()
    sections = ["answer", "leaderboard", "size", "training", "hyperparameters", "errors", "columns"]
    for section in sections:
        assert page.locator(f"#{section}").get_by_role("img").first.bounding_box()["height"] > 50
    assert ("Residuals" if task == "regression" else "ROC") in page.locator("#errors").inner_text()
