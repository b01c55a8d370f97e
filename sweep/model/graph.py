"""A user's own network as data: a list of calls to tensor operators, and the module that runs it.

`train/recording.py` makes the list. In JSON, a graph has `calls`, its `output`, and `most_rows`,
which is how many rows to give it at once. A call is

    {"operator": "view.default", "args": [{"value": 0}, [{"rows": [1, 0]}, 4, 8]], "results": [1]}

and may have `kwargs`. An argument is plain JSON, a list of arguments, or one of these:

    {"value": 3}             a result of an earlier call; value 0 is the input
    {"tensor": "0.weight"}   a stored tensor
    {"rows": [4, 1]}         4 times the number of rows, plus 1
    {"constant": "float32"}  one of `operators.CONSTANTS`
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ..messages import SweepError, quoted
from .operators import CONSTANTS, allowed_operator

Graph = dict[str, Any]
INPUT = 0


class GraphRunner(nn.Module):
    """From (rows, inputs) to (rows, outputs)."""

    def __init__(self, graph: Graph, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.calls, self.output = graph["calls"], graph["output"]
        for call in self.calls:
            if allowed_operator(call["operator"]) is None:
                raise SweepError(
                    f"The model calls the operator {quoted(call['operator'])}, which this version "
                    "of sweep does not allow, so it was not run. If a newer sweep made it, upgrade."
                )
        # A buffer's name may have no dots, so they are numbered.
        self.buffer_names = {name: f"tensor_{i}" for i, name in enumerate(tensors)}
        for name, tensor in tensors.items():
            self.register_buffer(self.buffer_names[name], tensor)
        self.last_uses = _last_uses(graph)

    def forward(self, x: Tensor) -> Tensor:
        return outputs_of(self._run, x)

    def _run(self, x: Tensor) -> Tensor:
        values, n_rows = {INPUT: x}, x.shape[0]

        def resolved(argument: Any) -> Any:
            if isinstance(argument, list):
                return [resolved(each) for each in argument]
            if not isinstance(argument, dict):
                return argument
            if "value" in argument:
                return values[argument["value"]]
            if "tensor" in argument:
                return self._buffers[self.buffer_names[argument["tensor"]]]
            if "rows" in argument:
                slope, offset = argument["rows"]
                return slope * n_rows + offset
            return CONSTANTS[argument["constant"]]

        for call, finished_values in zip(self.calls, self.last_uses, strict=True):
            operator = allowed_operator(call["operator"])
            assert operator
            keywords = {name: resolved(each) for name, each in call.get("kwargs", {}).items()}
            results = operator(*resolved(call["args"]), **keywords)
            results = [results] if isinstance(results, Tensor) else results
            values.update(zip(call["results"], results, strict=True))
            for value in finished_values:
                del values[value]
        return resolved(self.output)


def outputs_of(network: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Calls a user's network, or its graph. Gives (rows, outputs), even where that gives (rows,).

    The network gets a copy of `x`, which it may change. A lone row is given twice, since a
    `squeeze()` in the network would take away the axis of the rows.
    """
    if not torch.compiler.is_exporting() and len(x) == 0:  # which `view(n_rows, -1)` refuses
        return outputs_of(network, x.new_zeros(2, x.shape[1]))[:0]
    if not torch.compiler.is_exporting() and len(x) == 1:
        return outputs_of(network, x.expand(2, -1))[:1]
    outputs = network(x.clone(memory_format=torch.contiguous_format))
    return outputs if outputs.dim() == 2 else outputs.unsqueeze(1)


def _last_uses(graph: Graph) -> list[list[int]]:
    """For each call, the values that no later call needs, so that their memory can be freed."""
    needed, last_uses = _values_in(graph["output"]), []
    for call in reversed(graph["calls"]):
        used = _values_in([call["args"], *call.get("kwargs", {}).values()]) | {*call["results"]}
        last_uses.append(sorted(used - needed))
        needed |= used
    return last_uses[::-1]


def _values_in(argument: Any) -> set[int]:
    if isinstance(argument, list):
        return set().union(*map(_values_in, argument))
    return {argument["value"]} if isinstance(argument, dict) and "value" in argument else set()
