"""The sweep's Optuna study, in journal storage, for Optuna's own plots and tools."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from sweep.model.spec import Spec
from sweep.search.keys import KEYS, Domain, Range
from sweep.tracking.records import SweepRecord, TrialRecord
from sweep.train.metrics import sign

STATES = {"complete": TrialState.COMPLETE, "failed": TrialState.FAIL}


def load_study(path: Path) -> optuna.Study:
    storage = JournalStorage(JournalFileBackend(str(path)))
    return optuna.load_study(study_name=optuna.get_all_study_names(storage)[0], storage=storage)


class _Appending(JournalFileBackend):
    """With no lock and no fsync: it has one writer, and can be made again from the records."""

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        with Path(self._file_path).open("a") as file:
            file.writelines(f"{json.dumps(log)}\n" for log in logs)


class Journal:
    """Written afresh from the trials' records at each start, so a kill cannot leave it torn.

    Optuna numbers trials as they are added, so one waits here for those before it.
    """

    def __init__(
        self,
        path: Path,
        sweep: SweepRecord,
        domains: dict[str, Domain],
        first: list[dict[str, Any]],
    ):
        for leftover in path.parent.glob(f"{path.name}*"):
            leftover.unlink()
        self.metric, self.waiting, self.n_written = sweep.metric, dict[int, TrialRecord](), 0
        self.study = optuna.create_study(
            storage=JournalStorage(_Appending(str(path))),
            study_name=sweep.name,
            direction="minimize" if sign(sweep.metric) > 0 else "maximize",
        )
        # A choice also holds whatever the `first` trials use, since Optuna allows it no change.
        self.domains = {
            name: domain
            if isinstance(domain, Range)
            else list(dict.fromkeys([*domain, *(e[name] for e in first if name in e)]))
            for name, domain in domains.items()
            if name not in ("layers", "width") or "widths" not in domains
        }

    def add(self, trial: TrialRecord) -> None:
        self.waiting[trial.number] = trial
        while self.n_written in self.waiting:
            self._write(self.waiting.pop(self.n_written))

    def close(self) -> None:
        """Write the trials that wait behind one that never finished."""
        while self.waiting:
            self._write(self.waiting.pop(self.n_written, None))

    def _write(self, trial: TrialRecord | None) -> None:
        self.n_written += 1
        if trial is None:
            self.study.add_trial(optuna.trial.create_trial(state=TrialState.FAIL))
            return
        params, distributions = self._params(Spec.from_dict(trial.params))
        state = STATES.get(trial.state, TrialState.PRUNED)
        frozen = optuna.trial.create_trial(
            state=state,
            value=trial.val[self.metric] if state == TrialState.COMPLETE else None,
            params=params,
            distributions=distributions,
            intermediate_values=dict(enumerate(trial.rung_loss)),
            user_attrs={"state": trial.state},
        )
        frozen.datetime_start = datetime.fromtimestamp(trial.started)
        frozen.datetime_complete = datetime.fromtimestamp(trial.started + trial.seconds)
        self.study.add_trial(frozen)

    def _params(self, spec: Spec) -> tuple[dict[str, Any], dict[str, BaseDistribution]]:
        values = [*vars(spec).items(), ("layers", len(spec.widths))]
        values += [(f"width_{i}", width) for i, width in enumerate(spec.widths, 1)]
        params, distributions = {}, dict[str, BaseDistribution]()
        for name, value in values:
            key = "width" if name.startswith("width_") else name
            domain = self.domains.get(key, [])
            if isinstance(domain, Range) and not isinstance(value, str):
                kind: Any = IntDistribution if KEYS[key].kind is int else FloatDistribution
                if value > 0 or not domain.log:
                    params[name] = value
                    distributions[name] = kind(
                        min(domain.min, value), max(domain.max, value), log=domain.log
                    )
            elif isinstance(domain, list) and len(domain) > 1 and value in domain:
                choices = [Spec(v).shape for v in domain] if name == "widths" else domain
                params[name] = choices[domain.index(value)]
                distributions[name] = CategoricalDistribution(choices)
        return params, distributions
