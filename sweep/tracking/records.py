"""What a sweep's folder holds. A change here is a change to the stored format."""

import math
from typing import Any, Final, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from sweep.columns.target import Target
from sweep.model.decision import MOST_PROBABLE, Decision
from sweep.model.metrics import Objective
from sweep.model.spec import Spec
from sweep.model.task import Task, task_of
from sweep.train.cuts import Cut
from sweep.train.plan import Pace

# Format 1 also has arrays/target.npy. It repeats a part of encoder.json, so it is not read.
FORMAT = 2
Scores = dict[str, float]
LINEAR: Final = "linear"
MemberKey = int | Literal["linear"]  # a part of a winner: a trial's number, or the linear baseline


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants", defer_build=True)

    def but(self, **changes: Any) -> Any:
        return self.model_copy(update=changes)


class DataRecord(Record):
    name: str
    path: str | None  # none for a DataFrame
    file_digest: str | None
    fingerprint: str  # of the parsed table, so the same for every way of saving it
    options: dict[str, Any]  # the ReadOptions
    description: dict[str, Any]  # as `sweep inspect --json` gives it
    notes: list[str]
    leaks: list[str] = []  # the names of inputs that give the target away
    rows: int
    test_rows: int
    folds: int  # that validate
    final_folds: int = 0  # that train on all seen rows instead
    is_by_time: bool = False
    has_validation: bool  # if not, each `val` score was taken on the training rows

    @model_validator(mode="before")
    @classmethod
    def _from_version_0_1(cls, fields: Any) -> Any:
        """Sweeps of that version say only in a note that they had no validation rows."""
        had_none = any("spared for validation" in note for note in fields["notes"])
        return {"has_validation": not had_none} | fields


class SeenRecord(Record):
    """What it takes to score other rows fairly. Sweeps of version 0.1 have none of it."""

    group_column: str | None = None
    groups: list[str] = []  # of the rows outside the test
    order_column: dict[str, Any] | None = None  # as the encoder stores a column
    latest: float = 0.0  # of the rows outside the test
    weight_column: dict[str, Any] | None = None


class SweepRecord(Record):
    format: int = FORMAT
    id: str  # unique, unlike the name; the MLflow experiment carries it as a tag
    name: str
    model_name: str
    created: float
    command: str
    data: DataRecord
    target: str
    task: str
    metric: str
    cut: Cut | None = None  # the rule for each model's decision; else the most probable class
    seed: int
    space_name: str
    space: dict[str, Any]
    prune: bool
    trials: int | None  # the budget, with whatever `resume` has added
    seconds: float | None
    versions: dict[str, str]
    server: str | None  # the team's MLflow server, without credentials
    own_metric: Objective | None = None  # if `metric` is none of the built-in ones
    # The user's own `model`, `loss`, `metric` and `sampler`, as given. The folder has their code.
    functions: dict[str, str] = {}
    sampler: str = "tpe"  # or `random`, `grid`, or the class of the user's own
    jobs: int | None = None  # the number of workers that it began with; None in format 1
    cells: int | None = None  # of a grid
    named_keys: list[str] = []  # of the space: those that the user gave, and no built-in space did
    max_weights: int | None = None
    given_jobs: int | None = None  # `resume` keeps these two, unless it is given others
    device: str = "auto"
    arguments: list[str] = []  # what `command` is made from: the options as they were given
    place: str = ""  # its folder, as seen from where it began, for `--replay`
    replays: str | None = None  # the name of the sweep whose trials it trains again
    # Whether the seed, the number of trials and `jobs` decide its trials, and no clock did.
    is_repeatable: bool = False
    tags: dict[str, str] = {}
    note: str = ""

    @property
    def objective(self) -> Objective:
        return self.own_metric or Objective.built_in(self.metric)

    @property
    def task_kind(self) -> Task:
        """For its outputs and metrics. `SweepFolder.dataset` has the one that scales the target."""
        described = self.data.description
        classes, names = described.get("classes", []), described.get("class_names", ())
        positive = classes.index(described["positive"]) if "positive" in described else None
        return task_of(Target(self.target, self.task, classes, spellings=names, positive=positive))

    @property
    def positive_name(self) -> str | None:
        """Of two classes, the one that is looked for, as the table spelt it."""
        return self.task_kind.positive_name


class PlannedTrial(Record):
    """All that it takes, beside the sweep's seed, to train a trial. See `TrialPlan`."""

    number: int
    params: dict[str, Any]  # the Spec
    distributions: dict[str, str] = {}  # that a user's own network asked from, in Optuna's JSON
    thresholds: list[float] = []
    pace: Pace | None = None  # known once it has trained; None in format 1

    @property
    def spec(self) -> Spec:
        return Spec.from_dict(self.params)


