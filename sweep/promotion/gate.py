"""Whether a candidate may replace the champion: the same interface, and no worse on unseen rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sweep.columns.encoder import Encoded
from sweep.columns.names import normalised
from sweep.columns.options import ReadOptions
from sweep.columns.table import RawTable
from sweep.files.reader import read_raw
from sweep.messages import InputError, SweepError, counted, listed, quoted
from sweep.model.decision import Decision
from sweep.model.metrics import METRICS, Truth, name_with_class
from sweep.model.predictor import Predictor
from sweep.model.task import RELATIVE_METRICS, Classification
from sweep.promotion.candidate import Candidate
from sweep.search.overlap import NewRows, Overlap, find_overlap, weights_in
from sweep.search.user_files import blaming
from sweep.surroundings import single_threaded
from sweep.tracking.folder import Damaged, SweepFolder
from sweep.tracking.registry import Registry, Version

_TIE = 1e-6  # float32 rounding


@dataclass(frozen=True)
class Comparison:
    metric: str
    champion: float
    candidate: float
    rows: int
    source: str  # where the rows come from, in words
    positive: str | None = None  # of two classes, the one that is looked for
    higher_is_better: bool = False

    @classmethod
    def of(
        cls, candidate: Candidate, theirs: float, ours: float, rows: int, source: str
    ) -> "Comparison":
        objective, positive = candidate.sweep.record.objective, candidate.model.task.positive_name
        return cls(objective.name, theirs, ours, rows, source, positive, objective.sign < 0)

    @property
    def worse(self) -> bool:
        loss = (-1 if self.higher_is_better else 1) * (self.candidate - self.champion)
        return loss > _TIE * abs(self.champion)

    def __str__(self) -> str:
        return (
            f"{name_with_class(self.metric, self.positive)} {self.candidate:.6g} against the "
            f"champion's {self.champion:.6g}, on {counted(self.rows, 'row')} {self.source}"
        )


def challenge(
    registry: Registry, candidate: Candidate, champion: Version, test: Any, force: bool
) -> tuple[Comparison | None, list[str]]:
    """Raises unless the candidate may replace the champion. Gives the comparison, and notes."""
    comparison = None
    try:
        old = registry.load(champion)
    except SweepError as error:
        objections = [f"The champion does not load, so they cannot be compared. {error}"]
    else:
        objections = interface_changes(old, candidate.model)
        if (
            candidate.cut is None
            and old.threshold not in (None, 0.5)
            and _swaps_positive(old, candidate)
        ):
            objections.append(
                f"The champion has a cut for {quoted(old.task.positive_name)}, and this one looks "
                f"for {quoted(candidate.model.task.positive_name)} with none. Give --threshold, or "
                "sweep with --positive."
            )
        is_of_positive = candidate.sweep.record.objective.is_of_positive
        if test is None and is_of_positive and _swaps_positive(old, candidate):
            objections.append(
                f"The champion's {candidate.sweep.metric} is of {quoted(old.task.positive_name)}, "
                f"and this one's of {quoted(candidate.model.task.positive_name)}. Give --test FILE "
                "to score both alike, or sweep with --positive."
            )
        elif test is None:
            comparison = on_test_split(candidate, champion, old)
        elif same_target(old, candidate.model):
            comparison = on_file(candidate, champion, old, test)
    if comparison and comparison.worse:
        objections.append(f"It is worse: {comparison}.")
    elif comparison is None and not objections and _is_same_split(candidate, champion):
        objections.append(
            f"There is no fair comparison: one of them has no {candidate.sweep.metric} on the test "
            "split. Give --test FILE, with rows that neither trained on."
        )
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
    notes = [f"Forced. {objection}" for objection in objections]
    metric, theirs = candidate.sweep.metric, champion.tags.get("sweep.metric")
    if theirs and theirs != metric and not {theirs, metric} <= METRICS.keys():
        notes.append(
            f"The champion was chosen by {quoted(theirs)}, and this one by {quoted(metric)}, so "
            "their predictions may mean different things."
        )
    return comparison, notes


def _swaps_positive(old: Predictor, candidate: Candidate) -> bool:
    return old.classes == candidate.model.classes and old.positive != candidate.model.positive


def same_target(old: Predictor, new: Predictor) -> bool:
    is_same_name = normalised(old.target.name) == normalised(new.target.name)
    return is_same_name and type(old.task) is type(new.task)


def interface_changes(old: Predictor, new: Predictor) -> list[str]:
    """What would break the champion's callers. Needing fewer columns would not."""
    changes = []
    if normalised(old.target.name) != normalised(new.target.name):
        changes.append(f"It predicts {quoted(new.target.name)}, not {quoted(old.target.name)}.")
    if {*map(repr, old.classes)} != {*map(repr, new.classes)}:
        after, before = (
            f"the classes {listed(model.classes, 20)}" if model.classes else "a number"
            for model in (new, old)
        )
        if old.target.class_names == new.target.class_names:  # so they differ in type alone
            after += f" as {type(new.classes[0]).__name__}"
            before += f" as {type(old.classes[0]).__name__}"
        changes.append(f"It gives {after}, and the champion gives {before}.")
    kinds = {normalised(column.name): column.kind for column in old.encoder.columns}
    if more := [name for name in new.columns if normalised(name) not in kinds]:
        changes.append(f"It needs columns that the champion does not: {listed(more, 20)}.")
    return changes + [
        f"It reads {quoted(column.name)} as a {column.kind}, and the champion as a {kind}."
        for column in new.encoder.columns
        if (kind := kinds.get(normalised(column.name), column.kind)) != column.kind
        and {kind, column.kind} != {"category", "text"}  # both take any text
    ]


