"""Networks as users write them. Each is built from its numbers of inputs and outputs."""

import random

import torch
from torch import nn
from torch.nn import functional


class Residual(nn.Module):
    def __init__(self, n_inputs, n_outputs, width=16):
        super().__init__()
        self.first, self.last = nn.Linear(n_inputs, width), nn.Linear(width, n_outputs)
        self.block = nn.Sequential(
            nn.BatchNorm1d(width), nn.ReLU(inplace=True), nn.Dropout(0.1), nn.Linear(width, width)
        )

    def forward(self, x):
        x = self.first(x)
        return self.last(x + self.block(x))


class Transformer(nn.Module):
    """Each input is a token, and one more token gathers the answer."""

    def __init__(self, n_inputs, n_outputs):
        super().__init__()
        self.tokens = nn.Parameter(torch.randn(n_inputs, 8))
        self.summary = nn.Parameter(torch.zeros(1, 1, 8))
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.encoder, self.last = nn.TransformerEncoder(layer, 1), nn.Linear(8, n_outputs)

    def forward(self, x):
        tokens = torch.cat([self.summary.expand(len(x), -1, -1), x[..., None] * self.tokens], 1)
        return self.last(self.encoder(tokens)[:, 0])


class Sequence(nn.Module):
    def __init__(self, n_inputs, n_outputs):
        super().__init__()
        self.convolution = nn.Conv1d(1, 4, 3, padding=1)
        self.gru, self.norm = nn.GRU(4, 4, batch_first=True), nn.LayerNorm(4 * n_inputs)
        self.last = nn.Linear(4 * n_inputs, n_outputs)

    def forward(self, x):
        steps, _ = self.gru(self.convolution(x.unsqueeze(1)).mT)
        return self.last(self.norm(steps.reshape(x.shape[0], -1))).squeeze()


class Untidy(nn.Module):
    """Lazy, tied, frozen and unused layers, buffers, and steps that only training takes."""

    def __init__(self, n_inputs, n_outputs):
        super().__init__()
        self.first = nn.Sequential(nn.LazyLinear(8), nn.LazyBatchNorm1d())
        self.one, self.other = nn.Linear(8, 8), nn.Linear(8, 8)
        self.other.weight = self.one.weight
        self.frozen = nn.Parameter(torch.full((8,), 0.5), requires_grad=False)
        self.unused, self.unused_lazy = nn.Linear(3, 3), nn.LazyLinear(2)
        self.heads = nn.ModuleDict({"a/b": nn.Linear(8, n_outputs)})
        self.n_steps = nn.Buffer(torch.zeros(()))
        self.limits = nn.Buffer(torch.full((8,), -torch.inf))
        self.plain_tensor, self.slope = torch.linspace(1, 2, 8), random.uniform(0.1, 0.2)

    def forward(self, x):
        x *= 0.5
        x = self.first(x).maximum(self.limits)
        if self.training:
            self.n_steps += 1
            self.one.weight.data = self.one.weight.data.renorm(2, 0, 5)
            if random.random() < 0.5 and x.mean() > -10:
                x = x + 0.01 * torch.randn_like(x)
        both = torch.empty(len(x), 8)
        both[:] = self.other(functional.leaky_relu(self.one(x), self.slope))
        both = both * self.plain_tensor * torch.tensor([0.5]).mul_(2) + self.frozen
        return self.heads["a/b"](both if self.n_steps > 0 else both / 2)


class Stepped(nn.Module):
    """A linear layer, and then any function of its outputs and of this module."""

    def __init__(self, step, n_inputs=3, n_outputs=1):
        super().__init__()
        self.linear, self.step = nn.Linear(n_inputs, n_outputs), step
        self.count = nn.Buffer(torch.zeros(()))

    def forward(self, x):
        return self.step(self.linear(x), self)
