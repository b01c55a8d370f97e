"""One trial, from its plan to its result: build, train, then score the module that will serve."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from sweep.model.layers import EMBEDDING_SIZE, FIRST_SERVED, layers_of, linears
from sweep.model.network import Layers, Network, as_tensors
from sweep.model.task import above, factor_for_mape
from sweep.train import explicit
from sweep.train.batches import Batches
from sweep.train.dataset import Dataset
from sweep.train.inputs import Inputs, fit_features, fit_target
from sweep.train.loop import train
from sweep.train.losses import batch_loss
from sweep.train.plan import History, TrialPlan, TrialResult
from sweep.train.scoring import score
from sweep.train.step import AutogradStep, Step, initial_tensors
from sweep.train.trends import fit_trend
from sweep.train.validation import Validation

_SHARE_FOR_TRAINING = 0.95  # of a trial's seconds; the rest is for scoring it


def run_trial(
    data: Dataset, plan: TrialPlan, stop: Callable[[], bool] = lambda: False
) -> TrialResult:
    """Once `stop` says so, training ends and the best epoch so far is the result."""
    started = time.monotonic()
    # The study applies these too. Here they hold for a plan that comes from anywhere else.
    plan = replace(plan, spec=replace(plan.spec, **data.task.fixed_keys))
    # Inference mode turns off autograd's bookkeeping, of which the explicit backward needs none.
    with torch.inference_mode(explicit.can_train(plan.spec)):
        trial = Trial(data, plan)
        if plan.max_weights and trial.n_weights > plan.max_weights:
            note = f"its {trial.n_weights:,} weights are more than --max-weights"
            history = History("pruned", note=note)
            return TrialResult(history, n_inputs=trial.n_inputs, n_weights=trial.n_weights)
        seconds = _SHARE_FOR_TRAINING * plan.seconds - (time.monotonic() - started)
        history = train(trial.step, trial.batches, trial.validation, plan, seconds, stop)
        result = TrialResult(history, n_inputs=trial.n_inputs, n_weights=trial.n_weights)
        if history.state != "diverged":
            tensors = trial.kept_tensors()
            del trial  # its buffers would add to the memory that scoring takes
            result = _scored(result, plan, tensors, data)
    return replace(result, seconds=time.monotonic() - started)


class Trial:
    """What the loop needs: a step, the batches that it trains on, and the validation."""

    def __init__(self, data: Dataset, plan: TrialPlan) -> None:
        spec, rng, n_outputs = plan.spec, np.random.default_rng(plan.seed), data.task.n_outputs
        self.data, self.trend = data, fit_trend(data, spec)
        self.features = fit_features(data, spec, self.trend, rng)
        y, self.rescaling = fit_target(data, spec, self.trend, plan.metric)
        embedded_levels = data.cardinalities[self.features.embedded.numpy()]
        self.n_inputs = self.features.width + EMBEDDING_SIZE * len(embedded_levels)
        self.layers = layers_of(spec, self.n_inputs, n_outputs)
        tensors = initial_tensors(self.layers, data.n_folds, int(embedded_levels.sum()), plan.seed)
        self.n_weights = sum(tensor.numel() for tensor in tensors.values())

        batch_rows = spec.batch_rows(data.n_train_rows)
        is_explicit = explicit.can_train(spec)
        dtype = explicit.precision(plan, self.layers, batch_rows * data.n_folds)
        inputs = Inputs(
            data, self.features, self.trend, y, dtype if is_explicit else torch.float32, plan.device
        )
        self.batches = Batches(inputs, data.train_rows, batch_rows, rng)
        # With no backward to do, larger batches are quicker, for as long as they fit in the cache.
        widest = max(self.features.width, *spec.widths, n_outputs)
        large_batch_rows = max(batch_rows, 2**17 // (data.n_folds * widest))
        self.validation = Validation(data, inputs, large_batch_rows, self.rescaling, plan)

        self.step: Step
        if is_explicit:
            self.step = explicit.ExplicitStep(spec, self.layers, tensors, self.batches, rng)
        else:
            torch.manual_seed(plan.seed)  # for its dropout
            matrices = [layer.weight for layer in linears(self.layers)]
            loss = batch_loss(data.task, spec, self.rescaling)
            self.step = AutogradStep(Layers(spec, tensors).to(plan.device), loss, matrices)

    def kept_tensors(self) -> dict[str, np.ndarray]:
        """The best epoch's networks, as a model stores them."""
        learnt, last = self.step.kept_tensors(), linears(self.layers)[-1]
        # Averaging the folds softens their answer too, so there half the correction is best.
        temperature = self.validation.kept_temperature ** (1 if self.data.n_served == 1 else 0.5)
        calibrated = {name: learnt[name] / temperature for name in (last.weight, last.bias)}
        fixed = {f"features.{name}": tensor for name, tensor in self.features.state_dict().items()}
        if self.trend:
            fixed |= {f"trend.{name}": tensor for name, tensor in self.trend.state_dict().items()}
        fixed[FIRST_SERVED] = torch.tensor(self.data.first_served)
        tensors = fixed | learnt | calibrated | {"link": self.rescaling}
        return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}


def _scored(
    result: TrialResult, plan: TrialPlan, tensors: dict[str, np.ndarray], data: Dataset
) -> TrialResult:
    """On the CPU, where it will be served: a GPU may round to TF32, and `promote` checks scores."""
    network = Network(plan.spec, data.task, as_tensors(tensors))

    @torch.inference_mode()
    def predict(rows: np.ndarray, fold: int | None) -> np.ndarray:
        """With the hints that the sweep has worked out already."""
        folds, parts = network.folds(fold), []
        for some in np.array_split(rows, 1 + len(rows) // network.rows_per_pass):
            hints = torch.from_numpy(data.hints[folds, some]) if data.hints.size else None
            numbers, codes = (
                torch.from_numpy(data.numbers[some]),
                torch.from_numpy(data.codes[some]),
            )
            parts.append(network(numbers, codes, hints, folds).numpy())
        return np.concatenate(parts)

    def each_by_its_fold(rows_by_fold: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([predict(rows, fold) for fold, rows in enumerate(rows_by_fold)])

    if plan.metric == "mape" and plan.spec.target_scaling == "log":
        link = _lowered_for_mape(tensors["link"], data, each_by_its_fold(data.val_rows))
        tensors = tensors | {"link": link}
        network = Network(plan.spec, data.task, as_tensors(tensors))
    predictions = {
        "train": each_by_its_fold(data.train_sample_rows),
        "val": each_by_its_fold(data.val_rows),
    }
    if not all(np.isfinite(predicted).all() for predicted in predictions.values()):
        history = replace(result.history, state="diverged", note="its predictions overflow")
        return replace(result, history=history)
    decision, scores = score(data, plan.cut, predictions)
    result = replace(result, train=scores["train"], val=scores["val"], decision=decision)
    if result.history.state == "pruned":
        return result
    predictions["test"] = predict(data.test_rows, None)  # not scored until there is a winner
    return replace(result, predictions=predictions, tensors=tensors)


def _lowered_for_mape(link: np.ndarray, data: Dataset, out_of_fold: np.ndarray) -> np.ndarray:
    """A network learns the middle of the logarithms, and MAPE is least somewhat below that."""
    deviation, mean, origin, ceiling = link
    truth = data.truth_of["val"]
    ratios = above(truth.y, origin) / above(np.nan_to_num(out_of_fold[:, 0]), origin)
    shift = np.log(factor_for_mape(truth, ratios))
    return np.array([deviation, mean + shift, origin, ceiling], np.float32)
