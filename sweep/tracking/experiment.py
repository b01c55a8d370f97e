"""Writes a sweep's folder into its MLflow experiment. Every write is safe to repeat."""

import math
import shutil
import sqlite3
import tempfile
import time
import uuid
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from sweep.messages import InputError
from sweep.model.storage import Member, StoredModel
from sweep.tracking import (
    database,
    direct,
    experiment_description,
    locations,
    lookup,
    naming,
    presentation,
    reruns,
    runs,
    store,
    view,
)
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import EnsembleRecord, MemberKey, Outcome, TrialRecord
from sweep.tracking.standings import Standings

MODEL = "model"  # the artifact folder of a run's model
_TIE_BREAK = 1e-9  # of the winner's score, which has only seven digits that mean anything


def is_deleted(folder: SweepFolder) -> bool:
    """Whether someone deleted this sweep's experiment in MLflow."""
    if not folder.experiment_id() or store.recorded_server(folder) != store.server(folder.store):
        return False
    try:
        return Experiment(folder).was_deleted
    except InputError:
        return True
    except MlflowException:  # the server cannot say
        return False


def check_present(folder: SweepFolder) -> None:
    """A server may change its address, but a sweep cannot change its server."""
    try:
        Experiment(folder)
    except MlflowException as error:
        raise _missing(folder) from error


def _missing(folder: SweepFolder) -> InputError:
    if (server := store.recorded_server(folder)) == store.server(folder.store):
        return InputError(
            f'The experiment of "{folder.name}" was deleted for good, with its trials. '
            "Restore the store from a copy, or start a new sweep."
        )
    fix = f"Set MLFLOW_TRACKING_URI to {server}" if server else "Unset MLFLOW_TRACKING_URI"
    return InputError(
        f'The runs of "{folder.name}" cannot be found in '
        f"{store.server(folder.store) or folder.store}. "
        f"{fix}, as it was when the sweep began."
    )


