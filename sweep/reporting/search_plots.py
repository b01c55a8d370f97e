"""Plots of the search: the best score over time, loss curves, and the hyperparameters."""

import numpy as np
from matplotlib.axes import Axes

from sweep.messages import counted, cut, readable
from sweep.model.metrics import Objective
from sweep.reporting import canvas
from sweep.reporting.canvas import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    Chart,
    Panel,
    Style,
    finished,
    new_axes,
    plain_ticks,
)
from sweep.reporting.influence import Axis
from sweep.reporting.names import shortened
from sweep.search.domains import Range
from sweep.tracking.records import TrialRecord
from sweep.tracking.standings import Standings
from sweep.tracking.text import number, shape

N_CURVES = 6
LEAST_LOSS = 1e-9  # that is drawn, since a log scale has no place for 0


class ScoreDots:
    """Trials' scores as dots, on an axis that pruned and very bad ones do not stretch."""

    def __init__(self, trials: list[TrialRecord], objective: Objective, also: list[float]) -> None:
        self.metric, self.sign = objective.name, objective.sign
        self.values = np.array([trial.val.get(self.metric, np.nan) for trial in trials])
        self.states = np.array([trial.state for trial in trials])
        losses = self.sign * np.array([*self.values[self.states == "complete"], *also])
        best, middle = losses.min(), np.quantile(losses, 0.7)
        worst = min(losses.max(), best + 4 * (middle - best)) if len(losses) > 5 else losses.max()
        span = 1.1 * (worst - best) or abs(best) / 10 or 1
        self.floor = self.sign * (best + span)
        self.limits = (self.sign * (best + 1.08 * span), self.sign * (best - 0.08 * span))
        self.is_off = self.sign * self.values > best + span

    def draw(self, axes: Axes, x: np.ndarray) -> None:
        many = len(x) > canvas.MOST_VECTOR_POINTS
        style: Style = dict(ms=3 if many else 5, mew=0, alpha=0.6 if many else 0.85)
        y = np.where(self.is_off, self.floor, self.values)
        for name, chosen, marker, colour in (
            ("pruned", (self.states == "pruned") & ~self.is_off, "o", GREY),
            ("complete", (self.states == "complete") & ~self.is_off, "o", BLUE),
            ("off the scale", self.is_off, "v", GREY),
        ):
            if chosen.any():
                axes.plot(
                    x[chosen], y[chosen], marker, color=colour, label=name, rasterized=many, **style
                )
        axes.plot(x[0], y[0], "*", color=GREEN, ms=13, mec="white", mew=0.6, label="best trial")
        axes.set_ylim(self.limits)  # better is always up
        plain_ticks(axes.yaxis)


def score_label(sweep: Standings) -> str:
    """For the side of a panel, which a user's own metric could outgrow."""
    return cut(f"{sweep.val_name} {sweep.metric}", 32)


def progress(sweep: Standings) -> Chart:
    """A wide panel and a narrow one. The page shows the one that fits."""
    trials, outcome, metric = sweep.ranked, sweep.outcome, sweep.metric
    levels = {}
    if outcome and outcome.ensemble:
        levels["ensemble", GREEN] = outcome.ensemble.val[metric]
    if outcome and "linear" in outcome.baselines:
        levels["linear baseline", ORANGE] = outcome.baselines["linear"].val[metric]
    scores = ScoreDots(trials, sweep.record.objective, [*levels.values()])
    end = max(trial.finished_at for trial in trials)
    unit, size = ("hours", 3600) if end > 18_000 else ("minutes", 60) if end > 300 else ("s", 1)
    done = sorted((t.finished_at, t.val[metric]) for t in trials if t.state == "complete")
    times, values = np.transpose([*done, (end, done[-1][1])])
    best = scores.sign * np.minimum.accumulate(scores.sign * values)
    description = (
        f"The {sweep.val_name} {metric} of {counted(len(trials), 'trial')} over time. The first to "
        f"complete scored {number(best[0])}, and the best {number(best[-1])}, "
        f"after {number(trials[0].finished_at / size)} {unit}."
    )
    notes = []
    if n_unscored := sum(metric not in trial.val for trial in trials):
        notes.append(f"Not shown: {counted(n_unscored, 'trial')} with no score.")
    for (name, colour), level in list(levels.items()):
        if not min(scores.limits) <= level <= max(scores.limits):
            notes.append(f"The {name}, at {number(level)}, is off the scale.")
            del levels[name, colour]

    def panel(width: float) -> Panel:
        axes = new_axes(width, 2.7)
        scores.draw(axes, np.array([trial.finished_at / size for trial in trials]))
        line: Style = dict(where="post", color=BLUE, lw=1.6, label="best so far", zorder=1.9)
        axes.step(times / size, best, **line)
        for (name, colour), level in levels.items():
            axes.axhline(level, color=colour, lw=1.2, ls="--", label=name, zorder=1.8)
        axes.set(xlabel=f"time ({unit})", ylabel=score_label(sweep), xlim=(0, None))
        plain_ticks(axes.xaxis)
        return finished(axes, description)

    return Chart([panel(canvas.WIDE), panel(canvas.LARGE)], " ".join(notes))


