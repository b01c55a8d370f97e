"""Plots of the search: the winning network, the best score over time, curves, hyperparameters."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from sweep.messages import counted
from sweep.model.metrics import sign
from sweep.reporting import canvas
from sweep.reporting.canvas import (
    BLUE,
    GREEN,
    GREY,
    MUTED,
    ORANGE,
    Style,
    label,
    panels,
    plain_ticks,
)
from sweep.reporting.influence import Axis
from sweep.search.domains import Range
from sweep.tracking.records import TrialRecord
from sweep.tracking.standings import Standings

MOST_UNITS, MOST_LABELS = 11, 10  # that the drawing of a network shows
MOST_BARS = 20


def network(sweep: Standings, trial: TrialRecord) -> Figure:
    spec = trial.spec
    sizes = [trial.n_inputs, *spec.widths, sweep.record.task_kind.n_outputs]
    drawn = [min(n, MOST_UNITS, 2 + round(np.log2(n))) for n in sizes]
    units = [[(x, y - (n - 1) / 2) for y in range(n)] for x, n in enumerate(drawn)]
    figure = Figure((4.6, 2.6))
    axes, last, is_deep = figure.subplots(), len(sizes) - 1, len(sizes) > MOST_LABELS
    links = [(a, b) for left, right in pairwise(units) for a in left for b in right]
    axes.add_collection(LineCollection(links, color=GREY, lw=0.5, alpha=0.8, rasterized=is_deep))
    for x, (size, dots) in enumerate(zip(sizes, units, strict=True)):
        ends = {0: (MUTED, "input"), last: (GREEN, "output")}
        colour, kind = ends.get(x, (BLUE, spec.activation))
        axes.plot(*np.transpose(dots), "o", color=colour, mec="white", ms=4 if is_deep else 9)
        if x in ends or not is_deep:
            caption = counted(size, kind).replace(" ", "\n") if x in ends else f"{size:,}\n{kind}"
            axes.text(x, -max(drawn) / 2 - 0.3, caption, ha="center", va="top", color=colour)
    axes.set(xlim=(-0.1 * last, 1.1 * last), ylim=(-max(drawn) * 0.75 - 0.6, max(drawn) / 2))
    axes.set_axis_off()
    return figure


class _Scores:
    """Trials' scores as dots, on an axis that pruned and very bad ones do not stretch."""

    def __init__(self, trials: list[TrialRecord], metric: str, also: list[float]) -> None:
        self.metric, self.sign = metric, sign(metric)
        self.values = np.array([trial.val.get(metric, np.nan) for trial in trials])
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


def progress(sweep: Standings) -> Figure:
    trials, outcome, metric = sweep.ranked, sweep.outcome, sweep.metric
    levels = {}
    if outcome and outcome.ensemble:
        levels["ensemble", GREEN] = outcome.ensemble.val[metric]
    if outcome and "linear" in outcome.baselines:
        levels["linear baseline", ORANGE] = outcome.baselines["linear"].val[metric]
    figure, (axes,) = panels(1, 1, 3)
    end = max(trial.finished_at for trial in trials)
    unit, size = ("hours", 3600) if end > 18_000 else ("minutes", 60) if end > 300 else ("s", 1)
    scores = _Scores(trials, metric, [*levels.values()])
    scores.draw(axes, np.array([trial.finished_at / size for trial in trials]))
    done = sorted((t.finished_at, t.val[metric]) for t in trials if t.state == "complete")
    times, values = np.transpose([*done, (end, done[-1][1])])
    best = sign(metric) * np.minimum.accumulate(sign(metric) * values)
    axes.step(times / size, best, where="post", color=BLUE, lw=1.6, label="best so far", zorder=1.9)
    for (name, colour), level in levels.items():
        if min(scores.limits) <= level <= max(scores.limits):
            axes.axhline(level, color=colour, lw=1.2, ls="--", label=name, zorder=1.8)
    axes.set(
        xlabel=f"time ({unit})", ylabel=f"{sweep.val_name} {metric} (up is better)", xlim=(0, None)
    )
    figure.legend(loc="outside right upper")
    return figure


def curves(sweep: Standings, trials: list[TrialRecord]) -> Figure:
    figure, grid = panels(len(trials), min(3, len(trials)), 2.5, sharey=True)
    for axes, trial in zip(grid, trials, strict=True):
        marker = "." if len(trial.curve_epochs) < 15 else ""
        lines = [("train", trial.train_loss, ORANGE)]
        if sweep.record.data.has_validation:
            lines.append(("validation", trial.val_loss, BLUE))
        for name, values, colour in lines:
            floored = np.maximum(values, 1e-9)
            axes.plot(trial.curve_epochs, floored, color=colour, lw=1.4, marker=marker, label=name)
        axes.axvline(trial.best_epoch, color=GREEN, lw=1.2, ls="--", label="kept epoch")
        shape = trial.spec.shape
        axes.set(title=label(f"{trial.name}: {shape}"), xlabel="epoch")
        plain_ticks(axes.xaxis, whole=True)
    plain_ticks(grid[0].yaxis, log=True)
    grid[0].set_ylabel("loss")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


def against(sweep: Standings, trials: list[TrialRecord], varied: list[Axis]) -> Figure:
    """The score against each hyperparameter. `trials` are best first."""
    metric = sweep.metric
    figure, grid = panels(len(varied), min(4, len(varied)), 2.1, sharey=True)
    scores, rng = _Scores(trials, metric, []), np.random.default_rng(0)
    for axes, axis in zip(grid, varied, strict=True):
        levels = sorted(set(axis.values) - {None}, key=lambda v: (isinstance(v, str), v))
        has_words = isinstance(levels[-1], str)
        if has_words or (len(levels) <= 6 and not getattr(axis.domain, "log", False)):
            x = np.array([np.nan if v is None else levels.index(v) for v in axis.values])
            scores.draw(axes, x + rng.uniform(-0.22, 0.22, len(x)))
            names = [label(v, 14) if isinstance(v, str) else f"{v:,.4g}" for v in levels]
            slant: Style = (
                dict(rotation=30, ha="right") if len(names) * max(map(len, names)) > 27 else {}
            )
            axes.set_xticks(range(len(names)), names, **slant)
            axes.set_xlim(-0.5, len(names) - 0.5)
            axes.grid(False, axis="x")
        else:
            scores.draw(axes, np.array(axis.values, float))
            is_log = isinstance(axis.domain, Range) and axis.domain.log and levels[0] > 0
            plain_ticks(axes.xaxis, is_log)
        axes.set_title("width (mean)" if axis.name == "width" else axis.name)
    for axes in grid[::4]:
        axes.set_ylabel(f"{sweep.val_name} {metric}")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure


def bars(values: dict[str, float], caption: str, written: Callable[[float], str]) -> Figure:
    """The first of `values`, from the top down."""
    shown = list(values.items())[:MOST_BARS]
    figure, (axes,) = panels(1, 1, 0.5 + 0.24 * len(shown))
    lengths = [max(value, 0) for _, value in shown]
    drawn = axes.barh(range(len(shown)), lengths, 0.68, color=BLUE)
    axes.bar_label(drawn, [written(length) for length in lengths], padding=4, color=MUTED)
    axes.set_yticks(range(len(shown)), [label(name) for name, _ in shown], color=canvas.INK)
    axes.set(xlabel=caption, xticks=[], xlim=(0, 1.12 * max(lengths) or 1))
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)
    return figure
