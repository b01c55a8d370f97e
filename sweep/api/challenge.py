"""Whether a candidate may replace the champion: the same interface, and no worse on unseen rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.api.candidate import Candidate
from sweep.data.options import ReadOptions
from sweep.data.table import read_frame
from sweep.model.errors import InputError
from sweep.model.names import counted, fold, listed, quoted
from sweep.model.predictor import Predictor
from sweep.tracking.folder import SweepFolder
from sweep.tracking.registry import Version
from sweep.train import metrics
from sweep.train.dataset import Dataset

_TIE = 1e-6  # float32 rounding


@dataclass(frozen=True)
class Comparison:
    metric: str
    champion: float
    candidate: float
    rows: int
    source: str  # where the rows come from, in words

    @property
    def worse(self) -> bool:
        loss = metrics.sign(self.metric) * (self.candidate - self.champion)
        return loss > _TIE * abs(self.champion)

    def __str__(self) -> str:
        return (
            f"{self.metric} {self.candidate:.6g} against the champion's {self.champion:.6g}, "
            f"on {counted(self.rows, 'row')} {self.source}"
        )


def same_target(old: Predictor, new: Predictor) -> bool:
    return fold(old.target.name) == fold(new.target.name) and bool(old.classes) == bool(new.classes)


def interface_changes(old: Predictor, new: Predictor) -> list[str]:
    """What would break the champion's callers. Needing fewer columns would not."""
    changes = []
    if fold(old.target.name) != fold(new.target.name):
        changes.append(f"It predicts {quoted(new.target.name)}, not {quoted(old.target.name)}.")
    if {*map(repr, old.classes)} != {*map(repr, new.classes)}:
        after, before = (
            f"the classes {listed(model.classes, 20)}" if model.classes else "a number"
            for model in (new, old)
        )
        changes.append(f"It gives {after}, and the champion gives {before}.")
    kinds = {fold(column.name): column.kind for column in old.encoder.columns}
    if more := [name for name in new.columns if fold(name) not in kinds]:
        changes.append(f"It needs columns that the champion does not: {listed(more, 20)}.")
    return changes + [
        f"It reads {quoted(column.name)} as a {column.kind}, and the champion as a {kind}."
        for column in new.encoder.columns
        if (kind := kinds.get(fold(column.name), column.kind)) != column.kind
    ]


def on_test_split(candidate: Candidate, champion: Version) -> Comparison | None:
    """None unless both held out the same rows of the same table."""

    def same(tag: str) -> bool:
        return bool(candidate.tags[tag]) and candidate.tags[tag] == champion.tags.get(tag)

    metric = candidate.sweep.metric
    theirs = champion.tags.get(f"test_{metric}")
    if not (
        theirs and same("sweep.test_rows") and (same("sweep.fingerprint") or same("sweep.file"))
    ):
        return None
    rows, source = len(candidate.data.test_rows), "of the test split that both share"
    return Comparison(metric, float(theirs), candidate.test[metric], rows, source)


def on_file(candidate: Candidate, champion: Version, old: Predictor, test: Any) -> Comparison:
    """Scores both on the rows of `test` that have a target and that neither trained on."""
    folders = SweepFolder.all(candidate.sweep.folder.store)
    home = next((f for f in folders if f.record().id == champion.tags.get("sweep.id")), None)
    sides = [(old, Dataset.load(home.arrays) if home else None), (candidate.model, candidate.data)]
    try:
        frame = read_frame(test, ReadOptions(target=candidate.model.target.name))
        encoded = [
            (m.encoder.encode_frame(frame), m.encoder.encode_target(frame)) for m, _ in sides
        ]
    except InputError as error:
        raise InputError(f"--test: {error}") from None
    known, seen = np.ones(len(frame), bool), np.zeros(len(frame), bool)
    for (model, data), (inputs, y) in zip(sides, encoded, strict=True):
        known &= y >= 0 if model.classes else np.isfinite(y)
        if data is not None:
            seen |= _trained_on(data, inputs.numbers, inputs.codes, y)
    if not (rows := np.flatnonzero(known & ~seen)).size:
        target = quoted(old.target.name)
        cause = "only rows that one of the two trained on" if known.any() else f"no known {target}"
        raise InputError(f"--test has {cause}. Give new rows, with their {target}.")
    metric = candidate.sweep.metric
    theirs, ours = (
        metrics.score(metric, y[rows], m.outputs(e.numbers[rows], e.codes[rows]), m.target.scale)
        for (m, _), (e, y) in zip(sides, encoded, strict=True)
    )
    if np.isnan(theirs):
        raise InputError(f"{metric} is undefined on --test, whose rows all have the same target.")
    source = "of --test"
    if n_seen := int((known & seen).sum()):
        source += f", leaving out {n_seen:,} that one of the two trained on"
    return Comparison(metric, theirs, ours, len(rows), source)


def _trained_on(data: Dataset, *arrays: np.ndarray) -> np.ndarray:
    """Which of these encoded rows are among a sweep's training and validation rows."""
    import pandas as pd

    def digests(*parts: np.ndarray) -> np.ndarray:
        cells = pd.DataFrame(np.nan_to_num(np.column_stack(parts), nan=np.inf) + 0.0)
        return pd.util.hash_pandas_object(cells, index=False).to_numpy()

    blocks = np.array_split(data.seen_rows, 1 + len(data.seen_rows) // 50_000)
    own = np.concatenate([digests(data.numbers[b], data.codes[b], data.y[b]) for b in blocks])
    if len(distinct := np.unique(own)) < len(own) / 2:  # rows repeat by chance in such a table
        return np.zeros(len(arrays[0]), bool)
    return np.isin(digests(*arrays), distinct)