def curves(sweep: Standings) -> Chart:
    """The losses of the best trials, all on one scale."""
    complete = [trial for trial in sweep.ranked if trial.state == "complete"]
    shown, has_validation = complete[:N_CURVES], sweep.record.data.has_validation
    grid = [_curve(new_axes(canvas.MEDIUM, 2.3), trial, has_validation) for trial in shown]
    limits = [limit for axes in grid for limit in axes.get_ylim()]
    panels = []
    for axes, trial in zip(grid, shown, strict=True):
        axes.set_ylim(min(limits), max(limits))
        plain_ticks(axes.yaxis, log=True)
        panels.append(finished(axes, _curve_in_words(trial, has_validation)))
    if len(shown) == len(complete):
        return Chart(panels)
    return Chart(panels, f"The best {len(shown)} of {len(complete):,} complete trials.")


def curves_alone(sweep: Standings, trial: TrialRecord) -> Panel:
    """For the trial's own page in MLflow, at a size that fits a window 1,366 pixels wide."""
    has_validation = sweep.record.data.has_validation
    axes = _curve(new_axes(7.5, 3.4), trial, has_validation)
    plain_ticks(axes.yaxis, log=True)
    axes.legend()
    return finished(axes, _curve_in_words(trial, has_validation))


def _losses(trial: TrialRecord, has_validation: bool) -> dict[str, list[float]]:
    return {"train": trial.train_loss} | ({"validation": trial.val_loss} if has_validation else {})


def _curve(axes: Axes, trial: TrialRecord, has_validation: bool) -> Axes:
    axes.set_yscale("log")
    marker = "." if len(trial.curve_epochs) < 15 else ""
    for name, values in _losses(trial, has_validation).items():
        line: Style = dict(color=ORANGE if name == "train" else BLUE, lw=1.4, marker=marker)
        axes.plot(trial.curve_epochs, np.maximum(values, LEAST_LOSS), label=name, **line)
    axes.axvline(trial.best_epoch, color=GREEN, lw=1.2, ls="--", label="kept epoch")
    title = cut(f"{trial.name}: {shape(trial.spec)}", 26)
    axes.set(title=title, xlabel="epoch", ylabel="loss")
    plain_ticks(axes.xaxis, whole=True)
    return axes


def _curve_in_words(trial: TrialRecord, has_validation: bool) -> str:
    courses = (
        f"The {name} loss went from {number(values[0])} to {number(values[-1])}."
        for name, values in _losses(trial, has_validation).items()
        if values
    )
    return (
        f"The loss of {trial.name} over {counted(trial.epochs_trained, 'epoch')}. "
        f"{' '.join(courses)} Epoch {trial.best_epoch:,} was kept."
    )


def against(sweep: Standings, trials: list[TrialRecord], varied: list[Axis]) -> Chart:
    """The score against each hyperparameter. `trials` are best first."""
    scores, rng = ScoreDots(trials, sweep.record.objective, []), np.random.default_rng(0)
    panels = []
    names = ["width (mean)" if a.name == "width" and not a.is_asked else a.name for a in varied]
    for axis, name, title in zip(varied, names, shortened(names, 17), strict=True):
        axes = new_axes(canvas.SMALL, 1.9)
        levels = sorted(set(axis.values) - {None}, key=lambda v: (isinstance(v, str), v))
        has_words = isinstance(levels[-1], str)
        if has_words or (len(levels) <= 6 and not getattr(axis.domain, "log", False)):
            x = np.array([np.nan if v is None else levels.index(v) for v in axis.values])
            scores.draw(axes, x + rng.uniform(-0.22, 0.22, len(x)))
            _name_choices(axes, [_written(level) for level in levels])
        else:
            scores.draw(axes, np.array(axis.values, float))
            is_log = isinstance(axis.domain, Range) and axis.domain.log and levels[0] > 0
            plain_ticks(axes.xaxis, is_log, most=3)
        axes.set_title(title, size=9)
        best = "did not use it" if axis.values[0] is None else f"had {_written(axis.values[0])}"
        description = (
            f"The {sweep.val_name} {sweep.metric} against {name}, which took "
            f"{len(levels):,} values. The best trial {best}."
        )
        panels.append(finished(axes, description))
    if any(None in axis.values for axis in varied):
        return Chart(panels, "Each panel leaves out the trials on which its setting had no effect.")
    return Chart(panels)


def _written(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return readable(value, 5 if 0.999 < value < 1 else 3)  # beta2 may be 0.99999


def _name_choices(axes: Axes, choices: list[str]) -> None:
    names = shortened(choices, 12)
    style: Style = {}
    if len(names) > 6:
        style = dict(rotation=90)
    elif len(names) * (1 + max(map(len, names))) > 19:  # the characters that fit side by side
        style = dict(rotation=45, ha="right", rotation_mode="anchor")
    axes.set_xticks(range(len(names)), names, **style)
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.grid(False, axis="x")
