"""Finds or makes an experiment under a name that others may have taken."""

from collections.abc import Iterator
from itertools import count

from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException


def experiments_named(
    client: MlflowClient, name: str, tags: dict[str, str], location: str | None = None
) -> Iterator[str]:
    """The ids of those among `name`, `name (2)`, ... that have these tags, and last of a new one.

    A deleted experiment keeps its name, and so does one that we are not allowed to see.
    """
    for n in count(1):
        numbered = name if n == 1 else f"{name} ({n})"
        try:
            created = client.create_experiment(numbered, location, tags)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        else:
            yield created
            return
        other = _if_allowed(client, numbered)
        if other and other.lifecycle_stage == "active" and tags.items() <= other.tags.items():
            yield other.experiment_id


def _if_allowed(client: MlflowClient, name: str) -> Experiment | None:
    try:
        return client.get_experiment_by_name(name)
    except MlflowException as error:
        if error.error_code != "PERMISSION_DENIED":
            raise
        return None
