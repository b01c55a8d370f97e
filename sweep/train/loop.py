"""Trains one trial's networks, all folds at once."""

import math
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sweep.model.network import Network, unlog
from sweep.train import precision
from sweep.train.batches import Batches
from sweep.train.dataset import Dataset
from sweep.train.inputs import Inputs, fit_features, fit_target
from sweep.train.losses import GRADIENTS
from sweep.train.optimizers import lr_factor, optimizer_for
from sweep.train.stack import Stack
from sweep.train.task import RUNGS, History, Task
from sweep.train.weights import Weights

DIVERGED = 1e6  # a training loss past this will not come back; a constant's is about 1
# Log loss turns up from overconfidence while a classifier is still learning to rank. So an epoch is
# judged with its logits multiplied by the best of these.
SHARPNESSES = (0.35, 0.5, 0.62, 0.75, 0.87, 1.0, 1.2)
AVERAGE_EVERY = 4  # steps; not every one, since each update is a pass over all the weights
softshrink = torch.ops.aten.softshrink.out


class Training:
    """The buffers of one trial, and the loop over them."""

    def __init__(self, data: Dataset, task: Task) -> None:
        self.started, self.task, spec = time.monotonic(), task, task.spec
        self.rng = np.random.default_rng(task.seed)
        self.features = fit_features(data, spec, self.rng)
        y, self.link = fit_target(data, spec)
        rows = spec.batch_rows(max(map(len, data.train_rows)))
        sizes = [self.features.width, *spec.widths, data.n_outputs]
        like = torch.empty(
            0, dtype=precision.choose(task, sizes, rows * data.n_folds), device=task.device
        )
        levels = data.cardinalities[self.features.embedded.numpy()].tolist()
        self.weights = Weights(spec, data.n_folds, sizes[0], sizes[-1], levels, like)
        self.weights.initialise(task.seed)
        # What is validated and kept: a running average of the weights, or the weights themselves.
        self.judged = self.weights.flat.clone() if spec.averaging else self.weights.flat
        self.judged_live = self.judged.to(like.dtype) if spec.averaging else self.weights.live
        self.best = self.judged.clone()
        inputs = Inputs(data, self.features, y, like)
        judged_rows = max(rows, 2**17 // (data.n_folds * max(sizes)))
        self.train = Batches(inputs, data.train_rows, rows, data.n_outputs, like)
        self.val = Batches(inputs, data.val_rows, judged_rows, data.n_outputs, like)
        self.probe = Batches(inputs, data.probe_rows, judged_rows, data.n_outputs, like)
        named, grads = self.weights.named, self.weights.named(self.weights.live_grad)
        self.stack = Stack(
            spec, named(self.weights.live), grads, self.train.x[0], len(levels), self.rng
        )
        self.val_stack = Stack(spec, named(self.judged_live), grads, self.val.x[0], len(levels))
        self.probe_stack = Stack(spec, named(self.judged_live), grads, self.probe.x[0], len(levels))
        self.optimizer = optimizer_for(spec, self.weights)
        self.gradient = GRADIENTS["cross_entropy" if data.n_outputs > 1 else spec.loss]
        self.grad = torch.empty_like(self.train.out[0])
        calibrated = spec.calibration == "temperature" and data.n_outputs > 1
        self.sharpnesses = self.grad.new_tensor(SHARPNESSES if calibrated else [1.0])
        self.sharpness = 1.0  # the best epoch's
        self.progress = 0.0  # from 0 to 1, through the schedule
        self.averaged_until = 0.0  # the progress that the running average has taken in
        self.n_steps, self.seconds = 0, math.inf
        self.first = named(self.weights.flat)["weight_0"]

    def run(self, seconds: float = math.inf, stop: Callable[[], bool] = bool) -> History:
        """Train for the spec's epochs, or for as many as fit in `seconds`."""
        spec, history = self.task.spec, History()
        self.started, self.seconds = time.monotonic(), max(seconds, 1e-3)
        while self.progress < 1 - 1e-9:
            self.epoch(stop)
            train_loss, val_loss, sharpness = self.judge()
            history.epochs_done = self.n_steps / self.train.n_steps
            if not (train_loss < DIVERGED and math.isfinite(val_loss)):
                history.state, history.note = "diverged", "the loss blew up; a lower lr may cure it"
                return history
            history.train_loss.append(train_loss)
            history.val_loss.append(val_loss)
            epoch = len(history.val_loss)
            if val_loss < history.best_loss:
                history.best_loss, history.best_epoch = val_loss, epoch
                self.best.copy_(self.judged)
                self.sharpness = sharpness
            if stop():
                history.note = "the sweep was stopped"
                return history
            if self.hopeless(history):
                history.state, history.note = "pruned", "it was too far behind the finished trials"
                return history
            overfits = val_loss > history.best_loss * 1.02
            if overfits and epoch - history.best_epoch > max(3, spec.patience * spec.epochs):
                history.note = "its validation loss had turned upwards"
                return history
        if history.epochs_done < spec.epochs:
            history.note = "the time budget shortened it"
        return history

    def epoch(self, stop: Callable[[], bool]) -> None:
        spec, stack, weights = self.task.spec, self.stack, self.weights
        self.train.shuffle(self.rng)
        for batches, _ in self.train.chunks():
            pace = self.pace(len(batches))
            for x, x_t, table_rows, y, share, out in batches:
                stack.forward(x, x_t, table_rows, out)
                stack.backward(self.gradient(out, y, self.grad).mul_(share))
                weights.collect()
                lr = spec.lr * lr_factor(spec.schedule, self.progress + pace / 2)
                self.optimizer.step(lr)
                if spec.sparsity:  # an L1 penalty on the first layer, as a proximal step
                    softshrink(self.first, lr * spec.sparsity, out=self.first)
                weights.publish()
                self.progress += pace
                self.n_steps += 1
                if spec.averaging and self.n_steps % AVERAGE_EVERY == 0:
                    self.update_average()
            if self.progress >= 1 - 1e-9 or stop():
                break
        if spec.averaging:
            self.update_average()  # or the epoch's last steps would be missing from what is judged
            self.judged_live.copy_(self.judged)

    def update_average(self) -> None:
        window = self.task.spec.averaging * self.progress
        share = min(1.0, (self.progress - self.averaged_until) / window)
        self.judged.lerp_(self.weights.flat, share)
        self.averaged_until = self.progress

    def pace(self, n_steps: int) -> float:
        """The progress of each of the next steps: the spec's, or more if the clock is ahead."""
        planned = 1 / (self.task.spec.epochs * self.train.n_steps)
        behind = (time.monotonic() - self.started) / self.seconds - self.progress
        return max(planned, min(behind, 1 - self.progress) / n_steps)

    def judge(self) -> tuple[float, float, float]:
        """The training loss, the validation loss, and the sharpness that is best on validation.

        Both losses are of the same weights at that sharpness, with no dropout, so the gap between
        them is overfitting and nothing else.
        """
        val_losses = self.mean_losses(self.val, self.val_stack, self.sharpnesses)
        best = val_losses.index(min(val_losses))
        sharpness = self.sharpnesses[best : best + 1]
        [train_loss] = self.mean_losses(self.probe, self.probe_stack, sharpness)
        return train_loss, val_losses[best], float(sharpness)

    def mean_losses(self, rows: Batches, stack: Stack, sharpnesses: Tensor) -> list[float]:
        """The loss at each sharpness."""
        totals = torch.zeros_like(sharpnesses)
        for batches, steps in rows.chunks():
            for batch in batches:
                stack.forward(batch.x, batch.x_t, batch.table_rows, batch.out)
            totals += self.measure(rows, steps, sharpnesses)
        return totals.tolist()

    def measure(self, batches: Batches, steps: slice, sharpnesses: Tensor) -> Tensor:
        """A chunk's part of the mean loss, in a measure that all trials of the sweep share."""
        n, weight = steps.stop - steps.start, batches.mean_weight[steps].view(-1)
        out, y = batches.out[None, :n], batches.y[None, :n]  # (1, steps, folds, outputs, batch)
        if out.shape[3] > 1:
            out = out * sharpnesses.view(-1, 1, 1, 1, 1)
            each = -out.log_softmax(3).gather(3, y.expand(len(out), -1, -1, -1, -1))
        else:
            error = unlog(out, self.link) - unlog(y, self.link) if len(self.link) else out - y
            each = error.abs_() if self.task.metric == "mae" else error.square_()
        return each.flatten(1) @ weight

    def hopeless(self, history: History) -> bool:
        """Note the best loss at each rung just passed, and compare it with the threshold."""
        for rung in range(len(history.rung_loss), sum(self.progress >= r for r in RUNGS)):
            history.rung_loss.append(history.best_loss)
            thresholds = self.task.thresholds
            if thresholds and self.progress < 0.9 and history.best_loss > thresholds[rung]:
                return True
        return False

    def network(self) -> Network:
        """The best epoch's networks."""
        fixed = {f"features.{name}": t for name, t in self.features.state_dict().items()}
        learnt = {name: t.contiguous() for name, t in self.weights.own(self.best).items()}
        # Averaging the folds softens their answer too, so there half the correction is best.
        factor = self.sharpness ** (1 if len(learnt["table"]) == 1 else 0.5)
        for name in (self.weights.head, self.weights.head.replace("weight", "bias")):
            learnt[name] = learnt[name] * factor
        return Network(self.task.spec, fixed | learnt | {"link": self.link})
