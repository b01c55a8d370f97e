"""Watches one call of a user's network, and writes down each tensor operator that it uses.

`torch.export` and `make_fx` would do this too, but each worker would wait over a second for their
imports, and then about 0.1 s for each network. Watching takes about a millisecond.
"""

import math
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch._ops import OpOverload
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from sweep.messages import InputError, printable
from sweep.model.graph import INPUT
from sweep.model.operators import CONSTANTS, allowed_operator

aten = torch.ops.aten
# A graph never reads memory that it has not written, so these give zeros.
_WITH_ZEROS = {
    aten.empty.memory_format: aten.zeros.default,
    aten.empty_like.default: aten.zeros_like.default,
    aten.new_empty.default: aten.new_zeros.default,
}
_ABOUT_SHAPES = (aten.is_same_size.default, aten.result_type.Tensor, aten.result_type.Scalar)
_EXITS = ("tolist", "numpy", "__array__", "__dlpack__")
_NOT_THE_USERS = (str(Path(torch.__file__).parent), str(Path(__file__).parent.parent) + "/")

BRANCHES_ON_DATA = (
    "it takes values of its input into Python, as `if`, `assert`, `.item()` and `.numpy()` do. "
    "Keep them in tensors, and choose with torch.where(condition, a, b)"
)
SHAPE_FROM_DATA = (
    "the shape of a tensor depends on the values of its input, as in x[mask]. Compute all rows, "
    "and choose with torch.where(mask, a, b)"
)
USES_CHANCE = (
    "it draws random numbers in eval mode. Draw them only `if self.training`, and give "
    "functional dropout `training=self.training`"
)
CHANGES_ITSELF = "it changes its own tensors in eval mode. Do that only `if self.training`"


def cannot_be_stored(reason: str, place: str = "") -> InputError:
    return InputError(f"Your network cannot be stored as a graph{place}: {reason}.")


