"""The tables of `sweep compare`: the data, what differs between the sweeps, and their results."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from typing import Any

from rich.console import RenderableType

from sweep.columns.options import ReadOptions
from sweep.messages import counted
from sweep.model.metrics import name_with_class
from sweep.model.spec import Spec
from sweep.reporting import plain_text
from sweep.search.domains import Domain, Range
from sweep.search.shared_rows import has_test_file
from sweep.search.space import Space
from sweep.tracking.standings import Standings
from sweep.tracking.text import blend_name, headline_metrics, number, validation

Facts = dict[str, str]  # of one sweep
Rows = dict[str, list[str]]  # for each fact, a cell for each sweep
ABSENT = "-"
MOST_ABREAST = 3  # sweeps; more do not fit in a column each
MOST_COLUMNS = 12  # of the user's table, that are listed as different; the JSON has them all
HEADINGS = {
    "data": "Data",
    "columns": "Columns that differ",
    "options": "Options that differ",
    "space": "Keys of the space that differ",
    "versions": "Libraries that differ",
}


def facts_of(sweep: Standings) -> dict[str, Facts]:
    """By section. Reading them runs none of a user's code."""
    return {
        "data": _data(sweep),
        "columns": _columns(sweep),
        "options": _options(sweep),
        "space": _space(sweep),
        "versions": sweep.record.versions,
    }


def differences(facts: Sequence[dict[str, Facts]]) -> dict[str, Rows]:
    """By section, the facts that are not the same in all the sweeps."""
    found = {
        section: {name: row for name, row in _rows(facts, section).items() if len(set(row)) > 1}
        for section in HEADINGS
    }
    # A change to any key of a space is made to its first trials too, which says nothing new.
    space = found["space"]
    if len(space) > 1 and len({cell.partition(" (")[0] for cell in space.get("first", ())}) == 1:
        del space["first"]
    return found


def _rows(facts: Sequence[dict[str, Facts]], section: str) -> Rows:
    names = dict.fromkeys(name for each in facts for name in each[section])
    return {name: [each[section].get(name, ABSENT) for each in facts] for name in names}


def tables(sweeps: Sequence[Standings], facts: Sequence[dict[str, Facts]]) -> list[RenderableType]:
    """A few sweeps get a column each. Of more, each value is followed by those that have it."""
    names, sections = [sweep.name for sweep in sweeps], dict[str, Rows]()
    for section, rows in (differences(facts) | {"data": _rows(facts, "data")}).items():
        heading = HEADINGS[section]
        if section == "columns" and len(rows) > MOST_COLUMNS:
            heading += f", the first {MOST_COLUMNS} of {len(rows):,}"
            rows = dict(list(rows.items())[:MOST_COLUMNS])
        if rows:
            sections[heading] = rows
    if len(sweeps) <= MOST_ABREAST:
        metrics = [name for sweep in sweeps for name in headline_metrics(sweep.record)]
        results = _efforts(sweeps) | _scores(sweeps, metrics)
        sections = {"": {"": names}} | sections | {"Results": results}
        return [plain_text.sections({title: _labelled(rows) for title, rows in sections.items()})]
    by_value = {title: _by_value(rows, names) for title, rows in sections.items()}
    results_by_kind = [_efforts(sweeps)]
    results_by_kind += [_scores(sweeps, [m]) for m in dict.fromkeys(s.metric for s in sweeps)]
    return [
        plain_text.sections(by_value),
        *(_with_a_row_for_each(names, rows) for rows in results_by_kind if rows),
    ]


def _labelled(rows: Rows) -> list[list[str]]:
    return [[label, *cells] for label, cells in rows.items()]


def _with_a_row_for_each(names: list[str], rows: Rows) -> RenderableType:
    return plain_text.figures(list(zip(*_labelled({"sweep": names} | rows), strict=True)))


def _by_value(rows: Rows, names: list[str]) -> list[list[str]]:
    """A line for each value of a fact, with the commonest last."""
    lines = []
    for label, cells in rows.items():
        values = sorted(dict.fromkeys(cells), key=cells.count)
        for place, value in enumerate(values):
            owners = [name for name, cell in zip(names, cells, strict=True) if cell == value]
            if len(values) == 1:
                owners = ["all"]
            elif value == values[-1] and len(owners) > 2:
                owners = ["the others"]
            lines.append(["" if place else label, value, ", ".join(owners)])
    return lines


