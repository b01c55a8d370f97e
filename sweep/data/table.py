"""A table as a sweep sees it: every column parsed once, and given a role."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sweep.data import fitting, inputs, layout, limits, targets
from sweep.data.choices import Choice, Choices
from sweep.data.files import Chunks
from sweep.data.kinds import Habits, Parsed, as_category, as_measured
from sweep.data.options import ReadOptions
from sweep.data.source import table_name
from sweep.model import batch, cells
from sweep.model.columns import CategoryColumn, DateColumn
from sweep.model.encoder import Encoded, Encoder
from sweep.model.errors import InputError
from sweep.model.names import counted, quoted
from sweep.model.target import Target

Data = str | Path | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    rows: int
    columns: dict[str, Parsed | str]  # in file order; a string is the reason to ignore one
    ignored_gaps: dict[str, int]
    target_name: str  # this and `task` are "" if no target was given
    task: str
    classes: list[Any]
    y: np.ndarray  # float64 amounts, or int64 places in `classes`
    groups: np.ndarray | None
    order: np.ndarray | None
    notes: list[str]

    @property
    def values(self) -> list[np.ndarray]:
        return [parsed.values for parsed in self._inputs]

    @cached_property
    def fingerprint(self) -> str:
        """Of the parsed content, so saving the table in another form leaves it as it is."""
        digest = hashlib.sha256()
        for parsed in self.columns.values():
            if isinstance(parsed, Parsed):
                digest.update(repr((parsed.column.name, list(parsed.keys))).encode())
                values = parsed.values
                if not parsed.keys:  # one bit pattern for every NaN, and for both zeros
                    values = np.where(np.isnan(values), np.inf, values + 0.0)
                digest.update(np.ascontiguousarray(values).data)
        for extra in (self.groups, self.order):
            if extra is not None:
                digest.update(np.ascontiguousarray(extra).data)
        return digest.hexdigest()[:16]

    def describe(self) -> dict[str, Any]:
        described = [self._describe(name, parsed) for name, parsed in self.columns.items()]
        return {
            "rows": self.rows,
            "task": self.task or None,
            "target": self.target_name or None,
            **({"classes": self.classes} if self.classes else {}),
            "columns": described,
            "notes": self.notes,
        }

    def fit(self, rows: np.ndarray) -> Encoder:
        """An encoder whose statistics and levels come from these rows: indexes, or a mask."""
        fitted = [fitting.fit_column(parsed, rows) for parsed in self._inputs]
        scales = np.array([pair for _, pairs, _ in fitted for pair in pairs]).reshape(-1, 2)
        target, parsed = (
            Target(self.target_name, self.task, self.classes),
            self.columns[self.target_name],
        )
        assert isinstance(parsed, Parsed)
        column = parsed.column
        if self.task == "regression":
            column = fitting.fit_column(parsed, rows)[0]
            unit = float(np.abs(self.y[rows]).max()) or 1.0  # so that squares cannot overflow
            y = self.y[rows] / unit
            target = replace(
                target, mean=float(y.mean()) * unit, scale=float(y.std()) * unit or 1.0
            )
        assert not isinstance(column, DateColumn)
        example = {column.name: typical for column, _, typical in fitted}
        return Encoder(target, column, [f[0] for f in fitted], scales[:, 0], scales[:, 1], example)

    def encode(self, encoder: Encoder) -> Encoded:
        """All rows, through an encoder that `fit` made."""
        measured, codes = [], []
        for parsed, column in zip(self._inputs, encoder.columns, strict=True):
            if isinstance(column, CategoryColumn):
                codes.append(fitting.level_codes(parsed, column))
            else:
                measured.append(parsed.values)
        coded = np.stack(codes, axis=1) if codes else np.zeros((self.rows, 0), np.int32)
        return Encoded(encoder.standardise(measured, self.rows), coded, [])

    @property
    def _inputs(self) -> list[Parsed]:
        return [
            p for n, p in self.columns.items() if isinstance(p, Parsed) and n != self.target_name
        ]

    def _describe(self, name: str, parsed: Parsed | str) -> dict[str, Any]:
        if isinstance(parsed, str):
            return {
                "name": name,
                "kind": "ignored",
                "missing": self.ignored_gaps[name],
                "reason": parsed,
            }
        column, known = parsed.column, parsed.values[~parsed.gaps]
        facts: dict[str, Any] = {
            "name": name,
            "kind": column.kind,
            "missing": self.rows - len(known),
        }
        if isinstance(column, CategoryColumn):
            counts = np.bincount(known)
            top = np.argsort(-counts, kind="stable")[: min(3, np.count_nonzero(counts))]
            commonest = [str(parsed.spellings[i]).strip() for i in top]
            return facts | {"distinct": int(np.count_nonzero(counts)), "commonest": commonest}
        low, high = float(known.min()), float(known.max())
        if isinstance(column, DateColumn):
            return facts | {"min": column.show(low), "max": column.show(high)}
        mean = known.mean() if max(-low, high) < 1e290 else (known / len(known)).sum()
        return facts | {"mean": float(mean), "min": low, "max": high}


def read_chunks(path: str | Path, options: ReadOptions) -> Chunks:
    """Streams a file in flat memory. Iterate the result, and watch its `fraction` and `notes`."""
    return Chunks(path, options)


def read_frame(source: Data, options: ReadOptions) -> pd.DataFrame:
    """The cells as they were found, without the titles and blank rows around them."""
    return source if isinstance(source, pd.DataFrame) else _chunks(source, options).whole()


def read_table(source: Data, options: ReadOptions) -> Table:
    notes: list[str] = []
    if isinstance(source, pd.DataFrame):
        name, frame, habits = "table", _checked_frame(source, options, notes), Habits()
    else:
        chunks = _chunks(source, options)
        name, frame = table_name(Path(source)), chunks.whole()
        notes, habits = chunks.notes, Habits(chunks.separator)
    choices = Choices(list(frame.columns), options)
    wanted = [
        n for n in frame.columns if n not in (*choices.dropped, choices.group) or n == choices.order
    ]
    measured, habits = _measure(frame, wanted, choices, habits)

    task, target, keep = "", None, None
    if choices.target is not None:
        about = choices.about(choices.target)
        task, target = targets.parse_target(
            choices.target, frame[choices.target], options.task, about, habits
        )
        notes += target.notes
        if n_gaps := int(target.gaps.sum()):
            notes.append(f"Left out {counted(n_gaps, 'row')} with no {quoted(choices.target)}.")
            keep = ~target.gaps
            frame, target = frame[keep], _kept(target, keep)
            measured = {n: parsed and _kept(parsed, keep) for n, parsed in measured.items()}

    columns = _roles(frame, measured, choices, target)
    used = [p for n, p in columns.items() if isinstance(p, Parsed) and n != choices.target]
    notes += [note for parsed in used for note in parsed.notes]
    notes += inputs.gap_code_notes([p for p in columns.values() if isinstance(p, Parsed)])
    classes: list[Any] = []
    y = np.zeros(0)
    if target is not None:
        _check_inputs(columns, used)
        notes += inputs.leak_notes(used, target)
        y = target.values
        if task != "regression":
            column, classes, y = targets.ordered_classes(target)
            columns[column.name] = replace(target, column=column)
    gaps = {n: _n_gaps(frame[n]) for n, parsed in columns.items() if isinstance(parsed, str)}
    groups = None if choices.group is None else _groups(frame[choices.group], notes)
    order = None if choices.order is None else _order(choices.order, measured.get(choices.order))
    return Table(
        name,
        len(frame),
        columns,
        gaps,
        choices.target or "",
        task,
        classes,
        y,
        groups,
        order,
        notes,
    )


def _chunks(source: Any, options: ReadOptions) -> Chunks:
    if not isinstance(source, str | Path):
        kind = type(source).__name__
        raise InputError(f"The data is of type {kind}. Give a file's path or a pandas DataFrame.")
    return Chunks(source, options)


def _checked_frame(frame: pd.DataFrame, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    if frame.empty:
        raise InputError("The table is empty. It needs columns and rows.")
    limits.check_columns(frame.shape[1])
    limits.check_size(len(frame), 4 * frame.size)
    return frame.set_axis(layout.unique_names(frame.columns, options, notes), axis=1)


def _measure(
    frame: pd.DataFrame, wanted: list[str], choices: Choices, habits: Habits
) -> tuple[dict[str, Parsed | None], Habits]:
    """Parses the number and date columns. Those in doubt are read again, in the others' light."""
    measured = {
        name: as_measured(name, frame[name], choices.about(name), habits) for name in wanted
    }
    shown = {parsed.mark for parsed in measured.values() if parsed is not None}
    marks, orders = shown & {".", ","}, shown & {"day", "month"}
    habits = Habits(
        habits.separator,
        marks.pop() if len(marks) == 1 else None,
        orders == {"day"} if len(orders) == 1 else None,
    )
    for name, parsed in measured.items():
        if parsed is not None and parsed.unsure:
            measured[name] = as_measured(name, frame[name], choices.about(name), habits)
    return measured, habits


