"""MLflow's model registry: versions, the `champion` alias, and who held it before."""

import json
import re
import tempfile
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep.messages import InputError, SweepError, did_you_mean, quoted
from sweep.model.storage import StoredModel
from sweep.tracking import database, failures, locations, model_description
from sweep.tracking import store as stores

if TYPE_CHECKING:
    from sweep.model.predictor import Predictor

CHAMPION = "champion"
_HISTORY = "sweep.champions"  # a model's tag: the versions that have held the alias, oldest first
_MOST_HISTORY = 500  # fits in a tag
_DATA = "data/model"  # where the stored model lies within an MLflow model
_RUN_ID = "sweep.run_id"  # a version's tag, for a registry that cannot link to the run itself
_COPY = "sweep.copy"  # a version's tag: where a copy is of files that lie within its run
# A server that grants nothing by default forbids a name that is free, as it does a colleague's.
_NOT_THERE = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE", "PERMISSION_DENIED")


@dataclass(frozen=True)
class Version:
    name: str
    version: int
    run_id: str | None
    tags: dict[str, str] = field(compare=False)
    source: str = field(compare=False)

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


def champions(store: Path) -> dict[Version, bool]:
    """Each model's champion, by name, and whether its files are there. It creates no store."""
    if not _exists(store):
        return {}
    registry, found = Registry(store), {}
    for name in registry.names():
        if champion := registry.champion(name):
            registry.keep_copies(name)
            found[champion] = registry.has_files(champion)
    return found


def is_registered(store: Path, name: str) -> bool:
    return "/" not in name and _exists(store) and name in Registry(store).names()


