"""Random tables, saved in random dialects, give the arrays of the frame that they came from."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

from sweep.columns.options import ReadOptions
from sweep.files.reader import Reader
from tests.reading import encoded, read_table

OPTIONS = ReadOptions(target="outcome")
LABELS = ["Zürich", "a, b", "c;d", 'say "hi"', "None", "São Paulo", "x|y", "plain"]
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"]


def random_table(rng):
    n = int(rng.integers(40, 90))
    makers = [
        lambda: (rng.normal(size=n) * 10.0 ** rng.integers(0, 7)).round(rng.integers(1, 3)),
        lambda: rng.integers(-50, 10 ** rng.integers(2, 8), n).astype(float),
        lambda: rng.choice(rng.choice(LABELS, 4, replace=False), n),
        lambda: pd.Timestamp("1995-01-01") + pd.to_timedelta(rng.integers(0, 9000, n), unit="D"),
        lambda: pd.array(rng.random(n) < 0.5),
    ]
    kinds = [0, *rng.integers(len(makers), size=rng.integers(1, 6))]
    frame = pd.DataFrame({f"größe {i}": makers[k]() for i, k in enumerate(rng.permutation(kinds))})
    frame = frame.mask(rng.random(frame.shape) < 0.05)
    return frame.assign(outcome=makers[rng.choice([0, 2])]())


def written(column, rng, comma):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    if column.dtype.kind == "f":
        group, sign = pick("", "." if comma else ",", " "), pick("", "$", "€ ")
        marks = str.maketrans({",": group, ".": "," if comma else "."})
        negative, gap = pick("-{}", "({})"), pick("", "NA", "?", "null", "#N/A")
        places = pick(0, 2) if (column.dropna() % 1 == 0).all() else 2
        texts = (sign + f"{abs(v):,.{places}f}".translate(marks) for v in column)
        return [
            gap if v != v else negative.format(text) if v < 0 else text
            for v, text in zip(column, texts, strict=True)
        ]
    if column.dtype.kind == "M":
        return column.dt.strftime(pick(*DATE_FORMATS)).fillna("").tolist()
    if column.dtype.kind == "b":
        words = pick(("FALSE", "TRUE"), ("no", "yes"), ("F", "T"))
        return ["" if v is pd.NA else words[int(v)] for v in column]
    return [pick(str.upper, str, " {} ".format)(label) for label in column.fillna("")]


def saved(frame, rng, path):
    separator = rng.choice(list(",;\t|"))
    comma = separator == ";" or rng.random() < 0.2
    rows = [list(frame.columns), *zip(*(written(frame[c], rng, comma) for c in frame), strict=True)]
    if rng.random() < 0.3:
        rows.insert(20, rows[0])
    if rng.random() < 0.3:
        rows = [["Report"], [], *rows, [""] * frame.shape[1]]
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=separator,
        lineterminator=rng.choice(["\n", "\r\n", "\r"]),
        quoting=int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    ).writerows(rows)
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    path.write_bytes(gzip.compress(content) if rng.random() < 0.2 else content)
    return path


@pytest.mark.parametrize("seed", range(60))
def test_any_dialect_trains_and_predicts_alike(seed, tmp_path, same_arrays):
    rng = np.random.default_rng(seed)
    frame = random_table(rng)
    clean = read_table(frame, OPTIONS)
    expected = clean.encode(clean.fit(np.arange(30)))

    table = read_table(saved(frame, rng, tmp_path / "train.csv"), OPTIONS)
    encoder = table.fit(np.arange(30))
    same_arrays(table.encode(encoder), expected)
    np.testing.assert_array_equal(table.y, clean.y)

    reader = Reader(saved(frame, rng, tmp_path / "predict.csv"), ReadOptions())
    (other,) = reader.chunks()
    same_arrays(encoded(encoder, other, reader.dialect), expected)
    same_arrays(encoded(encoder, frame), expected)
    same_arrays(encoded(encoder, frame.to_dict("records")), expected)


def test_a_long_table_is_encoded_as_its_rows_are(tmp_path, same_arrays):
    """Long tables take other routes: threads, blocks, and statistics from a sample."""
    rng, n = np.random.default_rng(0), 120_000
    frame = pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.1, np.nan, rng.normal(5, 2, n).round(3)),
            "day": np.datetime64("2020-01-01") + rng.integers(0, 900, n).astype("timedelta64[D]"),
            "product": rng.integers(0, 20_000, n).astype(str).astype(object) + "p",
            "outcome": rng.normal(size=n).round(2),
        }
    )
    frame.to_csv(tmp_path / "long.csv", index=False)
    table = read_table(tmp_path / "long.csv", OPTIONS)
    encoder = table.fit(np.arange(n))
    whole, last = table.encode(encoder), encoded(encoder, frame[-500:].to_dict("records"))
    same_arrays(whole, encoded(encoder, frame))
    np.testing.assert_array_equal(whole.numbers[-500:], last.numbers)
    assert encoder.cardinalities == [1001]
    assert encoder.centers[0] == pytest.approx(5, abs=0.05)
