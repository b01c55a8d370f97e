"""Time zones, durations, units, and amounts that training never had."""

import numpy as np
import pandas as pd
import pytest

from sweep.columns.durations import duration_seconds
from sweep.columns.encoder import Encoder
from sweep.columns.options import ReadOptions
from sweep.files.reader import Reader
from sweep.serving.http.protocol import invocation_rows
from tests.reading import encoded, read_table

HOUR = 3600
NEW_YORK = pd.date_range("2024-01-01", periods=900, freq="7h", tz="America/New_York")


def fitted(cells, name="x", **options):
    frame = pd.DataFrame({name: cells, "y": np.random.default_rng(0).normal(size=len(cells))})
    table = read_table(frame, ReadOptions(target="y", **options))
    return table, table.fit(np.arange(table.rows))


def parse(encoder, cell):
    """The value and the warnings, which a list and a DataFrame must agree on."""
    as_list, as_frame = encoder.parse([{"x": cell}]), encoder.parse(pd.DataFrame({"x": [cell]}))
    np.testing.assert_array_equal(as_list.values, as_frame.values)
    assert len(as_list.warnings) == len(as_frame.warnings)
    return as_list.values[0][0], " ".join(as_list.warnings)


@pytest.mark.parametrize(
    "training", [NEW_YORK, NEW_YORK.astype(str), NEW_YORK.strftime("%d %b %Y %H:%M %Z")]
)
@pytest.mark.parametrize(
    ("cell", "warning"),
    [
        ("2024-06-05T10:00:00-04:00", ""),
        ("2024-06-05 10:00 EDT", ""),
        ("Wed Jun 05 10:00:00 EDT 2024", ""),
        ("June 5, 2024 10:00 AM EDT", ""),
        ("Jun 5 2024 10 AM PDT", 'the zone "PDT"'),
        ("Wed Jun 05 2024 10:00:00 GMT-0400 (Eastern Daylight Time)", ""),
        (pd.Timestamp("2024-06-05 10:00", tz="America/New_York"), ""),
        (
            "2024-06-05 10:00",
            'with no zone are read by the clock as written, but training had the zone "-04:00"',
        ),
        ("2024-06-05T10:00:00Z", "times with the zone"),
        ("2024-06-05 10:00 IST", 'the zone "IST"'),
    ],
)
def test_the_hour_is_the_writers_and_no_zone_is_dropped_in_silence(training, cell, warning):
    _, encoder = fitted(training)
    value, said = parse(encoder, cell)
    assert value == pd.Timestamp("2024-06-05 10:00").timestamp()
    assert warning in said and bool(said) == bool(warning)
    assert encoder.parse([encoder.example]).warnings == []


def test_a_model_that_knows_only_utc_converts_to_it():
    _, encoder = fitted(NEW_YORK.tz_convert("UTC"))
    for cell in ("2024-06-05T10:00:00-04:00", "2024-06-05 10:00 EDT", "2024-06-05T14:00Z"):
        value, said = parse(encoder, cell)
        assert value == pd.Timestamp("2024-06-05 14:00").timestamp()
        assert ("are converted to UTC" in said) != cell.endswith("Z")


def test_a_zone_that_training_lacked_gets_a_warning():
    _, encoder = fitted(pd.date_range("2024-01-01", periods=900, freq="7h"))
    assert "training had no zone" in parse(encoder, "2024-06-05T10:00:00-04:00")[1]


def test_a_column_of_format_1_still_reads_utc_and_names_a_zone_that_it_ignores():
    _, encoder = fitted(NEW_YORK)
    stored = encoder.to_dict()
    del stored["columns"][0]["zones"]
    old = Encoder.from_dict(stored)
    assert parse(old, "2024-06-05T10:00:00-04:00") == (
        pd.Timestamp("2024-06-05 14:00").timestamp(),
        "",
    )
    assert '"EDT" is ignored' in parse(old, "2024-06-05 10:00 EDT")[1]


def test_order_by_goes_by_the_moment_and_an_unknown_zone_is_noted():
    table, _ = fitted(["2024-06-05T08:00-04:00", "2024-06-05T09:00+02:00"], order_by="x")
    assert table.order_values[0] - table.order_values[1] == 5 * HOUR
    assert (
        '"IST", whose offset is unknown'
        in fitted(["2024-06-05 08:00 IST", "2024-06-06 09:00 IST"])[0].notes[0]
    )


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        ("2h 50m", 2 + 5 / 6),
        ("19h", 19),
        ("45m", 0.75),
        ("1 hr 30 mins", 1.5),
        ("2 days 09:30:00", 57.5),
        ("1 day, 2:30:00", 26.5),
        ("-1 days +23:00:00", -1),
        ("P1DT2H30M0S", 26.5),
        ("PT30M", 0.5),
        ("36:30:00", 36.5),
        (pd.Timedelta("3h"), 3),
    ],
)
@pytest.mark.parametrize("training", [["2h 50m", "19h", "5m"], pd.to_timedelta([1, 30, 70], "h")])
def test_durations_are_numbers(training, cell, hours):
    assert parse(fitted(training)[1], cell)[0] == pytest.approx(hours * HOUR)


