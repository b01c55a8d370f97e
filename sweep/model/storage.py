"""A model on disk: `model.json` and `weights.safetensors`. Data only, so loading runs no code."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ..messages import SweepError
from .decision import MOST_PROBABLE, Decision
from .spec import Spec

# Format 2 adds text, hints, trends, the decision, intervals, graphs, and fields of the columns and
# the target. Where one is absent, its default is what format 1 did.
FORMAT = 2
MANIFEST, WEIGHTS = "model.json", "weights.safetensors"
# These stand where a member's name does, in the names of the tensors.
_HINTS, _INTERVALS = "hints", "intervals"


@dataclass(frozen=True)
class Member:
    """One trial's networks, and their share of the model's answer."""

    name: str
    share: float
    spec: Spec
    tensors: dict[str, np.ndarray]
    # A user's own network, as `graph.py` runs it: one graph for all folds, or else one for each.
    graphs: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class StoredModel:
    encoder: dict[str, Any]  # as `Encoder.to_dict` gives it
    members: list[Member]
    hints: dict[str, np.ndarray] = field(default_factory=dict)  # the tensors of `hints.py`
    decision: Decision = MOST_PROBABLE
    intervals: dict[str, np.ndarray] = field(default_factory=dict)  # those of `intervals.py`

    def save(self, folder: Path) -> None:
        tensors = {f"{m.name}/{key}": t for m in self.members for key, t in m.tensors.items()}
        tensors |= {f"{_HINTS}/{key}": tensor for key, tensor in self.hints.items()}
        tensors |= {f"{_INTERVALS}/{key}": tensor for key, tensor in self.intervals.items()}
        weights = safetensors.numpy.save(tensors)
        members = [
            {"name": m.name, "share": m.share, "spec": m.spec.to_dict()}
            | ({"graphs": m.graphs} if m.graphs else {})
            for m in self.members
        ]
        content = {"members": members, "encoder": self.encoder, "decision": asdict(self.decision)}
        manifest = {"format": FORMAT, "sha256": _digest(content, weights)} | content
        folder.mkdir(parents=True, exist_ok=True)
        (folder / WEIGHTS).write_bytes(weights)
        (folder / MANIFEST).write_text(json.dumps(manifest), "utf-8")

    @classmethod
    def load(cls, folder: Path, name: str | None = None) -> "StoredModel":
        """Errors call it `name`, or else by its folder."""
        shown = f"The model {name or f'in {folder}'}"

        def damaged(cause: str) -> SweepError:
            return SweepError(f"{shown} is damaged: {cause}. Copy, export or promote it again.")

        try:
            content = json.loads((folder / MANIFEST).read_bytes())
            if (version := content.pop("format")) > FORMAT:
                raise SweepError(
                    f"{shown} has format {version}, and this version of sweep reads up to "
                    f"{FORMAT}. Upgrade sweep to open it."
                )
            digest, weights = content.pop("sha256"), (folder / WEIGHTS).read_bytes()
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged(f"it cannot be read ({error!r})") from error
        if digest != _digest(content, weights):
            raise damaged("its files do not match their checksum")
        tensors = safetensors.numpy.load(weights)

        def tensors_of(owner: str) -> dict[str, np.ndarray]:
            return {k.partition("/")[2]: t for k, t in tensors.items() if k.startswith(f"{owner}/")}

        def member(name: str, share: float, spec: dict[str, Any], graphs: Any = ()) -> Member:
            return Member(name, share, Spec.from_dict(spec), tensors_of(name), list(graphs))

        members = [member(**fields) for fields in content["members"]]
        decision = Decision(**content.get("decision", {}))
        return cls(
            content["encoder"], members, tensors_of(_HINTS), decision, tensors_of(_INTERVALS)
        )


def scores_in(tags: Mapping[str, str]) -> dict[str, float]:
    """`val_<metric>` and `test_<metric>`, from a registered version's tags. People add others."""
    is_score = re.compile(r"(val|test)_\w+=-?\d+\.?\d*(e[-+]\d+)?")
    return {
        key: float(value) for key, value in tags.items() if is_score.fullmatch(f"{key}={value}")
    }


def _digest(content: dict[str, Any], weights: bytes) -> str:
    digest = hashlib.sha256(weights)
    digest.update(json.dumps(content, sort_keys=True).encode())
    return digest.hexdigest()
