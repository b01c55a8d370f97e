"""A whole model as one plain module: the weighted mean of its members."""

import torch
from torch import Tensor, nn

from .network import Network
from .storage import Member


class Blend(nn.Module):
    def __init__(self, members: list[Member]) -> None:
        super().__init__()
        networks = [
            Network(m.spec, {name: torch.tensor(array) for name, array in m.tensors.items()})
            for m in members
        ]
        self.networks, self.shares = nn.ModuleList(networks), [m.share for m in members]
        self.rows_per_pass = min(network.rows_per_pass for network in networks)
        self.requires_grad_(False)

    def forward(self, numbers: Tensor, codes: Tensor, fold: int | None = None) -> Tensor:
        """The standardised target (rows, 1), or probabilities (rows, classes)."""
        total = self.networks[0](numbers, codes, fold) * self.shares[0]
        for network, share in zip(list(self.networks)[1:], self.shares[1:], strict=True):
            total = total.add(network(numbers, codes, fold), alpha=share)
        return total
