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
from sweep.columns.encoder import Encoded
from sweep.columns.number import NumberColumn
from sweep.columns.vocabulary import WordedColumn
from sweep.messages import SweepError, one_line, printable
from sweep.model.onnx_predictor import GRAPH, OnnxPredictor
from sweep.model.predictor import Predictor
from sweep.surroundings import quieten

_TOLERANCE = 1e-4  # in standard deviations of the target, or in probability


class _Graph(nn.Module):
    """Takes only the inputs that have columns, since not every runtime accepts an empty one."""

    def __init__(self, model: Predictor, names: list[str]) -> None:
        super().__init__()
        self.blend, self.target, self.names = model.module, model.target, names
        decision = model.stored.decision
        self.has_threshold = decision.threshold is not None
        self.threshold = nn.Buffer(torch.tensor(decision.flags_from, dtype=torch.float64))
        self.class_factors = nn.Buffer(
            torch.tensor(decision.class_factors or [1.0], dtype=torch.float64)
        )
        self.scale_and_mean = nn.Buffer(
            torch.tensor([self.target.scale, self.target.mean], dtype=torch.float64)
        )

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        given, empty = dict(zip(self.names, inputs, strict=True)), inputs[0][:, :0]
        numbers = given.get("numbers", empty.float())
        outputs = self.blend(numbers, *(given.get(n, empty.int()) for n in ("codes", "tokens")))
        if self.has_threshold and (positive := self.target.positive) is not None:
            is_flagged = outputs[:, positive].double() >= self.threshold
            return outputs, (is_flagged if positive else ~is_flagged).long()
        if self.target.classes:
            return outputs, (outputs.double() * self.class_factors).argmax(1)
        amounts = outputs[:, 0].double() * self.scale_and_mean[0] + self.scale_and_mean[1]
        # The blend has its floor already, but float32 rounding could leave an amount just below 0.
        return outputs, amounts if self.target.floor is None else amounts.clamp_min(0)


def write_graph(model: Predictor, folder: Path) -> None:
    """`folder` holds the stored model already."""
    probe, parts = _probe(model), (slice(None), slice(1))
    try:
        _convert(model, probe, folder / GRAPH)
        exported = OnnxPredictor(folder)
        answers = [exported.predict_encoded(*probe.rows(rows)) for rows in parts]
    except Exception as error:  # ONNX Runtime's errors have no other base
        if isinstance(error, OSError) or not any(m.graphs for m in model.stored.members):
            raise
        raise SweepError(
            f"ONNX cannot express a step of your network ({_first_cause(error)}), so nothing was "
            "exported. Use --format torch."
        ) from error
    for rows, theirs in zip(parts, answers, strict=True):
        ours = model.predict_encoded(*probe.rows(rows))
        if not np.allclose(theirs, ours, _TOLERANCE, _TOLERANCE):
            raise SweepError(
                f"ONNX Runtime's answers differ from PyTorch's by {np.abs(theirs - ours).max():.2g}"
                ", so nothing was exported. Use --format torch."
            )
    (folder / "inputs.json").write_text(json.dumps(_inputs(model), indent=1), "utf-8")


def _first_cause(error: BaseException) -> str:
    """The exporter wraps the error that names the operator in pages of advice."""
    return _first_cause(error.__cause__) if error.__cause__ else printable(one_line(error))


def _convert(model: Predictor, probe: Encoded, path: Path) -> None:
    given = {name: array for name, array in probe._asdict().items() if array.shape[1]}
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
    program.save(path)


def _probe(model: Predictor) -> Encoded:
    """Made-up rows of the usual spread, with gaps and unseen labels."""
    rng, n_rows, encoder = np.random.default_rng(0), 500, model.encoder
    numbers = rng.normal(size=(n_rows, encoder.n_numbers)).astype(np.float32)
    numbers[rng.random(numbers.shape) < 0.1] = np.nan
    n_codes = [column.n_codes for column in encoder.coded_columns]
    n_tokens = [c.n_pieces + 1 for c in encoder.worded_columns for _ in range(c.n_slots)]
    codes, tokens = (rng.random((n_rows, len(sizes))) * sizes for sizes in (n_codes, n_tokens))
    return Encoded(numbers, codes.astype(np.int32), tokens.astype(np.int32))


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
            if isinstance(c, CategoryColumn | NumberColumn) and c.n_codes
        ],
        "tokens": [
            {"column": c.name, "slots": c.slots, "by_letters": c.by_letters, "pieces": c.pieces}
            for c in columns
            if isinstance(c, WordedColumn) and c.slots
        ],
        "classes": model.classes,
    }
