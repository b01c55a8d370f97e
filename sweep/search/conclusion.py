"""Sends a sweep's outcome to MLflow, and chooses again if the models behind it are gone."""

from threading import Event

from sweep.search.baselines import fit_baselines
from sweep.search.verdict import conclude
from sweep.tracking.folder import SweepFolder
from sweep.tracking.logger import Logger
from sweep.tracking.records import Outcome


def log_outcome(
    folder: SweepFolder, outcome: Outcome, logger: Logger, deadline: float, stop: Event
) -> Outcome:
    """Gives the outcome that stands. `deadline` and `stop` are as for `Logger.finish`.

    Weights live in MLflow, where a user may delete a trial's run for good. That comes to light
    only here, since MLflow may be out of reach while the winner is chosen.
    """
    while True:
        folder.save_outcome(outcome)
        logger.log(outcome)
        logger.finish(deadline, stop)
        if logger.waiting or all(folder.trial(n).has_model for n in outcome.needed_trials):
            return outcome
        data = folder.dataset()
        baselines = fit_baselines(data, folder.record().metric)
        undecided = Outcome(state=outcome.state, seconds=outcome.seconds)
        outcome = conclude(folder, data, folder.trials(), baselines, undecided)
