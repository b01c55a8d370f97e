"""Make a sweep's winner the champion, and undo that."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from sweep.model.errors import InputError, SweepError
from sweep.model.storage import scores_in
from sweep.tracking.failures import failing_plainly
from sweep.tracking.folder import SweepFolder, check_name, store_path
from sweep.tracking.registry import Registry, Version
from sweep.tracking.store import check_writable, is_read_only, registry_uri, server

if TYPE_CHECKING:
    from sweep.api.candidate import Candidate
    from sweep.api.challenge import Comparison
    from sweep.api.result import SweepResult


@dataclass(frozen=True)
class Promotion:
    """A move of `@champion`. Where `previous` equals `version`, it was there already."""

    model: str
    version: int
    previous: int | None
    sweep: str | None
    run: str | None
    run_id: str | None
    scores: dict[str, float]  # val_<metric> and test_<metric>
    comparison: "Comparison | None" = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, new: Version, old: Version | None, *rest: Any) -> "Promotion":
        scores = scores_in(new.tags)
        previous = old.version if old else None
        return cls(new.name, new.version, previous, new.sweep, new.run, new.run_id, scores, *rest)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def promote(
    name: "str | SweepResult | None" = None,
    *,
    trial: int | str | None = None,
    as_: str | None = None,
    test: Any = None,
    force: bool = False,
    store: str | Path | None = None,
) -> Promotion:
    """Register a sweep's winner, or one `trial`, under the name `as_`, and move `@champion` to it.

    Unless `force`, it must take the champion's columns, give its classes, and score no worse on
    the test split that they share, or on `test`, a path or a DataFrame.
    """
    if name is None or isinstance(name, str):
        folder = SweepFolder.find(store_path(store), name)
    else:
        folder = name.folder
    model = folder.record().model_name if as_ is None else check_name(as_, "model")
    from sweep.api.candidate import Candidate

    registry = Registry(folder.store, create=True)
    with _turn(folder.store), failing_plainly(folder.store, server(folder.store)):
        registry.keep_copies(model)
        candidate = Candidate.choose(folder, trial)
        champion = registry.champion(model)
        comparison, notes = None, list[str]()
        if champion and champion.run_id != candidate.run_id:
            comparison, notes = _challenge(registry, candidate, champion, test, force)
        elif test is not None:
            notes.append("--test was not used: there is no other champion to compare with.")
        if candidate.sweep.state != "finished":
            notes.append(
                f"The sweep is {candidate.sweep.state}, so it may yet find a better model."
            )
        version = _checked_version(registry, model, candidate)
        if registry.champion(model) != champion:
            raise SweepError(f"Someone moved {model}@champion meanwhile. Promote again.")
        if champion is None or version.version != champion.version:
            registry.crown(version)
    return Promotion.of(version, champion, comparison, tuple(notes))


def rollback(model: "str | Promotion", *, store: str | Path | None = None) -> Promotion:
    """Give `@champion` back to the version that had it before. Each call goes one further back."""
    name = (model if isinstance(model, str) else model.model).removesuffix("@champion")
    check_name(name, "model")
    registry = Registry(store_path(store))
    with _turn(registry.store):
        champion = registry.find(name)
        return Promotion.of(registry.roll_back(name), champion)


def _turn(store: Path) -> AbstractContextManager[Any]:
    """One move at a time, so that each is judged against the champion that it replaces."""
    if registry_uri(store) is None:
        check_writable(store)
    can_lock = store.is_dir() and not is_read_only(store)
    return FileLock(store / ".promote.lock") if can_lock else nullcontext()


def _challenge(
    registry: Registry, candidate: "Candidate", champion: Version, test: Any, force: bool
) -> tuple["Comparison | None", list[str]]:
    from sweep.api import challenge

    comparison = None
    try:
        old = registry.load(champion)
    except SweepError as error:
        objections = [f"The champion does not load, so they cannot be compared. {error}"]
    else:
        objections = challenge.interface_changes(old, candidate.model)
        if test is None:
            comparison = challenge.on_test_split(candidate, champion)
        elif challenge.same_target(old, candidate.model):
            comparison = challenge.on_file(candidate, champion, old, test)
    if comparison and comparison.worse:
        objections.append(f"It is worse: {comparison}.")
    elif comparison is None and not objections:
        objections.append(
            "There is no fair comparison: they share no test split, so each may have trained on "
            "the other's test rows. Give --test FILE, with rows that neither trained on."
        )
    if objections and not force:
        raise InputError(
            "\n".join(
                [
                    f"{candidate} does not replace the champion of {champion.name}, {champion}.",
                    *objections,
                    "--force replaces it anyway, and --as NAME makes a separate model.",
                ]
            )
        )
    return comparison, [f"Forced. {objection}" for objection in objections]


def _checked_version(registry: Registry, model: str, candidate: "Candidate") -> Version:
    """The run's version, made if need be, once it has been loaded back and found right."""
    for version in registry.versions(model):
        if version.run_id == candidate.run_id:
            try:
                candidate.check(registry.load(version))
            except SweepError:  # the run still holds the model, so its copy can be mended
                candidate.check(candidate.model)
                registry.mend(version, candidate.model)
                candidate.check(registry.load(version))
            return version
    candidate.check(candidate.model)
    version = registry.add(
        model, candidate.model, candidate.run_id, candidate.tags, candidate.description
    )
    try:
        candidate.check(registry.load(version))
    except SweepError:
        registry.remove(version)
        raise
    return version
