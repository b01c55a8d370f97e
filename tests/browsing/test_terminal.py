import re
from html import escape

import pytest

import sweep
from sweep.tracking.records import Outcome
from tests.browsing.views import printed


def test_show_has_the_best_first_with_the_verdict(hostile):
    text = printed(hostile, "show", "hostile")
    assert re.findall(r"^trial-\d+", text, re.M) == [trial.name for trial in hostile.ranked]
    assert f"Winner: {hostile.winner.name}, test log_loss" in text
    assert "(95%: " in text and "constant" in text and "sweep promote hostile" in text


def test_wide_values_are_not_cut(hostile, altered):
    best = hostile.ranked[0]
    scores = dict.fromkeys(best.val, 123_456_789.0)
    wide = best.but(val=scores, train=scores, params=best.params | {"widths": [1024] * 6})
    text = printed(altered(hostile, [wide]), "show")
    assert text.count("123,456,789") >= 3 and "…" not in text
    assert "\n  1024-1024-1024-1024-1024-1024\n" in text  # on a line of its own


def test_one_trial_has_its_network_parameters_and_curves(hostile):
    trial = hostile.trials[0]
    text = printed(hostile, "show", "hostile", "--trial", 0)
    assert f"{trial.n_inputs} inputs -> " in text and "3 outputs" in text
    assert f"lr={trial.params['lr']}" in text
    assert f"Epoch {trial.best_epoch} was kept" in " ".join(text.split())
    plot = [line.partition("|")[2] for line in text.splitlines() if " |" in line]
    heights = [next(i for i, row in enumerate(plot) if row[x : x + 1] == "o") for x in (0, 65)]
    assert heights[0] < heights[1]  # the loss falls


def test_a_trial_that_does_not_exist_is_bad_input(hostile):
    with pytest.raises(sweep.InputError, match=r"no finished trial 7\. Its trials are 0 to 2"):
        hostile.trial(7)


def test_a_pruned_trial_never_leads_and_a_killed_sweep_has_no_winner_yet(hostile, altered):
    first, second, third = hostile.ranked
    failed = dict(val={}, train={}, curve_epochs=[], train_loss=[], val_loss=[], n_inputs=0)
    killed = altered(
        hostile,
        [first.but(state="pruned"), second, third.but(state="failed", note="[b]", **failed)],
    )
    text = printed(killed, "show")
    assert re.findall(r"^trial-\d+", text, re.M) == [second.name, first.name, third.name]
    assert f"Best so far: {second.name}, val" in text and "sweep resume hostile" in text
    assert "Failed after" in (text := printed(killed, "show", "--trial", third.number))
    assert "[b]" in text


def test_notes_stay_text(hostile, altered):
    killed = altered(hostile, hostile.trials)
    killed.folder.save_outcome(Outcome(state="finished", seconds=1, notes=["[red]:x:\x1b[2J"]))
    assert "[red]:x:\\x1b[2J" in printed(killed, "show")


def test_list_has_each_sweep_and_each_champion(hostile):
    sweep.promote("hostile", store=hostile.folder.store)
    text = printed(hostile, "list")
    best = f"{hostile.winner.val['log_loss']:.4f}"
    assert re.search(rf"hostile +finished +3 +log_loss {best} +\d+ (s|min|h)", text)
    assert re.search(rf"version 1 +{hostile.winner.name} of hostile", text)


def test_list_makes_no_store(tmp_path):
    assert sweep.list(store=tmp_path / "none").sweeps == []
    assert list(tmp_path.iterdir()) == []


def test_list_goes_on_past_a_sweep_that_it_cannot_read(hostile, altered):
    folder = altered(hostile, []).folder
    folder.save_record(hostile.record.but(format=99))
    assert "Upgrade sweep" in sweep.list(store=folder.store).problems[0]


def test_the_result_in_a_notebook(hostile):
    html = hostile._repr_html_()
    assert re.findall(r"<td>(trial-\d+)", html) == [trial.name for trial in hostile.ranked]
    assert escape(hostile.record.target) in html and hostile.record.target not in html
    assert hostile.leaderboard["val_log_loss"].is_monotonic_increasing
    assert hostile.study.best_trial.number == hostile.leaderboard["trial"][0]
