"""What each MLflow run of a sweep holds."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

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
    loss_name,
    markdown,
    metric_name,
    number,
    shares,
)

NOTE = "mlflow.note.content"
RANKED_BY = "score"  # the objective, on only those runs that could win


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


def trial_run(sweep: SweepRecord, trial: TrialRecord) -> Run:
    spec = trial.spec
    shape = {"layers": len(spec.widths), "total_units": sum(spec.widths)}
    curves = [
        (key, value, epoch)
        for key, values in (("loss/train", trial.train_loss), ("loss/val", trial.val_loss))
        for epoch, value in zip(trial.curve_epochs, values, strict=True)
    ]
    facts = [(key, getattr(trial, key), 0) for key in ("epochs_trained", "best_epoch", "seconds")]
    note = [f"**{architecture(sweep, trial)}**", markdown(course(trial))]
    if curves:
        note.append(f"*Model metrics* has its curves, by epoch: {loss_name(sweep)}.")
    if trial.state == "complete":
        facts.append((RANKED_BY, trial.val[sweep.metric], 0))
        note.append("*Artifacts* has its weights and preprocessing.")
    return Run(
        trial.name,
        trial.name,
        trial.started,
        trial.started + trial.seconds,
        "FAILED" if trial.state == "failed" else "FINISHED",
        spec.as_params() | shape,
        {"state": trial.state, NOTE: f"{note[0]}\n\n{' '.join(note[1:])}"}
        | ({"reason": trial.note} if trial.note else {}),
        curves + facts + score_metrics(train=trial.train, val=trial.val),
        {"traceback.txt": trial.traceback} if trial.traceback else {},
    )


def ensemble_sentence(ensemble: EnsembleRecord) -> str:
    """`presentation.py` looks for these very words, also in the runs of version 0.1."""
    return f"**A weighted mean of {shares(ensemble.members)}.**"


def ensemble_run(sweep: SweepRecord, ensemble: EnsembleRecord, now: float) -> Run:
    members = {member_name(key): share for key, share in ensemble.members.items()}
    return Run(
        "ensemble",
        f"ensemble-{hashlib.sha256(repr(members).encode()).hexdigest()[:12]}",
        now,
        now,
        params={"members": shares(ensemble.members), "widths": blend_name(ensemble.members)},
        tags={"state": "complete", NOTE: ensemble_sentence(ensemble)},
        metrics=[
            (RANKED_BY, ensemble.val[sweep.metric], 0),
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
        "trials": len(trials),
        "winner": winner,
        **({"positive": sweep.positive_name} if sweep.positive_name else {}),
        **({"threshold": sweep.cut} if sweep.cut else {}),
        **({"weight": weight} if (weight := sweep.data.options.get("weight")) else {}),
    } | {f"version.{library}": version for library, version in sweep.versions.items()}
    rows: list[dict[str, Any]] = [
        {"run": t.name, "state": t.state}
        | {key: value for key, value, _ in score_metrics(val=t.val, train=t.train)}
        | t.spec.as_params()
        for t in ranked(trials, sweep.objective)
    ]
    columns = list(rows[0]) if rows else []
    table = {"columns": columns, "data": [[row.get(key) for key in columns] for row in rows]}
    baselines = {f"{name}_test": baseline.test for name, baseline in outcome.baselines.items()}
    table_tag = json.dumps([{"path": "leaderboard.json", "type": "table"}])
    tested = outcome.test.get(sweep.metric)
    verdict = f"{winner} won" if winner else "No trial completed"
    if tested is not None:
        verdict += f", with test {metric_name(sweep, sweep.metric)} {number(tested)}"
    note = (
        f"**{markdown(verdict)}.** {markdown(' '.join(outcome.notes))}\n\n"
        f"To repeat the sweep: {markdown(sweep.command)}"
    )
    return Run(
        "summary",
        f"summary-{outcome.seconds:.3f}",
        sweep.created,
        now,
        params=params,
        tags={"state": "summary", NOTE: note, "mlflow.loggedArtifacts": table_tag},
        metrics=score_metrics(test=outcome.test, **baselines),
        files={
            "leaderboard.json": json.dumps(table),
            "space.json": json.dumps(sweep.space, indent=1),
        },
    )
