"""The sweep's Optuna study. `ask` plans the next trial, and `tell` takes its result.

It is the study that `result.study` opens. Its params are those that were trained, after rounding
and after any shrinking to fit the time.

With no time limit a sweep must repeat, whichever worker is quicker. So Optuna and the pruner hear
of results in the order of their numbers, and only as `n_visible` allows.
"""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.storages.journal import JournalStorage
from optuna.trial import FrozenTrial, TrialState

from sweep.model.spec import Spec
from sweep.search.asking import CannotDraw, Draw, suggesting
from sweep.search.journal import Journal
from sweep.search.proposals import Proposals
from sweep.search.pruning import Pruner
from sweep.search.sampler import BoundedTPE
from sweep.search.user_files import blaming
from sweep.surroundings import quieten
from sweep.tracking.records import PlannedTrial, SweepRecord, TrialRecord
from sweep.train.dataset import Dataset
from sweep.train.user_code import UserCode

# A diverged trial counts as pruned, since samplers avoid those and ignore failed ones.
_STATES = {"complete": TrialState.COMPLETE, "failed": TrialState.FAIL}
_EXHAUSTIVE = optuna.samplers.GridSampler, optuna.samplers.BruteForceSampler
# How many trials each other worker may get through during one long trial, before it has to wait.
# It grows from the first to the second: early results are needed soon, and late trials are longest.
LEAST_DISTANCE, MOST_DISTANCE = 3, 12


def n_visible(number: int, jobs: int) -> int:
    """The trial of this number is planned from the results of this many trials, the first ones."""
    others = jobs - 1
    growing = number - number // min(jobs, 4)
    distance = min(max(LEAST_DISTANCE * others, growing), MOST_DISTANCE * others)
    return max(0, number - distance)


