"""All folds' weights in one flat buffer, and their gradients in another."""

import math
from itertools import pairwise

import torch
from torch import Tensor

from sweep.model.spec import Spec
from sweep.train.cost import EMBEDDING_SIZE


def _padded(spec: Spec) -> list[int]:
    """Matmuls are a tenth faster on multiples of 8, so wide layers get spare units.

    Those have no weights in or out, so they get no gradient and stay that way. That fails for
    sigmoid, which is not 0 at 0, and Muon's step size depends on the shape.
    """
    allowed = spec.activation != "sigmoid" and spec.optimizer != "muon"
    return [width + -width % 8 if allowed and width > 32 else width for width in spec.widths]


def _shapes(folds: int, sizes: list[int], levels: int) -> dict[str, tuple[int, int, int]]:
    weights = {f"weight_{i}": (folds, a, b) for i, (a, b) in enumerate(pairwise(sizes))}
    biases = {f"bias_{i}": (folds, 1, b) for i, b in enumerate(sizes[1:])}
    return weights | biases | {"table": (folds, levels, EMBEDDING_SIZE)}


class Weights:
    """`flat` and `grad` are float32, for the optimizer. The layers use `live` and `live_grad`.

    In bfloat16 those are copies; in float32 they are the same memory.
    """

    def __init__(
        self, spec: Spec, folds: int, n_inputs: int, n_outputs: int, levels: list[int], like: Tensor
    ) -> None:
        n_inputs += EMBEDDING_SIZE * len(levels)
        self.own_shapes = _shapes(folds, [n_inputs, *spec.widths, n_outputs], sum(levels))
        self.shapes = _shapes(folds, [n_inputs, *_padded(spec), n_outputs], sum(levels))
        self.head = f"weight_{len(spec.widths)}"  # lies transposed; see layers.Head
        self.flat = torch.zeros(sum(map(math.prod, self.shapes.values())), device=like.device)
        self.grad = torch.zeros_like(self.flat)
        self.live, self.live_grad = self.flat.to(like.dtype), self.grad.to(like.dtype)

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """Views of a buffer of this layout, under the Network's names."""
        parts = flat.split([math.prod(shape) for shape in self.shapes.values()])
        views = {}
        for (name, (folds, a, b)), part in zip(self.shapes.items(), parts, strict=True):
            views[name] = part.view(folds, b, a).mT if name == self.head else part.view(folds, a, b)
        return views

    def own(self, flat: Tensor) -> dict[str, Tensor]:
        """The same views without the spare units: the network that the spec asked for."""
        named = self.named(flat)
        return {name: named[name][:, :a, :b] for name, (_, a, b) in self.own_shapes.items()}

    def initialise(self, seed: int) -> None:
        """As `nn.Linear` does; embeddings start near 0, so that a rare level says little."""
        generator = torch.Generator(self.flat.device).manual_seed(seed)
        for name, tensor in self.own(self.flat).items():
            fan_in = 100 if name == "table" else self.own_shapes[name.replace("bias", "weight")][1]
            tensor.uniform_(-(fan_in**-0.5), fan_in**-0.5, generator=generator)
        self.publish()

    def publish(self) -> None:
        """Bring the optimizer's weights to the layers."""
        if self.live is not self.flat:
            self.live.copy_(self.flat)

    def collect(self) -> None:
        """Bring the layers' gradients to the optimizer."""
        if self.live_grad is not self.grad:
            self.grad.copy_(self.live_grad)