class TrialRecord(PlannedTrial):
    state: Literal["complete", "pruned", "diverged", "failed"]
    note: str = ""  # why it ended early
    traceback: str = ""  # of the error that made it fail
    train: Scores = {}
    val: Scores = {}
    decision: Decision = MOST_PROBABLE
    curve_epochs: list[int] = []
    train_loss: list[float] = []
    val_loss: list[float] = []
    rung_loss: list[float] = []
    best_loss: float | None = None
    best_epoch: int = 0
    epochs_trained: int = 0
    epochs_done: float = 0.0  # with only a share of one that the clock cut short; 0 in format 1
    n_inputs: int = 0
    n_weights: int = 0  # of all its folds
    started: float = 0.0
    seconds: float = 0.0
    finished_at: float = 0.0  # seconds of the sweep's budget that were used when it ended
    cut_short: bool = False  # by Ctrl-C, so that the sweep had a model
    run_id: str | None = None  # set once MLflow holds all of it
    run_deleted: bool = False  # for good, by `mlflow gc`, and its weights with it

    @property
    def has_model(self) -> bool:
        return self.state == "complete" and not self.run_deleted

    @property
    def name(self) -> str:
        return trial_name(self.number)

    def as_planned(self) -> PlannedTrial:
        planned = PlannedTrial(**{name: getattr(self, name) for name in PlannedTrial.model_fields})
        if self.state == "pruned" and self.rung_loss and not self.thresholds:  # format 1 kept none
            return planned.but(thresholds=[math.inf] * (len(self.rung_loss) - 1) + [-math.inf])
        return planned


def trial_name(number: int) -> str:
    return f"trial-{number:03}"


def member_name(key: MemberKey) -> str:
    return trial_name(key) if isinstance(key, int) else key


class EnsembleRecord(Record):
    members: dict[MemberKey, float]  # each one's share
    train: Scores
    val: Scores
    decision: Decision = MOST_PROBABLE
    n_weights: int = 0  # over all folds and members; 0 in format 1
    run_id: str | None = None


class Baseline(Record):
    val: Scores
    test: Scores
    standing: str = "better"  # of the winner beside it: `better`, `no better` or `worse`


class CutRecord(Record):
    """What the winner gives at one threshold, on the rows that it was scored on."""

    threshold: float
    chosen_for: str  # its rule, such as `recall=0.8`, if it had one
    is_own: bool  # it is the winner's
    flagged: float  # the share of the rows
    recall: float | None
    precision: float | None


class Outcome(Record):
    """Written when a sweep stops, and removed when it resumes."""

    state: Literal["finished", "interrupted", "failed"]
    seconds: float
    winner: int | Literal["ensemble"] | None = None
    ensemble: EnsembleRecord | None = None
    test: Scores = {}  # the winner's
    interval: tuple[float, float] | None = None  # 95%, of the test score that was optimised
    baselines: dict[str, Baseline] = {}
    guess: tuple[str, float] | None = None  # the commonest class, and the accuracy of always that
    cuts: list[CutRecord] = []
    better_threshold: float | None = None  # where the winner flags almost none of a rare class
    notes: list[str] = []
    run_id: str | None = None  # the summary's

    @model_validator(mode="before")
    @classmethod
    def _from_version_0_1(cls, fields: Any) -> Any:
        """Sweeps of that version say only in a note that the winner did not beat the line."""
        linear = fields.get("baselines", {}).get(LINEAR)
        if isinstance(linear, dict) and any("no better" in note for note in fields["notes"]):
            baselines = fields["baselines"] | {LINEAR: {"standing": "no better"} | linear}
            return fields | {"baselines": baselines}
        return fields

    @property
    def needed_trials(self) -> set[int]:
        """Those whose weights make up the winner and the ensemble."""
        keys = [self.winner, *(self.ensemble.members if self.ensemble else ())]
        return {key for key in keys if isinstance(key, int)}


def rank_of(val: Scores, objective: Objective) -> tuple[float, float]:
    """Lower is better. Scores such as accuracy often tie, and then the loss decides."""
    score = objective.sign * val[objective.name] if objective.name in val else math.inf
    return score, val.get("log_loss", val.get("rmse", math.inf))


def ranked(trials: list[TrialRecord], objective: Objective) -> list[TrialRecord]:
    """Best first, with every trial that has a model ahead of the others.

    The order is the same whichever trial finished first.
    """
    return sorted(trials, key=lambda t: (not t.has_model, rank_of(t.val, objective), t.number))
