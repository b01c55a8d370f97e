"""The leaderboard in MLflow's UI: a saved view, and the description that links to it."""

import json
import re
from typing import Any

from sweep.model.metrics import sign
from sweep.tracking.records import SweepRecord
from sweep.tracking.runs import NOTE, RANKED_BY
from sweep.tracking.text import headline_metrics, markdown

KEY = "board"
REPORT = "report.html"  # among the summary run's artifacts
# The tick boxes, the name and the date, with their widths in pixels.
PINNED = {"1": 73, "attributes.`Run Name`": 115, "runDateAndNestInfo": 135}


def runs_page(experiment_id: str) -> str:
    """Without `workflowType`, a new browser lands on the page for GenAI traces."""
    return f"#/experiments/{experiment_id}/runs?workflowType=machine_learning"


def leaderboard_page(experiment_id: str) -> str:
    return f"{runs_page(experiment_id)}&viewStateShareKey={KEY}"


def experiment_tags(sweep: SweepRecord, experiment_id: str) -> dict[str, str]:
    view = {
        "name": "Leaderboard",
        "createdAt": int(sweep.created * 1000),
        "state": json.dumps(view_state(sweep)),
    }
    return {
        f"mlflow.sharedViewState.{KEY}": json.dumps(view),
        NOTE: description(sweep, experiment_id),
    }


def description(sweep: SweepRecord, experiment_id: str) -> str:
    """One line, since MLflow folds away the rest."""
    board = leaderboard_page(experiment_id)
    return (
        f"**[Leaderboard]({board})** · [Charts]({board}&compareRunsMode=CHART) · "
        f"Predicts **{markdown(sweep.target)}** from {markdown(sweep.data.name)}"
    )


def with_report_link(note: str, experiment_id: str, summary_id: str) -> str:
    """The description, with the link after that to the charts, in place of an earlier one."""
    page = f"#/experiments/{experiment_id}/runs/{summary_id}/artifacts/{REPORT}"
    return re.sub(r"(?<==CHART\))( · \[Report\]\(\S+\))?", f" · [Report]({page})", note, count=1)


def view_state(sweep: SweepRecord) -> dict[str, Any]:
    metric, second = headline_metrics(sweep)
    scores = [f"val_{metric}", f"train_{metric}", f"test_{metric}", f"val_{second}"]
    # In pixels. Together they fill a window 1,600 wide.
    widths = {"tags.`winner`": 72, "tags.`state`": 88}
    widths |= {f"metrics.`{name}`": min(110, max(95, 28 + 6 * len(name))) for name in scores}
    params = {"widths": 125, "layers": 66, "optimizer": 86, "lr": 80, "epochs": 74}
    widths |= {f"params.`{name}`": width for name, width in params.items()}
    return {
        "orderByKey": f"metrics.`{RANKED_BY}`",
        "orderByAsc": sign(metric) > 0,
        "selectedColumns": list(widths),
        "columnOrder": [*PINNED, *widths],  # a column takes its width only if it is listed here
        "columnWidths": PINNED | widths,
        "runsHiddenMode": "FIRST_20_RUNS",
        "isAccordionReordered": True,
        "compareRunSections": [
            {"uuid": "sweep", "name": "Sweep", "display": True, "isReordered": True}
            | {"columns": 2, "cardHeight": 310}
        ],
        "compareRunCharts": [
            {"uuid": f"chart-{i}", "metricSectionId": "sweep", "deleted": False}
            | {"isGenerated": False, "runsCountToCompare": 100}
            | chart
            for i, chart in enumerate(_charts(f"val_{metric}"))
        ],
    }


def _charts(score: str) -> list[dict[str, Any]]:
    curves = [
        {"type": "LINE", "metricKey": key, "selectedMetricKeys": [key], "xAxisKey": "step"}
        | {"scaleType": "log", "xAxisScaleType": "log", "yAxisKey": "metric"}
        | {"lineSmoothness": 0, "range": {}}
        for key in ("loss/val", "loss/train")
    ]
    scatter = {
        "type": "SCATTER",
        "xaxis": {"key": "lr", "type": "PARAM"},
        "yaxis": {"key": score, "type": "METRIC"},
    }
    parallel = {
        "type": "PARALLEL",
        "selectedParams": ["layers", "total_units", "optimizer", "lr"],
        "selectedMetrics": [score],
        "showAllRuns": False,
    }
    return [*curves, scatter, parallel]


def browser_storage(sweep: SweepRecord, experiment_id: str) -> dict[str, str]:
    """What a browser holds once its user has made this view their own, so that it lasts."""
    key = f'MLflowLocalStorage-1.1-ExperimentPage-["{experiment_id}"]-ReactComponentState'
    return {
        key: json.dumps(view_state(sweep)),
        "mlflow.workflowType_v1": '"machine_learning"',
        "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": "true",
        "mlflow.assistant.panelOpen_v1": "false",  # it would cover the last columns
    }
