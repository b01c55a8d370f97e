import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from sweep.columns.dialect import NO_DIALECT
from sweep.columns.encoder import Encoder
from sweep.columns.options import ReadOptions
from sweep.files.reader import read_raw
from sweep.messages import InputError
from tests.reading import encoded, read_table

FRAME = pd.DataFrame(
    {
        "size": ["1000", "2000", "3000", "4000", "5000", "oops"],
        "zone": ["7", "7", "7", "b", "b", "None"],
        "sold": ["2024-01-31", "2024-02-01", "2024-03-15", "2024-04-02", "2024-05-20", ""],
        "price": [1.0, 2.0, 3.0, 4.0, 5.0, 9.0],
    }
)
ROW = {"size": 3000, "zone": "7", "sold": "2024-03-15"}


def fitted(source=FRAME, rows=None, **options):
    """An encoder that has been stored and loaded."""
    table = read_table(source, ReadOptions(**{"target": "price", **options}))
    encoder = table.fit(np.arange(rows or table.rows))
    return Encoder.from_dict(json.loads(json.dumps(encoder.to_dict(), allow_nan=False)))


@pytest.fixture(scope="module")
def encoder():
    return fitted()


@pytest.fixture(params=["rows", "frame"])
def encode(request, encoder):
    return lambda *rows: encoded(encoder, rows if request.param == "rows" else pd.DataFrame(rows))


def test_the_arrays(encoder):
    arrays = encoded(encoder, FRAME)
    np.testing.assert_array_equal(arrays.numbers[:, 0], [-1, -0.5, 0, 0.5, 1, np.nan])
    assert arrays.codes.T.tolist() == [[1, 1, 1, 2, 2, 3]]
    assert (arrays.numbers.dtype, arrays.codes.dtype) == (np.float32, np.int32)
    assert (encoder.cardinalities, encoder.code_sources) == ([4], ["zone"])
    assert encoder.number_sources == ["size"] + ["sold"] * (encoder.n_numbers - 1)
    assert (encoder.parse(FRAME).warnings, encoder.example) == ([], ROW)


def test_only_the_given_rows_are_learnt_from():
    encoder = fitted(rows=3)
    assert (encoder.centers[0], encoder.cardinalities, encoder.target.mean) == (2000, [2], 2)


@pytest.mark.parametrize(
    "row",
    [
        {"extra": 1, "sold": "15 March 2024", "zone": 7, "size": 3000.0},
        {"SIZE ": "3000", "Zone": 7.0, "sold": "15/03/2024"},
        {**ROW, "size": "3,000", "zone": " 07"},
    ],
)
def test_spelling_changes_nothing(encode, row):
    np.testing.assert_array_equal(encode(row).numbers, encode(ROW).numbers)
    np.testing.assert_array_equal(encode(row).codes, encode(ROW).codes)


def test_null_is_missing(encode):
    arrays = encode(dict.fromkeys(ROW))
    assert np.isnan(arrays.numbers).all()
    assert arrays.codes.tolist() == [[3]]  # pandas reads the label None as a gap


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"zone": "c"}, 'Column "zone": unseen in training: "c".'),
        ({"size": 1e300}, 'Column "size", row 2: 1e+300 is far outside the training range'),
        ({"size": "inf"}, "row 2: an infinite value is treated as missing"),
        ({"sold": "1990-01-01"}, "1990-01-01 is far outside"),
        ({"sold": "03/04/2024"}, '"03/04/2024" is ambiguous, and is read month first'),
    ],
)
@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_odd_values_get_an_answer_and_a_warning(encoder, form, change, warning):
    parsed = encoder.parse(form([ROW, ROW | change]))
    (found,), arrays = parsed.warnings, encoder.encode(parsed.values)
    assert warning in found
    assert np.nanmax(np.abs(arrays.numbers)) <= 1e6


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ROW | {"size": "big"}, 'Column "size", row 2: "big" is not a number'),
        (ROW | {"size": [1, 2]}, 'Column "size", row 2'),
        (ROW | {"sold": "soon"}, 'Column "sold", row 2: "soon" is not a date'),
    ],
)
def test_a_bad_cell_is_named(encode, row, message):
    with pytest.raises(InputError, match=message):
        encode(ROW, row)


def test_a_missing_column_is_named(encoder):
    with pytest.raises(InputError, match=r'Row 2 has no column "size".*"sise"'):
        encoded(encoder, [ROW, {"sise": 1, "zone": "b", "sold": None}])
    with pytest.raises(InputError, match='no column "zone", "sold"'):
        encoded(encoder, FRAME[["size"]])


