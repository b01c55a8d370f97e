"""The report: one HTML file with no script, that loads nothing."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from sweep.model.storage import StoredModel
from sweep.model.task import Classification
from sweep.reporting import (
    bars,
    boosting,
    canvas,
    columns,
    confusion,
    error_plots,
    influence,
    network_plot,
    search_plots,
    sizes,
)
from sweep.reporting.canvas import Chart
from sweep.reporting.confusion import Confusion
from sweep.reporting.coverage import coverage
from sweep.reporting.html import render
from sweep.search.ensemble import blended
from sweep.search.rare_classes import other_cuts
from sweep.search.sizing import sized_domains
from sweep.search.space import Space
from sweep.tracking.records import TrialRecord
from sweep.tracking.standings import Standings, Winner
from sweep.tracking.store import without_autologging
from sweep.train.dataset import Dataset

MOST_ROWS = 1000  # of the table of trials, and of the table of columns


@dataclass(frozen=True)
class Report:
    html: str
    plots: dict[str, bytes]  # the winner's own, as PNG files by name


def build_report(sweep: Standings, model: StoredModel | None) -> Report:
    """`model` is the winner's, where it can be had."""
    data = sweep.folder.dataset()
    # Until a sweep has chosen its winner, no one looks at the test rows.
    part = "test" if sweep.scored_part == "test" else "val"
    tried = [trial for trial in sweep.ranked if influence.has_trained(trial)]
    varied = influence.axes(tried, sized_domains(Space.of(sweep.record), data))
    smallest = sizes.smallest_near_best(sweep)
    with without_autologging():
        shares = influence.importances(tried, varied, sweep.record.objective)
        rival = None
        # Boosting learns the mean, which is no rival to what a user's loss may ask: a quantile.
        if sweep.outcome and sweep.winner and "loss" not in sweep.record.functions:
            rival = boosting.score_boosting(data, sweep.metric, part == "test", sweep.record.cut)
    varied.sort(key=lambda axis: -shares.get(axis.name, 0))
    reliance = columns.reliance(model, data) if model else None
    column_bars = bars.of_columns(reliance, sweep.val_name) if reliance else None
    of_search: dict[str, Chart] = {}
    of_winner: dict[str, Chart] = {}
    matrix, drawn_trial, cuts, covered = None, _drawn_trial(sweep), [], []
    with canvas.styled():
        if winner := sweep.winner:
            if drawn_trial and not drawn_trial.spec.model:  # we know only our own layers
                of_winner["network"] = network_plot.network(sweep, drawn_trial, model)
            out_of_fold = blended(sweep.folder, winner.members, "val")
            predicted = blended(sweep.folder, winner.members, part)
            cuts = other_cuts(data, out_of_fold, part, predicted, winner.decision)
            covered = coverage(data, out_of_fold, predicted) if part == "test" else []
            error_charts, matrix = _errors(sweep, winner, data, data.truth_of[part].y, predicted)
            of_winner |= error_charts
            of_search["progress"] = search_plots.progress(sweep)
            of_search["curves"] = search_plots.curves(sweep)
            if smallest:
                of_search["size"] = sizes.against_size(sweep, smallest)
            if varied:
                of_search["against"] = search_plots.against(sweep, tried, varied)
        plots = {f"{name}.png": canvas.png(chart.panels) for name, chart in of_winner.items()}
        # The page writes these two as HTML, so they are drawn only for MLflow.
        if matrix:
            plots["confusion.png"] = canvas.png([confusion.drawn(matrix)])
        if column_bars:
            plots["columns.png"] = canvas.png([bars.drawn(column_bars)])
        html = render(
            "report.html",
            sweep,
            charts=of_search | of_winner,
            svg=canvas.svg,
            cuts=cuts,
            coverage=covered,
            matrix=matrix,
            column_bars=column_bars,
            importance_bars=bars.of_hyperparameters(shares) if shares else None,
            members=_members(sweep),
            drawn_trial=drawn_trial,
            smallest=smallest,
            near=sizes.NEAR,
            boosting=rival,
            n_tried=len(tried),
            enough_trials=influence.ENOUGH_TRIALS,
            edges=influence.edges(tried, varied),
            reliance=reliance,
            most_rows=MOST_ROWS,
            started=datetime.fromtimestamp(sweep.record.created).astimezone(),
        )
    return Report(html, plots)


def _members(sweep: Standings) -> list[tuple[TrialRecord, float]]:
    """The winner's trials and their shares, largest first."""
    shares = sweep.winner.members if sweep.winner else {}
    found = [(trial, shares[trial.number]) for trial in sweep.ranked if trial.number in shares]
    return sorted(found, key=lambda pair: -pair[1])


def _drawn_trial(sweep: Standings) -> TrialRecord | None:
    """The winner's largest member. None if there is no winner, or it is the linear baseline."""
    return next((trial for trial, _ in _members(sweep)), None)


def _errors(
    sweep: Standings, winner: Winner, data: Dataset, y: np.ndarray, predicted: np.ndarray
) -> tuple[dict[str, Chart], Confusion | None]:
    """Charts by name, and the confusion matrix if it is too large to be one of their panels."""
    task = data.task
    if not isinstance(task, Classification):
        return {"predictions": error_plots.residuals(y, predicted, task, sweep.record.target)}, None
    matrix = confusion.count(y, winner.decision.labels(predicted, task.positive), task.classes)
    chart = error_plots.probabilities(y, predicted, task.classes, task.positive)
    if matrix.fits_a_panel:
        return {"predictions": Chart([confusion.drawn(matrix), *chart.panels], chart.note)}, None
    return {"probabilities": chart}, matrix