def _kept(parsed: Parsed, keep: np.ndarray) -> Parsed:
    return replace(parsed, values=parsed.values[keep])


def _roles(
    frame: pd.DataFrame, measured: dict[str, Parsed | None], choices: Choices, target: Parsed | None
) -> dict[str, Parsed | str]:
    columns: dict[str, Parsed | str] = {}
    for name in frame.columns:
        if name == choices.target and target is not None:
            columns[name] = target
        elif name in choices.dropped:
            columns[name] = "named in --drop"
        elif name == choices.group:
            columns[name] = "groups the rows"
        else:
            columns[name] = inputs.as_input(name, frame[name], measured[name], choices.about(name))
    if sum(isinstance(role, Parsed) for role in columns.values()) == (target is not None):
        # With nothing else to learn from, a named 1, 2, 3 is the x of a curve.
        for name, role in columns.items():
            if role == inputs.ROW_NUMBER and not inputs.is_named_like_a_key(name):
                columns[name] = measured[name] or role
    return columns


def _check_inputs(columns: dict[str, Parsed | str], used: list[Parsed]) -> None:
    if used:
        return
    reasons = [f"{quoted(name)} ({why})" for name, why in columns.items() if isinstance(why, str)]
    if not reasons:
        raise InputError(
            "The table has no column but the target, so there is nothing to learn from. "
            "Check that commas, semicolons, tabs or bars separate its columns."
        )
    raise InputError(
        f"No usable input column is left. Ignored: {', '.join(reasons[:8])}. "
        "Add other columns, or keep one of these with --number or --category."
    )


def _n_gaps(series: pd.Series) -> int:
    text = series.astype("str")
    return int((text.isna() | text.str.strip().str.lower().isin(cells.GAPS)).sum())


def _groups(series: pd.Series, notes: list[str]) -> np.ndarray:
    parsed = as_category(str(series.name), batch.distinct(series), Choice())
    groups, gaps = parsed.values.astype(np.int64), parsed.gaps
    if n_gaps := int(gaps.sum()):
        notes.append(
            f"{quoted(series.name)} is empty in {counted(n_gaps, 'row')}; each is a group of its own."
        )
        groups[gaps] = len(parsed.keys) + np.arange(n_gaps)
    return np.unique(groups, return_inverse=True)[1]


def _order(name: str, parsed: Parsed | None) -> np.ndarray:
    if parsed is None:
        raise InputError(f"--order-by needs numbers or dates, and {quoted(name)} holds neither.")
    if n_gaps := int(parsed.gaps.sum()):
        raise InputError(
            f"--order-by needs a value in every row, but {quoted(name)} has none in "
            f"{counted(n_gaps, 'row')}. Fill them in, or remove those rows."
        )
    return parsed.values
