import numpy as np
import pytest

from sweep import InputError


def table(labels, weights=None):
    weights = weights or [1] * len(labels)
    rows = (f"{i * 7 % 11},{w},{y}\n" for i, (y, w) in enumerate(zip(labels, weights, strict=True)))
    return "x,w,y\n" + "".join(rows)


@pytest.mark.parametrize(
    ("common", "rare", "expected"),
    [
        ("legit", "fraud", "fraud"),
        ("a", "b", "b"),
        ("1", "0", "1"),
        ("1", "-1", "1"),
        ("1", "2", "2"),
        ("Yes", "No", "Yes"),
        ("TRUE", "FALSE", "TRUE"),
        ("yes", "maybe", "maybe"),
    ],
)
def test_the_positive_class_means_yes_or_is_the_rarer(read, common, rare, expected):
    target = read(table([common] * 15 + [rare] * 5), target="y").target
    assert target.class_names[target.positive] == expected


@pytest.mark.parametrize(
    ("labels", "given", "expected"),
    [(["legit", "fraud"], "LEGIT", "legit"), (["1", "0"], 0, "0"), (["Yes", "No"], False, "No")],
)
def test_positive_overrules_that(read, labels, given, expected):
    target = read(table(labels[:1] * 15 + labels[1:] * 5), target="y", positive=given).target
    assert target.class_names[target.positive] == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["legit", "fraud"], 'no such class. Did you mean "fraud"'),
        (["a", "b", "c"], "has 3 classes"),
        ([1.5, 2.5, 4.25], "has amounts"),
    ],
)
def test_a_positive_class_that_cannot_be_is_refused(read, labels, message):
    with pytest.raises(InputError, match=message):
        read(table(labels * 8), target="y", positive="frad")


@pytest.mark.parametrize(
    ("cell", "cause"), [(-2, "a negative weight"), *((c, "no number") for c in ("", "lots", "inf"))]
)
def test_a_bad_weight_is_refused_with_its_row(read, cell, cause):
    with pytest.raises(InputError, match=f'"w" has {cause} in row 4'):
        read(table(["a", "b"] * 10, [1, 2, 3, cell] + [1] * 16), target="y", weight="w")


def test_weights_are_no_input_and_rows_without_weight_or_target_are_left_out(read):
    labels, weights = ["", "a"] + ["a", "b"] * 9, ["", 0, *range(1, 19)]
    found = read(table(labels, weights), target="y", weight="W")
    assert [each.column.name for each in found.inputs] == ["x"]
    np.testing.assert_array_equal(found.weight_values, range(1, 19))
    np.testing.assert_array_equal(found.source_rows, range(2, 20))
    assert "Left out 1 row with a weight of 0." in found.notes


@pytest.mark.parametrize(
    ("weight", "weights", "message"),
    [
        ("y", [1] * 20, "is the target"),
        ("w", [0] * 20, "0 in every row"),
        ("w", [0, 1] * 10, 'the same "y"'),
    ],
)
def test_a_column_that_cannot_weight_is_refused(read, weight, weights, message):
    with pytest.raises(InputError, match=message):
        read(table(["a", "b"] * 10, weights), target="y", weight=weight)
