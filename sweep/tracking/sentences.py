"""A model's scores in plain words. The terminal, the report and MLflow all use these sentences."""

from sweep.messages import counted, quoted
from sweep.model.decision import Decision
from sweep.model.metrics import METRICS, error_of
from sweep.tracking.records import LINEAR, Scores, SweepRecord
from sweep.tracking.standings import Standings
from sweep.tracking.text import metric_name, number, probability

_ROWS = {"val": "validation", "train": "training"}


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
            _how_often_right(scores, guess),
            *what_it_flags(record, scores, winner.decision),
        ]
    if linear := baselines.get(LINEAR):
        ours, theirs = scores[record.metric], getattr(linear, field)[record.metric]
        sentences.append(_against_linear(record, linear.standing, ours, theirs))
    return [*sentences, _which_rows(sweep)]


def what_it_flags(record: SweepRecord, scores: Scores, decision: Decision) -> list[str]:
    """Empty unless there are two classes."""
    if "recall" not in scores:
        return []
    found, among = _out_of(scores["recall"])
    sentence = f"Of {among} rows that are {quoted(record.positive_name)}, it finds {found}"
    if "precision" in scores:
        right, flags = _out_of(scores["precision"])
        sentence += f", and {right} of {flags} rows that it flags are right"
    return [f"{sentence}. It flags from a probability of {probability(decision.flags_from)}."]


def explained(record: SweepRecord, metric: str) -> str:
    """`mae: the average error; lower is better.`"""
    direction = "lower" if METRICS[metric].sign > 0 else "higher"
    return f"{metric_name(record, metric)}: {METRICS[metric].meaning}; {direction} is better."


def _how_far_off(record: SweepRecord, scores: Scores, constant: Scores) -> str:
    is_relative = record.metric in ("mape", "rmsle") and "mape" in scores

    def off(each: Scores) -> str:
        return f"{each['mape']:,.1%}" if is_relative else number(each["mae"])

    guessing = f"; always guessing the same is off by {off(constant)}" if constant else ""
    return f"Off by {off(scores)} on average{guessing}."


def _how_often_right(scores: Scores, guess: tuple[str, float] | None) -> str:
    if guess is None:
        return "Right for {} of {} rows.".format(*_out_of(scores["accuracy"]))
    ours, theirs, among = _out_of(scores["accuracy"], guess[1])
    return f"Right for {ours} of {among} rows; always guessing {quoted(guess[0])} gets {theirs}."


def _out_of(*shares: float) -> list[str]:
    """Each share as a count, then what they are counts of: 100, or more if that rounds to all."""
    nearest_end = min((min(s, 1 - s) for s in shares if 0 < s < 1), default=1)
    among = next((n for n in (100, 1000, 10_000) if nearest_end * n >= 1), 100_000)
    return [f"{round(share * among):,}" for share in (*shares, 1)]


def _against_linear(record: SweepRecord, standing: str, ours: float, theirs: float) -> str:
    question, metric = "Does it beat a linear model?", record.metric
    our_error, their_error = error_of(metric, ours), error_of(metric, theirs)
    if our_error == their_error:
        return f"{question} No, they score the same."
    name = metric_name(record, metric)
    if METRICS[metric].sign < 0 or not their_error:
        by = f"its {name} is {number(ours)} against {number(theirs)}"
    else:
        change = our_error / their_error - 1
        size = f"{abs(change):,.0%}" if 0.02 <= abs(change) < 0.99 else f"{abs(change):,.2%}"
        by = f"its {name} is {size} {'higher' if change > 0 else 'lower'}"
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
