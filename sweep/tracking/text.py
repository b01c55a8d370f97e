"""How scores and networks are written for people, in MLflow, the report and the terminal."""

import math
import re

from sweep.messages import counted, cut, printable
from sweep.model.metrics import name_with_class, own_name
from sweep.model.spec import Spec
from sweep.tracking.records import MemberKey, SweepRecord, TrialRecord, member_name

LONGEST_SHAPE = 200  # characters; a user's own network may ask for any number of values
LONGEST_MARKDOWN = 3000  # characters, so that a run's description stays within MLflow's 8,000


def number(value: float | None) -> str:
    """About four significant digits, in plain notation where that is short."""
    if value is None:
        return "-"
    if not 1e-3 <= abs(value) < 1e9:
        return f"{value:.3g}"
    return f"{value:,.{min(4, max(0, 3 - math.floor(math.log10(abs(value)))))}f}"


def probability(value: float) -> str:
    """Three significant digits, or more for one that would round to 1."""
    return f"{value:.3g}" if value < 0.99 else f"{value:.6g}"


def markdown(text: object) -> str:
    """Markdown that renders as exactly this text, anywhere but at the start of a line."""
    could_be_markup = r"[^\w ,;()%.:-]|_|[.:](?=[^\s\d])"  # the last makes links and emoji
    return re.sub(could_be_markup, lambda found: f"&#{ord(found[0])};", printable(text))


def short_markdown(text: object) -> str:
    """For text of any length. One character can take over ten to write."""
    written = markdown(text)
    if len(written) <= LONGEST_MARKDOWN:
        return written
    return re.sub(r"&#?\d*$", "", written[:LONGEST_MARKDOWN]) + "…"


def users_note(note: str) -> str:
    """What `--note` gave, as one paragraph."""
    return printable(" ".join(note.split()))


def users_tags(tags: dict[str, str]) -> str:
    """`team=pricing, data=v2`"""
    return printable(", ".join(f"{key}={value}" for key, value in tags.items()))


def has_own_network(sweep: SweepRecord) -> bool:
    return "model" in sweep.functions


def shape(spec: Spec, longest: int = LONGEST_SHAPE) -> str:
    """`16-8-4`, or what a user's own network asked for: `blocks=2 width=64`."""
    return cut(printable(spec.shape), longest)


def architecture(sweep: SweepRecord, trial: TrialRecord) -> str:
    """`24 inputs -> 16-8-4 (relu) -> 1 output; 545 weights in each of 5 folds`"""
    spec, folds = trial.spec, sweep.data.folds + sweep.data.final_folds
    hidden = f"{spec.shape} ({spec.activation})" if spec.widths else "no hidden layer"
    if spec.model:
        hidden = f"{spec.model}({shape(spec) if spec.asked else ''})"
    if not trial.n_inputs:  # it ended before it was built
        return hidden
    ends = counted(trial.n_inputs, "input"), counted(sweep.task_kind.n_outputs, "output")
    each = f" in each of {folds} {'networks' if sweep.data.final_folds else 'folds'}"
    each = each if folds > 1 else ""
    return (
        f"{ends[0]} -> {hidden} -> {ends[1]}; {counted(trial.n_weights // folds, 'weight')}{each}"
    )


def shares(members: dict[MemberKey, float]) -> str:
    """`trial-003 (60%), trial-001 (40%)`"""
    return ", ".join(f"{member_name(key)} ({share:.0%})" for key, share in members.items())


def blend_name(members: dict[MemberKey, float]) -> str:
    """What stands in a leaderboard where a trial has its widths."""
    return f"blend of {len(members)}" if len(members) > 1 else "linear baseline"


def validation(sweep: SweepRecord) -> str:
    """What the trials are compared on."""
    data = sweep.data
    if data.is_by_time:
        return f"{counted(data.folds, 'window')} of later rows"
    return counted(data.folds, "fold") if data.folds > 1 else "one validation split"


def course(trial: TrialRecord) -> str:
    """How its training went, in a sentence."""
    epochs = f"{trial.epochs_trained:,} of {counted(trial.params['epochs'], 'epoch')}"
    verb = "Trained for" if trial.state == "complete" else f"{trial.state.capitalize()} after"
    reason = f": {trial.note.rstrip('.')}" if trial.note else ""
    kept = f" Epoch {trial.best_epoch:,} was kept." if trial.state == "complete" else ""
    if trial.state == "pruned" and not trial.epochs_trained:
        return f"Pruned before it trained{reason}."
    return f"{verb} {epochs}{reason}.{kept}"


def loss_name(sweep: SweepRecord) -> str:
    """What the curves measure, whichever loss a trial trained on."""
    if given := sweep.functions.get("loss"):
        return f"{own_name(given, 'loss')}, as a share of a constant's"
    return sweep.task_kind.loss_name(sweep.metric)


def metric_name(sweep: SweepRecord, metric: str) -> str:
    return name_with_class(metric, sweep.positive_name)


def headline_metrics(sweep: SweepRecord) -> tuple[str, str]:
    """The objective, and the score that best goes beside it."""
    pair = sweep.task_kind.plain_metric, sweep.task_kind.metrics[0]
    return sweep.metric, next(name for name in pair if name != sweep.metric)


def val_name(sweep: SweepRecord) -> str:
    """What to call the rows that trials are ranked on. A tiny table has only training rows."""
    return "val" if sweep.data.has_validation else "train"
