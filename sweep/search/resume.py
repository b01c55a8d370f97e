"""Takes up a stored sweep again. Each function expects its folder to be locked."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sweep.messages import InputError, SweepError
from sweep.search.verdict import log_outcome
from sweep.surroundings import stop_on_ctrl_c
from sweep.tracking import reruns
from sweep.tracking.disk import writing
from sweep.tracking.folder import SweepFolder
from sweep.tracking.logger import Logger
from sweep.tracking.records import SweepRecord
from sweep.tracking.store import server


def reopened_record(folder: SweepFolder) -> SweepRecord:
    """The sweep's record, for the MLflow server that is in use now."""
    record, in_use = folder.record(), server(folder.store)
    if record.server != in_use and folder.experiment_id():
        from sweep.tracking.experiment import check_present

        check_present(folder)
    return record.but(server=in_use)


class Budget(NamedTuple):
    record: SweepRecord  # with the whole budget, what is used included
    seconds_used: float
    trials_left: int | None


def extended_budget(
    folder: SweepFolder, record: SweepRecord, more_seconds: float | None, more_trials: int | None
) -> Budget:
    """With neither addition, the sweep goes on with what is left of its own budget."""
    done, outcome = folder.trials(), folder.outcome()
    folder.check_whole(done)
    used = max([outcome.seconds if outcome else 0.0, *(trial.finished_at for trial in done)])
    if more_seconds or more_trials:
        seconds, trials = (
            more_seconds and used + more_seconds,
            more_trials and len(done) + more_trials,
        )
        if record.cells:
            trials = min(trials or record.cells, record.cells)
        is_repeatable = record.is_repeatable and not seconds
        record = record.but(seconds=seconds, trials=trials, is_repeatable=is_repeatable)
    return Budget(record, used, record.trials and max(1, record.trials - len(done)))


def for_workers(record: SweepRecord, jobs: int) -> SweepRecord:
    """Its trials depend on `jobs`. Fewer workers can go on as it began, and more would wait."""
    if record.jobs and jobs <= record.jobs:
        return record
    return record.but(jobs=jobs, is_repeatable=record.is_repeatable and bool(record.cells))


def check_data_unchanged(folder: SweepFolder) -> None:
    from sweep.search.prepare import file_digest

    data = folder.record().data
    if (path := Path(data.path or "")).is_file() and file_digest(path) != data.file_digest:
        raise InputError(
            f'{path} has changed since "{folder.name}" began. Start a new sweep with `sweep run`, '
            "or add --stored-data to go on with the rows as they were."
        )


def log_what_is_left(folder: SweepFolder, warn: Callable[[str], None]) -> None:
    """Sends MLflow the results that an outage or a kill left on disk."""
    with stop_on_ctrl_c() as stop, writing(folder.store), Logger(folder, warn) as logger:
        logger.log_missing(folder.trials())
        for number in {each.number for each in reruns.unlogged(folder)}:
            logger.log(number)
        if (outcome := folder.outcome()) and outcome.run_id is None:
            log_outcome(folder, outcome, logger, math.inf, stop)
        else:
            logger.finish(math.inf, stop)
        if logger.waiting:
            raise SweepError(f'Not all runs of "{folder.name}" reached {logger.server}.')
