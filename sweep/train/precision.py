"""Whether a trial's matmuls run in bfloat16. Master weights and all scores stay in float32."""

from functools import cache

import torch

from sweep.train.cost import bfloat16_pays
from sweep.train.task import Task


@cache
def has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 in hardware; emulation is slower than float32."""
    found = torch.cpu.get_capabilities()
    return bool(found.get("avx512_bf16") or found.get("amx_bf16"))


def choose(task: Task, sizes: list[int], rows: int) -> torch.dtype:
    if task.spec.precision != "auto":
        return getattr(torch, task.spec.precision)
    usable = task.device == "cpu" and has_bfloat16()
    return torch.bfloat16 if usable and bfloat16_pays(sizes, rows) else torch.float32
