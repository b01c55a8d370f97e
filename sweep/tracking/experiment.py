"""Writes a sweep's folder into its MLflow experiment. Every write is safe to repeat."""

import shutil
import sqlite3
import tempfile
import time
import uuid
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path

from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from sweep.model.errors import InputError
from sweep.model.storage import StoredModel
from sweep.tracking import database, runs, store, view
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import EnsembleRecord, Outcome

MODEL = "model"  # the artifact folder of a run's model


def is_deleted(folder: SweepFolder) -> bool:
    """Whether someone deleted this sweep's experiment in MLflow."""
    if not folder.experiment_id() or folder.record().server != store.server():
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
    if (server := folder.record().server) == store.server():
        return InputError(
            f'The experiment of "{folder.name}" was deleted for good, with its models. '
            "Restore the store from a copy, or start a new sweep."
        )
    fix = f"Set MLFLOW_TRACKING_URI to {server}" if server else "Unset MLFLOW_TRACKING_URI"
    return InputError(
        f'The runs of "{folder.name}" cannot be found in {store.server() or folder.store}. '
        f"{fix}, as it was when the sweep began."
    )


class Experiment:
    def __init__(self, folder: SweepFolder) -> None:
        self.folder, self.sweep = folder, folder.record()
        self.client = store.connect(folder.store)
        self.artifacts = store.artifact_root(folder.store) / self.sweep.id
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

    def _create(self) -> str:
        """Under the sweep's name, with a suffix if another experiment, even if deleted, has it."""
        location = self.artifacts.as_uri()
        for n in count(1):
            name = self.sweep.name if n == 1 else f"{self.sweep.name} ({n})"
            try:
                tags = {"sweep.id": self.sweep.id}
                own = self.client.create_experiment(
                    name, None if store.server() else location, tags
                )
                break
            except MlflowException:
                if (other := self.client.get_experiment_by_name(name)) is None:
                    raise
                if other.tags.get("sweep.id") == self.sweep.id:
                    own = other.experiment_id
                    break
        for key, value in view.experiment_tags(self.sweep, own).items():
            self.client.set_experiment_tag(own, key, value)
        self.folder.save_experiment_id(own)
        return own

    def _find(self, condition: str) -> list[Run]:
        return self.client.search_runs([self.id], condition)

    def _log(self, run: runs.Run, model: Path | None = None) -> str:
        if found := self._find(f"tags.`sweep.key` = '{run.key}'"):
            run_id = found[0].info.run_id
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
        if model:
            self.client.log_artifacts(run_id, str(model), MODEL)
        for name, text in run.files.items():
            self.client.log_text(run_id, text, name)
        self.client.set_terminated(run_id, run.status, stamp)
        return run_id

    @cached_property
    def _database(self) -> sqlite3.Connection:
        return database.connection(self.folder.store / "mlflow.db")

    def _insert(self, run: runs.Run, model: Path | None) -> str:
        """What `_log` does, for the local store, where it would cost as much as a short trial."""
        run_id = uuid.uuid5(uuid.NAMESPACE_OID, f"{self.sweep.id} {run.key} {run.started}").hex
        artifacts = self.artifacts / run_id / "artifacts"
        if model and model.exists():
            artifacts.mkdir(parents=True, exist_ok=True)
            model.rename(artifacts / MODEL)
        database.insert_run(self._database, self.id, run_id, artifacts, run)
        return run_id

    def _restore(self) -> None:
        """To go on with a sweep is to want it back."""
        if self.was_deleted:
            self.client.restore_experiment(self.id)
            self.was_deleted = False

    def log_trial(self, number: int) -> None:
        trial, model = self.folder.trial(number), self.folder.model_path(number)
        if trial.run_id is None:
            self._restore()
            run = runs.trial_run(self.sweep, trial)
            run = replace(run, key=f"cut-{run.key}") if trial.cut_short else run
            write = self._log if store.server() else self._insert
            run_id = write(run, model if trial.state == "complete" else None)
            self.folder.save_trial(trial.but(run_id=run_id))
        shutil.rmtree(model, ignore_errors=True)

    def model(self, run_id: str) -> StoredModel:
        """The model of a complete trial's run, or of the ensemble's."""
        files = store.files(self.client, self.client.get_run(run_id).info.artifact_uri)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(files.download_artifacts(MODEL, scratch))
            return StoredModel.load(folder, f"of run {run_id}")

    def _log_ensemble(self, ensemble: EnsembleRecord) -> EnsembleRecord:
        members = [
            replace(self.model(str(self.folder.trial(number).run_id)).members[0], share=share)
            for number, share in ensemble.members.items()
        ]
        with tempfile.TemporaryDirectory() as scratch:
            StoredModel(self.folder.encoder(), members).save(Path(scratch))
            run = runs.ensemble_run(self.sweep, ensemble, time.time())
            return ensemble.but(run_id=self._log(run, Path(scratch)))

    def log_outcome(self, outcome: Outcome) -> None:
        """The ensemble, the winner's test scores and the summary. The trials are logged already."""
        self._restore()
        if outcome.ensemble:
            outcome = outcome.but(ensemble=self._log_ensemble(outcome.ensemble))
        ensemble_id = outcome.ensemble.run_id if outcome.ensemble else None
        winner_id = ensemble_id
        if isinstance(outcome.winner, int):
            winner_id = self.folder.trial(outcome.winner).run_id
        trials = self.folder.trials()
        summary = runs.summary_run(self.sweep, trials, outcome, time.time())
        self._retire({trial.run_id for trial in trials}, ensemble_id)
        if winner_id:
            if self.client.get_run(winner_id).info.lifecycle_stage == "deleted":
                self.client.restore_run(winner_id)
            scores = [Metric(*point[:2], 0, 0) for point in runs.score_metrics(test=outcome.test)]
            self.client.log_batch(winner_id, scores, tags=[RunTag("winner", "true")])
        self.folder.save_outcome(outcome.but(run_id=self._log(summary)))

    def _retire(self, trial_ids: set[str | None], ensemble_id: str | None) -> None:
        """Clear away what an earlier stop left. Its ensemble stays, since it may be promoted."""
        for condition in (
            "tags.`sweep.key` LIKE '%' AND attributes.status = 'RUNNING'",
            "tags.`sweep.key` LIKE 'summary-%'",
            "tags.`sweep.key` LIKE 'cut-%'",
        ):
            for run in self._find(condition):
                if run.info.run_id not in trial_ids:
                    self.client.set_terminated(run.info.run_id, "KILLED")
                    self.client.delete_run(run.info.run_id)
        for run in self._find("tags.`sweep.key` LIKE 'ensemble-%'"):
            name = "ensemble" if run.info.run_id == ensemble_id else "earlier-ensemble"
            if name != run.info.run_name:
                self.client.update_run(run.info.run_id, "FINISHED", name)
        for run in self._find("tags.winner = 'true'"):
            self.client.delete_tag(run.info.run_id, "winner")
