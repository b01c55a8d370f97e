"""A greedy blend of complete trials, chosen on their out-of-fold predictions (Caruana, 2004)."""

from collections import Counter

import numpy as np

from sweep.model.metrics import METRICS
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import EnsembleRecord, MemberKey, TrialRecord, ranked
from sweep.train.dataset import Dataset, sample_rows

CANDIDATES, ROUNDS = 40, 12
MOST_MEMBERS, MOST_WEIGHTS = 5, 800_000  # so that serving stays fast
MOST_VALUES = 100_000  # of each candidate's predictions that the choice looks at


def blended(folder: SweepFolder, shares: dict[MemberKey, float], part: str) -> np.ndarray:
    return np.sum([np.float32(s) * folder.predictions(n, part) for n, s in shares.items()], axis=0)


def candidates_of(trials: list[TrialRecord], data: Dataset, metric: str) -> dict[MemberKey, int]:
    """The trials that may join a blend, each with the number of its weights that would serve."""
    best = [trial for trial in ranked(trials, metric)[:CANDIDATES] if trial.has_model]
    return {trial.number: trial.n_weights * data.n_served // data.n_folds for trial in best}


def build_ensemble(
    folder: SweepFolder, data: Dataset, candidates: dict[MemberKey, int], metric: str
) -> EnsembleRecord:
    """It has a single member where no blend beats the best one's loss."""
    rows = sample_rows(np.arange(len(data.val_y)), max(2000, MOST_VALUES // data.task.n_outputs))
    predictions = {key: folder.predictions(key, "val")[rows] for key in candidates}
    loss = data.task.smooth_metric(metric)
    shares = choose_shares(predictions, candidates, data.val_y[rows], loss)
    return EnsembleRecord(
        members=shares,
        train=data.task.scores(data.train_sample_y, blended(folder, shares, "train")),
        val=data.task.scores(data.val_y, blended(folder, shares, "val")),
    )


def choose_shares(
    predictions: dict[MemberKey, np.ndarray],
    n_weights: dict[MemberKey, int],
    y: np.ndarray,
    loss: str,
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
                and sum(n_weights[m] for m in both) <= MOST_WEIGHTS
            )
        ]
        with_each = {n: METRICS[loss](y, (total + predictions[n]) / size) for n in allowed}
        pick = min(with_each, key=with_each.__getitem__)
        total += predictions[pick]
        picks.append(pick)
        losses.append(with_each[pick])
    picks = picks[: int(np.argmin(losses)) + 1]
    return {number: count / len(picks) for number, count in Counter(picks).most_common()}
