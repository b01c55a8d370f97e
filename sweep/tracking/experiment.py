"""Writes a sweep's folder into its MLflow experiment. Every write is safe to repeat."""

import shutil
import tempfile
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from sweep.model.storage import StoredModel
from sweep.tracking import runs, store, view
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import EnsembleRecord, Outcome

MODEL = "model"  # the artifact folder of a run's model


class Experiment:
    def __init__(self, folder: SweepFolder) -> None:
        self.folder, self.sweep = folder, folder.record()
        self.client = store.connect(folder.store)
        known = folder.experiment_id()
        self.id = known or self._create()
        self.run_ids = self._existing_runs() if known else {}

    def _create(self) -> str:
        """Under the sweep's name, with a suffix if another experiment, even if deleted, has it."""
        location = (store.artifact_root(self.folder.store) / self.sweep.id).as_uri()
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

    def _existing_runs(self) -> dict[str, str]:
        found, token = dict[str, str](), None
        while True:
            page = self.client.search_runs([self.id], max_results=1000, page_token=token)
            found |= {run.data.tags.get("sweep.key", ""): run.info.run_id for run in page}
            if not (token := page.token):
                return found

    def _log(self, run: runs.Run, model: Path | None = None) -> str:
        if run.key not in self.run_ids:
            tags = {"sweep.key": run.key}
            made = self.client.create_run(self.id, int(run.started * 1000), tags, run.name)
            self.run_ids[run.key] = made.info.run_id
        run_id, stamp = self.run_ids[run.key], int(run.ended * 1000)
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

    def log_trial(self, number: int) -> None:
        trial, model = self.folder.trial(number), self.folder.model_path(number)
        if trial.run_id is None:
            run = runs.trial_run(self.sweep, trial)
            run_id = self._log(run, model if trial.state == "complete" else None)
            self.folder.save_trial(trial.but(run_id=run_id))
        shutil.rmtree(model, ignore_errors=True)

    def model(self, run_id: str) -> StoredModel:
        """The model of a complete trial's run, or of the ensemble's."""
        with tempfile.TemporaryDirectory() as scratch:
            return StoredModel.load(Path(self.client.download_artifacts(run_id, MODEL, scratch)))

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
        if outcome.ensemble:
            outcome = outcome.but(ensemble=self._log_ensemble(outcome.ensemble))
        ensemble_id = outcome.ensemble.run_id if outcome.ensemble else None
        winner_id = ensemble_id
        if isinstance(outcome.winner, int):
            winner_id = self.folder.trial(outcome.winner).run_id
        summary = runs.summary_run(self.sweep, self.folder.trials(), outcome, time.time())
        self._retire(summary.key, ensemble_id)
        if winner_id:
            scores = [Metric(*point[:2], 0, 0) for point in runs.score_metrics(test=outcome.test)]
            self.client.log_batch(winner_id, scores, tags=[RunTag("winner", "true")])
        self.folder.save_outcome(outcome.but(run_id=self._log(summary)))

    def _retire(self, summary_key: str, ensemble_id: str | None) -> None:
        """Clear away what an earlier stop left. Its ensemble stays, since it may be promoted."""
        for key, run_id in list(self.run_ids.items()):
            if key.startswith("summary") and key != summary_key:
                self.client.delete_run(self.run_ids.pop(key))
            elif key.startswith("ensemble"):
                name = "ensemble" if run_id == ensemble_id else "earlier-ensemble"
                self.client.update_run(run_id, "FINISHED", name)
        for run in self.client.search_runs([self.id], "tags.winner = 'true'"):
            self.client.delete_tag(run.info.run_id, "winner")
