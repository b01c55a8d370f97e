"""Which columns are text, and what becomes of their cells."""

import json
import uuid

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep.columns.options import ReadOptions
from sweep.columns.pieces import words_in
from sweep.columns.typos import Typos
from tests.made_up import SCRIPTS, reviews, words, work_table
from tests.reading import encoded, read_table

RNG = np.random.default_rng(0)
FIRST, SECOND = words(40, RNG), words(40, RNG)
PAIRS = [f"{a} {b}" for a, b in zip(RNG.choice(FIRST, 300), RNG.choice(SECOND, 300), strict=True)]


def kind_of(cells, name="x", **options):
    frame = pd.DataFrame(
        {name: cells, "other": RNG.random(len(cells)), "y": RNG.random(len(cells))}
    )
    return read_table(frame, ReadOptions(target="y", **options)).describe()["columns"][0]["kind"]


@pytest.fixture(scope="module")
def fitted():
    frame = work_table()
    table = read_table(frame, ReadOptions(target="y"))
    return frame, table, table.fit(np.arange(500))


@pytest.mark.parametrize("script", SCRIPTS)
def test_sentences_are_text_in_any_script(script):
    assert kind_of(reviews(300, script=script)[0]) == "text"


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("product", PAIRS, "text"),
        ("remark", reviews(30)[0] * 10, "text"),
        ("remark", reviews(60)[0] + [None] * 900, "text"),
        ("answer", reviews(5)[0] * 60, "category"),
        ("full_name", PAIRS, "ignored"),
        ("x", [str(uuid.UUID(bytes=RNG.bytes(16))) for _ in range(300)], "ignored"),
        ("x", [f"Order {n} of {n * 7}" for n in range(300)], "ignored"),
        ("x", [f"CUST-{n:05}" for n in range(300)], "ignored"),
        ("x", [f"{pair.replace(' ', '.')}@example.com" for pair in PAIRS], "ignored"),
        ("x", words(300, RNG), "ignored"),
        ("x", [" ".join(map(str, RNG.integers(10, 99, 7))) for _ in range(300)], "ignored"),
        ("x", [f"{a[:2]} {n} {a[2:4]}" for n, a in enumerate(words(300, RNG), 100)], "ignored"),
        ("x", [f"u{n}@example.com" for n in RNG.integers(0, 12_000, 6000)], "ignored"),
        ("x", [f"u{n}" for n in RNG.integers(0, 12_000, 6000)], "category"),
    ],
)
def test_text_is_told_from_labels_and_ids(name, cells, kind):
    assert kind_of(cells, name) == kind


def test_the_option_makes_anything_text():
    assert kind_of([f"CUST-{n:05}" for n in range(300)], text="x") == "text"
    assert kind_of(range(300), text="x") == "text"


def test_words_of_several_scripts():
    assert words_in("don't buy, 很好吃! हिन्दी😀") == [
        *("don", "t", "buy", "很", "好", "吃", "!", "हिन्दी", "😀")
    ]


def test_training_and_prediction_encode_alike(fitted):
    frame, table, encoder = fitted
    assert [column.name for column in encoder.worded_columns] == ["review", "town"]
    assert encoder.code_sources == ["town", "user", "depot"]
    for rows in (frame, frame.to_dict("records")):
        for ours, theirs in zip(table.encode(encoder), encoded(encoder, rows), strict=True):
            np.testing.assert_array_equal(ours, theirs)


def test_an_encoder_holds_no_word_of_a_text(fitted):
    frame, table, encoder = fitted
    stored = json.dumps([encoder.to_dict(), table.describe()])
    assert not any(word in stored for text in frame["review"].dropna() for word in text.split())


@pytest.mark.parametrize(
    ("common", "private"),
    [
        (["ok", "bad"], reviews(12)[0]),
        ([f"n{n}" for n in range(60)], ["078-05-1120", "219-09-9999"]),
    ],
)
def test_a_label_that_may_be_private_keeps_its_code_but_is_not_stored(common, private):
    frame = pd.DataFrame({"x": common * 40 + private}).assign(y=lambda f: RNG.random(len(f)))
    encoder = read_table(frame, ReadOptions("y", category="x")).fit(np.arange(len(frame)))
    assert not any(label in json.dumps(encoder.to_dict()) for label in private)
    assert len({0, *encoded(encoder, frame).codes[:, 0]}) == 1 + len(common) + len(private)


@given(st.text(st.characters()) | st.none() | st.floats() | st.just("\ud83d " * 9000))
def test_any_cell_is_a_text(fitted, cell):
    frame, _, encoder = fitted
    numbers, _, tokens = encoded(encoder, [frame.iloc[0].to_dict() | {"review": cell}])
    column = encoder.columns[0]
    assert np.isfinite(numbers).all()
    assert 0 <= tokens.min() <= tokens[0, : column.n_slots].max() <= column.n_pieces


@pytest.mark.parametrize(
    ("label", "place"),
    [
        *((typo, 0) for typo in ("enginer", "enginneer", "enjineer", "engnieer")),
        ("flat 13", None),
        ("flta 12", 1),
        ("cock", None),
        ("manager", None),
    ],
)
def test_a_typo_finds_its_label(label, place):
    assert Typos(["engineer", "flat 12", "cook"]).nearest(label) == place


def test_a_misspelt_label_gets_its_neighbours_code_and_a_warning(fitted):
    frame, _, encoder = fitted
    row = frame.iloc[0].to_dict()
    parsed = encoder.parse(
        [row, row | {"town": row["town"][1:]}, row | {"user": row["user"] + "x"}]
    )
    codes = encoder.encode(parsed.values).codes
    assert codes[0, 0] == codes[1, 0] > 0 and codes[2, 1] == 0
    assert "a typo away from a known one" in parsed.warnings[0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("effect", "are_codes"),
    [
        (lambda x, rng: rng.normal(size=x.max() + 1)[x], True),
        (lambda x, rng: 0 * x, False),
        (lambda x, rng: 30.0 * x, False),
        (lambda x, rng: 5 * np.sin(x / 10), False),
        (lambda x, rng: 5.0 * (x > 100), False),
    ],
)
def test_whole_numbers_are_codes_only_if_they_act_so(effect, are_codes, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 300, 2000)
    frame = pd.DataFrame({"x": x, "y": effect(x, rng) + rng.normal(size=len(x))})
    encoder = read_table(frame, ReadOptions(target="y")).fit(np.arange(len(x)))
    assert bool(encoder.code_sources) == are_codes and encoder.n_numbers == 1
