"""The training step for a user's own network: one module for each fold, under autograd.

The modules run one after another. They share a loss, a backward pass and an optimizer's step.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase
from torch.nn.parameter import is_lazy

from sweep.messages import InputError
from sweep.model.graph import Graph, outputs_of
from sweep.model.layers import EMBEDDINGS, fold_prefix
from sweep.model.network import with_embeddings
from sweep.train.batches import Batch, Batches, Chunk
from sweep.train.graphs import graph_of
from sweep.train.losses import BatchLoss
from sweep.train.own_network import materialize, parameters_of
from sweep.train.step import Weights

_OURS = "."  # starts the name of the embeddings here. No name within a module starts so


class OwnStep:
    def __init__(
        self,
        modules: list[nn.Module],
        embeddings: Tensor,
        loss: BatchLoss,
        sample: Batch,
        checked: Graph,
    ) -> None:
        """`sample` has some of each fold's training rows. `checked` is such a module's graph."""
        self.checked = checked
        device, n_outputs = sample.x.device, sample.outputs.shape[1]
        self.modules, self.loss = [module.to(device) for module in modules], loss
        self.embeddings = nn.Parameter(embeddings.to(device))
        self.sample_rows = [x.detach().clone() for x in self._rows_by_fold(sample)]
        for module, x in zip(modules, self.sample_rows, strict=True):
            materialize(module, x)
        self.padding = torch.zeros(1, n_outputs, device=device)

        by_fold = [_trained(module) | _statistics(module) for module in modules]
        shapes = {name: (len(modules), *tensor.shape) for name, tensor in by_fold[0].items()}
        self.weights = Weights(
            {_OURS + EMBEDDINGS: embeddings.shape} | shapes,
            device,
            hidden=_hidden_matrices(modules[0], n_outputs),
            statistics=list(_statistics(modules[0])),
        )
        # From here on the modules' parameters and gradients live in the two flat buffers.
        values, grads = self.weights.views(self.weights.flat), self.weights.views(self.weights.grad)
        self.homes: list[tuple[Tensor, Tensor, Tensor]]  # each with its places in the two
        self.homes = [(self.embeddings, values[_OURS + EMBEDDINGS], grads[_OURS + EMBEDDINGS])]
        for fold, tensors in enumerate(by_fold):
            if {n: (len(modules), *t.shape) for n, t in tensors.items()} != shapes:
                raise InputError(
                    "The function that builds your network gave other layers when it was called "
                    "again with the same values. Ask the trial for each choice that it makes."
                )
            self.homes += [(t, values[n][fold], grads[n][fold]) for n, t in tensors.items()]
        self._move_into_flat_buffer()
        for tensor, _, grad in self.homes:
            tensor.grad = grad if tensor.requires_grad else None
        self._set_training(True)
        self.keep(self.weights.flat)

    def forward(self, batch: Batch) -> None:
        self.outputs = self._outputs(batch)

    def backward(self, batch: Batch) -> None:
        self.weights.grad.zero_()
        if self.outputs.requires_grad:  # a network may skip all its layers at random
            self.loss(self.outputs, batch).backward()
        self._move_into_flat_buffer()

    def predict(self, flat: Tensor, batches: Batches) -> Iterator[Chunk]:
        latest = self.weights.flat.clone()
        self.weights.flat.copy_(flat)
        self._set_training(False)
        for chunk in batches.chunks():
            with torch.no_grad():
                for batch in chunk.batches:
                    batch.outputs.copy_(self._outputs(batch))
            yield chunk
        self._set_training(True)
        self._move_into_flat_buffer()
        self.weights.flat.copy_(latest)

    def keep(self, flat: Tensor) -> None:
        self.kept = flat.clone()
        self.kept_state = [{n: t.clone() for n, t in _other_state(m).items()} for m in self.modules]

    def kept_tensors(self) -> dict[str, Tensor]:
        """Those that `graphs` read. This ends the training: the modules go to the CPU."""
        self.weights.flat.copy_(self.kept)
        tensors = {EMBEDDINGS: self.embeddings.detach()}
        self.graphs: list[Graph] = []
        for fold, (module, x) in enumerate(zip(self.modules, self.sample_rows, strict=True)):
            for name, tensor in _other_state(module).items():
                tensor.data = self.kept_state[fold].get(name, tensor)
            graph, read = graph_of(module.cpu(), x.cpu(), [self.checked, *self.graphs])
            self.graphs.append(graph)
            tensors |= {fold_prefix(fold) + name: tensor for name, tensor in read.items()}
        if all(graph == self.graphs[0] for graph in self.graphs):
            del self.graphs[1:]
        return tensors

    def _rows_by_fold(self, batch: Batch) -> list[Tensor]:
        """Without the padding, which would spoil the statistics of a BatchNorm."""
        inputs = with_embeddings(batch.x, self.embeddings, batch.embedding_rows)
        return [x[:n_rows] for x, n_rows in zip(inputs, batch.n_rows, strict=True)]

    def _outputs(self, batch: Batch) -> Tensor:
        """(folds, outputs, batch), with zeros for the padding."""
        n_folds, n_outputs, size = batch.outputs.shape
        parts = []
        for module, x in zip(self.modules, self._rows_by_fold(batch), strict=True):
            if n_rows := len(x):
                parts.append(outputs_of(module, x) if n_rows > 1 else _for_one_row(module, x))
            if n_rows < size:
                parts.append(self.padding.expand(size - n_rows, -1))
        return torch.cat(parts).view(n_folds, size, n_outputs).mT

    def _move_into_flat_buffer(self) -> None:
        """Not only at the start: a network may set `weight.data` as it runs, to limit its norm."""
        for tensor, home, _ in self.homes:
            if tensor.data_ptr() != home.data_ptr():
                tensor.data = home.copy_(tensor.detach())

    def _set_training(self, is_training: bool) -> None:
        for module in self.modules:
            module.train(is_training)


def new_modules(
    build: Callable[[], nn.Module], n_folds: int, earlier: nn.Module
) -> list[nn.Module]:
    """One for each fold. `earlier` is one more that `build` gave."""
    modules = [build() for _ in range(n_folds)]
    changing = [t for m in (earlier, *modules) for t in (_trained(m) | _statistics(m)).values()]
    if len(set(map(id, changing))) < len(changing):
        raise InputError(
            "The function that builds your network gave the same layers twice, so each fold would "
            "learn from the others' validation rows. Make them within it, or return "
            "`copy.deepcopy(network)`."
        )
    return modules


def _for_one_row(module: nn.Module, x: Tensor) -> Tensor:
    """One row has no variance, so BatchNorm uses its running statistics and leaves them alone."""
    norms = [each for each in module.modules() if isinstance(each, _NormBase) and each.training]
    for norm in norms:
        norm.eval()
    outputs = outputs_of(module, x)
    for norm in norms:
        norm.train()
    return outputs


def _trained(module: nn.Module) -> dict[str, Tensor]:
    return {name: each for name, each in parameters_of(module).items() if each.requires_grad}


def _statistics(module: nn.Module) -> dict[str, Tensor]:
    """BatchNorm's running means and variances. They belong to the weights, and average alike."""
    return {
        name: buffer
        for prefix, each in module.named_modules()
        if isinstance(each, _NormBase)
        for name, buffer in each.named_buffers(prefix, recurse=False)
        if buffer.dtype == torch.float32 and not is_lazy(buffer)
    }


def _other_state(module: nn.Module) -> dict[str, Tensor]:
    """Other buffers, and frozen parameters. Only the network itself may change them."""
    frozen = {name: each for name, each in parameters_of(module).items() if not each.requires_grad}
    buffers = {n: each for n, each in module.named_buffers() if not is_lazy(each)}
    statistics = _statistics(module)
    return {name: each for name, each in (buffers | frozen).items() if name not in statistics}


def _hidden_matrices(module: nn.Module, n_outputs: int) -> list[str]:
    """Muon's: the 2-D weights, but for embeddings, single rows and the layer that gives outputs."""
    tables = {id(each.weight) for each in module.modules() if isinstance(each, nn.Embedding)}
    matrices = {n: t for n, t in _trained(module).items() if t.dim() == 2 and id(t) not in tables}
    heads = [name for name, matrix in matrices.items() if n_outputs in matrix.shape]
    return [n for n, matrix in matrices.items() if n not in heads[-1:] and min(matrix.shape) > 1]
