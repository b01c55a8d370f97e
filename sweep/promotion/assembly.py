"""Puts a sweep's trials together as a model that predicts, for `promote` and `result.predict`."""

from dataclasses import replace

from sweep.messages import InputError
from sweep.model.decision import Decision
from sweep.model.predictor import Predictor
from sweep.model.storage import Member, StoredModel
from sweep.promotion.calibration import calibrate
from sweep.search.ensemble import blended
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import MemberKey, member_name


def assemble(folder: SweepFolder, shares: dict[MemberKey, float], decision: Decision) -> Predictor:
    """From the members' own weights, so MLflow need not have a run of their blend."""
    members = [replace(_member(folder, key), share=share) for key, share in shares.items()]
    trained = StoredModel(folder.encoder(), members, folder.hints())
    return completed(trained, folder, shares, decision)


def completed(
    trained: StoredModel, folder: SweepFolder, shares: dict[MemberKey, float], decision: Decision
) -> Predictor:
    """With what training leaves open: the decision, and intervals from the out-of-fold errors."""
    intervals = calibrate(folder.dataset(), blended(folder, shares, "val"))
    tensors = intervals.to_tensors() if intervals else {}
    return Predictor(replace(trained, decision=decision, intervals=tensors))


def _member(folder: SweepFolder, key: MemberKey) -> Member:
    """Its weights are in the sweep's folder until they move into its MLflow run."""
    run_id = folder.trial(key).run_id if isinstance(key, int) else None
    if run_id is None:
        return StoredModel.load(folder.model_path(key)).members[0]
    from sweep.tracking.experiment import Experiment

    experiment = Experiment(folder)
    if experiment.run(run_id) is None:
        raise InputError(
            f'{member_name(key)} of "{folder.name}" was deleted for good in MLflow, with its '
            f"model. Choose a new winner with `{folder.resume_command} --trials 1`."
        )
    return experiment.member(key)
