"""Finds runs that a user may have deleted."""

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException


def find_run(client: MlflowClient, run_id: str) -> Run | None:
    """None once `mlflow gc` has removed it."""
    try:
        return client.get_run(run_id)
    except MlflowException as error:
        # A server with permissions cannot say whose a missing run was, so it forbids it.
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "PERMISSION_DENIED"):
            raise
        return None


def active_run(client: MlflowClient, run_id: str | None) -> Run | None:
    """None also while it is deleted, when MLflow refuses every write to it."""
    run = find_run(client, run_id) if run_id else None
    return run if run and run.info.lifecycle_stage == "active" else None
