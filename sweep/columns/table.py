"""The training table: each column's kind and role, decided from its cells and the options."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ..messages import InputError, counted, quoted
from .category import as_groups
from .cells import is_blank
from .column import Detected, Fitted
from .date import in_true_order
from .dialect import Dialect
from .encoder import Encoded, Encoder
from .identifiers import ROW_NUMBER, is_named_like_a_key
from .kinds import as_input, detect_measured
from .number import NumberColumn
from .options import ReadOptions
from .suspicions import find_leaks, gap_code_notes, leak_note
from .target import Target, detect_target, ordered_classes, with_classes, with_positive
from .time_order import telling_date, time_order_note
from .weights import read_weights
from .whole_codes import with_code_view
from .wild_targets import wild_note, wild_rows

_ROWS_FOR_THREADS = 100_000
_MOST_TARGETS = 8  # of many classes, to tell whether a column acts on them


class RawTable(NamedTuple):
    """What `files` makes of a file or a DataFrame."""

    name: str
    frame: pd.DataFrame  # the cells as they were written
    dialect: Dialect
    notes: list[str]
    # A DataFrame's index, or the rows' places in a file that has other lines among them.
    row_labels: pd.Index | None = None


class Ignored(NamedTuple):
    reason: str
    n_gaps: int


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    rows: int
    columns: dict[str, Detected | Ignored]  # in file order, the target included
    inputs: list[Detected]
    target: Target | None
    y: np.ndarray  # float64 amounts, or int64 places in the target's classes
    weights: Detected | None  # the column of --weight
    source_rows: np.ndarray  # each row's place in the raw table, from 0
    groups: Detected | None  # the column of --group-by
    order: Detected | None  # the column of --order-by, or the date that the rows are in order of
    leaks: list[str]  # the names of inputs that give the target away
    notes: list[str]

    def fit(self, rows: np.ndarray) -> Encoder:
        """An encoder whose statistics and levels come from these rows alone."""
        assert self.target
        detected = self.columns[self.target.name]
        assert isinstance(detected, Detected)
        # A target's levels are its classes. They must stay, even one that these rows lack.
        column = (
            detected.column if self.target.classes else detected.column.fit(detected, rows).column
        )
        target = self.target.fitted(self.y[rows])
        y = target.as_numbers(target.encode(self.y[rows]), _MOST_TARGETS)

        def fit_input(each: Detected) -> Fitted:
            fitted = each.column.fit(each, rows)
            if isinstance(fitted.column, NumberColumn) and fitted.column.whole:
                return fitted._replace(column=with_code_view(fitted.column, each.values[rows], y))
            return fitted

        return Encoder.of(target, column, _each(fit_input, self.inputs, self.rows))

    def encode(self, encoder: Encoder) -> Encoded:
        """All rows, through an encoder that `fit` made."""
        pairs = zip(encoder.columns, self.inputs, strict=True)
        return encoder.encode([column.training_values(detected) for column, detected in pairs])

    @cached_property
    def group_numbers(self) -> np.ndarray | None:
        return None if self.groups is None else group_numbers(self.groups)

    @property
    def order_values(self) -> np.ndarray | None:
        return None if self.order is None else self.order.values

    @property
    def weight_values(self) -> np.ndarray | None:
        return None if self.weights is None else self.weights.values

    @cached_property
    def fingerprint(self) -> str:
        """Of the parsed content, so saving the table in another form leaves it as it is."""
        digest = hashlib.sha256()
        for detected in self.columns.values():
            if isinstance(detected, Detected):
                digest.update(repr((detected.column.name, list(detected.keys))).encode())
                values = detected.values
                if not detected.keys:  # one bit pattern for every NaN, and for both zeros
                    values = np.where(detected.gaps, np.inf, values + 0.0)
                digest.update(np.ascontiguousarray(values).data)
        for extra in (self.group_numbers, self.order_values, self.weight_values):
            if extra is not None:
                digest.update(np.ascontiguousarray(extra).data)
        return digest.hexdigest()[:16]

    def describe(self) -> dict[str, Any]:
        target, classes = self.target, {}
        if target and target.classes:
            classes = {"classes": target.classes, "class_names": target.class_names}
        if target and target.positive is not None:
            classes["positive"] = target.classes[target.positive]
        return {
            "rows": self.rows,
            "task": target and target.task,
            "target": target and target.name,
            **classes,
            "columns": [{"name": name, **_facts(role)} for name, role in self.columns.items()],
            "notes": self.notes,
        }


def build_table(raw: RawTable, options: ReadOptions) -> Table:
    frame, notes, names = raw.frame, list(raw.notes), list(raw.frame.columns)
    target_name, group_name, order_name, weight_name = (
        options.one(names, option) for option in ("target", "group_by", "order_by", "weight")
    )
    not_inputs = dict.fromkeys(options.several(names, "drop"), "named in --drop")
    if group_name is not None:
        not_inputs[group_name] = "groups the rows"
    if weight_name is not None:
        not_inputs[weight_name] = "weights the rows"
    if target_name in not_inputs:
        flag = {group_name: "--group-by", weight_name: "--weight"}.get(target_name, "--drop")
        raise InputError(f"{quoted(target_name)} is the target, so {flag} cannot name it.")
    choices = options.choices(names)

    # First, which columns are numbers or dates.
    wanted = [
        series for name, series in frame.items() if name not in not_inputs or name == order_name
    ]
    found = _each(
        lambda series: detect_measured(series, choices[series.name], raw.dialect),
        wanted,
        len(frame),
    )
    measured = {series.name: each for series, each in zip(wanted, found, strict=True) if each}

    # Then the target, since rows without one must not count in what follows.
    labelled, weights, keep = None, None, np.ones(len(frame), bool)
    if target_name is not None:
        task, labelled = detect_target(
            frame[target_name], measured.get(target_name), options.task, choices[target_name]
        )
        notes += labelled.notes
        if n_gaps := np.count_nonzero(labelled.gaps):
            notes.append(f"Left out {counted(n_gaps, 'row')} with no {quoted(target_name)}.")
            keep = ~labelled.gaps
    if weight_name is not None:
        weights = read_weights(frame[weight_name], raw.dialect, keep)
        if n_weightless := np.count_nonzero(keep & (weights.values == 0)):
            notes.append(f"Left out {counted(n_weightless, 'row')} with a weight of 0.")
            keep = keep & (weights.values > 0)
            if labelled and np.ptp(labelled.values[keep]) == 0:
                raise InputError(
                    f"--weight: all rows with a weight above 0 have the same "
                    f"{quoted(target_name)}, so there is nothing to learn. Weight the others too."
                )
    source_rows = np.flatnonzero(keep)
    if not keep.all():
        frame, measured = frame[keep], {name: m.rows(keep) for name, m in measured.items()}
        labelled, weights = labelled and labelled.rows(keep), weights and weights.rows(keep)

    # Last, each other column is an input or is ignored.
    def role(series: pd.Series) -> Detected | Ignored:
        name = series.name
        if labelled and name == target_name:
            return labelled
        decided = not_inputs.get(name) or as_input(series, measured.get(name), choices[name])
        if isinstance(decided, Detected):
            return decided
        return Ignored(decided, int((series.isna().to_numpy() | is_blank(series)).sum()))

    roles = _each(role, [series for _, series in frame.items()], len(frame))
    columns = dict(zip(names, roles, strict=True))
    inputs = _inputs(columns, labelled) or _row_numbers_as_inputs(columns, measured)
    notes += [note for each in inputs for note in each.notes]
    notes += gap_code_notes(_inputs(columns, None))
    groups = None if group_name is None else _groups(frame[group_name], notes)
    order = (
        None
        if order_name is None
        else _order(frame[order_name], measured.get(order_name), raw.dialect)
    )

    target, y, leaks = None, np.zeros(0), []
    if labelled:
        if not inputs:
            raise _no_inputs(columns)
        leaks = find_leaks(inputs, labelled, group_numbers(groups) if groups else None)
        notes += map(leak_note, leaks)
        target, y, column = Target(labelled.column.name, task), labelled.values, None
        if task != "regression":
            column, labels, y = ordered_classes(labelled)
            columns[column.name] = replace(labelled, column=column)
            target = with_classes(target, labels, from_text_file=raw.dialect.separator is not None)
        target = with_positive(target, column, y, options.positive)
        is_wild = wild_rows(y) if task == "regression" else np.zeros(len(y), bool)
        if is_wild.any():
            notes.append(wild_note(target.name, y, is_wild, source_rows + 1))
        if order is None and groups is None and not options.shuffle:
            tame = np.flatnonzero(~is_wild)
            numbers = target.as_numbers(target.fitted(y[tame]).encode(y[tame]), _MOST_TARGETS)
            if date := telling_date(inputs, tame, numbers):
                order = date
                notes.append(time_order_note(date.column.name))
    return Table(
        raw.name,
        len(frame),
        columns,
        inputs,
        target,
        y,
        weights,
        source_rows,
        groups,
        order,
        leaks,
        notes,
    )


def group_numbers(groups: Detected) -> np.ndarray:
    """Each row's group, counted from 0. A row with no value is a group by itself."""
    numbers = groups.values.astype(np.int64)
    if groups.gaps.any():
        numbers[groups.gaps] = len(groups.keys) + np.arange(np.count_nonzero(groups.gaps))
        numbers -= 1  # place 0 was the gap's
    return numbers


