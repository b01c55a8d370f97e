"""The fixed front of a network: encoded numbers and category codes in, its inputs out."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from .spec import Spec

CLIP = 3.0  # where the smooth clip levels off, in interquartile ranges (RealMLP's value)


def scaled(numbers: Tensor, center: Tensor, scale: Tensor, scaling: str) -> Tensor:
    """Centred and scaled numbers, with gaps at the centre."""
    z = (numbers - center) / scale
    z = torch.where(z.isnan(), 0.0, z)
    return z * torch.rsqrt(1 + (z / CLIP) ** 2) if scaling == "robust" else z


class Features(nn.Module):
    """Nothing here is learnt by gradient, so training computes it once for all epochs."""

    # The encoder's scaling is by the median and the quartiles. For `scaling: standard` these two
    # turn it into scaling by the mean and the standard deviation.
    center: Tensor  # (numbers,)
    scale: Tensor
    hinted: Tensor  # the hints that it takes. From here on they count as numbers, after the others
    flagged: Tensor  # the numbers that get a missing flag
    basis_source: Tensor  # (basis functions,) the number that each one reads
    basis_slope: Tensor
    basis_offset: Tensor
    basis_gain: Tensor
    basis_mean: Tensor
    hot_source: Tensor  # (one-hot inputs,) the category column that each one reads
    hot_level: Tensor
    embedded: Tensor  # the category columns that get a learnt embedding
    embedded_start: Tensor  # where each one's levels start among the embeddings
    embedded_size: Tensor  # and how many it has there; a rarer level counts as unseen

    def __init__(self, spec: Spec, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.scaling, self.embedding = spec.scaling, spec.embedding
        # A model of format 1 has no hints, and learnt an embedding for each of its codes.
        no_limit = torch.full_like(tensors["embedded"], 2**31 - 1)
        tensors = {"hinted": no_limit[:0], "embedded_size": no_limit, **tensors}
        for name in Features.__annotations__:
            self.register_buffer(name, tensors[name])
        parts = (self.center, self.flagged, self.basis_source, self.hot_source)
        self.width = sum(map(len, parts))
        self.has_flags, self.has_basis, self.has_hot = (len(part) > 0 for part in parts[1:])
        self.has_embeddings, self.has_hints = len(self.embedded) > 0, len(self.hinted) > 0

    def forward(self, numbers: Tensor, codes: Tensor, hints: Tensor | None = None) -> Tensor:
        """`numbers` and `hints` may have a first axis for the folds. Then so has the result."""
        if self.has_hints:
            assert hints is not None
            numbers = numbers.expand(*hints.shape[:-1], numbers.shape[-1])
            numbers = torch.cat([numbers, hints.index_select(-1, self.hinted)], -1)
        z = scaled(numbers, self.center, self.scale, self.scaling)
        parts = [z]
        if self.has_flags:
            parts.append(numbers.index_select(-1, self.flagged).isnan().float())
        if self.has_basis:
            # On a matrix, since picking from the last of three axes is many times slower.
            t = z.flatten(0, -2).index_select(1, self.basis_source)
            t = t.view(*z.shape[:-1], t.shape[1]).mul_(self.basis_slope).add_(self.basis_offset)
            t = t.clamp_(0, 1) if self.embedding == "piecewise" else t.cos_()
            parts.append(t.sub_(self.basis_mean).mul_(self.basis_gain))
        if self.has_hot:
            hot = (codes.index_select(1, self.hot_source) == self.hot_level).float()
            parts.append(hot.expand(*z.shape[:-1], -1))
        return torch.cat(parts, -1)  # (rows, width)

    def embedding_rows(self, codes: Tensor) -> Tensor | None:
        """Where each row's labels are among the learnt embeddings: (rows, embedded), or None."""
        if not self.has_embeddings:
            return None
        codes = codes.index_select(1, self.embedded)
        return codes * (codes < self.embedded_size) + self.embedded_start
