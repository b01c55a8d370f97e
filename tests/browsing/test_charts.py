"""What the report's charts draw and say."""

import io
import re

import matplotlib.image
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep.cli.inspect import inspect
from sweep.columns.encoder import Encoder
from sweep.messages import readable
from sweep.model.task import Regression
from sweep.reporting import bars, canvas, confusion, error_plots
from sweep.reporting.columns import Reliance
from sweep.reporting.names import shortened
from sweep.reporting.network_plot import inputs_in_words
from sweep.tracking.experiment import Experiment

QUESTION = "How satisfied are you with the "


@pytest.fixture(autouse=True)
def styled():
    with canvas.styled():
        yield


def texts_of(panel):
    return re.findall(r"<text[^>]*>([^<]*)</text>", canvas.svg(panel))


def test_names_keep_the_words_in_which_they_differ():
    topics = ["shop and its price", "shop and its speed", "staff and its price", "delivery"]
    labels = shortened([*(QUESTION + topic for topic in topics), "age", "x" * 40], 30)
    for label, words in zip(labels, ["shop.*price", "shop.*speed", "staff", "deliv"], strict=False):
        assert re.match(f"How s.*{words}", label)
    assert labels[4:] == ["age", "x" * 29 + "…"]


@given(
    st.sampled_from(["", QUESTION, "満足" * 20]),
    st.lists(st.text("ab _…\n\\n", max_size=40), unique=True, max_size=25),
    st.integers(12, 40),
)
def test_shortened_names_differ_and_fit(beginning, ends, longest):
    labels = shortened([beginning + end for end in ends], longest)
    assert len(set(labels)) == len(ends) and all(len(label) <= longest for label in labels)


def test_drawn_classes_and_columns_can_be_told_apart():
    names, y = tuple(QUESTION * 2 + end for end in ("food", "room", "bill")), np.arange(30) % 3
    panels = [
        confusion.drawn(confusion.count(y, y, names)),
        error_plots.probabilities(y, np.eye(3)[y], names, None).panels[0],
        bars.drawn(bars.of_columns(Reliance("rmse", dict.fromkeys(names, 1.0), 0), "val")),
    ]
    for panel in panels:
        assert all(end in " ".join(texts_of(panel)) for end in ("food", "room", "bill"))


def test_inspect_keeps_years_and_long_labels_readable(save, capsys):
    answers = [QUESTION + end for end in ("food", "room")]
    rows = "".join(f"{1950 + 10 * i},{answers[i % 2]},{i * 10_000}\n" for i in range(8))
    inspect(str(save("built,answer,price\n" + rows * 2)))
    shown = capsys.readouterr().out
    assert "1950 to 2020, mean 1985" in shown and "0 to 70,000" in shown
    assert 'food"' in shown and 'room"' in shown


@pytest.mark.parametrize(
    ("value", "digits", "written"),
    [(1985.25, 6, "1985.25"), (9999.7, 4, "10000"), (12_345.6, 4, "12,346"), (0.12345, 2, "0.12")],
)
def test_only_five_digits_or_more_get_a_comma(value, digits, written):
    assert readable(value, digits) == written


def test_a_target_of_years_has_years_for_ticks():
    y = np.linspace(-1, 1, 50)
    chart = error_plots.residuals(y, y[:, None], Regression(mean=2006, scale=5.5), "built")
    ticks = [text for text in texts_of(chart.panels[0]) if text[0].isdigit()]
    assert "2005" in ticks and all(re.fullmatch(r"\d{4}", tick) for tick in ticks)


def test_residuals_are_in_the_targets_units():
    task = Regression(mean=100, scale=10)
    chart = error_plots.residuals(np.array([1.0, 2]), np.array([[0.5], [3]]), task, "t")
    assert chart.panels[1].axes.lines[0].get_xydata().tolist() == [[105, 5], [130, -10]]
    assert "Their mean is -2.500, and 50% of the predictions" in chart.panels[1].description
    assert chart.note == ""
    image = matplotlib.image.imread(io.BytesIO(canvas.png(chart.panels)))
    assert all(third.std() > 0.05 for third in np.array_split(image, 3, axis=1))


def test_a_sample_of_the_rows_is_called_one():
    y = np.linspace(-1, 1, 6000)
    chart = error_plots.residuals(y, y[:, None] / 2, Regression(), "t")
    assert "a random 5,000 of the 6,000 rows" in chart.note


def test_the_confusion_matrix_has_actual_classes_in_rows():
    panel = confusion.drawn(confusion.count(np.array([0, 0, 0, 1]), np.array([0, 1, 1, 1]), "ab"))
    cells = {text.get_position(): text.get_text() for text in panel.axes.texts}
    assert cells == {(0.5, 0.5): "1", (1.5, 0.5): "2", (0.5, 1.5): "0", (1.5, 1.5): "1"}
    assert "2 of 4 rows got the right class" in panel.description
    assert 'in 2 rows, was to take "a" for "b"' in panel.description


@pytest.mark.parametrize(
    ("n_classes", "present", "note"),
    [
        (2, 1, ""),
        (6, 3, "The ROC curves are of the 3 classes that these rows hold, out of 6."),
        (19, 19, "The 4 hardest classes are named"),
        (300, 40, "the 25 classes with the lowest AUC, out of 300."),
    ],
)
def test_any_number_of_classes_is_drawn_small_and_says_what_is_left_out(n_classes, present, note):
    rng, classes = np.random.default_rng(0), tuple(range(n_classes))
    y, predicted = rng.integers(present, size=400), rng.dirichlet(np.ones(n_classes), 400)
    chart = error_plots.probabilities(y, predicted, classes, 0 if n_classes == 2 else None)
    assert len("".join(map(canvas.svg, chart.panels))) < 200_000
    assert note in chart.note and bool(note) == bool(chart.note)
    matrix = confusion.count(y, predicted.argmax(1), classes)
    assert matrix.counts.sum() == 400 and len(matrix.names) == min(n_classes, 25)
    assert ("276 others" in matrix.names) == ("24 commonest" in matrix.note) == (n_classes == 300)
    last = len(matrix.names) - 1
    assert matrix.is_right(0, 0) and matrix.is_right(last, last) == (n_classes != 300)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "parts"),
    [
        (
            ["embedding=piecewise", "scaling=robust", "target_encoding=none", "one_hot_max=4"],
            ["2 plain numbers", "date parts", "1 flag", "ramps", "one-hot", "8 numbers in learnt"],
        ),
        (["embedding=periodic", "target_encoding=added"], ["cosines", "hints"]),
    ],
)
def test_the_parts_of_the_inputs_add_up_to_those_that_trained(run, shop, settings, parts):
    frame = shop.drop(columns=["binary", "multiclass"])
    if "hints" in parts:
        words = np.random.default_rng(0).choice(["late", "fine", "box", "was", "the"], (400, 9))
        frame = frame.assign(remark=[" ".join(row) for row in words])
    result = run(frame, "regression", trials=1, set=["epochs=2", *settings])
    [trial] = result.trials
    model = Experiment(result.folder).model(trial.run_id)
    said = inputs_in_words(Encoder.from_dict(model.encoder), model.members[0])
    assert said.startswith(f"{frame.shape[1] - 1} columns became {trial.n_inputs} inputs: ")
    assert all(part in said for part in parts)
