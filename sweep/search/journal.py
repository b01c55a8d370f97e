"""The file that holds a sweep's Optuna study."""

import json
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import BaseJournalBackend, JournalFileBackend, JournalStorage


def load_study(journal: Path) -> optuna.Study:
    storage = JournalStorage(JournalFileBackend(str(journal)))
    return optuna.load_study(study_name=optuna.get_all_study_names(storage)[0], storage=storage)


class Journal(BaseJournalBackend):
    """Optuna's journal file, with no lock and no fsync, which would cost 24 ms a trial.

    It needs neither: it has one writer, and it is made again from the trials' records.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.unread = path, list[dict[str, Any]]()
        for leftover in path.parent.glob(f"{path.name}*"):
            leftover.unlink()

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        with self.path.open("a") as file:
            file.writelines(f"{json.dumps(log)}\n" for log in logs)
        self.unread += logs

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        logs, self.unread = self.unread, []
        return logs
