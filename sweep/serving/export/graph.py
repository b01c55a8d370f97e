"""The whole model as one ONNX graph, checked against the module that it was made from."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from sweep.columns.category import CategoryColumn
from sweep.messages import SweepError
from sweep.model.onnx_predictor import GRAPH, OnnxPredictor
from sweep.model.predictor import Predictor
from sweep.surroundings import quieten

_TOLERANCE = 1e-4  # in standard deviations of the target, or in probability


class _Graph(nn.Module):
    """Takes only the inputs that have columns, since not every runtime accepts an empty one."""

    def __init__(self, model: Predictor, names: list[str]) -> None:
        super().__init__()
        self.blend, self.target, self.names = model.module, model.target, names
        self.scale_and_mean = nn.Buffer(
            torch.tensor([self.target.scale, self.target.mean], dtype=torch.float64)
        )

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        given, empty = dict(zip(self.names, inputs, strict=True)), inputs[0][:, :0]
        outputs = self.blend(given.get("numbers", empty.float()), given.get("codes", empty.int()))
        if self.target.classes:
            return outputs, outputs.argmax(1)
        return outputs, outputs[:, 0].double() * self.scale_and_mean[0] + self.scale_and_mean[1]


def write_graph(model: Predictor, folder: Path) -> None:
    """`folder` holds the stored model already."""
    numbers, codes = _probe(model)
    given = {name: a for name, a in (("numbers", numbers), ("codes", codes)) if a.shape[1]}
    quieten("torch.onnx")  # it lists what torchvision would add
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Graph(model, list(given)).eval(),
            tuple(map(torch.from_numpy, given.values())),
            input_names=list(given),
            output_names=["outputs", "prediction"],
            dynamic_shapes=(({0: torch.export.Dim("rows")},) * len(given),),
            dynamo=True,
            verbose=False,
        )
    assert program
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with this machine's paths
    program.save(folder / GRAPH)
    exported = OnnxPredictor(folder)
    for rows in (slice(None), slice(1)):
        ours, theirs = (m.predict_encoded(numbers[rows], codes[rows]) for m in (model, exported))
        if not np.allclose(theirs, ours, _TOLERANCE, _TOLERANCE):
            raise SweepError(
                f"ONNX Runtime's answers differ from PyTorch's by {np.abs(theirs - ours).max():.2g}"
                ", so nothing was exported. Use --format torch."
            )
    (folder / "inputs.json").write_text(json.dumps(_inputs(model), indent=1), "utf-8")


def _probe(model: Predictor) -> tuple[np.ndarray, np.ndarray]:
    """Made-up rows of the usual spread, with gaps and unseen labels."""
    rng, n_rows, encoder = np.random.default_rng(0), 500, model.encoder
    numbers = rng.normal(size=(n_rows, encoder.n_numbers)).astype(np.float32)
    numbers[rng.random(numbers.shape) < 0.1] = np.nan
    codes = rng.random((n_rows, len(encoder.cardinalities))) * encoder.cardinalities
    return numbers, codes.astype(np.int32)


def _inputs(model: Predictor) -> dict[str, Any]:
    encoder, columns = model.encoder, model.encoder.columns
    features = [
        {"column": column.name, "feature": feature, "gaps": list(column.gap_codes)}
        for column in columns
        for feature in column.feature_names
    ]
    scales = zip(features, encoder.centers.tolist(), encoder.spreads.tolist(), strict=True)
    return {
        "format": 1,
        "numbers": [
            feature | {"center": center, "spread": spread} for feature, center, spread in scales
        ],
        "codes": [
            {"column": c.name, "codes": c.level_codes}
            for c in columns
            if isinstance(c, CategoryColumn)
        ],
        "classes": model.classes,
    }
