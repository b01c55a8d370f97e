"""Size against error, in the leaderboards and in the report."""

import re

import pytest

from sweep.model.metrics import Objective
from sweep.reporting import canvas, sizes
from sweep.tracking.experiment import Experiment
from sweep.tracking.records import EnsembleRecord, Outcome
from sweep.tracking.standings import Standings
from tests.browsing.views import printed


@pytest.fixture
def sized(hostile, altered):
    """A sweep whose trials have these scores and numbers of weights, ranked by this objective."""

    def make(objective, scores_and_sizes, **fields):
        best = hostile.ranked[0]
        trials = [
            best.but(number=number, val={objective.name: score}, n_weights=n_weights)
            for number, (score, n_weights) in enumerate(scores_and_sizes)
        ]
        folder = altered(hostile, trials).folder
        folder.save_record(
            hostile.record.but(metric=objective.name, own_metric=objective, **fields)
        )
        return Standings(folder)

    return make


@pytest.mark.parametrize(
    ("objective", "best", "near", "far"),
    [
        (Objective.built_in("log_loss"), 0.5, 0.504, 0.506),
        (Objective.built_in("accuracy"), 0.9, 0.8995, 0.898),  # 1% of the error, not of the score
        (Objective("profit", -1, "your own"), 200, 198.5, 197),
        (Objective("nll", 1, "your own"), -2, -1.99, -1.97),
    ],
)
def test_the_smallest_trial_within_one_percent(sized, objective, best, near, far):
    result = sized(objective, [(best, 9000), (near, 800), (far, 70)])
    assert sizes.smallest_near_best(result).n_weights == 800


def test_the_plot_has_the_blend_and_the_limit_and_no_pruned_trial_is_named(sized):
    scored = [(0.5, 9000), (0.501, 800), (0.4, 70), (0, 50_000)]
    result = sized(Objective.built_in("log_loss"), scored, max_weights=12_000)
    folder, val = result.folder, {"log_loss": 0.49}
    folder.save_trial(folder.trial(2).but(state="pruned"))
    folder.save_trial(folder.trial(3).but(state="pruned", val={}))
    blend = EnsembleRecord(members={0: 0.5, 1: 0.5}, train=val, val=val)  # as format 1 has it
    folder.save_outcome(Outcome(state="finished", seconds=1, winner="ensemble", ensemble=blend))
    result = Standings(folder)
    with canvas.styled():
        chart = sizes.against_size(result, sizes.smallest_near_best(result))
    drawn = {line.get_label(): line.get_xydata()[0].tolist() for line in chart.panels[0].axes.lines}
    assert drawn["smallest within 1%"] == [800, 0.501] and drawn["ensemble"] == [9800, 0.49]
    assert drawn["the limit, 12,000"][0] == 12_000
    assert chart.note == "Not shown: 1 trial with no score."


def test_each_leaderboard_has_the_number_of_weights(hostile):
    client, text = Experiment(hostile.folder).client, printed(hostile, "show")
    for trial in hostile.trials:
        assert re.search(rf"{trial.name} .* {trial.n_weights:,} ", text)
        assert f">{trial.n_weights:,}</td>" in hostile._repr_html_()
        assert client.get_run(trial.run_id).data.metrics["n_weights"] == trial.n_weights
