"""The leaderboard and the verdict as plain text, for the terminal, the notebook and the report."""

from collections import Counter
from dataclasses import dataclass

from sweep.messages import counted
from sweep.tracking import sentences
from sweep.tracking.records import CutRecord, Scores, rank_of
from sweep.tracking.standings import Standings
from sweep.tracking.text import (
    blend_name,
    has_own_network,
    headline_metrics,
    metric_name,
    number,
    probability,
    shape,
    users_note,
    users_tags,
)

SHOWN = 10
CUT_COLUMNS = ("chosen for", "cut", "flagged", "recall", "precision")


@dataclass(frozen=True)
class Row:
    name: str
    state: str
    is_winner: bool
    scores: list[str]  # as `score_columns` names them
    weights: str  # their number, over all folds and members
    shape: str
    optimizer: str = ""
    lr: str = ""
    epochs: str = ""


def title(sweep: Standings) -> str:
    states = Counter(trial.state for trial in sweep.trials)
    others = ", ".join(f"{n:,} {state}" for state, n in states.items() if state != "complete")
    trials = counted(len(sweep.trials), "trial")
    return f"{sweep.state}, {trials}" + (f" ({others})" if others else "")


def labels(sweep: Standings) -> list[str]:
    """The user's note and tags, a line each."""
    note, tags = users_note(sweep.record.note), users_tags(sweep.record.tags)
    return [f"{name}: {text}" for name, text in (("Note", note), ("Tags", tags)) if text]


def shape_column(sweep: Standings) -> str:
    return "network" if has_own_network(sweep.record) else "widths"


def score_columns(sweep: Standings) -> list[tuple[str, str]]:
    """Train stands beside validation, so that overfitting shows."""
    metric, second = headline_metrics(sweep.record)
    if not sweep.record.data.has_validation:
        return [("train", metric), ("train", second)]
    return [("val", metric), ("train", metric), ("val", second)]


def rows(sweep: Standings, most: int = SHOWN) -> list[Row]:
    """Best first. A user's own first trials are what they came to compare, so those stay in."""

    def scores(**parts: Scores) -> list[str]:
        return [number(parts[part].get(name)) for part, name in score_columns(sweep)]

    winner, record = sweep.winner.name if sweep.winner else None, sweep.record
    n_first = min(3, len(record.space["first"])) if record.space_name != "default" else 0
    shown = [trial for i, trial in enumerate(sweep.ranked) if i < most or trial.number < n_first]
    found = [
        Row(
            trial.name,
            "deleted" if trial.run_deleted else trial.state,
            trial.name == winner,
            scores(val=trial.val, train=trial.train),
            _weights(trial.n_weights),
            shape(trial.spec),
            trial.params["optimizer"],
            f"{trial.params['lr']:.2g}",
            str(trial.epochs_trained),
        )
        for trial in shown
    ]
    if blend := sweep.outcome and sweep.outcome.ensemble:
        wins, shown_scores = winner == "ensemble", scores(val=blend.val, train=blend.train)
        weights = _weights(sweep.weights_of(blend))
        row = Row("ensemble", "complete", wins, shown_scores, weights, blend_name(blend.members))
        rank = rank_of(blend.val, record.objective)
        n_better = sum(rank_of(t.val, record.objective) <= rank for t in shown if t.has_model)
        found.insert(0 if wins else max(1, n_better), row)
    return found


def _weights(n_weights: int) -> str:
    """A trial that ended before its network was built has no number."""
    return f"{n_weights:,}" if n_weights else "-"


@dataclass(frozen=True)
class Headline:
    heading: str
    part: str  # the rows that the scores are from: "test", else "val", else "train"
    field: str  # under which the winner and the baselines keep those scores
    score: float
    interval: tuple[float, float] | None
    others: Scores
    baselines: Scores  # each one's score, on the same rows


def headline(sweep: Standings) -> Headline | None:
    if not (winner := sweep.winner):
        return None
    part = sweep.scored_part
    field = "test" if part == "test" else "val"  # with no validation rows, `val` is of training's
    others = dict(getattr(winner, field))
    baselines = sweep.outcome.baselines if sweep.outcome else {}
    return Headline(
        f"{'Winner' if sweep.outcome else 'Best so far'}: {winner.name}",
        part,
        field,
        others.pop(sweep.metric),
        winner.interval,
        others,
        {name: getattr(baseline, field)[sweep.metric] for name, baseline in baselines.items()},
    )


def cut_cells(cut: CutRecord) -> list[str]:
    """As `CUT_COLUMNS` names them."""
    name = ", ".join(filter(None, ["the winner's" if cut.is_own else "", cut.chosen_for]))
    shares = (cut.flagged, cut.recall, cut.precision)
    return [
        name or "even odds",
        probability(cut.threshold),
        *("-" if share is None else f"{share:.1%}" for share in shares),
    ]


def verdict_lines(sweep: Standings) -> list[str]:
    """The sentences, the scores and the notes, with an empty line between those."""
    notes = sweep.outcome.notes if sweep.outcome else []
    if not (top := headline(sweep)):
        return notes or ["No trial has completed."]

    def listed(scores: Scores) -> str:
        return ", ".join(f"{name} {number(value)}" for name, value in scores.items())

    others = {metric_name(sweep.record, name): value for name, value in top.others.items()}
    measure = f"{top.part} {metric_name(sweep.record, sweep.metric)}"
    interval = " (95%: {} to {})".format(*map(number, top.interval)) if top.interval else ""
    return [
        *sentences.verdict(sweep),
        "",
        f"{top.heading}, {measure} {number(top.score)}{interval}",
        *([f"Also: {listed(others)}"] if others else []),
        *([f"Baselines, {measure}: {listed(top.baselines)}"] if top.baselines else []),
        sentences.explained(sweep.record, sweep.metric),
        *(["", *notes] if notes else []),
    ]
