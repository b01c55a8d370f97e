"""The line that describes a sweep's experiment: what it predicts, its best score, links, a note.

It is one line, since the experiment's page folds away the rest. The list of experiments shows its
beginning as it is written, so the words come first and the Markdown of the links after them.

A user may write around the line or within it. So each part is replaced only where it is found.
"""

import re

from sweep.messages import counted, printable
from sweep.tracking import links
from sweep.tracking.records import SweepRecord
from sweep.tracking.standings import Standings
from sweep.tracking.text import markdown, number, short_markdown, users_note

_LONGEST_NAME = 40  # characters; longer names would push the links off the line
_NO_SCORE = "the best score will show here once the sweep has one"
_SCORE = re.compile(
    rf"(?<= · )({_NO_SCORE}|\w+( of [^·]+)? \S+ in (validation|training) · best of [\d,]+ trials?: "
    r"(ensemble|trial-\d+)(, test (-?[\d,.]+(e[-+]\d+)?|nan|inf))?)(?= · )"
)


def first(sweep: SweepRecord, experiment_id: str) -> str:
    subject = f"{_readable(sweep.target)} from {_readable(sweep.data.name)}"
    if re.match(r"\d+\.\s|[-\s]", subject):  # at the start of a line, these begin a list or code
        subject = f"&#{ord(subject[0])};{subject[1:]}"
    board, charts = links.leaderboard_page(experiment_id), links.charts_page(experiment_id)
    line = f"{subject} · {_NO_SCORE} · **[Leaderboard]({board})** · [Charts]({charts})"
    return f"{line} · {short_markdown(users_note(sweep.note))}" if sweep.note else line


def updated(note: str, sweep: Standings, experiment_id: str, summary_id: str | None) -> str:
    """With the present score, and a link to the report on the run `summary_id`, or to none."""
    note = _from_version_0_1(note, sweep.record, experiment_id)
    note = _SCORE.sub(_score(sweep), note, count=1)
    if summary_id is None:
        return re.sub(f"( · )?{_report_link_pattern(experiment_id)}", "", note)
    link = f"[Report]({links.report_page(experiment_id, summary_id)})"
    if linked_summary(note, experiment_id):
        return re.sub(_report_link_pattern(experiment_id), link, note)
    charts = f"({links.charts_page(experiment_id)})"
    return note.replace(charts, f"{charts} · {link}", 1)


def linked_summary(note: str, experiment_id: str) -> str | None:
    """The id of the run whose report the description links to."""
    found = re.search(_report_link_pattern(experiment_id), note)
    return found["summary_id"] if found else None


def _report_link_pattern(experiment_id: str) -> str:
    page = links.report_page(experiment_id, r"(?P<summary_id>\w+)")
    return rf"\[Report\]\({page}\)"


def _score(sweep: Standings) -> str:
    if not (winner := sweep.winner):
        return _NO_SCORE
    rows = "validation" if sweep.record.data.has_validation else "training"
    metric, positive = sweep.metric, sweep.record.positive_name
    if positive is not None and sweep.record.objective.is_of_positive:
        metric += f" of {_readable(positive)}"  # with no quotes, which the list would show escaped
    score = f"{metric} {number(winner.val[sweep.metric])} in {rows}"
    best = f"best of {counted(len(sweep.trials), 'trial')}: {winner.name}"
    test = f", test {number(winner.test[sweep.metric])}" if sweep.metric in winner.test else ""
    return f"{score} · {best}{test}"


def _readable(name: str) -> str:
    """Markdown that renders as this name and, for a name such as `sale_price`, also reads as it."""
    name = printable(name)
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 3]}..."
    # Within a word, MLflow takes neither of these for markup. `www.` would begin a link.
    harmless = r"((?<=[a-z\d])(?<!www)[_./](?=[a-z\d]))"
    parts = re.split(harmless, name, flags=re.IGNORECASE | re.ASCII)
    return "".join(part if place % 2 else markdown(part) for place, part in enumerate(parts))


def _from_version_0_1(note: str, sweep: SweepRecord, experiment_id: str) -> str:
    """That version put the links first, and gave no score."""
    ending = f" · Predicts **{markdown(sweep.target)}** from {markdown(sweep.data.name)}"
    report = f"(?P<report> · {_report_link_pattern(experiment_id)})?"
    board = links.leaderboard_page(experiment_id)
    beginning = f"**[Leaderboard]({board})** · [Charts]({board}&compareRunsMode=CHART)"
    line = re.escape(beginning) + report + re.escape(ending)
    return re.sub(line, lambda old: first(sweep, experiment_id) + (old["report"] or ""), note)
