"""Carries finished results from a sweep's folder to MLflow, on a thread, while training goes on."""

import queue
import threading

from sweep.model.errors import SweepError
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import Outcome


class Logger:
    def __init__(self, folder: SweepFolder) -> None:
        self.folder = folder
        self.error: Exception | None = None
        self.waiting: queue.SimpleQueue[int | Outcome | None] = queue.SimpleQueue()
        self.thread = threading.Thread(target=self._work, name="mlflow", daemon=True)
        self.thread.start()

    def log(self, item: int | Outcome) -> None:
        """Queue a trial, by its number, or the outcome."""
        self.waiting.put(item)

    def close(self) -> None:
        """Wait until MLflow holds everything that was queued."""
        self.waiting.put(None)
        self.thread.join()
        if self.error:
            raise SweepError(
                f"MLflow could not be written to: {self.error}\nThe results are safe on disk, "
                f"and `sweep resume {self.folder.name}` logs them."
            ) from self.error

    def _work(self) -> None:
        try:
            from sweep.tracking.experiment import Experiment

            experiment = Experiment(self.folder)
            for item in iter(self.waiting.get, None):
                if isinstance(item, Outcome):
                    experiment.log_outcome(item)
                else:
                    experiment.log_trial(item)
        except Exception as error:
            self.error = error
