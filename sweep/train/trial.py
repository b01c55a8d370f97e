"""One trial, from its plan to its result: build, train, then score the module that will serve."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import nn

from sweep.model.graph import Graph
from sweep.model.layers import EMBEDDINGS, FIRST_SERVED, TEMPERATURE, layers_of, linears
from sweep.model.network import Layers, Network, as_tensors
from sweep.model.task import above, factor_for_mape
from sweep.train import explicit
from sweep.train.batches import Batches
from sweep.train.dataset import Dataset
from sweep.train.inputs import Inputs, count_inputs, embedded_levels, fit_features, fit_target
from sweep.train.loop import train
from sweep.train.losses import batch_loss
from sweep.train.own_network import checked_graph, count_weights, seeded
from sweep.train.own_step import OwnStep, new_modules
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
    is_explicit = explicit.can_train(plan.spec)
    with torch.inference_mode(is_explicit), nullcontext() if is_explicit else seeded(plan.seed):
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
            graphs = trial.step.graphs if isinstance(trial.step, OwnStep) else []
            del trial  # its buffers would add to the memory that scoring takes
            result = _scored(result, plan, tensors, graphs, data)
    return replace(result, seconds=time.monotonic() - started)


class Trial:
    """What the loop needs: a step, the batches that it trains on, and the validation."""

    step: Step

    def __init__(self, data: Dataset, plan: TrialPlan) -> None:
        spec, self.rng = plan.spec, np.random.default_rng(plan.seed)
        self.data, self.plan, self.trend = data, plan, fit_trend(data, spec)
        self.features = fit_features(data, spec, self.trend, self.rng)
        self.y, self.rescaling = fit_target(data, spec, self.trend, plan.metric)
        self.n_inputs = count_inputs(data, spec, self.features)
        self.n_levels = int(embedded_levels(data, spec).sum())
        self.batch_rows = spec.batch_rows(data.n_train_rows)
        if spec.model:
            assert plan.build
            self._prepare_own_network(partial(plan.build, self.n_inputs, data.task.n_outputs))
        else:
            self._prepare_our_layers()

    def _prepare_our_layers(self) -> None:
        data, plan, spec = self.data, self.plan, self.plan.spec
        self.layers = layers_of(spec, self.n_inputs, data.task.n_outputs)
        tensors = initial_tensors(self.layers, data.n_folds, self.n_levels, plan.seed)
        self.n_weights = sum(tensor.numel() for tensor in tensors.values())
        widest = max(self.features.width, *spec.widths, data.task.n_outputs)
        rows_in_cache = 2**17 // (data.n_folds * widest)
        if explicit.can_train(spec):
            dtype = explicit.precision(plan, self.layers, self.batch_rows * data.n_folds)
            self._prepare_batches(dtype, rows_in_cache)
            self.step = explicit.ExplicitStep(spec, self.layers, tensors, self.batches, self.rng)
        else:
            self._prepare_batches(torch.float32, rows_in_cache)
            matrices = [layer.weight for layer in linears(self.layers)]
            loss = batch_loss(data.task, spec, self.rescaling)
            self.step = AutogradStep(Layers(spec, tensors).to(plan.device), loss, matrices)

    def _prepare_own_network(self, build: Callable[[], nn.Module]) -> None:
        data, spec, checked = self.data, self.plan.spec, build()
        graph = checked_graph(checked, self.n_inputs, data.task.n_outputs)
        self.n_weights = count_weights(data, spec, checked)
        self._prepare_batches(torch.float32, graph["most_rows"])
        modules = new_modules(build, data.n_folds, checked)
        embeddings = initial_tensors([], data.n_folds, self.n_levels, self.plan.seed)[EMBEDDINGS]
        sample = next(self.validation.train_sample.chunks()).batches[0]
        loss = batch_loss(data.task, spec, self.rescaling)
        self.step = OwnStep(modules, embeddings, loss, sample, graph)

    def _prepare_batches(self, dtype: torch.dtype, rows_in_cache: int) -> None:
        inputs = Inputs(self.data, self.features, self.trend, self.y, dtype, self.plan.device)
        self.batches = Batches(inputs, self.data.train_rows, self.batch_rows, self.rng)
        # With no backward to do, larger batches are quicker, for as long as they fit in the cache.
        large_batch_rows = max(self.batch_rows, rows_in_cache)
        self.validation = Validation(self.data, inputs, large_batch_rows, self.rescaling, self.plan)

    def kept_tensors(self) -> dict[str, np.ndarray]:
        """The best epoch's networks, as a model stores them."""
        learnt = self.step.kept_tensors()
        # Averaging the folds softens their answer too, so there half the correction is best.
        temperature = self.validation.kept_temperature ** (1 if self.data.n_served == 1 else 0.5)
        if isinstance(self.step, OwnStep):  # it has no known last layer to divide
            calibrated = {TEMPERATURE: torch.tensor(temperature)}
        else:
            last = linears(self.layers)[-1]
            calibrated = {name: learnt[name] / temperature for name in (last.weight, last.bias)}
        fixed = {f"features.{name}": tensor for name, tensor in self.features.state_dict().items()}
        if self.trend:
            fixed |= {f"trend.{name}": tensor for name, tensor in self.trend.state_dict().items()}
        fixed[FIRST_SERVED] = torch.tensor(self.data.first_served)
        tensors = fixed | learnt | calibrated | {"link": self.rescaling}
        return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}


def _scored(
    result: TrialResult,
    plan: TrialPlan,
    tensors: dict[str, np.ndarray],
    graphs: list[Graph],
    data: Dataset,
) -> TrialResult:
    """On the CPU, where it will be served: a GPU may round to TF32, and `promote` checks scores."""
    network = Network(plan.spec, data.task, as_tensors(tensors), graphs)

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

    if plan.metric == "mape" and plan.spec.target_scaling == "log" and not data.task.own_loss_name:
        link = _lowered_for_mape(tensors["link"], data, each_by_its_fold(data.val_rows))
        tensors = tensors | {"link": link}
        network = Network(plan.spec, data.task, as_tensors(tensors), graphs)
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
    return replace(result, predictions=predictions, tensors=tensors, graphs=graphs)


def _lowered_for_mape(link: np.ndarray, data: Dataset, out_of_fold: np.ndarray) -> np.ndarray:
    """A network learns the middle of the logarithms, and MAPE is least somewhat below that."""
    deviation, mean, origin, ceiling = link
    truth = data.truth_of["val"]
    ratios = above(truth.y, origin) / above(np.nan_to_num(out_of_fold[:, 0]), origin)
    shift = np.log(factor_for_mape(truth, ratios))
    return np.array([deviation, mean + shift, origin, ceiling], np.float32)
