"""Whether a trial's matmuls run in bfloat16. Master weights and all scores stay in float32."""

import torch

from sweep.train.cost import bfloat16_pays
from sweep.train.task import Task


def choose(task: Task, sizes: list[int], rows: int) -> torch.dtype:
    if task.spec.precision != "auto":
        return getattr(torch, task.spec.precision)
    # Every processor with AMX has this too. Without it, bfloat16 is slower than float32.
    usable = task.device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if usable and bfloat16_pays(sizes, rows) else torch.float32
