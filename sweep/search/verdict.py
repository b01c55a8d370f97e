"""Picks the winner on validation scores, and only then looks at the test rows."""

import math
from threading import Event

from sweep.columns.suspicions import leak_note
from sweep.messages import counted
from sweep.model.layers import layers_of, shapes_of
from sweep.model.storage import Member, StoredModel
from sweep.model.task import Classification
from sweep.search.baselines import Baselines, fit_baselines
from sweep.search.comparison import compare_with_baselines
from sweep.search.ensemble import blended, build_ensemble, candidates_of
from sweep.search.rare_classes import missed_class, other_cuts
from sweep.tracking.folder import SweepFolder
from sweep.tracking.logger import Logger
from sweep.tracking.records import (
    LINEAR,
    EnsembleRecord,
    MemberKey,
    Outcome,
    TrialRecord,
    rank_of,
    ranked,
)
from sweep.train.cuts import unmet_goal
from sweep.train.dataset import Dataset
from sweep.train.scoring import score


def conclude(
    folder: SweepFolder,
    data: Dataset,
    trials: list[TrialRecord],
    baselines: Baselines,
    outcome: Outcome,
) -> Outcome:
    """The outcome, with its winner, test scores, baselines and notes filled in."""
    sweep = folder.record()
    objective, notes = sweep.objective, []
    if n_deleted := sum(trial.run_deleted for trial in trials):
        notes.append(f"{counted(n_deleted, 'trial')} cannot win: deleted for good in MLflow.")
    if not any(trial.has_model for trial in trials):
        return outcome.but(notes=notes)

    best = ranked(trials, objective)[0]
    winner: int | str = best.number
    shares: dict[MemberKey, float] = {best.number: 1.0}
    ensemble = _ensemble(folder, data, trials, baselines) if sweep.space["ensemble"] else None
    if ensemble and rank_of(ensemble.val, objective) < rank_of(best.val, objective):
        winner, shares = "ensemble", ensemble.members
    if LINEAR in shares:
        how = "is that model" if len(shares) == 1 else "has that model in its blend"
        notes.append(f"No network validated as well as a linear model, so the winner {how}.")

    predictions = {part: blended(folder, shares, part) for part in ("val", "test")}
    scored = score(data, sweep.cut, predictions)
    part = "test" if sweep.metric in scored.scores["test"] else "val"
    compared = compare_with_baselines(sweep, data, predictions, scored, baselines, [*shares])
    notes += map(leak_note, sweep.data.leaks)
    notes += filter(None, [unmet_goal(sweep.cut, scored.scores["val"])])
    if missed := missed_class(sweep, data, predictions["val"], scored.decision):
        notes.append(missed.note)
    return outcome.but(
        winner=winner,
        ensemble=ensemble,
        test=scored.scores["test"],
        interval=compared.interval,
        baselines=compared.baselines,
        guess=_commonest_class(data, part),
        cuts=other_cuts(data, predictions["val"], part, predictions[part], scored.decision),
        better_threshold=missed.threshold if missed else None,
        notes=notes + compared.notes + baselines.notes,
    )


def _commonest_class(data: Dataset, part: str) -> tuple[str, float] | None:
    """Its name, and the accuracy on `part` of always guessing it."""
    if not isinstance(data.task, Classification):
        return None
    place = int(data.task.best_constant(data.truth(data.seen_rows), "accuracy").argmax())
    truth = data.truth_of[part]
    return data.task.class_names[place], truth.mean(truth.y == place)


def _ensemble(
    folder: SweepFolder, data: Dataset, trials: list[TrialRecord], baselines: Baselines
) -> EnsembleRecord | None:
    """The best blend, if there is one. The linear baseline joins it only where it would win."""
    sweep = folder.record()
    objective = sweep.objective
    candidates = candidates_of(trials, objective)
    blend = build_ensemble(folder, data, candidates, sweep)
    of_networks = min(
        rank_of(each.val, objective) for each in (blend, ranked(trials, objective)[0])
    )
    if (linear := baselines.linear) and _n_weights(linear) <= (sweep.max_weights or math.inf):
        predictions = baselines.predictions[LINEAR]
        of_line = score(data, sweep.cut, {"val": predictions["val"]}).scores["val"]
        if rank_of(of_line, objective) < of_networks:
            folder.save_model(LINEAR, StoredModel(folder.encoder(), [linear]))
            folder.save_predictions(LINEAR, predictions)
            alone: dict[MemberKey, int] = {LINEAR: _n_weights(linear)}
            # A blend is chosen by a smooth loss on a sample, so it may yet rank below the baseline.
            blends = [build_ensemble(folder, data, c, sweep) for c in (alone, candidates | alone)]
            return min(blends, key=lambda each: rank_of(each.val, objective))
    return blend if len(blend.members) > 1 else None


def _n_weights(member: Member) -> int:
    return sum(member.tensors[name].size for name in shapes_of(layers_of(member.spec), 0, 0))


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
        data = folder.dataset(with_code=True)
        baselines = fit_baselines(data, folder.record().metric)
        undecided = Outcome(state=outcome.state, seconds=outcome.seconds)
        outcome = conclude(folder, data, folder.trials(), baselines, undecided)
