"""A model's scores in plain words. The terminal, the report and MLflow all use these sentences."""

import math

from sweep.messages import counted, quoted
from sweep.model.decision import Decision
from sweep.model.metrics import LOSS_MEANING, METRICS, Objective
from sweep.tracking.records import LINEAR, Scores, SweepRecord
from sweep.tracking.standings import Standings
from sweep.tracking.text import metric_name, number, probability

_ROWS = {"val": "validation", "train": "training"}
_LONGEST_LABEL = 200  # characters, so that the answers to a survey's question stay apart


def verdict(sweep: Standings) -> list[str]:
    """How good the winner is, on the test rows if there are any. Empty if there is no winner."""
    if not (winner := sweep.winner):
        return []
    record, outcome = sweep.record, sweep.outcome
    field = "test" if sweep.scored_part == "test" else "val"
    scores = getattr(winner, field)
    baselines = outcome.baselines if outcome else {}
    constant = getattr(baselines["constant"], field) if "constant" in baselines else {}
    if record.task == "regression":
        sentences = [_how_far_off(record, scores, constant)]
    else:
        guess = outcome.guess if outcome else None
        sentences = [
            _how_often_right(scores, guess, record.data.test_rows if field == "test" else None),
            *what_it_flags(record, scores, winner.decision),
        ]
        if record.cut:  # it gives up accuracy on purpose, so what it finds comes first
            sentences.reverse()
    # On its own training rows, any network beats a line.
    if (linear := baselines.get(LINEAR)) and sweep.scored_part != "train":
        ours, theirs = scores[record.metric], getattr(linear, field)[record.metric]
        sentences.append(_against_linear(record, linear.standing, ours, theirs))
    return [*sentences, _which_rows(sweep)]


def what_it_flags(record: SweepRecord, scores: Scores, decision: Decision) -> list[str]:
    """Empty unless there are two classes."""
    if "recall" not in scores:
        return []
    positive = quoted(record.positive_name, _LONGEST_LABEL)
    sentence = f"It finds {_percent(scores['recall'])} of the rows that are {positive}"
    if "precision" in scores:
        sentence += f", and {_percent(scores['precision'])} of the rows that it flags are right"
    return [f"{sentence}. It flags from a probability of {probability(decision.flags_from)}."]


def explained(record: SweepRecord, metric: str) -> str:
    """`mae: the average error; lower is better.`"""
    if metric == record.metric:
        objective = record.objective
    elif metric in METRICS:
        objective = Objective.built_in(metric)
    else:
        objective = Objective(metric, 1, LOSS_MEANING)
    direction = "lower" if objective.sign > 0 else "higher"
    return f"{metric_name(record, metric)}: {objective.meaning}; {direction} is better."


def _how_far_off(record: SweepRecord, scores: Scores, constant: Scores) -> str:
    if record.own_metric:  # a quantile, for one, is off on purpose
        metric = record.metric
        guessing = f"; always guessing the same gets {number(constant[metric])}" if constant else ""
        return f"Its {metric} is {number(scores[metric])}{guessing}."

    def off(each: Scores) -> str:
        return f"{each['mape']:,.1%}" if record.metric == "mape" else number(each["mae"])

    guessing = f"; always guessing the same is off by {off(constant)}" if constant else ""
    return f"Off by {off(scores)} on average{guessing}."


def _how_often_right(scores: Scores, guess: tuple[str, float] | None, n_rows: int | None) -> str:
    """Out of 100 rows, or of all if there are fewer, or of more if a share would round to all."""
    shares = [scores["accuracy"], *([guess[1]] if guess else [])]
    among = min(max(map(_fine_enough, shares)), n_rows if n_rows and n_rows < 100 else math.inf)
    sentence = f"Right for {shares[0] * among:,.0f} of {counted(among, 'row')}"
    if guess:
        label = quoted(guess[0], _LONGEST_LABEL)
        sentence += f"; always guessing {label} gets {guess[1] * among:,.0f}"
    return f"{sentence}."


def _fine_enough(share: float) -> int:
    """Out of how many to count, so that a share is not rounded to none or to all."""
    nearest_end = min(share, 1 - share) or 1
    return next((n for n in (100, 1000, 10_000) if nearest_end * n >= 1), 100_000)


def _percent(share: float) -> str:
    among = _fine_enough(share)
    return f"{100 * round(share * among) / among:g}%"


def _against_linear(record: SweepRecord, standing: str, ours: float, theirs: float) -> str:
    question, metric = "Does it beat a linear model?", record.metric
    our_error, their_error = map(record.objective.error_of, (ours, theirs))
    if our_error == their_error:
        return f"{question} No, they score the same."
    name = metric_name(record, metric)
    change = our_error / their_error - 1 if their_error else math.inf
    if record.objective.sign > 0 and not record.objective.perfect and 0.01 <= abs(change) < 0.99:
        by = f"its {name} is {abs(change):.0%} {'higher' if change > 0 else 'lower'}"
    else:
        by = f"its {name} is {number(ours)} against {number(theirs)}"
    if standing == "better":
        return f"{question} Yes: {by}."
    return f"{question} No: {by}" + (", which may be chance." if our_error < their_error else ".")


def _which_rows(sweep: Standings) -> str:
    data = sweep.record.data
    weight = data.options.get("weight")
    weighted = f", weighted by {quoted(weight)}" if weight else ""
    if sweep.scored_part == "test":
        return f"That is on {counted(data.test_rows, 'test row')} that it never saw{weighted}."
    how_much = "a little" if data.has_validation else "much"
    rows = _ROWS[sweep.scored_part]
    return f"That is on the {rows} rows{weighted}, so expect {how_much} worse on new ones."