class Experiment:
    def __init__(self, folder: SweepFolder) -> None:
        self.folder, self.sweep = folder, folder.record()
        self.client = store.connect(folder.store)
        self.is_local = store.server(folder.store) is None
        self.artifacts = locations.artifact_root(folder.store) / self.sweep.id
        self.id = folder.experiment_id() or self._create()
        try:
            found = self.client.get_experiment(self.id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            raise _missing(folder) from None
        if found.tags.get("sweep.id") != self.sweep.id:
            raise _missing(folder)
        self.was_deleted = found.lifecycle_stage == "deleted"
        self.location = found.artifact_location
        self._is_reopened = False

    def check_artifact_store(self) -> None:
        """Raises at once if files go straight to an object store that cannot be used from here."""
        if not self.is_local and not self.location.startswith(("mlflow-artifacts:", "http")):
            store.files(self.client, self.location).list_artifacts()

    def _create(self) -> str:
        """Under the sweep's name, with a suffix if another experiment, even if deleted, has it."""
        location = self.artifacts.as_uri() if self.is_local else None
        tags = {"sweep.id": self.sweep.id}
        experiment_id = next(naming.experiments_named(self.client, self.sweep.name, tags, location))
        note = experiment_description.first(self.sweep, experiment_id)
        self.client.set_experiment_tag(experiment_id, runs.NOTE, note)
        for key, value in (self.sweep.tags | view.saved_views(self.sweep, [])).items():
            self.client.set_experiment_tag(experiment_id, key, value)
        self.folder.save_experiment_id(experiment_id)
        return experiment_id

    def _find(self, condition: str) -> list[Run]:
        return self.client.search_runs([self.id], condition)

    def _log(self, run: runs.Run, model: Path | None = None) -> str:
        if found := self._find(f"tags.`sweep.key` = '{run.key}'"):
            run_id = found[0].info.run_id
            if note := found[0].data.tags.get(runs.NOTE):  # a user may have added to it
                run = replace(run, tags=run.tags | {runs.NOTE: note})
        else:
            tags = {"sweep.key": run.key}
            made = self.client.create_run(self.id, int(run.started * 1000), tags, run.name)
            run_id = made.info.run_id
        stamp = int(run.ended * 1000)
        self.client.log_batch(
            run_id,
            [Metric(key, float(value), stamp, step) for key, value, step in run.metrics],
            [Param(key, str(value)) for key, value in run.params.items()],
            [RunTag(key, value) for key, value in run.tags.items()],
            synchronous=True,
        )
        if model and model.exists():  # `_insert` may have moved it just before a kill
            self.client.log_artifacts(run_id, str(model), MODEL)
        for name, text in run.files.items():
            self.client.log_text(run_id, text, name)
        self.client.set_terminated(run_id, run.status, stamp)
        return run_id

    @cached_property
    def _database(self) -> sqlite3.Connection:
        return database.connection(database.path_in(self.folder.store))

    def close(self) -> None:
        """Left to the garbage collector, the store's files would change after a verb has ended."""
        if connection := self.__dict__.pop("_database", None):
            connection.close()

    def _insert(self, run: runs.Run, model: Path | None) -> str:
        """What `_log` does, for the local store, where it would cost as much as a short trial."""
        run_id = uuid.uuid5(uuid.NAMESPACE_OID, f"{self.sweep.id} {run.key} {run.started}").hex
        artifacts = self.artifacts / run_id / "artifacts"
        direct.insert_run(self._database, self.id, run_id, artifacts, run)
        if model and model.exists():
            artifacts.mkdir(parents=True, exist_ok=True)
            model.rename(artifacts / MODEL)
        return run_id

    def present(self) -> None:
        """Updates the description, the saved view, and what else there is for people to see."""
        presentation.present(self.client, self.id, Standings(self.folder))

    def _restore(self) -> None:
        if self.was_deleted:  # to go on with a sweep is to want it back
            self.client.restore_experiment(self.id)
            self.was_deleted = False

    def _reopen(self) -> None:
        """Before the first new result, which may outdate the report of an earlier stop."""
        if self._is_reopened:
            return
        self._restore()
        note = self.client.get_experiment(self.id).tags.get(runs.NOTE, "")
        if experiment_description.linked_summary(note, self.id):
            self.present()
        self._is_reopened = True

    def log_trial(self, number: int) -> None:
        """What MLflow lacks of a trial: its own run, and those of `sweep rerun`."""
        trial, model = self.folder.trial(number), self.folder.model_path(number)
        if trial.run_id is None:
            self._reopen()
            run = runs.trial_run(self.sweep, trial)
            run = replace(run, key=f"cut-{run.key}") if trial.cut_short else run
            is_direct = self.is_local and not run.files and direct.is_tested(self._database)
            write = self._insert if is_direct else self._log
            run_id = write(run, model if trial.state == "complete" else None)
            self.folder.save_trial(trial.but(run_id=run_id))
        shutil.rmtree(model, ignore_errors=True)
        self._log_reruns(number)

    def _log_reruns(self, number: int | None = None) -> None:
        for rerun in reruns.unlogged(self.folder, number):
            self._restore()
            run_id = self._log(reruns.as_run(self.sweep, rerun))
            reruns.save(self.folder, rerun.but(run_id=run_id))

    def run(self, run_id: str) -> Run | None:
        """None once `mlflow gc` has removed it."""
        return lookup.find_run(self.client, run_id)

    def is_active(self, run_id: str) -> bool:
        return lookup.active_run(self.client, run_id) is not None

    def mark_deleted_trials(self) -> None:
        """Notes in the sweep's folder which trials have lost their run, and so their weights."""
        for trial in self.folder.trials():
            if trial.state == "complete" and trial.run_id:
                is_deleted = self.run(trial.run_id) is None
                if is_deleted != trial.run_deleted:
                    self.folder.save_trial(trial.but(run_deleted=is_deleted))

    def model(self, run_id: str) -> StoredModel:
        """The model of a complete trial's run, or of the ensemble's."""
        files = store.files(self.client, self.client.get_run(run_id).info.artifact_uri)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(files.download_artifacts(MODEL, scratch))
            return StoredModel.load(folder, f"of run {run_id}")

    def member(self, key: MemberKey) -> Member:
        if isinstance(key, int):
            return self.model(str(self.folder.trial(key).run_id)).members[0]
        return StoredModel.load(self.folder.model_path(key)).members[0]

    def _log_ensemble(self, ensemble: EnsembleRecord) -> EnsembleRecord:
        members = [replace(self.member(key), share=s) for key, s in ensemble.members.items()]
        with tempfile.TemporaryDirectory() as scratch:
            encoder, hints = self.folder.encoder(), self.folder.hints()
            StoredModel(encoder, members, hints, ensemble.decision).save(Path(scratch))
            run = runs.ensemble_run(self.sweep, ensemble, time.time())
            return ensemble.but(run_id=self._log(run, Path(scratch)))

    def log_outcome(self, outcome: Outcome) -> None:
        """The ensemble, the winner's test scores and the summary. The trials are logged already.

        If a trial that the outcome needs is gone, this only marks the trials that are.
        """
        self._reopen()
        needed = [self.folder.trial(number) for number in outcome.needed_trials]
        if any(self.run(str(trial.run_id)) is None for trial in needed):
            self.mark_deleted_trials()
            return
        if outcome.ensemble:
            outcome = outcome.but(ensemble=self._log_ensemble(outcome.ensemble))
        self._log_reruns()
        trials = self.folder.trials()
        self._retire_runs({trial.run_id for trial in trials})
        self._retire_ensembles(outcome.ensemble.run_id if outcome.ensemble else None)
        self._log_winner(outcome, trials)
        # Read afresh, since the command that repeats the sweep is rewritten as it concludes.
        summary = runs.summary_run(self.folder.record(), trials, outcome, time.time())
        self.folder.save_outcome(outcome.but(run_id=self._log(summary)))
        self.present()

    def _log_winner(self, outcome: Outcome, trials: list[TrialRecord]) -> None:
        metric = self.sweep.metric
        rivals: dict[int | str, TrialRecord | EnsembleRecord] = {
            trial.number: trial for trial in trials if trial.has_model
        }
        if outcome.ensemble:
            rivals["ensemble"] = outcome.ensemble
        scores = {rival.run_id: rival.val[metric] for rival in rivals.values()}
        for run in self._find("tags.winner = 'true'"):
            self.client.delete_tag(run.info.run_id, "winner")
            self._log_score(run.info.run_id, scores.get(run.info.run_id, math.nan))
        if outcome.winner is None:
            return
        winner_id = str(rivals[outcome.winner].run_id)
        if not self.is_active(winner_id):
            self.client.restore_run(winner_id)
        tested = [Metric(*point[:2], 0, 0) for point in runs.score_metrics(test=outcome.test)]
        self.client.log_batch(winner_id, tested, tags=[RunTag("winner", "true")])
        score = scores.pop(winner_id)
        if score in scores.values():  # MLflow's table would put the latest of the equals first
            lead = self.sweep.objective.sign * _TIE_BREAK * (abs(score) or 1)
            self._log_score(winner_id, score - lead, 1)

    def _log_score(self, run_id: str, score: float, milliseconds_later: int = 0) -> None:
        """Replaces the value that MLflow's table sorts by, which is the one logged last."""
        stamp = int(time.time() * 1000) + milliseconds_later
        self.client.log_batch(run_id, [Metric(runs.RANKED_BY, score, stamp, 0)])

    def _retire_runs(self, trial_ids: set[str | None]) -> None:
        """Clears away what an earlier stop left."""
        for condition in (
            "tags.`sweep.key` LIKE '%' AND attributes.status = 'RUNNING'",
            "tags.`sweep.key` LIKE 'summary-%'",
            "tags.`sweep.key` LIKE 'cut-%'",
        ):
            for run in self._find(condition):
                run_id = run.info.run_id
                if run_id in trial_ids:
                    continue
                if run.data.tags["sweep.key"].startswith("cut-") and self._holds_a_version(run_id):
                    self._set_aside(run, "earlier-trial")
                else:
                    self.client.set_terminated(run_id, "KILLED")
                    self.client.delete_run(run_id)

    def _holds_a_version(self, run_id: str) -> bool:
        versions = self.client.search_model_versions(f"run_id = '{run_id}'")
        return any(locations.lies_within_a_run(version.source or "") for version in versions)

    def _retire_ensembles(self, ensemble_id: str | None) -> None:
        """An earlier ensemble stays, since a registered version may link to it."""
        for run in self._find("tags.`sweep.key` LIKE 'ensemble-%'"):
            if run.info.run_id != ensemble_id:
                self._set_aside(run, "earlier-ensemble")
            elif run.info.run_name != "ensemble":
                self.client.update_run(run.info.run_id, "FINISHED", "ensemble")

    def _set_aside(self, run: Run, name: str) -> None:
        """It can no longer win, so it loses the score that would sort it above the winner."""
        if run.info.run_name != name:
            self.client.update_run(run.info.run_id, "FINISHED", name)
        if not math.isnan(run.data.metrics.get(runs.RANKED_BY, math.nan)):
            self._log_score(run.info.run_id, math.nan)
