"""The target column: whether it holds amounts or classes, and how its cells become numbers."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..messages import InputError, as_typed, did_you_mean, listed, quoted, readable
from .category import CategoryColumn, as_category
from .cells import BOOLEANS, INFINITIES, NOT_NUMBERS, Cells
from .column import Detected, digest
from .date import DateColumn
from .names import normalised, words_of
from .number import NumberColumn
from .number_cells import number_readings
from .options import Choice
from .spellings import label_key

MOST_CLASSES = 1_000
_CLASS_WORD = re.compile(
    r"(class|label|type|digit|cluster|segment|group|kind|id|code)(e?s)?|category|species"
)
_AMOUNT_WORD = re.compile(
    r"(rating|score|star|count|number|day|year|hour|price|cost|amount|total|sale|(bed|bath)?room)s?"
    r"|n|num|age|qty|quality|quantity"
)
_YES_OR_NO = BOOLEANS | {"-1": False}
_LIMIT = 1e15  # keeps the square of a wild amount within float32
_MOST_CODES = 12  # more integers than this are amounts, unless the column's name says otherwise


@dataclass(frozen=True)
class Target:
    """What a model predicts."""

    name: str
    task: str  # one of TASKS
    classes: Sequence[Any] = ()  # the labels as the user spelt them, sorted; none in a regression
    mean: float = 0.0  # networks learn (y - mean) / scale
    scale: float = 1.0
    spellings: Sequence[str] = ()  # of the classes, where a text file had TRUE for True
    floor: float | None = None  # no prediction is lower; None if training had a negative amount
    positive: int | None = None  # of two classes, the place of the one that is looked for

    def __post_init__(self) -> None:
        if self.positive is None and len(self.classes) == 2:  # format 1 looked for the second
            object.__setattr__(self, "positive", 1)
        object.__setattr__(self, "classes", list(self.classes))
        object.__setattr__(self, "spellings", list(self.spellings))

    @property
    def class_names(self) -> list[str]:
        return list(self.spellings or map(str, self.classes))

    def fitted(self, y: np.ndarray) -> "Target":
        """With the mean, the standard deviation and the floor of these amounts."""
        if self.classes:
            return self
        # Well below the least amount, so that a falling trend can go on, but 0 only if that occurs.
        floor = float(y.min()) / 10 if y.min() >= 0 else None
        unit = 2.0 ** (int(np.frexp(np.abs(y).max())[1]) - 1)  # so that squares cannot overflow
        y = y / unit
        mean, scale = float(y.mean() * unit), float(y.std() * unit) or 1.0
        return replace(self, mean=mean, scale=scale, floor=floor)

    def encode(self, y: np.ndarray) -> np.ndarray:
        """What a network learns: standardised amounts, or the classes' places as they are."""
        if self.classes:
            return y
        with np.errstate(over="ignore"):
            return ((y - self.mean) / self.scale).clip(-_LIMIT, _LIMIT).astype(np.float32)

    def as_numbers(self, y: np.ndarray, most: int) -> np.ndarray:
        """An encoded target, for statistics: float32 (rows, targets), with at most `most`."""
        if not self.classes:
            return y[:, None]
        n_classes = len(self.classes)
        if n_classes == 2:
            return y[:, None].astype(np.float32)
        if n_classes <= most:
            return np.eye(n_classes, dtype=np.float32)[y]
        # Random directions in a few dimensions are far enough apart to tell many classes.
        directions = np.random.default_rng(0).normal(size=(n_classes, most)) / np.sqrt(most)
        return directions.astype(np.float32)[y]


