import re

import pytest

from sweep.tracking import sentences
from sweep.tracking.records import Outcome
from sweep.tracking.text import number


@pytest.mark.parametrize(
    ("accuracy", "guess", "expected"),
    [
        (0.803, 0.731, '80 of 100 rows; always guessing "No" gets 73.'),
        (0.9991, 0.9983, '9,991 of 10,000 rows; always guessing "No" gets 9,983.'),
        (1, 0.5, '100 of 100 rows; always guessing "No" gets 50.'),
    ],
)
def test_a_share_is_never_rounded_to_all(accuracy, guess, expected):
    said = sentences._how_often_right({"accuracy": accuracy}, ("No", guess), 20_000)
    assert said == f"Right for {expected}"


@pytest.mark.parametrize(
    ("metric", "standing", "ours", "theirs", "expected"),
    [
        ("log_loss", "better", 0.3, 0.4, "Yes: its log_loss is 25% lower."),
        (
            "log_loss",
            "no better",
            0.398,
            0.4,
            "No: its log_loss is 0.3980 against 0.4000, which may be chance.",
        ),
        ("log_loss", "worse", 0.6, 0.4, "No: its log_loss is 50% higher."),
        ("f1", "better", 0.5, 0.25, 'Yes: its f1 of "yes" is 0.5000 against 0.2500.'),
        ("accuracy", "no better", 1, 1, "No, they score the same."),
    ],
)
def test_whether_it_beats_the_line(swept, metric, standing, ours, theirs, expected):
    said = sentences._against_linear(
        swept("binary").record.but(metric=metric), standing, ours, theirs
    )
    assert said == f"Does it beat a linear model? {expected}"


def test_the_verdict_quotes_the_test_rows(swept):
    result = swept("regression")
    assert result.verdict[0].startswith(f"Off by {number(result.winner.test['mae'])} on average;")
    assert result.verdict[-1] == "That is on 80 test rows that it never saw."
    result = swept("multiclass")
    right = re.match(r"Right for (\d+) of 80 rows; always guessing", result.verdict[0])[1]
    assert int(right) == round(80 * result.winner.test["accuracy"])


def test_a_released_sweep_that_did_not_beat_the_line_still_says_so():
    stored = {"state": "finished", "seconds": 1, "baselines": {"linear": {"val": {}, "test": {}}}}
    notes = ["The winner is no better than a linear model."]
    assert Outcome(**stored, notes=notes).baselines["linear"].standing == "no better"
    assert Outcome(**stored, notes=[]).baselines["linear"].standing == "better"
