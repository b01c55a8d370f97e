"""A greedy blend of complete trials, chosen on their out-of-fold predictions (Caruana, 2004)."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from sweep.model.metrics import Objective
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import EnsembleRecord, MemberKey, SweepRecord, TrialRecord, ranked
from sweep.train.dataset import Dataset, sample_rows
from sweep.train.scoring import score

CANDIDATES, ROUNDS = 40, 12
MOST_MEMBERS, MOST_SERVED_WEIGHTS = 5, 800_000  # so that serving stays fast
MOST_VALUES = 100_000  # of each candidate's predictions that the choice looks at


def blended(folder: SweepFolder, shares: dict[MemberKey, float], part: str) -> np.ndarray:
    return np.sum([np.float32(s) * folder.predictions(n, part) for n, s in shares.items()], axis=0)


def candidates_of(trials: list[TrialRecord], objective: Objective) -> dict[MemberKey, int]:
    """The trials that may join a blend, each with its number of weights."""
    best = [trial for trial in ranked(trials, objective)[:CANDIDATES] if trial.has_model]
    return {trial.number: trial.n_weights for trial in best}


def build_ensemble(
    folder: SweepFolder, data: Dataset, candidates: dict[MemberKey, int], sweep: SweepRecord
) -> EnsembleRecord:
    """It has a single member where no blend beats the best one's loss."""
    truth = data.truth_of["val"]
    rows = sample_rows(np.arange(len(truth.y)), max(2000, MOST_VALUES // data.task.n_outputs))
    predictions = {key: folder.predictions(key, "val")[rows] for key in candidates}
    loss = partial(data.task.blend_loss, sweep.metric, truth.rows(rows))
    most_weights = MOST_SERVED_WEIGHTS * data.n_folds // data.n_served
    most_weights = min(most_weights, sweep.max_weights or most_weights)
    shares = choose_shares(predictions, candidates, loss, most_weights)
    parts = {part: blended(folder, shares, part) for part in ("train", "val")}
    decision, scores = score(data, sweep.cut, parts)
    return EnsembleRecord(
        members=shares,
        train=scores["train"],
        val=scores["val"],
        decision=decision,
        n_weights=sum(candidates[key] for key in shares),
    )


def choose_shares(
    predictions: dict[MemberKey, np.ndarray],
    n_weights: dict[MemberKey, int],
    loss: Callable[[np.ndarray], float],
    most_weights: int,
) -> dict[MemberKey, float]:
    """Each round adds the trial that helps most, perhaps again. The best round's blend is kept."""
    picks: list[MemberKey] = []
    losses, total = [], np.zeros_like(next(iter(predictions.values())))
    for size in range(1, ROUNDS + 1):
        allowed = [
            n
            for n in predictions
            if not picks
            or n in picks
            or (
                len(both := {*picks, n}) <= MOST_MEMBERS
                and sum(n_weights[m] for m in both) <= most_weights
            )
        ]
        with_each = {n: loss((total + predictions[n]) / size) for n in allowed}
        pick = min(with_each, key=with_each.__getitem__)
        total += predictions[pick]
        picks.append(pick)
        losses.append(with_each[pick])
    picks = picks[: int(np.argmin(losses)) + 1]
    return {number: count / len(picks) for number, count in Counter(picks).most_common()}
