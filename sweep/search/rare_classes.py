"""What other cuts would give, and notes for a winner whose own cut does not do its job."""

from decimal import ROUND_DOWN, Context, Decimal
from typing import NamedTuple

import numpy as np

from sweep.messages import quoted
from sweep.model.decision import Decision
from sweep.model.task import Classification
from sweep.tracking.records import CutRecord, SweepRecord
from sweep.train.cuts import Cut, decide
from sweep.train.dataset import Dataset

SHOWN_CUTS = (
    Cut("probability", 0.5),
    Cut("f1"),
    Cut("recall", 0.5),
    Cut("recall", 0.8),
    Cut("recall", 0.95),
)
_ALMOST_NONE = 0.2  # of a class's rows
_FEWEST_ROWS = 10  # of a class, to tell how many of them are found


def other_cuts(
    data: Dataset, val: np.ndarray, part: str, predicted: np.ndarray, own: Decision
) -> list[CutRecord]:
    """Each is chosen on the predictions for `val`, and scored on those for `part`."""
    task, truth = data.task, data.truth_of[part]
    if not isinstance(task, Classification) or task.positive is None:
        return []
    rules = {decide(task, cut, data.truth_of["val"], val).threshold: cut for cut in SHOWN_CUTS}
    records = []
    for threshold in sorted({own.flags_from, *filter(None, rules)}, reverse=True):
        is_own, rule = threshold == own.flags_from, rules.get(threshold)
        decision = own if is_own else Decision(threshold)
        scores = task.scores(truth, predicted, decision)
        records.append(
            CutRecord(
                threshold=threshold,
                chosen_for="" if rule is None or rule.kind == "probability" else str(rule),
                is_own=is_own,
                flagged=truth.mean(decision.labels(predicted, task.positive) == task.positive),
                recall=scores.get("recall"),
                precision=scores.get("precision"),
            )
        )
    return records


class Missed(NamedTuple):
    """A rare class that the winner hardly ever gives."""

    note: str
    threshold: float | None  # a better one, if there are two classes


def missed_class(
    sweep: SweepRecord, data: Dataset, val: np.ndarray, decision: Decision
) -> Missed | None:
    """From the validation rows, since the user will choose a cut by it."""
    task, truth = data.task, data.truth_of["val"]
    if not isinstance(task, Classification):
        return None
    is_right = decision.labels(val, task.positive) == truth.y
    n_rows = np.bincount(truth.y, minlength=task.n_outputs)
    n_found = np.bincount(truth.y[is_right], minlength=task.n_outputs)
    is_rare = (n_rows >= _FEWEST_ROWS) & (n_rows < 0.5 * n_rows.max())
    missed = np.flatnonzero(is_rare & (n_found < _ALMOST_NONE * n_rows))
    if not len(missed):
        return None
    place = int(missed[n_rows[missed].argmax()])
    found = (
        f"The winner flags almost none of {quoted(task.class_names[place])}: "
        f"{n_found[place]:,} of {n_rows[place]:,} validation rows."
    )
    if task.positive is None:
        fix = "To count each class alike, sweep with --metric balanced_accuracy."
        return None if sweep.cut else Missed(f"{found} {fix}", None)
    # The best F1 of the rare class, which need not be the positive one.
    for_rare = Classification(task.classes, task.class_names, place)
    best = Decimal(decide(for_rare, Cut("f1"), truth, val).flags_from)
    short = Context(3, ROUND_DOWN).plus(best)  # to type; down, so that it flags no fewer rows
    scores = for_rare.scores(truth, val, Decision(float(short)))
    threshold = float(short if place == task.positive else 1 - short)
    note = (
        f"{found} Promoted with --threshold {threshold}, it finds {scores['recall']:.0%} of them, "
        f"and {scores['precision']:.0%} of the rows that it flags are right."
    )
    return Missed(note, threshold)
