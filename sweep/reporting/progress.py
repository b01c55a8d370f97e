"""What a running sweep shows on standard error: a live bar, or plain lines when piped."""

import time
from collections import Counter

from rich import progress
from rich.console import Console

from sweep.messages import counted, printable
from sweep.reporting.space_lines import space_lines
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import SweepRecord, TrialRecord, ranked
from sweep.tracking.text import metric_name, number, shape, val_name, validation

PLAIN_EVERY = 10  # seconds between plain lines, when no trial is a new best
LONGEST_SHAPE = 30  # characters


class Progress:
    def __init__(self, folder: SweepFolder, quiet: bool) -> None:
        self.sweep, trials = folder.record(), folder.trials()
        self.numbers = {trial.number for trial in trials}
        self.best, self.quiet = ranked(trials, self.sweep.objective)[:1], quiet
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self.live = not quiet and (self.console.is_terminal or self.console.is_jupyter)
        self.bar = progress.Progress(
            progress.BarColumn(24),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=self.console,
            transient=True,
            refresh_per_second=4,
            disable=not self.live,
        )
        self.failures: set[str] = set()
        self.bar_id, self.last_line = self.bar.add_task("starting", total=1), time.monotonic()

    def __enter__(self) -> "Progress":
        for line in [*decisions(self.sweep), *space_lines(self.sweep)]:
            self.say(line)
        if self.live:
            self.bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self.live:
            self.bar.stop()

    def say(self, line: str) -> None:
        if not self.quiet:
            self.warn(line)

    def warn(self, line: str) -> None:
        """Shown even with --quiet."""
        self.console.print(printable(line), soft_wrap=True)
        self.last_line = time.monotonic()

    def trial(self, trial: TrialRecord) -> None:
        self.numbers.add(trial.number)
        self.best = ranked([*self.best, trial], self.sweep.objective)[:1]
        status, best = counted(len(self.numbers), "trial"), self.best[0]
        if best.has_model:
            measure = f"{val_name(self.sweep)} {self.sweep.metric}"
            score, network = number(best.val[self.sweep.metric]), shape(best.spec, LONGEST_SHAPE)
            status += f", best {measure} {score} ({best.name}, {network})"
        self.bar.update(self.bar_id, description=status)
        if trial.state == "failed" and trial.note not in self.failures:
            self.failures.add(trial.note)
            where = f"`sweep show {self.sweep.name} --trial {trial.number}` has the traceback"
            self.say(
                f"{trial.name} failed: {trial.note}" + (f" ({where})" if trial.traceback else "")
            )
        elif not self.live and (best is trial or time.monotonic() > self.last_line + PLAIN_EVERY):
            self.say(f"{trial.finished_at:5.0f} s  {status}")

    def tick(self, seconds: float) -> None:
        budgets = ((seconds, self.sweep.seconds), (len(self.numbers), self.sweep.trials))
        self.bar.update(self.bar_id, completed=min(1, max(n / most for n, most in budgets if most)))


def decisions(sweep: SweepRecord) -> list[str]:
    """What the sweep made of the table."""
    data = sweep.data
    inputs = [column for column in data.description["columns"] if column["name"] != sweep.target]
    kinds = Counter(column["kind"] for column in inputs if column["kind"] != "ignored")
    used = ", ".join(f"{n} {kind}" for kind, n in kinds.items())
    task = sweep.task if sweep.task == "regression" else f"{sweep.task} classification"
    compared_on = validation(sweep) if data.has_validation else "no validation"
    rows = f"{counted(data.rows, 'row')} ({data.test_rows:,} for the test)"
    ignored = [f'Ignored "{c["name"]}": {c["reason"]}' for c in inputs if c["kind"] == "ignored"]
    if len(ignored) > 8:
        ignored[8:] = [f"Ignored {len(ignored) - 8} more; `sweep inspect` lists them."]
    metric = metric_name(sweep, sweep.metric)
    return [
        f'{sweep.name}: {task} of "{sweep.target}", scored by {metric}',
        f"{rows}, {compared_on}; columns: {used}",
        *ignored,
        *data.notes,
    ]
