"""The leaderboard in MLflow's UI: its order, its columns and its charts."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sweep.tracking.links import CHARTS_KEY, LEADERBOARD_KEY
from sweep.tracking.records import SweepRecord, TrialRecord
from sweep.tracking.runs import RANKED_BY
from sweep.tracking.standings import Standings
from sweep.tracking.text import has_own_network, headline_metrics

# One for each trial that the charts show. They are from Okabe and Ito's set for colour-blind eyes.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")
_MOST_AXES = 6  # of the parallel coordinates, for what a user's own network asked

# Widths are in pixels.
_TABLE_WIDTH = 1112  # what MLflow leaves of a window 1,366 wide
# The tick boxes, the name and the date. MLflow cannot hide the date, so it is folded to its icon.
_PINNED = {"1": 73, "attributes.`Run Name`": 115, "runDateAndNestInfo": 42}


def charted_runs(sweep: Standings) -> list[str]:
    """The run ids of the best trials, best first."""
    run_ids = [trial.run_id for trial in sweep.ranked if trial.has_model and trial.run_id]
    return run_ids[: len(COLOURS)]


def saved_views(
    sweep: SweepRecord, charted: list[str], trials: Sequence[TrialRecord] = ()
) -> dict[str, str]:
    """As the experiment's tags.

    MLflow drops the choice of visible runs from a saved view, though not from a browser's own.
    So the charts have a view apart, which picks its runs by a search.
    """

    def tag(name: str, state: dict[str, Any]) -> str:
        created = int(sweep.created * 1000)
        return json.dumps({"name": name, "createdAt": created, "state": json.dumps(state)})

    state = view_state(sweep, [], trials)
    run_ids = ", ".join(f"'{run_id}'" for run_id in charted)
    search = {"searchFilter": f"attributes.run_id IN ({run_ids})" if charted else ""}
    return {
        f"mlflow.sharedViewState.{LEADERBOARD_KEY}": tag("Leaderboard", state),
        f"mlflow.sharedViewState.{CHARTS_KEY}": tag("Charts", state | search),
    }


def view_state(
    sweep: SweepRecord, charted: list[str], trials: Sequence[TrialRecord]
) -> dict[str, Any]:
    """`charted` has the ids of the runs that the charts show. `trials` are best first."""
    widths = _column_widths(sweep, trials)
    return {
        "orderByKey": f"metrics.`{RANKED_BY}`",
        "orderByAsc": sweep.objective.sign > 0,
        "selectedColumns": list(widths),
        "columnOrder": [*_PINNED, *widths],  # a column takes its width only if it is listed here
        "columnWidths": _PINNED | widths,
        # With none named, the least that MLflow can choose by itself is the first ten.
        "runsHiddenMode": "HIDE_ALL" if charted else "FIRST_10_RUNS",
        "runsVisibilityMap": dict.fromkeys(charted, True),
        "isAccordionReordered": True,
        "compareRunSections": [
            {"uuid": "sweep", "name": "Sweep", "display": True, "isReordered": True}
            | {"columns": 1, "cardHeight": 405}
        ],
        "compareRunCharts": [
            {"uuid": f"chart-{i}", "metricSectionId": "sweep", "deleted": False}
            | {"isGenerated": False, "runsCountToCompare": 100}
            | chart
            for i, chart in enumerate(_charts(sweep, trials))
        ],
    }


def _asked(trials: Sequence[TrialRecord]) -> dict[str, list[str]]:
    """The params in which trials of a user's own network differ, with the values that each had."""
    values = defaultdict(list)
    for spec in (trial.spec for trial in trials if "model" in trial.params):
        for key, value in spec.asked.items():
            values[key].append(str(value))
    return {
        key: had
        for key, had in values.items()
        if len(set(had)) > 1 or len(had) < len(trials) or len(trials) == 1
    }


def _column_widths(sweep: SweepRecord, trials: Sequence[TrialRecord]) -> dict[str, int]:
    """From left to right. The columns that the window has no room for go after the others."""

    def metric(name: str) -> dict[str, int]:
        return {f"metrics.`{name}`": max(82, _width_of(name))}  # for seven digits

    objective, second = headline_metrics(sweep)
    tags = {"tags.`winner`": 66, "tags.`state`": 80}
    val, train, test = (metric(f"{part}_{objective}") for part in ("val", "train", "test"))
    second_score, size = metric(f"val_{second}"), metric("n_weights")
    training = {"params.`optimizer`": 82, "params.`lr`": 78}
    epochs = {"metrics.`epochs_trained`": 114}  # the param `epochs` is only the plan
    if has_own_network(sweep):
        network = {
            f"params.`{key}`": min(170, max(map(_width_of, [key, *values])))
            for key, values in _asked(trials).items()
        }
        by_importance = tags | val | train | size | training | network | epochs
    else:
        network = {"params.`widths`": 122}
        by_importance = tags | val | network | training | epochs | train | size
    # Only the winner has a test score, and the description above the table gives that too.
    by_importance |= second_score | test

    room, beyond_window = _TABLE_WIDTH - sum(_PINNED.values()), {}
    for column, width in by_importance.items():
        if width <= room:
            room -= width
        else:
            beyond_window[column] = width
    in_order = tags | val | train | test | second_score | size | network | training | epochs
    return {c: width for c, width in in_order.items() if c not in beyond_window} | beyond_window


def _width_of(text: str) -> int:
    return 26 + round(6.3 * len(text))


def _charts(sweep: SweepRecord, trials: Sequence[TrialRecord]) -> list[dict[str, Any]]:
    curves = [
        {"type": "LINE", "metricKey": key, "selectedMetricKeys": [key], "xAxisKey": "step"}
        | {"scaleType": "log", "xAxisScaleType": "log", "yAxisKey": "metric"}
        | {"lineSmoothness": 0, "range": {}, "displayPoints": False}
        for key in ("loss/val", "loss/train")
    ]
    network = ["layers", "total_units"]
    if has_own_network(sweep):
        # MLflow draws no line for a run that lacks one of the params.
        complete = [trial for trial in trials if trial.has_model]
        of_all = [key for key, had in _asked(complete).items() if len(had) == len(complete)]
        network = of_all[:_MOST_AXES]
    parallel = {
        "type": "PARALLEL",
        "selectedParams": [*network, "optimizer", "lr"],
        "selectedMetrics": [RANKED_BY],
        "showAllRuns": True,
    }
    return [*curves, parallel]
