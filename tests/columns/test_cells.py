import math
from datetime import UTC, date, datetime, time

import numpy as np
import pytest

from sweep.columns.cells import choose
from sweep.columns.date import calendar
from sweep.columns.date_cells import DAY, date_readings, time_of_day
from sweep.columns.number_cells import number_readings
from sweep.columns.spellings import label_key


@pytest.mark.parametrize(
    ("cell", "with_point", "with_comma"),
    [
        (" 7 ", 7, 7),
        ("1,234", 1234, 1.234),
        ("1.234", 1.234, 1234),
        ("0,123", None, 0.123),
        ("1234.567", 1234.567, None),
        ("12,34,567.5", 1234567.5, None),
        ("1\u202f234,5 €", None, 1234.5),
        ("CHF 1'234.50", 1234.5, None),
        ("-$5", -5, -5),
        ("$(5)", -5, -5),
        ("5-", -5, -5),
        ("\u22121,5E-3", None, -0.0015),
        ("\uff0d\uff12\uff0e\uff15", -2.5, None),
        ('="007"', 7, 7),
        (True, 1, 1),
        (10**400, math.inf, math.inf),
        *((text, None, None) for text in ("1,2,3", "1.2.3", "14 6", "(5", "--5", "1_0", "5 kg")),
        ([1], None, None),
    ],
)
def test_number_readings(cell, with_point, with_comma):
    assert number_readings(cell) == (with_point, with_comma)


@pytest.mark.parametrize(
    "spellings",
    [
        [7, 7.0, "7", " 7.00", "007", np.int8(7), np.float32(7)],
        [0.1, "0.10", "0,1", np.float32(0.1)],
        [1000, "1,000"],
        ["Café", "CAFE\u0301 ", "café\u200b"],
        [None, math.nan, "", " ", "?", "NULL"],
    ],
)
def test_spellings_of_a_label_share_a_key(spellings):
    assert len(set(map(label_key, spellings))) == 1


def test_long_numbers_as_labels_stay_apart():
    assert label_key(2**60) != label_key(str(2**60 + 1))


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31-01-2024", "1/31/24", "31-Jan-24", "31JAN2024", "45322"),
        "Wed, 31 Jan 2024 01:00:00 +0100",
        "January 31st, 2024",
        "2024-01-31 00:00:00 UTC",
        20240131,
        1706659200000,
        date(2024, 1, 31),
        np.datetime64("2024-01-31"),
    ],
)
def test_spellings_of_a_date(cell):
    expected = datetime(2024, 1, 31, tzinfo=UTC).timestamp()
    assert choose(date_readings(cell), False) == expected


@pytest.mark.parametrize("cell", ["2024-02-30", "13/13/2024", "May", "3 May", "1.2.3", "Mary 2", 7])
def test_what_is_no_date(cell):
    assert date_readings(cell) == (None, None)


@pytest.mark.parametrize("cell", ["18:30", "18.30.00", "6:30 pm", "18h30", time(18, 30)])
def test_spellings_of_a_time(cell):
    assert time_of_day(cell) == 18.5 * 3600


def test_calendar_features():
    monday_noon = datetime(2024, 4, 1, 12, tzinfo=UTC).timestamp()
    seconds = np.array([monday_noon, monday_noon + 6.25 * DAY, np.nan])
    found = calendar(seconds, ["week", "month", "day", "day_cos"])
    expected = [[0, 6 / 7, np.nan], [0, 6 / 31, np.nan], [0.5, 0.75, np.nan], [-1, 0, np.nan]]
    np.testing.assert_allclose(found, expected, atol=1e-6)
