"""A trial's networks, one per fold, as a plain module. It scores, serves and exports."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from .features import Features
from .spec import Spec

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "leaky_relu": functional.leaky_relu,
    "gelu": functional.gelu,
    "silu": functional.silu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
}


def unlog(outputs: Tensor, link: Tensor) -> Tensor:
    """From a standardised log target back to the standardised target."""
    return torch.exp(torch.minimum(outputs * link[0] + link[1], link[3])) + link[2]


class Network(nn.Module):
    """Built from the tensors of its own `state_dict`."""

    link: Tensor  # empty, or the log's deviation and mean, the target's floor, the log's ceiling

    def __init__(self, spec: Spec, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.spec, self.activation = spec, ACTIVATIONS[spec.activation]
        own = {name.removeprefix("features."): tensor for name, tensor in tensors.items()}
        self.features = Features(spec, own)
        self.register_buffer("link", tensors["link"])
        self.table = nn.Parameter(tensors["table"])  # (folds, levels, embedding size)
        self.layers = [(f"weight_{i}", f"bias_{i}") for i in range(len(spec.widths) + 1)]
        for names in self.layers:  # (folds, in, out) and (folds, 1, out)
            for name in names:
                self.register_parameter(name, nn.Parameter(tensors[name]))

    def outputs(self, numbers: Tensor, codes: Tensor, fold: int | None = None) -> Tensor:
        """What the loss sees, of one fold's network or of all: (folds, rows, outputs)."""

        def pick(tensor: Tensor) -> Tensor:
            return tensor if fold is None else tensor[fold : fold + 1]

        table = pick(self.table)
        x = self.features(numbers, codes).expand(table.shape[0], -1, -1)
        if table.shape[1]:
            x = torch.cat([x, table[:, self.features.table_rows(codes)].flatten(2)], 2)
        for i, (weight, bias) in enumerate(self.layers):
            x = self.activation(x) if i else x
            x = torch.baddbmm(pick(getattr(self, bias)), x, pick(getattr(self, weight)))
        return x

    def forward(self, numbers: Tensor, codes: Tensor, fold: int | None = None) -> Tensor:
        """The folds' mean: the standardised target (rows, 1), or probabilities (rows, classes)."""
        outputs = self.outputs(numbers, codes, fold)
        if outputs.shape[2] > 1:
            outputs = outputs.softmax(2)
        elif len(self.link):
            outputs = unlog(outputs, self.link)
        return outputs.mean(0)

    @property
    def rows_per_pass(self) -> int:
        """How many rows keep one layer's activations near 4 MB."""
        widest = max(max(getattr(self, weight).shape[1:]) for weight, _ in self.layers)
        return max(16, 2**20 // (self.table.shape[0] * widest))
