import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep.messages import InputError
from sweep.train.dataset import ALWAYS_TRAIN, TEST
from sweep.train.splits import copies, split_rows


def straddling(fold, units):
    return len(set(zip(units.tolist(), fold.tolist(), strict=True))) - len(set(units.tolist()))


@pytest.mark.parametrize(("rows", "tested", "folds"), [(1000, 200, 5), (100_000, 10_000, 1)])
def test_default_sizes(rows, tested, folds):
    x, y = np.random.default_rng(0).normal(size=(2, rows))
    fold = split_rows([x], y, classes=False).fold
    assert (fold == TEST).sum() == tested
    assert fold.max() + 1 == folds
    assert (fold == 0).sum() == (rows - tested) // 5


@given(seed=st.integers(0, 10**6), rows=st.integers(30, 300), classes=st.booleans())
def test_copies_and_groups_never_straddle(seed, rows, classes):
    rng = np.random.default_rng(seed)
    record = np.r_[np.arange(rows), rng.integers(0, rows, rows // 2)]
    x, y = rng.normal(size=(2, rows))[:, record], rng.integers(0, 3, rows)[record]
    groups = rng.integers(0, rows, rows)[record]
    fold = split_rows(list(x), y, classes=classes, seed=seed).fold
    assert straddling(fold, record) == 0
    fold = split_rows(list(x), y, classes=classes, seed=seed, groups=groups).fold
    assert straddling(fold, groups) == 0
    assert set(fold) >= {TEST, 0, 1, 2, 3, 4}


def test_a_common_row_is_no_copy():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(6, 2000)), (rng.random(2000) < 0.1).astype(int)
    x[:, :600], y[:600] = 0, 0
    fold = split_rows(list(x), y, classes=True).fold
    assert (fold[:600] == TEST).mean() == pytest.approx(0.2, abs=0.05)


def test_a_table_of_a_few_categories_has_no_copies():
    x = np.random.default_rng(0).integers(0, 3, (3, 1000))
    assert len(set(copies(list(x), x.sum(0) % 2))) == 1000


def test_classes_are_stratified_and_a_tiny_one_always_trains():
    y = np.repeat([0, 1, 2, 3], [900, 50, 2, 1])
    fold = split_rows([np.random.default_rng(0).normal(size=len(y))], y, classes=True).fold
    assert (fold[y == 1] == TEST).sum() == 10
    assert np.bincount(fold[(y == 1) & (fold >= 0)]).tolist() == [8] * 5
    assert (fold[y > 1] == ALWAYS_TRAIN).all()


def test_order_by_scores_on_later_rows_only():
    rng = np.random.default_rng(0)
    x, y, day = rng.normal(size=500), rng.normal(size=500), rng.integers(0, 60, 500)
    fold = split_rows([x], y, classes=False, times=day).fold
    train, val, test = (day[fold == part] for part in (ALWAYS_TRAIN, 0, TEST))
    assert train.max() < val.min() <= val.max() < test.min()
    assert len(test) == pytest.approx(100, abs=10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": np.arange(50) % 2}, "needs at least 3"),
        ({"times": np.zeros(50)}, "no place to cut"),
        ({"folds": 45}, "Lower --folds"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(options, message):
    x, y = np.random.default_rng(0).normal(size=(2, 50))
    with pytest.raises(InputError, match=message):
        split_rows([x], y, classes=False, **options)
