"""One trial in the terminal: its network, scores, parameters and loss curves."""

import numpy as np
from rich.columns import Columns
from rich.table import Column
from rich.text import Text

from sweep.api.result import SweepResult
from sweep.cli.leaderboard import figures, grid, plain_console
from sweep.messages import printable
from sweep.tracking.records import TrialRecord
from sweep.tracking.text import architecture, course, loss_name, metric_name, number

ROWS, COLUMNS = 10, 66


def print_trial(result: SweepResult, trial: TrialRecord) -> None:
    console, wins = plain_console(), result.winner and result.winner.name == trial.name
    place = f"{result.ranked.index(trial) + 1:,} of {len(result.trials):,}"
    console.print(f"\n{result.name}, {trial.name}: {trial.state}, ranked {place}", style="bold")
    console.print(architecture(result.record, trial))
    console.print(printable(course(trial)), "\n")
    if trial.val:
        test = result.winner.test if result.winner and wins else {}
        val = trial.val if result.record.data.has_validation else {}
        parts = {"train": trial.train, "val": val, "test": test}
        parts = {part: scores for part, scores in parts.items() if scores}
        table = grid(Column(overflow="fold"), *map(figures, parts))
        for name in trial.val:
            cells = (number(scores.get(name)) for scores in parts.values())
            table.add_row(metric_name(result.record, name), *cells)
        console.print(table, "")
    if len(trial.curve_epochs) > 1:
        console.print(f"The {loss_name(result.record)}, on a log scale")
        console.print(*_curves(trial), "", sep="\n")
    params = (printable(f"{name}={value}") for name, value in trial.spec.as_params().items())
    console.print(Columns([Text(param, overflow="fold") for param in params], padding=(0, 2)))
    for line in trial.traceback.splitlines():
        console.print(printable(line), soft_wrap=True)


def _curves(trial: TrialRecord) -> list[Text]:
    epochs = trial.curve_epochs
    at = np.linspace(epochs[0], epochs[-1], COLUMNS)
    logs = np.log(np.maximum([trial.train_loss, trial.val_loss], 1e-12))
    train, val = (np.interp(at, epochs, log) for log in logs)
    low, high = min(train.min(), val.min()), max(train.max(), val.max())
    cells = np.full((ROWS, COLUMNS), " ")
    for curve, mark in ((train, "."), (val, "o")):
        rows = np.rint((high - curve) / ((high - low) or 1) * (ROWS - 1)).astype(int)
        cells[rows, np.arange(COLUMNS)] = mark
    axis = ["-"] * COLUMNS
    if trial.state == "complete":
        axis[np.abs(at - trial.best_epoch).argmin()] = "^"
    labels = {0: number(np.exp(high)), ROWS - 1: number(np.exp(low))}
    lines = [Text(f"{labels.get(i, ''):>11} |{''.join(row)}") for i, row in enumerate(cells)]
    for line in lines:
        line.highlight_regex("o", "green")
        line.rstrip()
    key = ". train   o val" + "   ^ kept" * (trial.state == "complete")
    under = f"{'epoch':>11}  {epochs[0]:<8,}{key:^{COLUMNS - 18}}{epochs[-1]:>10,}"
    return [*lines, Text(f"{'+':>13}{''.join(axis)}"), Text(under)]
