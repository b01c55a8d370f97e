"""The stored model of a user's own networks, which has only their graphs."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import sweep
from sweep.model.predictor import Predictor
from sweep.model.storage import FORMAT, StoredModel

FOLDER = Path(__file__).parent / "models" / f"format-{FORMAT}" / "own"


def with_operator(name):
    """The first member alone, with this operator in the place of its ReLU."""
    stored = StoredModel.load(FOLDER)
    [graph] = stored.members[0].graphs
    next(call for call in graph["calls"] if "relu" in call["operator"])["operator"] = name
    return replace(stored, members=[replace(stored.members[0], share=1.0)])


def test_a_model_that_names_another_operator_does_not_load(tmp_path):
    with_operator("from_file.default").save(tmp_path)
    with pytest.raises(sweep.SweepError, match=r'"from_file\.default".*does not allow'):
        sweep.load(tmp_path)


@pytest.mark.slow
def test_onnx_gives_the_same_answers(agree, tmp_path):
    from sweep.model.onnx_predictor import OnnxPredictor  # Python 3.15 has no ONNX Runtime yet

    folder = sweep.export(FOLDER, tmp_path, format="onnx").path
    expected, model = pd.read_csv(FOLDER / "expected.csv"), OnnxPredictor(folder)
    agree(model.predict(expected), expected[model.task.answer_columns])


@pytest.mark.slow
def test_an_operator_that_onnx_lacks_is_named(tmp_path):
    model = Predictor(with_operator("special_bessel_j0.default"))
    with pytest.raises(sweep.SweepError, match=r"bessel_j0.*--format torch"):
        sweep.export(model, tmp_path, format="onnx")
    assert not list(tmp_path.iterdir())
