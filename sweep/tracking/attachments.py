"""Puts a sweep's report on its summary run, and the winner's plots on the winner's."""

import tempfile
from pathlib import Path

from sweep.tracking import view
from sweep.tracking.experiment import Experiment
from sweep.tracking.runs import NOTE

PLOTS = "plots"  # the artifact folder


def has_report(experiment: Experiment, summary_id: str) -> bool:
    return any(file.path == view.REPORT for file in experiment.client.list_artifacts(summary_id))


def attach_plots(experiment: Experiment, run_id: str, plots: dict[str, bytes]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in plots.items():
            Path(scratch, name).write_bytes(content)
        experiment.client.log_artifacts(run_id, scratch, PLOTS)
    note = experiment.client.get_run(run_id).data.tags.get(NOTE, "")
    for name in plots:  # so that the run's first page shows them
        image = f"![{Path(name).stem}](get-artifact?run_uuid={run_id}&path={PLOTS}/{name})"
        if image not in note:
            note += f"\n\n{image}"
    experiment.client.set_tag(run_id, NOTE, note)


def attach_report(experiment: Experiment, summary_id: str, html: str) -> None:
    """The description gains a link to it. Whatever a user has added there stays."""
    client = experiment.client
    note = client.get_experiment(experiment.id).tags.get(NOTE, "")
    linked = view.with_report_link(note, experiment.id, summary_id)
    client.log_text(summary_id, html, view.REPORT)
    client.set_experiment_tag(experiment.id, NOTE, linked)