def _data(sweep: Standings) -> Facts:
    record, data = sweep.record, sweep.record.data
    if has_test_file(record, sweep.folder.dataset()):
        test_rows = f"{data.test_rows:,} of --test"
    elif data.test_rows:
        how = "the latest" if data.is_by_time else "by group" if data.options["group_by"] else ""
        test_rows = f"{data.test_rows:,}, {how or 'at random'}"
    else:
        test_rows = "none"
    return {
        "table": data.name if data.path else f"{data.name} (no file)",
        "rows": f"{data.rows:,}",
        "fingerprint": data.fingerprint[:8],
        "target": record.target,
        "task": record.task,
        "test rows": test_rows,
        "validation": validation(record) if data.has_validation else "none",
    }


def _columns(sweep: Standings) -> Facts:
    columns = sweep.record.data.description["columns"]
    return {column["name"]: column["kind"] for column in columns}


def _options(sweep: Standings) -> Facts:
    record = sweep.record
    reading = asdict(ReadOptions(**record.data.options))  # format 1 lacks the later ones
    del reading["target"]
    given = {
        "metric": record.metric,
        "threshold": record.cut,
        "seed": record.seed,
        "budget of trials": record.trials,
        "budget of time": record.seconds and _duration(record.seconds),
        "space": record.space_name,
        "sampler": record.sampler,
        "prune": record.prune,
        "jobs": record.jobs,
        "device": "cpu" if record.device == "auto" else record.device,
        "replay of": record.replays,
        "max_weights": record.max_weights,
        **record.functions,
        **{f"{role} source": _source_digest(sweep, role) for role in record.functions},
        **reading,
        **{f"tag {key}": value for key, value in record.tags.items()},
        "note": record.note,
    }
    return {name: _text(value) for name, value in given.items() if value not in (None, "", ())}


def _source_digest(sweep: Standings, role: str) -> str:
    """Equal where the code is, whatever its files are called."""
    code = sweep.folder.user_code(role)
    return _digest(sorted(code.sources.values())) if code and code.sources else "not kept"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def _space(sweep: Standings) -> Facts:
    space = Space.of(sweep.record)
    facts = {name: _domain(domain) for name, domain in (space.domains | space.asked).items()}
    facts |= {name: _text(value) for name, value in space.to_dict().items() if name not in facts}
    # Two lists of first trials are too long to show, so a digest tells them apart.
    first = f"{counted(len(space.first), 'trial')} ({_digest(space.first)})"
    return facts | {"first": first if space.first else "none"}


def _domain(domain: Domain) -> str:
    """Much as `--set` takes it."""
    if isinstance(domain, Range):
        return f"{domain.min}..{domain.max}" + (" log" if domain.log else "")
    return _text([Spec(value).shape if isinstance(value, tuple) else value for value in domain])


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def seconds_of(sweep: Standings) -> float:
    """Of its budget, so far."""
    ended = [sweep.outcome.seconds] if sweep.outcome else []
    return max([*ended, *(trial.finished_at for trial in sweep.trials)], default=0.0)


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.3g} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _efforts(sweeps: Sequence[Standings]) -> Rows:
    return {
        "state": [sweep.state for sweep in sweeps],
        "trials": [f"{len(sweep.trials):,}" for sweep in sweeps],
        "time": [_duration(seconds_of(sweep)) for sweep in sweeps],
        "winner": [_winner(sweep) for sweep in sweeps],
        "n_weights": [f"{each.winner.n_weights:,}" if each.winner else ABSENT for each in sweeps],
    }


def _scores(sweeps: Sequence[Standings], metrics: list[str]) -> Rows:
    """The winners'. A score of the positive class names it: in the label, or else in each cell."""
    positive, *other_positives = {sweep.record.positive_name for sweep in sweeps}
    rows = {}
    for part, metric in product(("val", "test"), metrics):
        label = f"{part} {name_with_class(metric, None if other_positives else positive)}"
        rows[label] = [_score(sweep, part, metric, bool(other_positives)) for sweep in sweeps]
    return {label: cells for label, cells in rows.items() if set(cells) != {ABSENT}}


def _winner(sweep: Standings) -> str:
    if not (winner := sweep.winner):
        return ABSENT
    name = blend_name(winner.members) if winner.name == "ensemble" else winner.name
    return name if sweep.outcome else f"{name} so far"


def _score(sweep: Standings, part: str, metric: str, must_name_class: bool) -> str:
    if not sweep.winner or metric not in (scores := getattr(sweep.winner, part)):
        return ABSENT
    cell = number(scores[metric])
    if must_name_class:
        cell += name_with_class(metric, sweep.record.positive_name).removeprefix(metric)
    return cell if part == "test" or sweep.record.data.has_validation else f"{cell} (train)"
