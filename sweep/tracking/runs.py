"""What each MLflow run of a sweep holds."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from sweep.messages import cut, printable
from sweep.model.spec import Spec
from sweep.tracking.records import (
    EnsembleRecord,
    Outcome,
    SweepRecord,
    TrialRecord,
    member_name,
    ranked,
    trial_name,
)
from sweep.tracking.text import (
    architecture,
    blend_name,
    course,
    has_own_network,
    loss_name,
    markdown,
    metric_name,
    number,
    shares,
    short_markdown,
    users_note,
)

NOTE = "mlflow.note.content"
RANKED_BY = "score"  # the objective, on only those runs that could win
LONGEST_VALUE = 6000  # characters that MLflow takes for a param


@dataclass(frozen=True)
class Run:
    name: str
    key: str  # finds the run again, so that logging it twice makes one run
    started: float
    ended: float
    status: str = "FINISHED"
    params: dict[str, Any] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    metrics: list[tuple[str, float, int]] = field(default_factory=list)  # key, value, step
    files: dict[str, str] = field(default_factory=dict)  # text artifacts


def score_metrics(**parts: dict[str, float]) -> list[tuple[str, float, int]]:
    return [(f"{part}_{k}", v, 0) for part, scores in parts.items() for k, v in scores.items()]


def trial_params(spec: Spec) -> dict[str, Any]:
    """What a user's own network asked for stands under its own names, beside `lr` and `epochs`."""
    params = spec.as_params()
    if not spec.model:
        return params | {"layers": len(spec.widths), "total_units": sum(spec.widths)}
    return {name: cut(printable(value), LONGEST_VALUE) for name, value in params.items()}


def _size(n_weights: int) -> list[tuple[str, float, int]]:
    """A metric, since MLflow sorts and compares params as text. 0 means that it is unknown."""
    return [("n_weights", n_weights, 0)] if n_weights else []


def trial_run(sweep: SweepRecord, trial: TrialRecord) -> Run:
    curves = [
        (key, value, epoch)
        for key, values in (("loss/train", trial.train_loss), ("loss/val", trial.val_loss))
        for epoch, value in zip(trial.curve_epochs, values, strict=True)
    ]
    facts = [(key, getattr(trial, key), 0) for key in ("epochs_trained", "best_epoch", "seconds")]
    network = architecture(sweep, trial)
    network = markdown(network) if has_own_network(sweep) else network
    note = [f"**{network}**", short_markdown(course(trial))]
    if curves:
        note.append(f"*Model metrics* has its curves, by epoch: {markdown(loss_name(sweep))}.")
    if trial.state == "complete":
        facts.append((RANKED_BY, trial.val[sweep.metric], 0))
        note.append("*Artifacts* has its weights and preprocessing.")
    return Run(
        trial.name,
        trial.name,
        trial.started,
        trial.started + trial.seconds,
        "FAILED" if trial.state == "failed" else "FINISHED",
        trial_params(trial.spec),
        sweep.tags
        | {"state": trial.state, NOTE: f"{note[0]}\n\n{' '.join(note[1:])}"}
        | ({"reason": trial.note} if trial.note else {}),
        curves + facts + _size(trial.n_weights) + score_metrics(train=trial.train, val=trial.val),
        {"traceback.txt": trial.traceback} if trial.traceback else {},
    )


def ensemble_sentence(ensemble: EnsembleRecord) -> str:
    """`presentation.py` looks for these very words, also in the runs of version 0.1."""
    return f"**A weighted mean of {shares(ensemble.members)}.**"


def ensemble_run(sweep: SweepRecord, ensemble: EnsembleRecord, now: float) -> Run:
    members = {member_name(key): share for key, share in ensemble.members.items()}
    widths = {} if has_own_network(sweep) else {"widths": blend_name(ensemble.members)}
    return Run(
        "ensemble",
        f"ensemble-{hashlib.sha256(repr(members).encode()).hexdigest()[:12]}",
        now,
        now,
        params={"members": shares(ensemble.members)} | widths,
        tags=sweep.tags | {"state": "complete", NOTE: ensemble_sentence(ensemble)},
        metrics=[
            (RANKED_BY, ensemble.val[sweep.metric], 0),
            *_size(ensemble.n_weights),
            *score_metrics(train=ensemble.train, val=ensemble.val),
        ],
        files={"members.json": json.dumps(members, indent=1)},
    )


def summary_run(sweep: SweepRecord, trials: list[TrialRecord], outcome: Outcome, now: float) -> Run:
    winner = trial_name(outcome.winner) if isinstance(outcome.winner, int) else outcome.winner
    params = {
        "data": sweep.data.name,
        "fingerprint": sweep.data.fingerprint,
        "rows": sweep.data.rows,
        "test_rows": sweep.data.test_rows,
        "folds": sweep.data.folds,
        "target": sweep.target,
        "task": sweep.task,
        "metric": sweep.metric,
        "seed": sweep.seed,
        "space": sweep.space_name,
        "sampler": sweep.sampler,
        "trials": len(trials),
        "winner": winner,
        **({"jobs": sweep.jobs} if sweep.jobs else {}),
        **({"max_weights": sweep.max_weights} if sweep.max_weights else {}),
        **{f"function.{role}": given for role, given in sweep.functions.items()},
        **({"positive": sweep.positive_name} if sweep.positive_name else {}),
        **({"threshold": sweep.cut} if sweep.cut else {}),
        **({"weight": weight} if (weight := sweep.data.options.get("weight")) else {}),
    } | {f"version.{library}": version for library, version in sweep.versions.items()}
    baselines = {f"{name}_test": baseline.test for name, baseline in outcome.baselines.items()}
    table_tag = json.dumps([{"path": "leaderboard.json", "type": "table"}])
    tested = outcome.test.get(sweep.metric)
    verdict = f"{winner} won" if winner else "No trial completed"
    if tested is not None:
        verdict += f", with test {metric_name(sweep, sweep.metric)} {number(tested)}"
    paragraphs = [f"**{markdown(verdict)}.** {markdown(' '.join(outcome.notes))}"]
    if sweep.note:
        paragraphs.append(f"Note: {short_markdown(users_note(sweep.note))}")
    paragraphs.append(f"To repeat the sweep: {short_markdown(sweep.command)}")
    tags = {"state": "summary", NOTE: "\n\n".join(paragraphs), "mlflow.loggedArtifacts": table_tag}
    return Run(
        "summary",
        f"summary-{outcome.seconds:.3f}",
        sweep.created,
        now,
        params=params,
        tags=sweep.tags | tags,
        metrics=score_metrics(test=outcome.test, **baselines),
        files={
            "leaderboard.json": json.dumps(_leaderboard(ranked(trials, sweep.objective))),
            "space.json": json.dumps(sweep.space, indent=1),
        },
    )


def _leaderboard(trials: list[TrialRecord]) -> dict[str, list[Any]]:
    """As a table that MLflow shows. Trials of a user's own network may differ in their keys."""
    rows = []
    for trial in trials:
        scores = score_metrics(val=trial.val, train=trial.train) + _size(trial.n_weights)
        row: dict[str, Any] = {"run": trial.name, "state": trial.state}
        row |= {key: value for key, value, _ in scores}
        rows.append(row | trial.spec.as_params())
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return {"columns": columns, "data": [[row.get(key) for key in columns] for row in rows]}
