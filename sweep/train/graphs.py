"""Makes a graph for any number of rows from a user's network, and checks that the two agree."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from sweep.model.graph import Graph, GraphRunner, outputs_of
from sweep.train.recording import USES_CHANCE, Recording, cannot_be_stored

_RECORDED_ROWS = 3, 4  # one apart, so that what differs between the two is what a row adds
_COMPARED_ROWS = 32
_MOST_ROWS = 1024  # at once; more would be no quicker, and each graph is checked at its most
_TOLERANCE = 1e-3  # of the largest output; matmuls of other shapes round in other ways

_DEPENDS_ON_ROW_COUNT = (
    "its steps depend on the number of rows, as in a loop over them. Work on all rows at once"
)
_MIXES_ROWS = (
    "its answer for a row depends on the other rows in the batch. Look for a mean, a softmax or a "
    "reshape across axis 0, attention or an RNN without batch_first=True, or BatchNorm with "
    "track_running_stats=False"
)


@contextmanager
def _without_fused_transformers() -> Iterator[None]:
    """In eval mode, torch's transformers look at their masks, and then call private kernels."""
    was_enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_enabled)


@torch.inference_mode()
@_without_fused_transformers()
def graph_of(
    module: nn.Module, x: Tensor, checked: Sequence[Graph] = ()
) -> tuple[Graph, dict[str, Tensor]]:
    """The graph and its tensors, or an InputError with the fix. `x` has some typical rows.

    A graph that is among the `checked` is compared with the module on a few rows only.
    """
    module.eval()
    rows = _repeated(x, _COMPARED_ROWS)
    expected = outputs_of(module, rows)  # first, in case the network fills a cache as it runs
    fewer, more = (Recording(module, _repeated(x, n_rows)) for n_rows in _RECORDED_ROWS)
    if not _agree(outputs_of(module, rows), expected):
        raise cannot_be_stored(USES_CHANCE)
    other_order = torch.arange(_COMPARED_ROWS - 1, 0, -2)
    if not _agree(outputs_of(module, rows[other_order]), expected[other_order]):
        raise cannot_be_stored(_MIXES_ROWS)

    # Few enough rows that the largest value stays near 1 MB, in the processor's cache.
    most_rows = min(_MOST_ROWS, max(16, 2**18 * more.n_rows // more.largest_value))
    graph = {
        "calls": _for_any_rows(fewer.calls, more.calls),
        "output": more.output,
        "most_rows": most_rows,
    }
    tensors = {name: tensor.detach().clone() for name, tensor in more.tensors.items()}
    if graph not in checked:  # a network that splits its rows shows that only when it has many
        rows = _repeated(rows, max(most_rows, _COMPARED_ROWS))
        expected = outputs_of(module, rows)
    try:
        agrees = _agree(GraphRunner(graph, tensors)(rows), expected)
    except RuntimeError, ValueError, IndexError:
        agrees = False
    if not agrees:
        raise cannot_be_stored(_DEPENDS_ON_ROW_COUNT)
    return graph, tensors


def _for_any_rows(fewer: Any, more: Any) -> Any:
    """Joins a part of two recordings. Only whole numbers may differ: those follow the rows."""
    if fewer == more:
        return more
    if type(fewer) is type(more) is int:
        slope = more - fewer
        return {"rows": [slope, fewer - slope * _RECORDED_ROWS[0]]}
    if type(fewer) is type(more) is list and len(fewer) == len(more):
        return [_for_any_rows(*pair) for pair in zip(fewer, more, strict=True)]
    is_dict = type(fewer) is type(more) is dict and fewer.keys() == more.keys()
    if is_dict and "value" not in more and fewer.get("results") == more.get("results"):
        return {key: _for_any_rows(fewer[key], more[key]) for key in more}
    raise cannot_be_stored(_DEPENDS_ON_ROW_COUNT)


def _agree(outputs: Tensor, expected: Tensor) -> bool:
    """All but one row in 16 must. Rounding may tip a row over a step, such as an `argmax`."""
    if outputs.shape != expected.shape:
        return False
    tolerance = _TOLERANCE * float(expected.nan_to_num(0, 0, 0).abs().max()) + 1e-6
    is_close = torch.isclose(outputs, expected, rtol=0, atol=tolerance, equal_nan=True).all(1)
    return int((~is_close).sum()) <= len(expected) // 16


def _repeated(x: Tensor, n_rows: int) -> Tensor:
    """The first rows of `x`, which start again if there are too few."""
    return x[torch.arange(n_rows) % len(x)]
