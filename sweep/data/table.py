"""A table as a sweep sees it: every column parsed once, and given a role."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from sweep.data import fitting, inputs, layout, limits, suspicions, targets
from sweep.data.choices import Choice, Choices
from sweep.data.files import Chunks
from sweep.data.kinds import as_category, as_measured
from sweep.data.options import ReadOptions
from sweep.data.parsed import Habits, Parsed
from sweep.data.rows import is_blank
from sweep.data.source import table_name
from sweep.model import batch
from sweep.model.columns import CategoryColumn, DateColumn
from sweep.model.encoder import Encoded, Encoder
from sweep.model.errors import InputError
from sweep.model.names import counted, quoted
from sweep.model.target import Target

Data: TypeAlias = str | Path | pd.DataFrame
Item = TypeVar("Item")
Result = TypeVar("Result")

_ROWS_FOR_THREADS = 100_000


class Ignored(NamedTuple):
    reason: str
    n_gaps: int


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    rows: int
    columns: dict[str, Parsed | Ignored]  # in file order, the target included
    target_name: str  # this and `task` are "" if no target was given
    task: str
    classes: list[Any]
    y: np.ndarray  # float64 amounts, or int64 places in `classes`
    groups: Parsed | None  # the column of --group-by
    order: Parsed | None  # the column of --order-by
    notes: list[str]

    @property
    def values(self) -> list[np.ndarray]:
        return [parsed.values for parsed in self._inputs]

    @cached_property
    def group_numbers(self) -> np.ndarray | None:
        """Each row's group, counted from 0. A row with no value is a group by itself."""
        if self.groups is None:
            return None
        numbers, gaps = self.groups.values.astype(np.int64), self.groups.gaps
        if gaps.any():
            numbers[gaps] = len(self.groups.keys) + np.arange(np.count_nonzero(gaps))
            numbers -= 1  # code 0 was the gap
        return numbers

    @property
    def order_values(self) -> np.ndarray | None:
        return None if self.order is None else self.order.values

    @cached_property
    def fingerprint(self) -> str:
        """Of the parsed content, so saving the table in another form leaves it as it is."""
        digest = hashlib.sha256()
        for parsed in self.columns.values():
            if isinstance(parsed, Parsed):
                digest.update(repr((parsed.column.name, list(parsed.keys))).encode())
                values = parsed.values
                if not parsed.keys:  # one bit pattern for every NaN, and for both zeros
                    values = np.where(parsed.gaps, np.inf, values + 0.0)
                digest.update(np.ascontiguousarray(values).data)
        for extra in (self.group_numbers, self.order_values):
            if extra is not None:
                digest.update(np.ascontiguousarray(extra).data)
        return digest.hexdigest()[:16]

    def describe(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "task": self.task or None,
            "target": self.target_name or None,
            **({"classes": self.classes} if self.classes else {}),
            "columns": [{"name": name, **_facts(role)} for name, role in self.columns.items()],
            "notes": self.notes,
        }

    def fit(self, rows: np.ndarray) -> Encoder:
        """An encoder whose statistics and levels come from these rows: indexes, or a mask."""
        fitted = _each(lambda parsed: fitting.fit_column(parsed, rows), self._inputs, self.rows)
        centers, spreads = np.array([s for f in fitted for s in f.scales]).reshape(-1, 2).T
        target, parsed = Target(self.target_name, self.task), self.columns[self.target_name]
        assert isinstance(parsed, Parsed)
        if self.task == "regression":
            column = fitting.fit_column(parsed, rows).column
            y = self.y[rows]
            unit = 2.0 ** (int(np.frexp(np.abs(y).max())[1]) - 1)  # squares must not overflow
            y /= unit
            target = replace(
                target, mean=float(y.mean() * unit), scale=float(y.std() * unit) or 1.0
            )
        else:
            column, target = parsed.column, replace(target, classes=self.classes)
        assert not isinstance(column, DateColumn)
        example = {f.column.name: f.typical for f in fitted}
        return Encoder(target, column, [f.column for f in fitted], centers, spreads, example)

    def encode(self, encoder: Encoder) -> Encoded:
        """All rows, through an encoder that `fit` made."""
        measured, codes = [], []
        for parsed, column in zip(self._inputs, encoder.columns, strict=True):
            if isinstance(column, CategoryColumn):
                codes.append(fitting.level_codes(parsed, column))
            else:
                measured.append(parsed.values)
        numbers = np.empty((self.rows, encoder.n_numbers), np.float32)

        def standardise(start: int) -> None:
            rows = slice(start, start + _ROWS_FOR_THREADS)
            encoder.standardise([values[rows] for values in measured], out=numbers[rows])

        _each(standardise, range(0, self.rows, _ROWS_FOR_THREADS), self.rows)
        coded = np.stack(codes, axis=1) if codes else np.zeros((self.rows, 0), np.int32)
        return Encoded(numbers, coded, [])

    @property
    def _inputs(self) -> list[Parsed]:
        return _inputs(self.columns, self.target_name)


