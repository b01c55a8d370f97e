"""The addresses of pages in MLflow's UI. They are relative, so they hold on any server."""

LEADERBOARD_KEY, CHARTS_KEY = "board", "charts"  # name the experiment's saved views
REPORT = "report.html"  # among the summary run's artifacts
# Without this, a new browser lands on the pages for GenAI traces.
_FOR_TRAINING = "workflowType=machine_learning"


def runs_page(experiment_id: str) -> str:
    return f"#/experiments/{experiment_id}/runs?{_FOR_TRAINING}"


def leaderboard_page(experiment_id: str) -> str:
    return f"{runs_page(experiment_id)}&viewStateShareKey={LEADERBOARD_KEY}"


def charts_page(experiment_id: str) -> str:
    return f"{runs_page(experiment_id)}&viewStateShareKey={CHARTS_KEY}&compareRunsMode=CHART"


def run_page(experiment_id: str, run_id: str) -> str:
    return f"#/experiments/{experiment_id}/runs/{run_id}?{_FOR_TRAINING}"


def report_page(experiment_id: str, summary_id: str) -> str:
    return f"#/experiments/{experiment_id}/runs/{summary_id}/artifacts/{REPORT}"
