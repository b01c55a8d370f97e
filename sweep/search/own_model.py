"""Runs a user's `build` in the coordinator, to learn what it asks for and whether it works.

This is the one reason for the coordinator to load torch.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import optuna
import torch
from optuna.distributions import distribution_to_json

from sweep.messages import InputError, did_you_mean
from sweep.model.spec import OF_ANY_NETWORK, Spec
from sweep.search.asking import Asking, CannotDraw, Draw, suggesting
from sweep.search.domains import Domain, word
from sweep.search.user_files import blaming
from sweep.surroundings import quieten, single_threaded
from sweep.train.dataset import Dataset
from sweep.train.own_network import check_network, count_weights
from sweep.train.trial import count_inputs
from sweep.train.user_code import UserCode

MOST_FAILED_PROBES = 5  # where only some values fail, their trials do, and the sweep goes on
MOST_PROBES = 100  # in search of a parameter that the space names, which may be conditional


class Built(NamedTuple):
    spec: Spec  # with what was asked
    distributions: dict[str, str]  # as a trial's record has them
    n_weights: int | None  # None if `build` raised. It does so again in the worker, which notes it


class OwnModel:
    def __init__(self, code: UserCode, overruled: Mapping[str, Domain], data: Dataset) -> None:
        self.code, self.overruled, self.data = code, overruled, data

    def ask(self, spec: Spec, number: int, draw: Draw) -> Built:
        trial, n_weights = Asking(number, draw, self.overruled), None
        try:
            with _undisturbed():
                n_weights = count_weights(self.data, spec, self._module(trial, spec))
        except CannotDraw:
            raise
        except Exception, SystemExit:
            pass
        distributions = {name: distribution_to_json(d) for name, d in trial.drawn_from.items()}
        return Built(replace(spec, asked=trial.values), distributions, n_weights)

    def check(self, spec: Spec) -> None:
        """Refuses code that makes no network that trains, and keys that it never asks for."""
        quieten("optuna")
        errors, names, works = list[InputError](), set[str](), False
        for number in range(MOST_PROBES):
            # A study each, since one would refuse a list of choices that differs between trials.
            study = optuna.create_study(sampler=optuna.samplers.RandomSampler(number))
            trial = Asking(number, suggesting(study.ask()), self.overruled)
            try:
                works = self._probe(trial, spec, is_thorough=not works) or works
            except InputError as error:
                errors.append(error)
            names |= set(map(word, trial.values))
            if not works and len(errors) >= MOST_FAILED_PROBES:
                break
            if works and names >= self.overruled.keys():
                return
        if errors and not works:
            raise errors[0]
        if not works:
            raise InputError(f"--model: {self.code.name} prunes every trial. Let some through.")
        for name in self.overruled.keys() - names:
            hint = did_you_mean(name, [*sorted(names), *OF_ANY_NETWORK])
            raise InputError(
                f'The space has "{name}", which {self.code.name} never asks for. {hint}'
            )

    def _probe(self, trial: Asking, spec: Spec, is_thorough: bool) -> bool:
        """False if `build` pruned the trial."""
        with blaming(f"--model: {self.code.name}"), _undisturbed(), suppress(optuna.TrialPruned):
            module = self._module(trial, spec)
            if is_thorough:
                check_network(module, count_inputs(self.data, spec), self.data.task.n_outputs)
            return True
        return False

    def _module(self, trial: Asking, spec: Spec) -> Any:
        return self.code(trial, count_inputs(self.data, spec), self.data.task.n_outputs)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Keeps the caller's random numbers, and the output of --json, as they would have been."""
    with single_threaded(), torch.random.fork_rng([]), redirect_stdout(sys.stderr):
        yield
