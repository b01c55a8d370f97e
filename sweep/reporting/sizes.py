"""Size against error: how small a network could serve, and the plot that shows it."""

import numpy as np

from sweep.messages import counted
from sweep.reporting import canvas
from sweep.reporting.canvas import GREEN, INK, ORANGE, Chart, Panel, Style
from sweep.reporting.search_plots import ScoreDots, score_label
from sweep.tracking.records import TrialRecord
from sweep.tracking.standings import Standings
from sweep.tracking.text import number

NEAR = 0.01  # a trial whose error is no more than this share above the best one's is as good


def smallest_near_best(sweep: Standings) -> TrialRecord | None:
    """Of the trials that can be promoted. Among those of one size, it is the best."""
    objective = sweep.record.objective
    errors = [(t, objective.error_of(t.val[sweep.metric])) for t in sweep.ranked if t.has_model]
    if not errors:
        return None
    least = errors[0][1]
    # A user's own metric may go below what counts as perfect, so an error can be negative.
    near = [trial for trial, error in errors if error <= least + NEAR * abs(least)]
    return min(near, key=lambda trial: trial.n_weights)


def against_size(sweep: Standings, smallest: TrialRecord) -> Chart:
    """A wide panel and a narrow one. The page shows the one that fits."""
    metric, limit = sweep.metric, sweep.record.max_weights
    trials = [trial for trial in sweep.ranked if metric in trial.val]
    marks = [(f"smallest within {NEAR:.0%}", "s", ORANGE, smallest.n_weights, smallest.val[metric])]
    if sweep.outcome and (blend := sweep.outcome.ensemble):
        marks.append(("ensemble", "D", GREEN, sweep.weights_of(blend), blend.val[metric]))
    dots = ScoreDots(trials, sweep.record.objective, [score for *_, score in marks])
    sizes = np.array([trial.n_weights for trial in trials])
    description = (
        f"The {sweep.val_name} {metric} of {counted(len(trials), 'trial')} against their size, "
        f"from {sizes.min():,} to {counted(sizes.max(), 'weight')}. The best trial has "
        f"{sizes[0]:,}, and scored {number(trials[0].val[metric])}."
    )

    def panel(width: float) -> Panel:
        axes = canvas.new_axes(width, 2.7)
        axes.set_xscale("log")
        # A log scale has no place for a network with no weights, which a user's own could be.
        dots.draw(axes, np.maximum(sizes, 1))
        for name, marker, colour, n_weights, score in marks:
            # It is hollow, so that a trial at the same place still shows.
            style: Style = dict(color=colour, mfc="none", mew=1.6, ms=12 if marker == "s" else 8)
            axes.plot(max(n_weights, 1), score, marker, label=name, **style)
        if limit:
            axes.axvline(limit, color=INK, lw=1.2, ls="--", label=f"the limit, {limit:,}")
        axes.set(xlabel="weights, over all folds and members", ylabel=score_label(sweep))
        canvas.plain_ticks(axes.xaxis, log=True, most=8 if width == canvas.WIDE else 5)
        return canvas.finished(axes, description)

    n_unscored = len(sweep.trials) - len(trials)
    note = f"Not shown: {counted(n_unscored, 'trial')} with no score." if n_unscored else ""
    return Chart([panel(canvas.WIDE), panel(canvas.LARGE)], note)