def _each(work: Callable[[Any], Any], columns: Sequence[Any], n_rows: int) -> list[Any]:
    """On long columns the time goes to NumPy and Arrow, which let other threads run."""
    if n_rows < _ROWS_FOR_THREADS:
        return list(map(work, columns))
    with ThreadPoolExecutor(min(8, pa.cpu_count())) as pool:
        return list(pool.map(work, columns))


def _inputs(columns: dict[str, Detected | Ignored], target: Detected | None) -> list[Detected]:
    return [role for role in columns.values() if isinstance(role, Detected) and role is not target]


def _row_numbers_as_inputs(
    columns: dict[str, Detected | Ignored], measured: dict[str, Detected]
) -> list[Detected]:
    """With nothing else to learn from, a 1, 2, 3 with a name of its own is the x of a curve."""
    counts = {
        name: measured[name]
        for name, role in columns.items()
        if isinstance(role, Ignored) and role.reason == ROW_NUMBER and not is_named_like_a_key(name)
    }
    columns.update(counts)
    return list(counts.values())


def _no_inputs(columns: dict[str, Detected | Ignored]) -> InputError:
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
        "Add other columns, or keep one of these with --number, --category or --text."
    )


def _groups(series: pd.Series, notes: list[str]) -> Detected:
    detected = as_groups(series)
    if n_gaps := np.count_nonzero(detected.gaps):
        rows = counted(n_gaps, "row")
        notes.append(f"{quoted(series.name)} is empty in {rows}; each is a group of its own.")
    return detected


def _order(series: pd.Series, detected: Detected | None, dialect: Dialect) -> Detected:
    name = series.name
    if detected is None:
        raise InputError(f"--order-by needs numbers or dates, and {quoted(name)} holds neither.")
    if n_gaps := np.count_nonzero(detected.gaps):
        raise InputError(
            f"--order-by needs a value in every row, but {quoted(name)} has none in "
            f"{counted(n_gaps, 'row')}. Fill them in, or remove those rows."
        )
    return in_true_order(detected, series, dialect)


def _facts(role: Detected | Ignored) -> dict[str, Any]:
    if isinstance(role, Ignored):
        return {"kind": "ignored", "missing": role.n_gaps, "reason": role.reason}
    facts = {"kind": role.column.kind, "missing": int(role.gaps.sum())}
    return facts | role.column.describe(role)