def read_chunks(path: str | Path, options: ReadOptions) -> Chunks:
    """Streams a file in flat memory. Iterate the result, and watch its `fraction` and `notes`."""
    return Chunks(path, options)


def read_frame(source: Data, options: ReadOptions) -> pd.DataFrame:
    """The cells as they were found, without the titles and blank rows around them."""
    if isinstance(source, pd.DataFrame):
        return source
    chunks = Chunks(source, options)
    return chunks.hinted(chunks.whole())


def read_table(source: Data, options: ReadOptions) -> Table:
    notes: list[str] = []
    if isinstance(source, pd.DataFrame):
        name, frame, separator = "table", _checked_frame(source, options, notes), None
    else:
        chunks = Chunks(source, options)
        name, frame = table_name(Path(source)), chunks.whole(as_written=False)
        notes, separator = chunks.notes, chunks.separator
    choices = Choices(list(frame.columns), options)
    measured = _measure(frame, choices, separator)

    task, target = "", None
    if choices.target is not None:
        series, choice = frame[choices.target], choices.about(choices.target)
        task, target = targets.parse_target(series, measured[choices.target], options.task, choice)
        notes += target.notes
        if n_gaps := np.count_nonzero(target.gaps):
            notes.append(f"Left out {counted(n_gaps, 'row')} with no {quoted(choices.target)}.")
            keep = ~target.gaps
            frame, target = frame[keep], replace(target, values=target.values[keep])
            measured = {n: p and replace(p, values=p.values[keep]) for n, p in measured.items()}

    columns = _roles(frame, measured, choices, target)
    used = _inputs(columns, choices.target)
    notes += [note for parsed in used for note in parsed.notes]
    notes += suspicions.gap_code_notes(_inputs(columns, None))
    classes: list[Any] = []
    y = np.zeros(0)
    if target is not None:
        if not used:
            raise _no_inputs(columns)
        notes += suspicions.leak_notes(used, target)
        y = target.values
        if task != "regression":
            column, classes, y = targets.ordered_classes(target)
            columns[column.name] = replace(target, column=column)
    groups = None if choices.group is None else _groups(frame[choices.group], notes)
    order = None if choices.order is None else _order(choices.order, measured[choices.order])
    target_name = choices.target or ""
    return Table(name, len(frame), columns, target_name, task, classes, y, groups, order, notes)


def _each(work: Callable[[Item], Result], items: Sequence[Item], n_rows: int) -> list[Result]:
    """On long columns the time goes to NumPy and Arrow, which let other threads run."""
    if n_rows < _ROWS_FOR_THREADS:
        return list(map(work, items))
    with ThreadPoolExecutor(min(8, pa.cpu_count())) as pool:
        return list(pool.map(work, items))


def _inputs(columns: dict[str, Parsed | Ignored], target: str | None) -> list[Parsed]:
    return [role for name, role in columns.items() if isinstance(role, Parsed) and name != target]


