"""Makes the table that a sweep reads from scikit-learn's `X` and `y`."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from sweep.columns.category import as_category
from sweep.columns.cells import Cells
from sweep.columns.names import unique_names
from sweep.columns.options import Choice, ReadOptions
from sweep.messages import InputError

# The options that say what a column is. Where none does, the reader guesses.
_KIND_OPTIONS = ("number", "category", "date", "text", "exact")


def as_frame(estimator: BaseEstimator, X: Any, *, is_fitting: bool) -> pd.DataFrame:
    """`X` under the column names of training, which are x0, x1 and so on if it had none."""
    if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):  # Polars or Arrow
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        # NumPy would turn the numbers in a list into text, if there is any text beside them.
        dtype = object if isinstance(X, list | tuple) else None
        array = check_array(
            X, dtype=dtype, ensure_all_finite=False, estimator=estimator, input_name="X"
        )
        X = pd.DataFrame(array).infer_objects()
    validate_data(estimator, X, reset=is_fitting, skip_check_array=True)
    if X.empty:
        raise InputError(f"X is empty: its shape is {X.shape}. It needs rows and columns.")
    names = getattr(estimator, "feature_names_in_", [f"x{i}" for i in range(X.shape[1])])
    # The reader would take an index as one more input, which scikit-learn never does.
    return X.set_axis(unique_names(names), axis=1).reset_index(drop=True)


def as_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    given = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(given, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if weights.ndim != 1 or weights.min() < 0 or not weights.any():
        raise InputError(
            "sample_weight must have one weight for each row: none negative, and not all zero."
        )
    return weights


def add_column(frame: pd.DataFrame, wanted_name: str, values: np.ndarray) -> str:
    """Gives the name that it got, which is another if the frame has that one already."""
    name = unique_names([*frame.columns, wanted_name])[-1]
    frame[name] = values
    return name


def with_names(given: Any, columns: Sequence[str]) -> Any:
    """The value of an option that takes columns, with a name in place of each position."""
    if isinstance(given, list | tuple | range | np.ndarray | pd.Index):
        return [with_names(each, columns) for each in given]
    if isinstance(given, bool | np.bool_):
        raise InputError("Columns are given by name or by position, and not as True or False.")
    if not isinstance(given, Integral):
        return given
    if not -len(columns) <= int(given) < len(columns):
        raise InputError(f"X has no column {given}. Give a position from 0 to {len(columns) - 1}.")
    return columns[int(given)]


def plain_numbers(frame: pd.DataFrame, reading: ReadOptions) -> list[str]:
    """The columns of an array to read as numbers, so that none is taken for an ID or a date."""
    names = list(frame.columns)
    chosen = {name for option in _KIND_OPTIONS for name in reading.several(names, option)}
    numeric = [name for name in names if name not in chosen and _holds_numbers(frame[name])]
    # A constant is left for the reader to ignore, unless that would leave it nothing to read.
    varying = {name for name in names if _varies(frame[name])}
    return [name for name in numeric if name in varying or not varying]


def _holds_numbers(column: pd.Series) -> bool:
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.kind in "iuf"
    try:
        return pd.to_numeric(column).dtype.kind in "iuf"
    except ValueError, TypeError:
        return False


def _varies(column: pd.Series) -> bool:
    return not (column.isna().all() or column.eq(column.iloc[0]).all(skipna=False))


def as_labels(classes: np.ndarray, missing: tuple[str, ...]) -> tuple[np.ndarray, str]:
    """A cell for each class, and the reading option under which each is a class of its own.

    The reader takes "Yes" and "yes" for one label, and "" or what is `missing` for none, where
    scikit-learn does not. If no option cures that, each label gets its number before it.
    """
    cells = classes if classes.dtype.kind in "iufb" else np.array(list(map(str, classes)), object)
    for option in ("category", "exact"):
        choice = Choice("category", missing, exact=option == "exact")
        read = as_category("y", Cells.of(pd.Series(cells)), choice)
        if len(read.keys) == len(cells) and not read.gaps.any():
            return cells, option
    return np.array([f"{place}: {cell}" for place, cell in enumerate(cells)], object), "category"