class Registry:
    def __init__(self, store: Path, create: bool = False) -> None:
        self.store = store
        if not create:
            self._check_store()
        with self.reaching():
            self.client = stores.connect_to_registry(store)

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
        if stores.registry_uri(self.store) is None and stores.is_read_only(self.store):
            stores.local_database(self.store)  # our copy of it takes in what its owner has changed
        parts = re.fullmatch(r"(?:models:/)?(.*?)(?:@([\w-]+)|/(\d{1,9}))?", reference, re.S)
        assert parts
        name, alias, number = parts[1], parts[2] or CHAMPION, parts[3]
        if (model := self._model(name)) is None:
            place = f"{self._server} that you may see" if self._server else self.store
            raise InputError(f"No model {quoted(name)} in {place}. {self._instead(name)}")
        if number is None and (number := model.aliases.get(alias)) is None:
            raise InputError(
                f"The model {quoted(name)} has no @{alias}. Promote a sweep to it, or name a "
                f"version, such as {name}/1."
            )
        if (version := self._version(name, number)) is None:
            known = ", ".join(str(each.version) for each in self.versions(name)) or "none"
            raise InputError(f"The model {quoted(name)} has no version {number}. It has {known}.")
        return version

    def versions(self, name: str) -> list[Version]:
        with self.reaching():
            found = self.client.search_model_versions(f"name = {name!r}")
        return sorted(map(_plain, found), key=lambda version: version.version)

    def load(self, version: Version) -> "Predictor":
        """Reads the version's weights and JSON. The code beside them is left alone."""
        from sweep.model.predictor import Predictor

        self._keep_copy(version)
        source, *copies = self._places_of(version)
        try:
            stored = self._fetch(version, source)
        except SweepError:
            if not copies:
                raise
            stored = self._fetch(version, copies[0])
        return Predictor(stored, version.name, version.version, version.tags)

    def _fetch(self, version: Version, uri: str) -> StoredModel:
        shown = f"{version.name}/{version.version}"
        with tempfile.TemporaryDirectory() as scratch:
            try:
                folder = Path(stores.files(self.client, uri).download_artifacts(_DATA, scratch))
            except Exception as error:  # each kind of artifact store has errors of its own
                raise SweepError(
                    f"{shown} cannot be fetched, or is not a model that sweep made: "
                    f"{stores.without_secrets(str(error))}"
                ) from None
            return StoredModel.load(folder, shown)

    def has_files(self, version: Version) -> bool:
        """True too where that cannot be known: sweep did not make it, or we may not look."""
        with suppress(SweepError), self.reaching():
            places = (stores.files(self.client, uri) for uri in self._places_of(version))
            return not version.sweep or any(place.list_artifacts(_DATA) for place in places)
        return True

    def add(
        self, name: str, model: "Predictor", run_id: str, tags: dict[str, str], note: str
    ) -> Version:
        """Registers a model as a new version, with files of its own. No alias moves."""
        from sweep.tracking import version_files

        tracking, registry = stores.server(self.store), self._server
        # A server checks that a run which it is told of is one of its own.
        linked_run = run_id if registry in (tracking, None) else None
        with self.reaching(), version_files.as_mlflow_model(model, run_id) as folder:
            self._create_if_new(name)
            place = version_files.put(self.client, self.store, name, linked_run, folder)
            tags = tags if linked_run else tags | {_RUN_ID: run_id}
            created = self.client.create_model_version(
                name, place.uri, linked_run, tags, description=note, model_id=place.model_id
            )
        return _plain(created)

    def mend(self, version: Version, model: "Predictor") -> None:
        """Writes a version's files again."""
        from sweep.tracking import version_files

        uri = self._places_of(version)[0]
        with self.reaching(), version_files.as_mlflow_model(model, str(version.run_id)) as folder:
            stores.files(self.client, uri).log_artifacts(str(folder))

    def keep_copies(self, name: str) -> None:
        for version in self.versions(name) if self._server else ():
            self._keep_copy(version)

    def _keep_copy(self, version: Version) -> None:
        """Copies files that lie within a run to where `mlflow gc` leaves them alone.

        A server cannot change a version's source, so a tag points to the copy. The local store's
        versions are moved when it is opened.
        """
        if not self._server or _COPY in version.tags:
            return
        if not version.sweep or not locations.lies_within_a_run(version.source):
            return
        from sweep.tracking import version_files

        # Someone who may only read the model cannot do this, and still gets to use it.
        with suppress(SweepError), self.reaching(), tempfile.TemporaryDirectory() as scratch:
            name, number = version.name, str(version.version)
            # This changes nothing, and is refused before anything is copied in vain.
            self.client.set_model_version_tag(name, number, "sweep.name", version.sweep)
            folder = Path(stores.files(self.client, version.source).download_artifacts("", scratch))
            StoredModel.load(folder / _DATA)  # a copy of what is already lost is no use
            place = version_files.put(self.client, self.store, name, None, folder)
            self.client.set_model_version_tag(name, number, _COPY, place.uri)

    def _places_of(self, version: Version) -> list[str]:
        """Its source, then any copy. Those who may read the source may not be allowed the copy."""
        with self.reaching():
            source = self.client.get_model_version_download_uri(version.name, str(version.version))
        return [source, version.tags[_COPY]] if _COPY in version.tags else [source]

    def _create_if_new(self, name: str) -> None:
        from mlflow.exceptions import MlflowException

        if self._model(name) is not None:
            return
        try:
            self.client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            if self._model(name) is None:
                raise InputError(
                    f"Someone else has a model named {quoted(name)} in {self._place}, and you may "
                    "not see it. Ask them for permission, or choose another name with --as."
                ) from None

    def remove(self, version: Version) -> None:
        with self.reaching():
            self.client.delete_model_version(version.name, str(version.version))

    def make_champion(self, version: Version) -> None:
        self._move(version.name, [*self._history(version.name), version.version])
        self.describe(version)

    def describe(self, champion: Version) -> None:
        """Describes the model by its champion. Whatever a user has written there stays."""
        name = champion.name
        wanted = model_description.description(name, champion.tags)
        current = self._model(name).description or ""
        if wanted in current:
            return
        updated = current or wanted
        for version in self.versions(name):
            if earlier := model_description.description(name, version.tags):
                updated = updated.replace(earlier, wanted)
        if updated != current:
            # The alias has moved by now, so a refusal here must not pass for a failed promotion.
            with suppress(SweepError), self.reaching():
                self.client.update_registered_model(name, updated)

    def roll_back(self, name: str) -> Version:
        """Gives the alias to the latest of its earlier holders that still exists."""
        *earlier, current = self._history(name)
        while earlier:
            if earlier[-1] != current and (version := self._version(name, earlier[-1])):
                self.load(version)  # the alias never moves to a model that cannot serve
                self._move(name, earlier)
                self.describe(version)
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
                if error.error_code in _NOT_THERE:
                    return None
                raise

    def _instead(self, name: str) -> str:
        if (self.store / "sweeps" / name / "sweep.json").exists():
            return f"That is a sweep: `sweep promote {name}` makes a model of it and says its name."
        names = self.names()
        return did_you_mean(name, names) if names else "Make one with `sweep promote`."

    def _check_store(self) -> None:
        if not _exists(self.store):
            raise InputError(
                f"There is no store at {self.store}. Give --store, or make a model with "
                "`sweep run` and `sweep promote`."
            )

    @property
    def _server(self) -> str | None:
        return stores.without_credentials(stores.registry_uri(self.store))

    @property
    def _place(self) -> str:
        return self._server or str(self.store)

    def reaching(self) -> AbstractContextManager[None]:
        return failures.failing_plainly(self.store, self._server)


def _exists(store: Path) -> bool:
    return bool(stores.registry_uri(store)) or database.path_in(store).exists()


def _plain(version: Any) -> Version:
    run_id = version.run_id or version.tags.get(_RUN_ID)
    return Version(version.name, int(version.version), run_id, dict(version.tags), version.source)