class Study:
    def __init__(
        self,
        sweep: SweepRecord,
        data: Dataset,
        journal: Path,
        finished: Sequence[TrialRecord] = (),
        planned: Sequence[PlannedTrial] = (),
        sampler: optuna.samplers.BaseSampler | None = None,
        build: UserCode | None = None,
    ) -> None:
        """`planned` has the trials of a grid or a replay. The last two are the user's own."""
        quieten("optuna")
        self.sweep, self.journal = sweep, journal
        self.proposals, self.pruner = Proposals(sweep, data, build), Pruner()
        is_random = sweep.sampler == "random"
        self.sampler = sampler or BoundedTPE(self.proposals.varied, sweep.seed, is_random)
        self.planned = {trial.number: trial for trial in planned}
        self.is_in_order = sweep.seconds is None and not planned
        self.sampler_is_done, self.n_begun = False, Counter[Spec]()
        self.running: dict[int, optuna.Trial] = {}  # as far as Optuna knows
        self.untold = {trial.number: trial for trial in finished}

        # What the first unfinished trial sees goes in at once. The rest is gone through again, as
        # is everything for a user's sampler, whose state comes only from what it has drawn.
        self.next_number = 0
        while self.next_number in self.untold and not sampler:
            self.next_number += 1
        self.n_told = self.next_number = self._n_visible(self.next_number)
        settled = [self.untold.pop(number) for number in range(self.n_told)]
        self.restore(settled)
        for trial in settled:
            self._learn_from(trial)

    def restore(self, finished: Sequence[TrialRecord]) -> None:
        """Writes the journal afresh from the trials' records, so a kill cannot leave it torn."""
        self.storage = JournalStorage(Journal(self.journal))
        self.optuna = optuna.create_study(
            storage=self.storage,
            sampler=self.sampler,
            study_name=self.sweep.name,
            direction="minimize" if self.sweep.objective.sign > 0 else "maximize",
        )
        # A sampler calls this when it has nothing left to try. Optuna's own raises under `ask`.
        self.optuna.stop = self._note_sampler_is_done  # type: ignore[method-assign]
        by_number = {trial.number: trial for trial in finished}
        for number in range(max(by_number, default=-1) + 1):
            waiting = optuna.trial.create_trial(state=TrialState.WAITING)
            self.optuna.add_trial(
                self._frozen(by_number[number]) if number in by_number else waiting
            )

    def _note_sampler_is_done(self) -> None:
        self.sampler_is_done = True

    @property
    def is_exhausted(self) -> bool:
        """Whether a grid, or a user's sampler, has no trial left."""
        return self.sampler_is_done or self.next_number >= (self.sweep.cells or math.inf)

    def can_ask(self) -> bool:
        """False while a result that the next trial must see is still to come."""
        while self._catch_up():
            number = self.next_number
            if number in self.untold:
                self._begin(math.inf, self.untold[number])
            elif number not in self.planned and number < max(self.planned, default=0):
                self.optuna.tell(self.optuna.ask(), state=TrialState.FAIL)  # a replay's gap
                self.next_number += 1
            else:
                return not self.is_exhausted
        return False

    def ask(self, seconds: float) -> PlannedTrial | None:
        """The next trial, sized to end within `seconds`. None if there is none now."""
        if not self.can_ask():
            return None
        planned = self._begin(seconds, self.planned.get(self.next_number))
        if isinstance(self.sampler, _EXHAUSTIVE) and self.n_begun[planned.spec] > 1:
            # It has nothing new left. It would say so only once the last results had come in.
            self.sampler_is_done = True
            return None
        return planned

    def tell(self, record: TrialRecord) -> None:
        self.untold[record.number] = record
        self._catch_up()

    def _n_visible(self, number: int) -> int:
        return n_visible(number, self.sweep.jobs or 1) if self.is_in_order else number

    def _catch_up(self) -> bool:
        """Passes on the results that the next trial sees. False if it has to wait for one."""
        if not self.is_in_order:
            for number in sorted(self.untold.keys() & self.running.keys()):
                self._pass_on(number)
            return True
        while self.n_told < self._n_visible(self.next_number):
            if self.n_told not in self.untold:
                return False
            self._pass_on(self.n_told)
            self.n_told += 1
        return True

    def _begin(self, seconds: float, decided: PlannedTrial | None) -> PlannedTrial:
        """Starts the next trial in Optuna. Its params are sampled, unless they are `decided`."""
        trial = self.optuna.ask()
        study_id = self.storage.get_study_id_from_name(self.sweep.name)
        trial_id = self.storage.get_trial_id_from_study_id_trial_number(study_id, trial.number)
        if decided is None or not isinstance(self.sampler, BoundedTPE):
            proposed = self.proposals.propose(trial.number, self._draw(trial, trial_id), seconds)
            if self.sweep.prune and trial.number >= len(self.proposals.first):
                proposed = proposed.but(thresholds=list(self.pruner.thresholds()))
        planned = decided or proposed
        for name, (value, distribution) in self.proposals.params(planned).items():
            self.storage.set_trial_param(
                trial_id, name, distribution.to_internal_repr(value), distribution
            )
        self.running[trial.number] = trial
        self.next_number += 1
        if isinstance(self.sampler, _EXHAUSTIVE):
            self.n_begun[planned.spec] += 1
        return planned

    def _draw(self, trial: optuna.Trial, trial_id: int) -> Draw:
        def by_our_sampler(name: str, distribution: Any) -> Any:
            """It notes nothing in the study, since the value may yet be rounded or drawn again."""
            if name in self.proposals.varied:
                return trial.relative_params[name]  # the keys that it proposes together
            if distribution.single() and not isinstance(distribution, CategoricalDistribution):
                return distribution.low  # TPE cannot sample from a range of one value
            frozen = self.storage.get_trial(trial_id)
            return self.sampler.sample_independent(self.optuna, frozen, name, distribution)

        def by_their_sampler(name: str, distribution: BaseDistribution) -> Any:
            with blaming(f'Sampling "{name}" with {self.sweep.sampler}', CannotDraw):
                return suggesting(trial)(name, distribution)

        return by_our_sampler if isinstance(self.sampler, BoundedTPE) else by_their_sampler

    def _pass_on(self, number: int) -> None:
        trial, record = self.running.pop(number), self.untold.pop(number)
        trial.set_user_attr("state", record.state)
        for rung, loss in enumerate(record.rung_loss):
            trial.report(loss, rung)
        self.optuna.tell(trial, self._value(record), _STATES.get(record.state, TrialState.PRUNED))
        self._learn_from(record)

    def _learn_from(self, trial: TrialRecord) -> None:
        self.pruner.add(trial)
        self.proposals.learn_from(trial)

    def _value(self, trial: TrialRecord) -> float | None:
        return trial.val[self.sweep.metric] if trial.state == "complete" else None

    def _frozen(self, trial: TrialRecord) -> FrozenTrial:
        params = self.proposals.params(trial)
        frozen = optuna.trial.create_trial(
            state=_STATES.get(trial.state, TrialState.PRUNED),
            value=self._value(trial),
            params={name: value for name, (value, _) in params.items()},
            distributions={name: distribution for name, (_, distribution) in params.items()},
            intermediate_values=dict(enumerate(trial.rung_loss)),
            user_attrs={"state": trial.state},
        )
        frozen.datetime_start = datetime.fromtimestamp(trial.started)
        frozen.datetime_complete = datetime.fromtimestamp(trial.started + trial.seconds)
        return frozen
