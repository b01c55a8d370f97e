"""How a new sweep picks its trials: by a sampler, from a grid, or as an earlier sweep did."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import optuna

from sweep.messages import InputError, did_you_mean, quoted
from sweep.search import grid, sizing, weight_limit
from sweep.search.domains import word
from sweep.search.space import Space
from sweep.search.space_file import Settings, SpaceSource, load_space
from sweep.search.user_files import take_code
from sweep.tracking.folder import SweepFolder
from sweep.tracking.records import PlannedTrial
from sweep.train.dataset import Dataset
from sweep.train.user_code import UserCode

if TYPE_CHECKING:
    from sweep.search.own_model import OwnModel

SAMPLERS = ("tpe", "random", "grid")


@dataclass(frozen=True)
class Strategy:
    space: Space
    space_name: str
    sampler: str
    prune: bool
    max_weights: int | None
    code: dict[str, UserCode]  # the user's own `model` and `sampler`
    planned: list[PlannedTrial] = field(default_factory=list)  # a grid's cells

    @classmethod
    def chosen(
        cls,
        space: SpaceSource,
        settings: Settings,
        model: Any,
        sampler: Any,
        *,
        prune: bool,
        ensemble: bool,
        max_weights: int | None,
    ) -> "Strategy":
        """From `run`'s options. This much needs no table, so that a slip is refused at once."""
        code = {}
        if isinstance(sampler, optuna.samplers.BaseSampler):
            code["sampler"] = take_code("sampler", sampler)
            name = code["sampler"].name
        elif (name := word(sampler)) not in SAMPLERS:
            hint = did_you_mean(name, SAMPLERS)
            raise InputError(f"There is no sampler {quoted(sampler)}. {hint}")
        searched = load_space(space, settings, model is not None)
        searched = searched.changed({} if ensemble else {"ensemble": False})
        if name == "grid":
            grid.check_lists(searched)
        elif name != "tpe" and "first" not in searched.named:
            searched = replace(searched, first=[])  # or a short sweep would never use the sampler
        if model is not None:
            code["model"] = take_code("--model", _checked_function(model))
        space_name = str(space) if isinstance(space, str | Path) else "custom"
        return cls(searched, space_name, name, prune, max_weights, code)

    @classmethod
    def of(cls, folder: SweepFolder) -> "Strategy":
        """For a replay. Should that be resumed for more trials, TPE picks them."""
        record, build = folder.record(), folder.user_code("model")
        code = {"model": build} if build else {}
        return cls(
            Space.of(record), record.space_name, "tpe", record.prune, record.max_weights, code
        )

    def record_fields(self) -> dict[str, Any]:
        return {
            "space": self.space.to_dict(),
            "space_name": self.space_name,
            "named_keys": list(self.space.named),
            "sampler": self.sampler,
            "cells": len(self.planned) or None,
            "prune": self.prune,
            "max_weights": self.max_weights,
        }

    def for_table(self, data: Dataset) -> "Strategy":
        """Refuses what cannot train on this table, and lays out a grid's cells."""
        space = grid.as_grid(self.space, data) if self.sampler == "grid" else self.space
        own: OwnModel | None = None
        if build := self.code.get("model"):
            from sweep.search.own_model import OwnModel

            own = OwnModel(build, space.asked, data)
            own.check(replace(sizing.usual_spec(space, data), model=build.name))
        else:
            sizing.check_limits(space, data)
            if self.max_weights:
                weight_limit.check_reachable(space, data, self.max_weights)
        if self.sampler != "grid":
            return self
        return replace(self, space=space, planned=grid.cells_of(space, data, own, self.prune))


def _checked_function(model: Any) -> Any:
    is_a_network = hasattr(model, "parameters") and not isinstance(model, type)
    if is_a_network or not (callable(model) or isinstance(model, str | Path)):
        raise InputError(
            "model must be a function that makes a new network for each trial: "
            "def build(trial, n_inputs, n_outputs)."
        )
    return model