def _is_same_split(candidate: Candidate, champion: Version) -> bool:
    """Whether both held out the same rows of the same table."""

    def same(tag: str) -> bool:
        return bool(candidate.tags[tag]) and candidate.tags[tag] == champion.tags.get(tag)

    is_same_table = same("sweep.fingerprint") or same("sweep.file")
    return is_same_table and same("sweep.test_rows") and len(candidate.data.test_rows) > 0


def on_test_split(candidate: Candidate, champion: Version, old: Predictor) -> Comparison | None:
    """None unless they share that, and both have a score on it."""
    metric = candidate.sweep.metric
    if not (_is_same_split(candidate, champion) and metric in candidate.test):
        return None
    if candidate.sweep.record.own_metric:
        # The champion's score of that name, if it has one, may be by another function.
        theirs = _scored_again(candidate, champion, old)
    else:
        theirs = float(champion.tags.get(f"test_{metric}") or "nan")
    if not np.isfinite(theirs):
        return None
    rows, source = len(candidate.data.test_rows), "of the test split that both share"
    return Comparison.of(candidate, theirs, candidate.test[metric], rows, source)


@single_threaded()
def _scored_again(candidate: Candidate, champion: Version, old: Predictor) -> float:
    """The champion on the test rows, as its own encoder gives them. NaN if those cannot be had."""
    data = candidate.data
    if old.stored.encoder != candidate.model.stored.encoder:
        home = SweepFolder.with_id(candidate.sweep.folder.store, champion.tags.get("sweep.id"))
        if home is None or not same_target(old, candidate.model):
            return np.nan
        try:
            data = home.dataset()
        except Damaged:
            return np.nan
    try:
        return _score(old, candidate, Encoded(*data.encoded(data.test_rows)), data.truth_of["test"])
    except InputError:
        return np.nan


@single_threaded()
def on_file(candidate: Candidate, champion: Version, old: Predictor, test: Any) -> Comparison:
    """Scores both on the rows of `test` that have a target and that neither learnt from."""
    folder = candidate.sweep.folder
    models = [old, candidate.model]
    folders = [SweepFolder.with_id(folder.store, champion.tags.get("sweep.id")), folder]
    try:
        raw = read_raw(test, ReadOptions(target=candidate.model.target.name))
        as_read = [NewRows.of(raw, model.encoder) for model in models]
        weights = weights_in(folder.seen(), raw, as_read[1].has_target)
    except InputError as error:
        raise InputError(f"--test: {error}") from None
    known, seen = np.ones(len(raw.frame), bool), np.zeros(len(raw.frame), bool)
    if weights is not None:
        known &= weights > 0
    seen_how = "one of the two trained on"
    unchecked = []
    sides = zip(("the champion", "the new model"), folders, as_read, strict=True)
    for who, home, new in sides:
        known &= new.has_target
        overlap, is_complete = _overlap(home, raw, new)
        if not is_complete:
            unchecked.append(who)
        if overlap:
            seen |= overlap.any
            if overlap.in_seen_group.any() or overlap.not_later.any():
                seen_how = "are of a group or a period that one of the two trained on"
    if not (rows := np.flatnonzero(known & ~seen)).size:
        target = quoted(old.target.name)
        cause = f"only rows that {seen_how}" if known.any() else f"no known {target}"
        raise InputError(f"--test has {cause}. Give new rows, with their {target}.")
    metric = candidate.sweep.metric
    theirs, ours = (
        _score(model, candidate, new.inputs.rows(rows), Truth(new.y, weights).rows(rows))
        for model, new in zip(models, as_read, strict=True)
    )
    if candidate.sweep.record.own_metric and not np.isfinite([theirs, ours]).all():
        raise InputError(
            f"{metric} is {ours} on --test, and the champion's is {theirs}. Give other rows."
        )
    if np.isnan(theirs) or np.isnan(ours):
        is_relative = metric in RELATIVE_METRICS
        cause = "amounts of 0 or less" if is_relative else "the same target in all its rows"
        raise InputError(f"{metric} is undefined on --test, which has {cause}. Give other rows.")
    source = "of --test"
    if n_seen := int((known & seen).sum()):
        source += f", leaving out {n_seen:,} that {seen_how}"
    if unchecked:
        source += f" (not fully checked against what {' or '.join(unchecked)} trained on)"
    return Comparison.of(candidate, theirs, ours, len(rows), source)


def _score(model: Predictor, candidate: Candidate, inputs: Encoded, truth: Truth) -> float:
    """Of the labels that `model` gives, by the candidate's metric and for its positive class."""
    task, predicted, decision = model.task, model.predict_encoded(*inputs), model.stored.decision
    wanted = candidate.model.positive
    looks_for_the_other = model.positive not in (None, wanted) and wanted in model.classes
    if isinstance(task, Classification) and looks_for_the_other:
        task = replace(task, positive=model.classes.index(wanted))
        decision = Decision(1 - decision.flags_from)
    metric, swept = candidate.sweep.metric, candidate.data.task
    task = replace(task, own_loss=swept.own_loss, own_metric=swept.own_metric)
    with blaming(f"Scoring by {metric}"):
        return task.score(metric, truth, predicted, decision)


def _overlap(home: SweepFolder | None, raw: RawTable, new: NewRows) -> tuple[Overlap | None, bool]:
    """With a model's sweep, if that can be read, and whether all of it could be checked."""
    if home is None:
        return None, False
    try:
        data, seen, options = home.dataset(), home.seen(), home.record().data.options
    except Damaged:
        return None, False
    # A sweep of version 0.1 did not keep its groups and its period.
    was_split_by_column = options["group_by"] or options["order_by"]
    is_complete = not was_split_by_column or bool(seen.group_column or seen.order_column)
    return find_overlap(data, seen, raw, new), is_complete
