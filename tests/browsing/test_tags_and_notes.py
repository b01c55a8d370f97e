"""`--tag` and `--note` reach every view, and stay text there."""

import json
from html import unescape

from sweep.tracking import runs
from sweep.tracking.experiment import Experiment
from tests.browsing.views import printed, text_of

NOTE = "<script>x</script> *why* [red] · more\\x1b[2J"  # the `hostile` sweep's, as it is shown
TAGS = "team=pricing, odd one=<img src=x> [b]"


def test_the_terminal_and_a_notebook_show_them(hostile):
    assert f"Note: {NOTE}\nTags: {TAGS}\n" in printed(hostile, "show")
    assert f"  {TAGS}\n  {NOTE}\n" in printed(hostile, "list")
    html = hostile._repr_html_()
    assert f"Note: {NOTE} Tags: {TAGS}" in text_of(html) and "<script" not in html


def test_list_has_the_table_and_the_target(hostile):
    record = hostile.record
    assert f'  "{record.target}" from {record.data.name}\n' in printed(hostile, "list")
    [listed] = json.loads(printed(hostile, "list", "--json"))["sweeps"]
    assert (listed["data"], listed["target"]) == (record.data.name, record.target)
    assert (listed["tags"], listed["note"]) == (record.tags, record.note)


def test_long_ones_keep_the_list_within_its_width(hostile, altered):
    result = altered(hostile, hostile.trials)
    long = dict(note="満足 " * 300, tags={"a": "x" * 250}, target="y" * 200)
    result.folder.save_record(hostile.record.but(**long))
    assert len(printed(result, "list").splitlines()) == 5


def test_a_search_in_mlflow_finds_the_experiment_and_every_run(hostile):
    experiment, search = Experiment(hostile.folder), "tags.team = 'pricing'"
    client = experiment.client
    [found] = client.search_experiments(filter_string=search)
    assert found.experiment_id == experiment.id
    every_run = client.search_runs([experiment.id])
    assert len(client.search_runs([experiment.id], search)) == len(every_run) > len(hostile.trials)
    summary = client.get_run(hostile.outcome.run_id).data
    for description in (found.tags[runs.NOTE], summary.tags[runs.NOTE]):
        assert NOTE in unescape(description) and "<script" not in description
    assert (summary.params["sampler"], summary.params["jobs"]) == ("tpe", "1")


def test_the_longest_note_fits_a_runs_description(hostile):
    note = "\U000e0001" * 1000
    record = hostile.record.but(note=note, command=f"sweep run --note {note}")
    summary = runs.summary_run(record, hostile.trials, hostile.outcome, 0)
    assert len(summary.tags[runs.NOTE]) <= 8000