class Recording(TorchDispatchMode):
    """The calls for one number of rows, in the form that `model/graph.py` describes."""

    def __init__(self, module: nn.Module, x: Tensor) -> None:
        """Raises an InputError if they would not hold for other inputs of that shape."""
        super().__init__()
        self.calls: list[dict[str, Any]] = []
        self.tensors: dict[str, Tensor] = {}  # that the calls read, by their stored names
        self.n_rows, self.largest_value = len(x), x.numel()
        self._names = {id(t): n for n, t in (*module.named_parameters(), *module.named_buffers())}
        self._problem: InputError | None = None
        # In inference mode an operator such as `linear` arrives whole, and not as its parts.
        with torch.inference_mode():
            x = x.clone()
            self._values = [x]  # all are kept, so that no id and no address is used twice
            self._arguments: dict[int, dict[str, Any]] = {id(x): {"value": INPUT}}  # by id
            self._memory_from_input, self._stored_memory = _memory_of([x]), set[int]()
            with _WatchForExits(self._note_exit), self:
                output = module(x)
            self.output = self._argument(output)
        if self._problem:
            raise self._problem

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # to skip it, torch would first import it, which takes over a second

    def __torch_dispatch__(
        self, operator: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if operator is aten.lift_fresh.default:  # torch.tensor(...), which is new at each call
            operator = aten.clone.default
        elif operator.overloadpacket is aten.squeeze:  # or ONNX would take away one row's axis too
            operator, args = aten.view.default, (args[0], operator(*args).shape)
        elif operator in _WITH_ZEROS:
            operator = _WITH_ZEROS[operator]
            kwargs.pop("memory_format", None)
        elif not _is_allowed(operator):
            with self:  # many rare operators are written in terms of common ones
                if (returned := operator.decompose(*args, **kwargs)) is not NotImplemented:
                    return returned
        call = {"operator": operator.__name__, "args": self._argument(args)}
        if kwargs:
            call["kwargs"] = {name: self._argument(each) for name, each in kwargs.items()}
        is_from_input = self._is_from_input([args, *kwargs.values()])
        returned = operator(*args, **kwargs)

        if not (results := _tensors_in(returned)):
            # A question about the weights alone has the same answer each time.
            if is_from_input and operator not in _ABOUT_SHAPES:
                self._refuse(BRANCHES_ON_DATA)
            return returned
        if reason := self._objection(operator, args, results):
            self._refuse(reason)
        if is_from_input:
            self._memory_from_input |= _memory_of(results) - self._stored_memory
        self.calls.append(call | {"results": [self._new_value(result) for result in results]})
        return returned

    def _objection(self, operator: OpOverload, args: Any, results: list[Tensor]) -> str | None:
        if self._has_shape_from_data(operator, args):
            return SHAPE_FROM_DATA
        if operator._schema.is_mutable and _memory_of(results) & self._stored_memory:
            return CHANGES_ITSELF
        if _is_allowed(operator):
            return None
        if torch.Tag.nondeterministic_seeded in operator.tags:
            return USES_CHANCE
        return (
            f"it calls {operator}, which a stored model may not. Write that step with common "
            "tensor operations"
        )

    def _has_shape_from_data(self, operator: OpOverload, args: Any) -> bool:
        """Python could read such a shape without calling any operator, and so unseen."""
        if operator is aten.index.Tensor:
            masks = [i for i in _tensors_in(args[1]) if i.dtype in (torch.bool, torch.uint8)]
            return self._is_from_input(masks)
        if operator is aten.one_hot.default:
            return len(args) == 1 and self._is_from_input(args)  # with no `num_classes`
        if operator is aten.repeat_interleave.self_Tensor:
            return self._is_from_input(args[1])
        is_dynamic = torch.Tag.dynamic_output_shape in operator.tags
        return (is_dynamic or operator is aten.where.default) and self._is_from_input(args)

    def _argument(self, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return [self._argument(each) for each in given]
        if isinstance(given, Tensor):
            return self._arguments.get(id(given)) or self._new_stored_tensor(given)
        if given is None or isinstance(given, int | str):
            return given
        if isinstance(given, float) and math.isfinite(given):
            return given
        if (name := str(given).removeprefix("torch.")) not in CONSTANTS:
            self._refuse(f"it gives {printable(given)} to an operator. Use real numbers in float32")
        return {"constant": name}

    def _new_value(self, tensor: Tensor) -> int:
        number = len(self._values)
        self._values.append(tensor)
        self._arguments[id(tensor)] = {"value": number}
        if self._is_from_input(tensor):
            self.largest_value = max(self.largest_value, tensor.numel())
        return number

    def _new_stored_tensor(self, tensor: Tensor) -> dict[str, str]:
        if self._is_from_input(tensor):  # made from the input in a way that was not seen
            self._refuse(BRANCHES_ON_DATA)
        if tensor.layout != torch.strided or tensor.dtype == torch.bfloat16 or tensor.is_complex():
            self._refuse("it holds a sparse, complex or bfloat16 tensor. Use a plain float32 one")
        name = self._names.get(id(tensor), f"constant {len(self.tensors)}")
        self.tensors[name] = tensor
        self._stored_memory |= _memory_of([tensor])
        self._arguments[id(tensor)] = {"tensor": name}
        return {"tensor": name}

    def _is_from_input(self, given: Any) -> bool:
        """Told by a tensor's memory, so that it holds for all views of what a call has changed."""
        return bool(_memory_of(_tensors_in(given)) & self._memory_from_input)

    def _note_exit(self, tensor: Tensor) -> None:
        if self._is_from_input(tensor):
            self._refuse(BRANCHES_ON_DATA)

    def _refuse(self, reason: str) -> None:
        """The error is raised after the call, where no `except` of the network's can hide it."""
        self._problem = self._problem or cannot_be_stored(reason, _users_line())


class _WatchForExits(TorchFunctionMode):
    """Tells of each tensor whose numbers leave for Python with no call to an operator."""

    def __init__(self, on_exit: Callable[[Tensor], None]) -> None:
        super().__init__()
        self.on_exit = on_exit

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        if name in _EXITS:
            self.on_exit(args[0])
        elif name in ("tensor", "as_tensor", "new_tensor") and isinstance(args[-1], list | tuple):
            for tensor in _tensors_in(args[-1]):  # their numbers are read one by one
                self.on_exit(tensor)
        return function(*args, **(kwargs or {}))


def _is_allowed(operator: OpOverload) -> bool:
    return allowed_operator(operator.__name__) is operator


def _tensors_in(given: Any) -> list[Tensor]:
    if isinstance(given, list | tuple):
        return [tensor for each in given for tensor in _tensors_in(each)]
    return [given] if isinstance(given, Tensor) else []


def _memory_of(tensors: Iterable[Tensor]) -> set[int]:
    dense = (tensor for tensor in tensors if tensor.layout == torch.strided and tensor.numel())
    return {tensor.untyped_storage().data_ptr() for tensor in dense}


def _users_line() -> str:
    """Where the network's own code stands now, if it has any."""
    for frame in reversed(traceback.extract_stack()):
        if frame.filename == __file__ and frame.name == "__init__":
            break
        if not frame.filename.startswith(_NOT_THE_USERS):
            return f" ({printable(Path(frame.filename).name)}, line {frame.lineno})"
    return ""
