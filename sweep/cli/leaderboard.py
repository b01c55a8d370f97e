"""A sweep's result in the terminal, within 80 columns."""

import shlex
from collections import Counter

from rich.console import Console
from rich.table import Column, Table

from sweep.api.result import SweepResult
from sweep.api.text import number
from sweep.model.names import counted, printable
from sweep.model.spec import Spec

SHOWN = 10


def print_leaderboard(result: SweepResult, store: str | None) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    states = Counter(trial.state for trial in result.trials)
    others = "".join(f", {n} {state}" for state, n in states.items() if state != "complete")
    console.print(
        f"\n{result.name}: {result.state}, {counted(len(result.trials), 'trial')}{others}\n",
        style="bold",
    )
    if result.trials:
        console.print(_board(result))
    for line in _verdict(result):
        console.print(printable(line))
    where = f" --store {shlex.quote(store)}" if store else ""
    steps = [(f"resume {result.name}", "finish it")] * (result.state == "interrupted")
    steps.append((f"ui {result.name}", "browse the runs"))
    if result.winner:
        steps.append((f"promote {result.name}", "make the winner the model to serve"))
    console.print("\nNext:")
    for command, purpose in steps:
        command = f"  sweep {command}{where}".ljust(max(len(c) for c, _ in steps) + len(where) + 8)
        console.print(printable(f"{command}  # {purpose}"), soft_wrap=True)


def _board(result: SweepResult) -> Table:
    metric = result.metric
    second = "r2" if result.task == "regression" else "accuracy"
    second = second if second != metric else "rmse" if second == "r2" else "log_loss"
    names = [
        (part, name.replace("balanced_accuracy", "bal_acc"))
        for part, name in (("val", metric), ("train", metric), ("val", second))
    ]
    table = Table(
        Column("run", no_wrap=True),
        *(Column(f"{part}\n{name}", justify="right", no_wrap=True) for part, name in names),
        Column("widths", overflow="fold"),
        Column("optim", no_wrap=True),
        Column("lr", justify="right", no_wrap=True),
        Column("epochs", justify="right", no_wrap=True),
        box=None,
        pad_edge=False,
        padding=(0, 0, 0, 2),
    )

    def scores(val: dict[str, float], train: dict[str, float]) -> list[str]:
        return [number(val.get(metric)), number(train.get(metric)), number(val.get(second))]

    winner = result.winner.name if result.winner else None
    if ensemble := result.outcome and result.outcome.ensemble:
        members = counted(len(ensemble.members), "trial")
        style = "bold green" if winner == "ensemble" else None
        table.add_row("ensemble", *scores(ensemble.val, ensemble.train), members, style=style)
    # A user's own first trials are what they came to compare, so those stay in view.
    n_own = len(result.record.space["first"]) if result.record.space_name != "default" else 0
    for trial in (t for i, t in enumerate(result.ranked) if i < SHOWN or t.number < min(n_own, 3)):
        spec, complete = Spec.from_dict(trial.params), trial.state == "complete"
        table.add_row(
            trial.name,
            *(scores(trial.val, trial.train) if complete else [trial.state, "", ""]),
            spec.shape,
            spec.optimizer,
            f"{spec.lr:.2g}",
            str(trial.epochs_trained),
            style="bold green" if trial.name == winner else None if complete else "dim",
        )
    return table


def _verdict(result: SweepResult) -> list[str]:
    winner, outcome, metric = result.winner, result.outcome, result.metric
    if not winner:
        return ["No trial has completed."]
    if not outcome:
        return ["", f"Best so far: {winner.name}"]
    part = "test" if metric in winner.test else "val"
    scores = winner.test if part == "test" else winner.val
    interval = " (95%: {} to {})".format(*map(number, winner.interval)) if winner.interval else ""
    others = ", ".join(
        f"{name} {number(value)}" for name, value in scores.items() if name != metric
    )
    lines = [
        "",
        f"Winner: {winner.name}, {part} {metric} {number(scores[metric])}{interval}",
        f"  {others}",
    ]
    if outcome.baselines:
        listed = (
            f"{name} {number(getattr(b, part).get(metric))}"
            for name, b in outcome.baselines.items()
        )
        lines.append(f"Baselines, {part} {metric}: {', '.join(listed)}")
    return lines + outcome.notes
