"""How far a training has come, and so its learning rate. It speeds up to end on time."""

import math
import time
from collections.abc import Callable, Iterator

from sweep.model.spec import Spec
from sweep.train.batches import Batch, Batches
from sweep.train.plan import Pace

WARMUP = 0.05  # the share of training over which a decaying schedule first rises
# It catches up with the clock only when this far behind, which keeps a trial's `Pace` short.
LEAST_CATCH_UP = 0.005


class Schedule:
    def __init__(
        self, spec: Spec, batches: Batches, seconds: float, earlier: Pace | None = None
    ) -> None:
        """With `earlier`, it keeps that pace, whatever the clock says."""
        self.spec, self.batches, self.earlier = spec, batches, earlier
        self.pace = Pace()
        self.started, self.seconds = time.monotonic(), max(seconds, 1e-3)
        self.progress = 0.0  # from 0 to 1
        self.n_steps = 0

    @property
    def is_over(self) -> bool:
        return self.progress >= 1 - 1e-9

    @property
    def was_stopped(self) -> bool:
        return self.pace.last_step is not None

    def epoch(self, stop: Callable[[], bool]) -> Iterator[tuple[Batch, float]]:
        """Shuffled batches, each with its learning rate. The clock or `stop` may cut it short."""
        self.batches.shuffle()
        for chunk in self.batches.chunks():
            stride = self._stride(len(chunk.batches))
            for batch in chunk.batches:
                lr = self.spec.lr * lr_factor(self.spec.schedule, self.progress + stride / 2)
                self.progress += stride
                self.n_steps += 1
                yield batch, lr
            if stop() or (self.earlier and self.n_steps == self.earlier.last_step):
                self.pace.last_step = self.n_steps
            if self.is_over or self.was_stopped:
                return

    def _stride(self, n_steps: int) -> float:
        """The progress of each of the next steps: the spec's, or more if the clock is ahead."""
        planned = 1 / (self.spec.epochs * self.batches.n_steps)
        if self.earlier:
            stride = self.earlier.catch_ups.get(self.n_steps, planned)
        else:
            left = 1 - self.progress
            behind = min((time.monotonic() - self.started) / self.seconds - self.progress, left)
            is_late = behind >= min(LEAST_CATCH_UP, left)
            stride = max(planned, behind / n_steps) if is_late else planned
        if stride != planned:
            self.pace.catch_ups[self.n_steps] = stride
        return stride


def lr_factor(schedule: str, progress: float) -> float:
    """The share of the learning rate to use, `progress` of the way through training."""
    if schedule == "constant":
        return 1.0
    if progress < WARMUP:
        return progress / WARMUP
    left = max(0.0, 1 - progress) / (1 - WARMUP)
    return left if schedule == "linear" else (1 - math.cos(math.pi * left)) / 2
