"""Make a sweep's winner the champion, and undo that."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from sweep.messages import InputError, SweepError
from sweep.model.storage import scores_in
from sweep.promotion.tags import CUT_TAG, POSITIVE_TAG, THRESHOLD_TAG
from sweep.tracking.failures import failing_plainly
from sweep.tracking.folder import SweepFolder
from sweep.tracking.registry import Registry, Version
from sweep.tracking.sentences import what_it_flags
from sweep.tracking.store import check_writable, is_read_only, registry_uri, server
from sweep.train.cuts import METRICS_WITH_A_CUT, Cut

if TYPE_CHECKING:
    from sweep.promotion.candidate import Candidate
    from sweep.promotion.gate import Comparison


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
    positive: str | None  # of two classes, the one that is looked for
    threshold: float | None  # and the probability from which a row gets it
    comparison: "Comparison | None" = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, new: Version, old: Version | None) -> "Promotion":
        return cls(
            model=new.name,
            version=new.version,
            previous=old.version if old else None,
            sweep=new.sweep,
            run=new.run,
            run_id=new.run_id,
            scores=scores_in(new.tags),
            positive=new.tags.get(POSITIVE_TAG),
            threshold=float(new.tags[THRESHOLD_TAG]) if THRESHOLD_TAG in new.tags else None,
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def promote_sweep(
    folder: SweepFolder,
    trial: int | str | None,
    model: str,
    cut: Cut | None,
    test: Any,
    force: bool,
) -> Promotion:
    from sweep.promotion.candidate import Candidate
    from sweep.promotion.gate import challenge

    registry = Registry(folder.store, create=True)
    with _one_move_at_a_time(folder.store), failing_plainly(folder.store, server(folder.store)):
        registry.keep_copies(model)
        candidate = Candidate.choose(folder, trial)
        champion = registry.champion(model)
        comparison, notes = None, list[str]()
        if cut is not None:
            candidate = candidate.with_cut(cut)
        elif (kept := _champions_cut(champion, candidate)) and kept != candidate.cut:
            try:
                candidate = candidate.with_cut(kept)
            except InputError as error:
                raise InputError(f"It would keep the champion's cut. {error}") from None
            notes.append(f"It keeps the champion's cut, {kept}. --threshold gives it another.")
        notes += _flagging(candidate)
        if champion and champion.run_id != candidate.run_id:
            comparison, forced = challenge(registry, candidate, champion, test, force)
            notes += forced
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
            registry.make_champion(version)
    return replace(Promotion.of(version, champion), comparison=comparison, notes=tuple(notes))


def _champions_cut(champion: Version | None, candidate: "Candidate") -> Cut | None:
    """The champion's rule for its cut, where the candidate should follow that.

    Otherwise a routine retraining would quietly go back to flagging from a half.
    """
    if champion is None or CUT_TAG not in champion.tags:
        return None
    theirs, ours = Cut.parse(champion.tags[CUT_TAG]), candidate.cut
    is_same_class = champion.tags.get(POSITIVE_TAG) == candidate.sweep.record.positive_name
    if not is_same_class or theirs == Cut("probability", 0.5):
        return None
    if ours is None or champion.run_id == candidate.run_id:
        return theirs
    # What someone asked of the champion comes before a cut that only followed from the metric.
    is_from_metric = ours.kind == candidate.sweep.metric
    return theirs if is_from_metric and theirs.kind not in METRICS_WITH_A_CUT else None


def _flagging(candidate: "Candidate") -> list[str]:
    """What its cut gives, for a model of two classes."""
    record, is_tested = candidate.sweep.record, "recall" in candidate.test
    scores = candidate.test if is_tested else candidate.val
    rows = "test" if is_tested else "validation" if record.data.has_validation else "training"
    sentences = what_it_flags(record, scores, candidate.decision)
    return [f"{sentence} That is on the {rows} rows." for sentence in sentences]


def roll_back(store: Path, name: str) -> Promotion:
    registry = Registry(store)
    with _one_move_at_a_time(registry.store):
        champion = registry.find(name)
        return Promotion.of(registry.roll_back(name), champion)


def _one_move_at_a_time(store: Path) -> AbstractContextManager[Any]:
    """So that each move is judged against the champion that it replaces."""
    if registry_uri(store) is None:
        check_writable(store)
    can_lock = store.is_dir() and not is_read_only(store)
    return FileLock(store / ".promote.lock") if can_lock else nullcontext()


def _checked_version(registry: Registry, model: str, candidate: "Candidate") -> Version:
    """The run's version, made if need be, once it has been loaded back and found right."""
    for version in registry.versions(model):
        if candidate.is_registered_as(version):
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