def detect_target(
    series: Any, measured: Detected | None, task: str | None, choice: Choice
) -> tuple[str, Detected]:
    """The task and the parsed column. Rows with no target are its gaps."""
    name = str(series.name)
    if task is None and choice.kind == "number":
        task = "regression"
    if measured is not None and isinstance(measured.column, DateColumn):
        if task in (None, "regression"):
            raise InputError(
                f"The target {quoted(name)} holds dates or times. Predict a number, such as the "
                "days until then, or add --task multiclass to treat each as a class."
            )
        measured = None
    notes: list[str] = []
    if measured is not None:
        _check_varies(name, [readable(v) for v in set(measured.bounds) if not np.isnan(v)])
        are_classes = task != "regression"
        if task is None:
            are_classes, notes = _are_classes(name, measured.values[~measured.gaps])
        if not are_classes:
            return "regression", replace(measured, notes=measured.notes + notes)
    labels = _as_labels(name, series, choice, measured)
    classes = [label for key, label in zip(labels.keys, labels.spellings, strict=True) if key]
    _check_varies(name, classes)
    if task == "regression":
        words = [c for c in classes if number_readings(c) == (None, None)] or classes
        raise InputError(
            f"--task regression needs numbers, but {quoted(name)} holds {listed(words)}. Leave "
            f"--task out, or add {as_typed('--number', name)} to leave out the rows that hold text."
        )
    _check_classes(name, classes, int((~labels.gaps).sum()), task)
    task = "binary" if len(classes) == 2 else "multiclass"
    return task, replace(labels, notes=labels.notes + notes)


def ordered_classes(detected: Detected) -> tuple[CategoryColumn, list[Any], np.ndarray]:
    """The column with its levels in class order, the labels, and each row's class."""
    assert isinstance(detected.column, CategoryColumn)
    places = [place for place, key in enumerate(detected.keys) if key]
    labels = [detected.spellings[place] for place in places]
    numbers = [number_readings(detected.keys[place])[0] for place in places]
    order = list(range(len(places)))  # keys are sorted as text, which puts false before true
    if all(number is not None and number == number for number in numbers):
        order.sort(key=lambda i: numbers[i] or 0.0)
    index = np.full(len(detected.keys), -1, np.int64)
    index[[places[i] for i in order]] = np.arange(len(order))
    levels = tuple(detected.keys[places[i]] for i in order)
    # Whatever is no class counts as no target, so the model need not hold the cells that were none.
    column = replace(detected.column, levels=levels, missing=())
    return column, [labels[i] for i in order], index[detected.values]


def with_classes(target: Target, labels: list[Any], from_text_file: bool) -> Target:
    """Labels keep their type. A text file has none, so there they get the one that they spell."""
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in labels]
    texts = [str(label).strip() for label in labels]
    if not from_text_file:
        types = set(map(type, cells))
        return replace(target, classes=cells if types <= {int, float} or types == {bool} else texts)
    if {text.lower() for text in texts} == {"true", "false"}:
        return replace(target, classes=[text.lower() == "true" for text in texts], spellings=texts)
    for kind in (int, float):  # "1" becomes 1, but "01" stays text
        with suppress(ValueError):
            if all(str(kind(text)) == text and np.isfinite(float(text)) for text in texts):
                return replace(target, classes=[kind(text) for text in texts])
    return replace(target, classes=texts)


def with_positive(
    target: Target, column: CategoryColumn | None, y: np.ndarray, given: str | None
) -> Target:
    """With the class that was given, or else the one that means yes, or else the rarer one."""
    if column is None or len(target.classes) != 2:
        if given is None:
            return target
        found = f"{len(target.classes):,} classes" if target.classes else "amounts"
        raise InputError(
            f"--positive needs a target of two classes, but {quoted(target.name)} has {found}. "
            "Leave it out."
        )
    if given is not None:
        if column.key(given) not in column.levels:
            raise InputError(
                f"--positive is {quoted(given)}, but {quoted(target.name)} has no such class. "
                + did_you_mean(given, target.class_names)
            )
        return replace(target, positive=list(column.levels).index(column.key(given)))
    meanings = [_YES_OR_NO.get(label_key(name)) for name in target.class_names]
    if set(meanings) == {True, False}:
        return replace(target, positive=meanings.index(True))
    n_first, n_second = np.bincount(y, minlength=2)
    return replace(target, positive=0 if n_first < n_second else 1)