def test_rows_of_a_later_chunk_keep_their_numbers(encoder):
    with pytest.raises(InputError, match="row 106"):
        encoder.parse(FRAME.replace("oops", "other"), first_row=101)


def test_no_rows(encoder):
    for arrays in (encoded(encoder, []), encoded(encoder, FRAME[:0])):
        assert (arrays.numbers.shape, arrays.codes.shape) == ((0, encoder.n_numbers), (0, 1))


def test_targets(encoder):
    y, known = encoder.encode_target(pd.DataFrame({"Price": ["4", "", "$9"]}), NO_DIALECT)
    assert known.tolist() == [True, False, True]
    np.testing.assert_allclose(y * encoder.target.scale + encoder.target.mean, [4, np.nan, 9])
    classes, _ = fitted(target="zone").encode_target(
        pd.DataFrame({"zone": ["B ", 7.0, "new", None]}), NO_DIALECT
    )
    assert classes.tolist() == [1, 0, -1, -1]


def test_large_values_keep_their_precision():
    frame = pd.DataFrame({"x": 1e12 + np.array([0, 2, 4, 6, 8]), "price": [1.5, 2, 3, 4, 5]})
    assert encoded(fitted(frame), frame).numbers.ravel().tolist() == [-1, -0.5, 0, 0.5, 1]


def test_declared_gaps_are_stored():
    encoder = fitted(missing=["size=2000", "b"], category="zone")
    arrays = encoded(encoder, [ROW | {"size": 2000.0, "zone": "B"}])
    assert np.isnan(arrays.numbers[0, 0])
    assert arrays.codes.tolist() == [[2]]


@pytest.mark.parametrize(
    ("trained", "options", "text", "values"),
    [
        (["500", "4000"], {}, "x;z\n1.200;a\n", [1200]),
        (["500", "4000"], {}, "x,z\n1.200,a\n", [1.2]),
        (["0.5", "4.5"], {}, "x;z\n1,234;a\n", [1.234]),
        (["0", "4000.5"], {}, "x;z\n1,234;2,5\n", [1.234]),
        (["0", "4000.5"], {}, 'x,z\n"1,234",2.5\n', [1234]),
        (["0,5", "4,5"], {}, "x,z\n1.234,a\n", [1.234]),
        (["0", "4000.5"], {"decimal_comma": "x"}, 'x,z\n"1,234",2.5\n', [1.234]),
        (["0.1", "0.9"], {}, "x,z\n12%,a\n", [0.12]),
        (["10", "90"], {}, "x,z\n12%,a\n", [12]),
        (["0", "1"], {}, "x,z\nTRUE,1\nno,2\n", [1, 0]),
        (["13/01/1970", "20/01/1970"], {}, "x,z\n02/01/1970,a\n", [1]),
        (["13/01/1970", "20/01/1970"], {}, "x,z\n01/02/1970,a\n01/13/1970,b\n", [1, 12]),
        (["1970-01-13", "1970-01-20"], {"day_first": "*"}, "x,z\n02/01/1970,a\n", [1]),
    ],
)
def test_a_file_for_prediction_may_be_in_another_dialect(tmp_path, trained, options, text, values):
    encoder = fitted(pd.DataFrame({"x": trained * 2, "price": [1.5, 2, 3, 4]}))
    (tmp_path / "new.csv").write_text(text)
    raw = read_raw(tmp_path / "new.csv", ReadOptions(**options))
    numbers = encoded(encoder, raw.frame, raw.dialect).numbers
    found = numbers[:, 0].astype(float) * encoder.spreads[0] + encoder.centers[0]
    np.testing.assert_allclose(found, values, atol=1e-3)


def test_a_choice_made_against_the_cells_holds_in_prediction():
    frame = pd.DataFrame({"x": ["1.5", "1.200", "2.400"], "price": [1.5, 2, 3]})
    encoder = fitted(frame, decimal_comma="x")
    assert encoder.centers[0] == 1200
    assert encoded(encoder, frame).numbers[1, 0] == 0


def test_rows_are_encoded_without_pandas(encoder):
    script = (
        "import json, sys; from sweep.columns.encoder import Encoder;"
        "encoder = Encoder.from_dict(json.load(sys.stdin)); "
        "encoder.encode(encoder.parse([encoder.example]).values);"
        "assert not {'pandas', 'pyarrow'} & set(sys.modules)"
    )
    stored = json.dumps(encoder.to_dict())
    subprocess.run([sys.executable, "-c", script], input=stored, text=True, check=True)
