"""The leaderboard in MLflow's UI: its order, its columns and its charts."""

import json
from typing import Any

from sweep.tracking.links import CHARTS_KEY, LEADERBOARD_KEY
from sweep.tracking.records import SweepRecord
from sweep.tracking.runs import RANKED_BY
from sweep.tracking.standings import Standings
from sweep.tracking.text import headline_metrics

# One for each trial that the charts show. They are from Okabe and Ito's set for colour-blind eyes.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")

# Widths are in pixels.
_TABLE_WIDTH = 1112  # what MLflow leaves of a window 1,366 wide
# The tick boxes, the name and the date. MLflow cannot hide the date, so it is folded to its icon.
_PINNED = {"1": 73, "attributes.`Run Name`": 115, "runDateAndNestInfo": 42}


def charted_runs(sweep: Standings) -> list[str]:
    """The run ids of the best trials, best first."""
    run_ids = [trial.run_id for trial in sweep.ranked if trial.has_model and trial.run_id]
    return run_ids[: len(COLOURS)]


def saved_views(sweep: SweepRecord, charted: list[str]) -> dict[str, str]:
    """As the experiment's tags.

    MLflow drops the choice of visible runs from a saved view, though not from a browser's own.
    So the charts have a view apart, which picks its runs by a search.
    """

    def tag(name: str, state: dict[str, Any]) -> str:
        created = int(sweep.created * 1000)
        return json.dumps({"name": name, "createdAt": created, "state": json.dumps(state)})

    state = view_state(sweep, [])
    run_ids = ", ".join(f"'{run_id}'" for run_id in charted)
    search = {"searchFilter": f"attributes.run_id IN ({run_ids})" if charted else ""}
    return {
        f"mlflow.sharedViewState.{LEADERBOARD_KEY}": tag("Leaderboard", state),
        f"mlflow.sharedViewState.{CHARTS_KEY}": tag("Charts", state | search),
    }


def view_state(sweep: SweepRecord, charted: list[str]) -> dict[str, Any]:
    """`charted` has the ids of the runs that the charts show."""
    widths = _column_widths(sweep)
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
            for i, chart in enumerate(_charts())
        ],
    }


def _column_widths(sweep: SweepRecord) -> dict[str, int]:
    """From left to right. Scores that would push the settings out of the window go after them."""
    metric, second = headline_metrics(sweep)
    tags = {"tags.`winner`": 66, "tags.`state`": 80}
    settings = {
        "params.`widths`": 122,
        "params.`optimizer`": 82,
        "params.`lr`": 78,
        "metrics.`epochs_trained`": 114,  # the param `epochs` is only the plan
    }
    room = _TABLE_WIDTH - sum((_PINNED | tags | settings).values())
    in_window, beyond_window = {}, {}
    for name in (f"val_{metric}", f"train_{metric}", f"test_{metric}", f"val_{second}"):
        width = max(82, 26 + round(6.3 * len(name)))  # for seven digits, and for its whole name
        room -= width
        if room >= 0:
            in_window[f"metrics.`{name}`"] = width
        else:
            beyond_window[f"metrics.`{name}`"] = width
    return tags | in_window | settings | beyond_window


def _charts() -> list[dict[str, Any]]:
    curves = [
        {"type": "LINE", "metricKey": key, "selectedMetricKeys": [key], "xAxisKey": "step"}
        | {"scaleType": "log", "xAxisScaleType": "log", "yAxisKey": "metric"}
        | {"lineSmoothness": 0, "range": {}, "displayPoints": False}
        for key in ("loss/val", "loss/train")
    ]
    parallel = {
        "type": "PARALLEL",
        "selectedParams": ["layers", "total_units", "optimizer", "lr"],
        "selectedMetrics": [RANKED_BY],
        "showAllRuns": True,
    }
    return [*curves, parallel]