@pytest.mark.parametrize("cell", ["P1M", "5 miles", "h", "2h 50"])
def test_what_is_no_duration(cell):
    assert duration_seconds(cell) is None


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["3:45", "59:59", "1:00:00"], [225, 3599, 3600]),
        (["250ms", "1.2s"], [0.25, 1.2]),
        ([f"{n} min" for n in range(60, 80)] + ["unknown"], [*range(60, 80), np.nan]),
        (["1D", "2W", "1M", "6M"], None),
        (["3d", "2w", "6m"], None),
        (["1960s", "1970s"], None),
    ],
)
def test_only_what_can_be_nothing_else_is_a_duration(cells, values):
    [detected] = fitted(cells * 3)[0].inputs
    assert detected.column.kind == ("category" if values is None else "number")
    if values:
        np.testing.assert_array_equal(detected.values, values * 3)


def test_a_frame_of_timedeltas_and_its_csv_are_one_table(save):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": pd.to_timedelta(rng.integers(0, 9000, 99), "min"), "y": rng.normal(size=99)}
    )
    sources = frame, save(frame.to_csv(index=False)), save(frame.to_parquet(), "a.parquet")
    assert len({read_table(source, ReadOptions(target="y")).fingerprint for source in sources}) == 1


def mileages(share_in_kg):
    rng = np.random.default_rng(0)
    units = np.where(rng.random(1000) < share_in_kg, "km/kg", "kmpl")
    return [
        f"{value:.1f} {unit}" for value, unit in zip(rng.uniform(10, 25, 1000), units, strict=True)
    ]


@pytest.mark.parametrize(
    ("share", "options"), [(0.04, {}), (0.04, {"number": "x"}), (0.4, {"number": "x"})]
)
def test_cells_in_a_rarer_unit_are_gaps_with_a_note(share, options):
    table, encoder = fitted(cells := mileages(share), **options)
    assert table.inputs[0].gaps.tolist() == [cell.endswith("kg") for cell in cells]
    assert 'Cells in "km/kg" are treated as missing' in table.notes[0]
    assert parse(encoder, "19.6 kmpl") == (19.6, "")
    value, said = parse(encoder, "33.3 km/kg")
    assert np.isnan(value) and "km/kg" in said


def test_an_even_mix_of_units_is_labels_with_a_note():
    assert "add --number x" in fitted(mileages(0.4))[0].notes[0]


def test_one_year_is_in_years():
    assert fitted(["1 year", "2 years", "5 years", "9 years"])[0].inputs[0].values.tolist() == [
        1,
        2,
        5,
        9,
    ]


@pytest.mark.parametrize(
    ("training", "cell", "warning"),
    [
        ([500, 1682, 4000], -1682, "-1682 is negative, and outside the training range"),
        ([0, 20, 80], -20, "negative"),
        ([500, 1682, 4000], True, "true and false are read as 1 and 0"),
        ([-5, 20, 80], -20, ""),
        ([0, 1, 1], True, ""),
    ],
)
def test_a_kind_of_amount_that_training_never_had_gets_a_warning(training, cell, warning):
    said = parse(fitted(training)[1], cell)[1]
    assert warning in said and bool(said) == bool(warning)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("day_of_year", "number"),
        ("week_nr", "number"),
        ("overlap", "ignored"),
        ("day_id", "ignored"),
    ],
)
def test_a_count_of_days_is_no_row_number(read_column, name, kind):
    assert read_column(range(1, 366), name).describe()["columns"][0]["kind"] == kind


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-01-01", periods=60, name="day"),
        pd.date_range("2024-01-01", periods=60),
        pd.RangeIndex(1, 61, name="day"),
        pd.period_range("2020-01", periods=60, freq="M", name="month"),
        pd.period_range("2010-01", periods=60, freq="Q", name="quarter"),
        pd.MultiIndex.from_product(
            [["a", "b"], pd.date_range("2024-01-01", periods=30)], names=["shop", "day"]
        ),
    ],
)
def test_a_frames_index_is_used_as_in_its_files(save, same_arrays, index):
    x, y = np.random.default_rng(0).normal(size=(2, 60)).round(2)
    frame, options = pd.DataFrame({"x": x, "y": y}, index), ReadOptions(target="y")
    table = read_table(frame, options)
    assert len(table.inputs) == 1 + index.nlevels
    encoder = table.fit(np.arange(60))
    same_arrays(encoded(encoder, frame), expected := table.encode(encoder))
    for path in (save(frame.to_csv()), save(frame.to_parquet(), "a.parquet")):
        saved = read_table(path, options)
        same_arrays(saved.encode(saved.fit(np.arange(60))), expected)
        same_arrays(encoded(encoder, next(Reader(path, ReadOptions()).chunks())), expected)


def test_a_frame_with_a_repeated_name_can_be_predicted(same_arrays):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=["v", "v", "y"])
    table = read_table(frame, ReadOptions(target="y"))
    encoder = table.fit(np.arange(20))
    same_arrays(encoded(encoder, frame), table.encode(encoder))
    rows = invocation_rows(frame.to_csv(index=False).encode(), "text/csv")
    same_arrays(encoded(encoder, rows), table.encode(encoder))
