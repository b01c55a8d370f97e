"""A greedy blend of complete trials, chosen on their out-of-fold predictions (Caruana, 2004)."""

from collections import Counter

import numpy as np

from sweep.model.metrics import METRICS
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import EnsembleRecord, TrialRecord, ranked
from sweep.train.dataset import Dataset, sample_rows

CANDIDATES, ROUNDS = 40, 12
MOST_MEMBERS, MOST_WEIGHTS = 5, 800_000  # so that serving stays fast
MOST_VALUES = 100_000  # of each candidate's predictions that the choice looks at


def blended(folder: SweepFolder, shares: dict[int, float], part: str) -> np.ndarray:
    return np.sum([np.float32(s) * folder.predictions(n, part) for n, s in shares.items()], axis=0)


def build_ensemble(
    folder: SweepFolder, data: Dataset, trials: list[TrialRecord], metric: str
) -> EnsembleRecord | None:
    """None where no blend beats the best trial's loss."""
    candidates = [t for t in ranked(trials, metric)[:CANDIDATES] if t.has_model]
    rows = sample_rows(np.arange(len(data.val_y)), max(2000, MOST_VALUES // data.task.n_outputs))
    predictions = {t.number: folder.predictions(t.number, "val")[rows] for t in candidates}
    loss = data.task.smooth_metric(metric)
    shares = choose_shares(
        predictions, {t.number: t.n_weights for t in candidates}, data.val_y[rows], loss
    )
    if len(shares) < 2:
        return None
    return EnsembleRecord(
        members=shares,
        train=data.task.scores(data.train_sample_y, blended(folder, shares, "train")),
        val=data.task.scores(data.val_y, blended(folder, shares, "val")),
    )


def choose_shares(
    predictions: dict[int, np.ndarray], n_weights: dict[int, int], y: np.ndarray, loss: str
) -> dict[int, float]:
    """Each round adds the trial that helps most, perhaps again. The best round's blend is kept."""
    picks: list[int] = []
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
        best, pick = min((METRICS[loss](y, (total + predictions[n]) / size), n) for n in allowed)
        total += predictions[pick]
        picks.append(pick)
        losses.append(best)
    picks = picks[: int(np.argmin(losses)) + 1]
    return {number: count / len(picks) for number, count in Counter(picks).most_common()}