def _are_classes(name: str, known: np.ndarray) -> tuple[bool, list[str]]:
    if len(np.unique(known[:5000])) > MOST_CLASSES:
        return False, []
    levels = np.unique(known)
    if len(levels) == 2:
        return True, []
    if (levels % 1).any() or len(known) < 3 * len(levels):
        return False, []
    # Codes count up from 0 or 1, or are -1, 0, 1. Marks such as 3 to 8 start anywhere.
    like_codes = (
        len(levels) <= _MOST_CODES and levels[0] in (-1, 0, 1) and np.ptp(levels) <= len(levels)
    )
    found = f"{quoted(name)} holds {len(levels)} different whole numbers, read as"
    by_name = _named_as_classes(name)
    if like_codes if by_name is None else by_name:
        return True, [f"{found} classes. If they are amounts, add --task regression."]
    if len(levels) > 30:
        return False, []
    return False, [f"{found} amounts. If they are classes, add --task multiclass."]


def _named_as_classes(name: str) -> bool | None:
    """By the word that a name ends in: `account_type` is a type, and `type_count` a count."""
    words = words_of(name) or [""]
    # What follows "of" or "in" only qualifies the word before it: lines_of_code are lines.
    end = next((i for i, word in enumerate(words) if i and word in ("of", "in", "per")), len(words))
    if _CLASS_WORD.fullmatch(words[end - 1]):
        return True
    is_a_count = words[0] in ("n", "num", "number", "count", "days", "hours", "years")  # n_children
    return False if is_a_count or _AMOUNT_WORD.fullmatch(words[end - 1]) else None


def _as_labels(name: str, series: Any, choice: Choice, numbers: Detected | None) -> Detected:
    found = Cells.of(series)
    missing, notes = list(choice.missing), []
    texts = {str(cell).strip() for cell in found.distinct if label_key(cell)}
    if numbers is not None and isinstance(numbers.column, NumberColumn):
        # A word that comes up again and again among numbers is a class of its own.
        counts = dict(zip(map(normalised, found.distinct), found.counts().tolist(), strict=True))
        malformed = set(numbers.column.missing)
        slips = [text for text, n in counts.items() if n == 1 and digest(text) in malformed]
        missing += [t for t in texts if t.lower() in NOT_NUMBERS | INFINITIES] + slips
        notes = numbers.notes if slips else []
    elif choice.kind != "category":
        # R writes NA for no value. Among codes such as EU and APAC it is a place.
        absent = {text for text in texts if text.lower() in ("na", "n/a")}
        codes = all(text.isupper() and 2 <= len(text) <= 5 for text in texts - absent)
        boolean = all(text.lower() in BOOLEANS for text in texts - absent)
        if absent and (boolean or not codes):
            missing += absent
            notes = [
                f"{listed(sorted(absent))} in {quoted(name)} is read as no value. "
                "If it is a class, name the target in --category."
            ]
    labels = as_category(name, found, replace(choice, missing=tuple(sorted(missing))))
    return replace(labels, notes=notes + labels.notes)


def _check_varies(name: str, values: list[Any]) -> None:
    if not values:
        raise InputError(f"The target {quoted(name)} is empty in every row. Choose another column.")
    if len(values) == 1:
        raise InputError(
            f"The target {quoted(name)} is constant: it is always {quoted(values[0])}, so there is "
            "nothing to learn. Choose another column, or add rows with other values."
        )


def _check_classes(name: str, classes: list[Any], n_rows: int, task: str | None) -> None:
    found = f"The target {quoted(name)} has {len(classes):,} different values ({listed(classes)})"
    if task == "binary" and len(classes) > 2:
        raise InputError(f"{found}, but --task binary needs two. Use --task multiclass.")
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{found}; the limit is {MOST_CLASSES:,} classes. Merge the rare ones, "
            "or use --task regression if they are amounts."
        )
    if task != "multiclass" and len(classes) > max(20, n_rows / 2):
        raise InputError(
            f"{found} in {n_rows:,} rows, so it looks like an ID or free text. Choose another "
            "column, or add --task multiclass."
        )
