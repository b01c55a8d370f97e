"""The report: one HTML file with no script, that loads nothing."""

from dataclasses import dataclass
from datetime import datetime

from matplotlib.figure import Figure

from sweep.model.storage import StoredModel
from sweep.reporting import board, boosting, canvas, columns, error_plots, influence, search_plots
from sweep.reporting.html import render
from sweep.search.ensemble import blended
from sweep.search.sizing import sized_domains
from sweep.search.space import Space
from sweep.tracking.records import TrialRecord
from sweep.tracking.standings import Standings, Winner
from sweep.tracking.store import without_autologging
from sweep.tracking.text import number
from sweep.train.dataset import Dataset

N_CURVES = 6
MOST_ROWS = 1000  # of the table of trials, and of the table of columns


@dataclass(frozen=True)
class Report:
    html: str
    plots: dict[str, bytes]  # the winner's own, as PNG files by name


def build_report(sweep: Standings, model: StoredModel | None) -> Report:
    """`model` is the winner's, where it can be had."""
    data = sweep.folder.dataset()
    tried = [trial for trial in sweep.ranked if trial.state != "failed"]
    varied = influence.axes(tried, sized_domains(Space().changed(sweep.record.space), data))
    with without_autologging():
        shares = influence.importances(tried, varied, sweep.metric)
        top = board.headline(sweep) if sweep.outcome else None
        rival = top and boosting.score_boosting(data, sweep.metric, on_test=top.part == "test")
    varied.sort(key=lambda axis: -shares.get(axis.name, 0))
    reliance = columns.reliance(model, data) if model else None
    figures: dict[str, Figure] = {}
    of_winner: dict[str, Figure] = {}
    with canvas.styled():
        if winner := sweep.winner:
            of_winner = _winner_plots(sweep, winner, data)
            if reliance:
                caption = f"rise in {sweep.val_name} {reliance.loss} when the column is shuffled"
                of_winner["columns"] = search_plots.bars(reliance.rises, caption, number)
            complete = [trial for trial in sweep.ranked if trial.state == "complete"]
            figures["progress"] = search_plots.progress(sweep)
            figures["curves"] = search_plots.curves(sweep, complete[:N_CURVES])
            if varied:
                figures["against"] = search_plots.against(sweep, tried, varied)
            if shares:
                caption = "share of what the hyperparameters explain"
                shown = {name: share for name, share in shares.items() if share >= 0.005}
                figures["importance"] = search_plots.bars(shown, caption, "{:.0%}".format)
        plots = {f"{name}.png": canvas.png(figure) for name, figure in of_winner.items()}
        drawn = {name: canvas.svg(figure) for name, figure in (figures | of_winner).items()}
    html = render(
        "report.html",
        sweep,
        plots=drawn,
        members=_members(sweep),
        drawn_trial=_drawn_trial(sweep),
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


def _winner_plots(sweep: Standings, winner: Winner, data: Dataset) -> dict[str, Figure]:
    # Until a sweep has chosen its winner, no one looks at the test rows.
    part, y = (
        ("test", data.truth_of["test"].y)
        if sweep.metric in winner.test
        else ("val", data.truth_of["val"].y)
    )
    predicted = blended(sweep.folder, winner.members, part)
    plots = error_plots.diagnose(y, predicted, data.task, sweep.record.target)
    trial = _drawn_trial(sweep)
    return {"network": search_plots.network(sweep, trial), **plots} if trial else plots
