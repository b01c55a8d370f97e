"""MLflow's model registry: versions, the `champion` alias, and who held it before."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep.model.errors import InputError, SweepError
from sweep.model.names import quoted, suggestion
from sweep.model.storage import StoredModel
from sweep.tracking import store as stores

if TYPE_CHECKING:
    from sweep.model.predictor import Predictor

CHAMPION = "champion"
_HISTORY = "sweep.champions"  # a model's tag: the versions that have held the alias, oldest first
_MOST_HISTORY = 500  # fits in a tag
_DATA = "data/model"  # where the stored model lies within an MLflow model


@dataclass(frozen=True)
class Version:
    name: str
    version: int
    run_id: str | None
    tags: dict[str, str] = field(compare=False)

    @property
    def sweep(self) -> str | None:
        return self.tags.get("sweep.name")

    @property
    def run(self) -> str | None:
        """`ensemble` or `trial-007`."""
        return self.tags.get("sweep.run")

    def __str__(self) -> str:
        origin = f" ({self.run} of {self.sweep})" if self.sweep else ""
        return f"version {self.version}{origin}"


def champions(store: Path) -> list[Version]:
    """The champion of each model that has one, by name. It never creates a store."""
    if not _exists(store):
        return []
    registry = Registry(store)
    found = (registry.champion(name) for name in registry.names())
    return [version for version in found if version]


def is_registered(store: Path, name: str) -> bool:
    return "/" not in name and _exists(store) and name in Registry(store).names()


class Registry:
    def __init__(self, store: Path, create: bool = False) -> None:
        self.store = store
        if not create:
            self._check_store()
        with self.reaching():
            self.client = stores.connect(store)

    def names(self) -> list[str]:
        names, token = list[str](), None
        with self.reaching():
            while True:
                page = self.client.search_registered_models(page_token=token)
                names += [model.name for model in page]
                if not (token := page.token):
                    return sorted(names)

    def champion(self, name: str) -> Version | None:
        model = self._model(name)
        number = model and model.aliases.get(CHAMPION)
        return self._version(name, number) if number else None

    def find(self, reference: str) -> Version:
        """The version that `name`, `name@alias` or `name/3` stands for now."""
        self._check_store()
        parts = re.fullmatch(r"(?:models:/)?(.*?)(?:@([\w-]+)|/(\d{1,9}))?", reference, re.S)
        assert parts
        name, alias, number = parts[1], parts[2] or CHAMPION, parts[3]
        if (model := self._model(name)) is None:
            raise InputError(f"No model {quoted(name)} in {self._place}. {self._instead(name)}")
        if number is None and (number := model.aliases.get(alias)) is None:
            raise InputError(
                f"The model {quoted(name)} has no @{alias}. Promote a sweep to it, or name a "
                f"version, such as {name}/1."
            )
        if (version := self._version(name, number)) is None:
            known = ", ".join(str(own.version) for own in self.versions(name)) or "none"
            raise InputError(f"The model {quoted(name)} has no version {number}. It has {known}.")
        return version

    def versions(self, name: str) -> list[Version]:
        with self.reaching():
            found = self.client.search_model_versions(f"name = {name!r}")
        return sorted(map(_plain, found), key=lambda own: own.version)

    def load(self, version: Version) -> "Predictor":
        """Reads the version's weights and JSON. The code beside them is left alone."""
        from sweep.model.predictor import Predictor

        with self.reaching():
            uri = self.client.get_model_version_download_uri(version.name, str(version.version))
        with tempfile.TemporaryDirectory() as scratch:
            try:
                folder = Path(stores.files(self.client, uri).download_artifacts(_DATA, scratch))
            except Exception as error:  # each kind of artifact store has errors of its own
                raise SweepError(
                    f"{version.name}/{version.version} cannot be fetched, or is not a model that "
                    f"sweep made: {stores.without_secrets(str(error))}"
                ) from None
            stored = StoredModel.load(folder, f"{version.name}/{version.version}")
        return Predictor(stored, version.name, version.version, version.tags)

    def upload(self, name: str, model: "Predictor", run_id: str) -> str:
        """Puts an MLflow model among a run's artifacts, and returns its address."""
        from sweep.tracking.pyfunc import save_pyfunc

        with self.reaching(), tempfile.TemporaryDirectory() as scratch:
            save_pyfunc(model, run_id, Path(scratch, "model"))
            uri = f"{self.client.get_run(run_id).info.artifact_uri}/registered/{name}"
            stores.files(self.client, uri).log_artifacts(str(Path(scratch, "model")))
            return uri

    def add(self, name: str, source: str, run_id: str, tags: dict[str, str], note: str) -> Version:
        """Registers an uploaded model as a new version. No alias moves."""
        with self.reaching():
            if self._model(name) is None:
                self.client.create_registered_model(name)
            return _plain(self.client.create_model_version(name, source, run_id, tags, None, note))

    def remove(self, version: Version) -> None:
        with self.reaching():
            self.client.delete_model_version(version.name, str(version.version))

    def crown(self, version: Version) -> None:
        self._move(version.name, [*self._history(version.name), version.version])

    def roll_back(self, name: str) -> Version:
        """Gives the alias to the latest of its earlier holders that still exists."""
        *earlier, current = self._history(name)
        while earlier:
            if earlier[-1] != current and (version := self._version(name, earlier[-1])):
                self.load(version)  # the alias never moves to a model that cannot serve
                self._move(name, earlier)
                return version
            earlier.pop()
        raise InputError(
            f"No version of {quoted(name)} was the champion before version {current}. "
            "To choose another, use `sweep promote`."
        )

    def _history(self, name: str) -> list[int]:
        """Ends with the champion, even if the alias was last moved in MLflow's UI."""
        model = self._model(name)
        history = json.loads(model.tags.get(_HISTORY, "[]"))
        if (current := model.aliases.get(CHAMPION)) and history[-1:] != [int(current)]:
            history.append(int(current))
        return history

    def _move(self, name: str, history: list[int]) -> None:
        # The alias goes first, so that the history never names a version that did not hold it.
        with self.reaching():
            self.client.set_registered_model_alias(name, CHAMPION, str(history[-1]))
            self.client.set_registered_model_tag(
                name, _HISTORY, json.dumps(history[-_MOST_HISTORY:])
            )

    def _model(self, name: str) -> Any:
        return self._if_there(self.client.get_registered_model, name)

    def _version(self, name: str, number: int | str) -> Version | None:
        found = self._if_there(self.client.get_model_version, name, str(number))
        return found and _plain(found)

    def _if_there(self, get: Any, *key: str) -> Any:
        from mlflow.exceptions import MlflowException

        with self.reaching():
            try:
                return get(*key)
            except MlflowException as error:
                if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                    return None
                raise

    def _instead(self, name: str) -> str:
        if (self.store / "sweeps" / name / "sweep.json").exists():
            return f"That is a sweep: `sweep promote {name}` makes a model of it and says its name."
        names = self.names()
        return suggestion(name, names) if names else "Make one with `sweep promote`."

    def _check_store(self) -> None:
        if not _exists(self.store):
            raise InputError(
                f"There is no store at {self.store}. Give --store, or make a model with "
                "`sweep run` and `sweep promote`."
            )

    @property
    def _place(self) -> str:
        return stores.server() or str(self.store)

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Turns MLflow's errors into ours."""
        from mlflow.exceptions import MlflowException

        try:
            yield
        except (MlflowException, OSError) as error:
            cause = stores.without_secrets(str(error))
            raise SweepError(f"MLflow at {self._place} failed: {cause}") from None


def _exists(store: Path) -> bool:
    return bool(stores.server()) or (store / "mlflow.db").exists()


def _plain(version: Any) -> Version:
    return Version(version.name, int(version.version), version.run_id, dict(version.tags))
