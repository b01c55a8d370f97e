"""Builds a sweep's report and plots, and attaches them in MLflow.

Run as a module, it is the process in which `sweep ui` does so for every sweep of a store.
"""

from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sweep.messages import InputError, SweepError
from sweep.model.storage import Member, StoredModel
from sweep.surroundings import single_threaded
from sweep.tracking import attachments
from sweep.tracking.disk import write_whole
from sweep.tracking.experiment import Experiment
from sweep.tracking.failures import failing_plainly
from sweep.tracking.folder import SweepFolder
from sweep.tracking.lookup import active_run
from sweep.tracking.preparing import prepare_store
from sweep.tracking.records import MemberKey, TrialRecord
from sweep.tracking.standings import Standings
from sweep.tracking.store import is_read_only, server

if TYPE_CHECKING:
    from sweep.reporting.page import Report

_FIRST_CURVES = 10  # a screenful of the leaderboard; the other trials' wait for every report


def write_report(folder: SweepFolder, output: str | Path | None) -> Path:
    reporter = Reporter(folder)
    path = _destination(output, reporter.sweep.name)
    try:
        write_whole(path, reporter.report.html.encode())
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Give another -o.") from None
    try:
        reporter.attach()
    except SweepError as error:
        raise SweepError(f"The report is in {path}. {error}") from error
    return path


def attach_missing_report(folder: SweepFolder) -> None:
    Reporter(folder).attach(again=False)


def _destination(output: str | Path | None, name: str) -> Path:
    path = Path(output or ".").expanduser()
    path = path / f"{name}-report.html" if path.is_dir() else path
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}. Make it, or give another -o.")
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} exists and is no HTML file. Give -o a name that ends in .html.")
    return path


class Reporter:
    def __init__(self, folder: SweepFolder) -> None:
        self.sweep = Standings(folder)

    @cached_property
    def report(self) -> "Report":
        from sweep.reporting.page import build_report

        with single_threaded():
            return build_report(self.sweep, self._model())

    def attach(self, again: bool = True) -> None:
        """A sweep has its summary run, and so a place for the report, once it has stopped."""
        outcome, winner = self.sweep.outcome, self.sweep.winner
        if not outcome or not outcome.run_id:
            return
        with self._reaching_mlflow():
            if not self._can_write():
                return
            client = self._experiment.client
            summary = active_run(client, outcome.run_id)
            if summary and (again or not attachments.has_report(client, summary)):
                if winner and (run := active_run(client, winner.run_id)):
                    attachments.attach_plots(client, run, self.report.plots)
                attachments.attach_report(client, summary, self.report.html)
            self._experiment.present()

    def present(self) -> None:
        with self._reaching_mlflow():
            if self._can_write():
                self._experiment.present()

    def attach_curves(self, n_best: int | None = None) -> None:
        """To the complete trials that lack them. A running sweep needs the cores for itself."""
        with self._reaching_mlflow():
            if self.sweep.state == "running" or not self._can_write():
                return
            client = self._experiment.client
            lacking = attachments.runs_without_curves(client, self._experiment.id)
            by_id = {run.info.run_id: run for run in lacking}
            for trial in self.sweep.ranked[:n_best]:
                if trial.run_id in by_id and trial.curve_epochs:
                    attachments.attach_curves(client, by_id[trial.run_id], self._curves(trial))

    def _curves(self, trial: TrialRecord) -> bytes:
        from sweep.reporting import canvas, search_plots

        with canvas.styled():
            return canvas.png([search_plots.curves_alone(self.sweep, trial)])

    def _can_write(self) -> bool:
        folder = self.sweep.folder
        if server(folder.store) is None and is_read_only(folder.store):
            return False
        return folder.experiment_id() is not None and not self._experiment.was_deleted

    def _reaching_mlflow(self) -> AbstractContextManager[None]:
        return failing_plainly(self.sweep.folder.store, server(self.sweep.folder.store))

    @cached_property
    def _experiment(self) -> Experiment:
        return Experiment(self.sweep.folder)

    def _model(self) -> StoredModel | None:
        """The winner's. With MLflow out of reach there is none, and the report says so."""
        if not (winner := self.sweep.winner):
            return None
        with suppress(SweepError), self._reaching_mlflow():
            if winner.name == "ensemble" and winner.run_id:  # it outlasts its members' runs
                return self._experiment.model(winner.run_id)
        with suppress(SweepError), self._reaching_mlflow():
            members = [replace(self._member(n), share=share) for n, share in winner.members.items()]
            return StoredModel(self.sweep.folder.encoder(), members, self.sweep.folder.hints())
        return None

    def _member(self, key: MemberKey) -> Member:
        with suppress(SweepError):  # the weights leave the folder once MLflow holds them
            return StoredModel.load(self.sweep.folder.model_path(key)).members[0]
        return self._experiment.member(key)


if __name__ == "__main__":
    prepare_store(
        [
            lambda folder: Reporter(folder).present(),
            lambda folder: Reporter(folder).attach_curves(_FIRST_CURVES),
            attach_missing_report,
            lambda folder: Reporter(folder).attach_curves(),
        ]
    )