def _checked_frame(frame: pd.DataFrame, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    if frame.empty:
        raise InputError("The table is empty. It needs columns and rows.")
    limits.check_columns(frame.shape[1])
    limits.check_size(len(frame), 4 * frame.size)
    return frame.set_axis(layout.unique_names(frame.columns, options, notes), axis=1)


def _measure(
    frame: pd.DataFrame, choices: Choices, separator: str | None
) -> dict[str, Parsed | None]:
    """Parses the number and date columns. Those in doubt are read again, in the others' light."""
    unused = {*choices.dropped, choices.group} - {choices.order}
    wanted = {name: series for name, series in frame.items() if name not in unused}
    habits = Habits(separator)

    def measure(name: str) -> Parsed | None:
        return as_measured(name, wanted[name], choices.about(name), habits)

    measured = dict(zip(wanted, _each(measure, list(wanted), len(frame)), strict=True))
    habits = Habits.of(separator, {parsed.shown for parsed in measured.values() if parsed})
    return {name: measure(name) if p and p.unsure else p for name, p in measured.items()}


def _roles(
    frame: pd.DataFrame, measured: dict[str, Parsed | None], choices: Choices, target: Parsed | None
) -> dict[str, Parsed | Ignored]:
    found = dict(frame.items())

    def role(name: str) -> Parsed | Ignored:
        series = found[name]
        if name == choices.target and target is not None:
            return target
        if name in choices.dropped or name == choices.group:
            decided: Parsed | str = (
                "groups the rows" if name == choices.group else "named in --drop"
            )
        else:
            decided = inputs.as_input(name, series, measured[name], choices.about(name))
        if isinstance(decided, Parsed):
            return decided
        gaps = series.isna().to_numpy()
        return Ignored(
            decided, int((gaps | is_blank(series) if series.dtype.kind == "O" else gaps).sum())
        )

    columns = dict(zip(found, _each(role, list(found), len(frame)), strict=True))
    if not _inputs(columns, choices.target):
        # With nothing else to learn from, a 1, 2, 3 with a name of its own is the x of a curve.
        for name, why in columns.items():
            counts_rows = isinstance(why, Ignored) and why.reason == inputs.ROW_NUMBER
            if counts_rows and not inputs.is_named_like_a_key(name):
                columns[name] = measured[name] or why
    return columns


def _no_inputs(columns: dict[str, Parsed | Ignored]) -> InputError:
    reasons = [
        f"{quoted(n)} ({why.reason})" for n, why in columns.items() if isinstance(why, Ignored)
    ]
    if not reasons:
        return InputError(
            "The table has no column but the target, so there is nothing to learn from. "
            "Check that commas, semicolons, tabs or bars separate its columns."
        )
    return InputError(
        f"No usable input column is left. Ignored: {', '.join(reasons[:8])}. "
        "Add other columns, or keep one of these with --number or --category."
    )


def _groups(series: pd.Series, notes: list[str]) -> Parsed:
    parsed = as_category(str(series.name), batch.distinct(series), Choice())
    if n_gaps := np.count_nonzero(parsed.gaps):
        rows = counted(n_gaps, "row")
        notes.append(f"{quoted(series.name)} is empty in {rows}; each is a group of its own.")
    return parsed


def _order(name: str, parsed: Parsed | None) -> Parsed:
    if parsed is None:
        raise InputError(f"--order-by needs numbers or dates, and {quoted(name)} holds neither.")
    if n_gaps := np.count_nonzero(parsed.gaps):
        raise InputError(
            f"--order-by needs a value in every row, but {quoted(name)} has none in "
            f"{counted(n_gaps, 'row')}. Fill them in, or remove those rows."
        )
    return parsed


def _facts(role: Parsed | Ignored) -> dict[str, Any]:
    if isinstance(role, Ignored):
        return {"kind": "ignored", "missing": role.n_gaps, "reason": role.reason}
    column, known = role.column, role.values[~role.gaps]
    facts = {"kind": column.kind, "missing": len(role.values) - len(known)}
    if isinstance(column, CategoryColumn):
        counts = np.bincount(known)
        distinct = int(np.count_nonzero(counts))
        top = np.argsort(-counts, kind="stable")[: min(3, distinct)]
        commonest = [str(role.spellings[i]).strip() for i in top]
        return facts | {"distinct": distinct, "commonest": commonest}
    low, high = role.bounds
    if isinstance(column, DateColumn):
        return facts | {"min": column.show(low), "max": column.show(high)}
    mean = known.mean() if max(-low, high) < 1e290 else (known / len(known)).sum()
    return facts | {"mean": float(mean), "min": low, "max": high}
