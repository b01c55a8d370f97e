"""Sampling, sizing and pruning, with a real Optuna study and made-up trial results."""

import heapq
import math
from functools import partial

import numpy as np
import optuna
import pytest

from sweep.messages import InputError
from sweep.model.metrics import Truth
from sweep.model.spec import Spec
from sweep.model.task import Regression
from sweep.search import sampler, sizing
from sweep.search.ensemble import MOST_MEMBERS, choose_shares
from sweep.search.journal import load_study
from sweep.search.pruning import Pruner
from sweep.search.space_file import load_space
from sweep.search.study import Study, n_visible
from sweep.search.weight_limit import check_reachable
from sweep.tracking.records import SweepRecord, TrialRecord
from sweep.train.cost import n_weights
from sweep.train.dataset import Dataset


def table(rows=500, columns=5):
    rng = np.random.default_rng(0)
    numbers, y = rng.normal(size=(rows, columns)).astype("f4"), rng.normal(size=rows).astype("f4")
    empty, index = np.empty((rows, 0), np.int32), np.arange(rows)
    return Dataset(Regression(), numbers, empty, y, index % 5, np.empty(0, int), index)


@pytest.fixture
def new_study(tmp_path):
    def new(space="default", settings=(), data=None, metric="rmse", seed=0, record=(), **more):
        record = dict(record) | ({"functions": {"sampler": ""}} if "sampler" in more else {})
        space = load_space(space, settings)
        sweep = SweepRecord.model_construct(
            name="s",
            space=space.to_dict(),
            named_keys=list(space.named),
            seconds=None,
            **record,
            seed=seed,
            prune=True,
            metric=metric,
            cut=None,
        )
        return Study(sweep, data or table(), tmp_path / "journal", **more)

    return new


def play(study, n, score, seconds=math.inf):
    """Runs n trials whose score is `score(spec)`; with None, the trial diverged."""
    specs = []
    for _ in range(n):
        plan = study.ask(seconds)
        specs.append(spec := plan.spec)
        value = score(spec)
        record = TrialRecord(
            number=plan.number,
            state="diverged" if value is None else "complete",
            params=spec.to_dict(),
            val={} if value is None else {study.sweep.metric: value},
            epochs_trained=spec.epochs,
            seconds=study.proposals.costs.epoch_seconds(spec) * spec.epochs,
        )
        study.tell(record)
    return specs


def test_every_part_of_a_network_is_sampled_and_reaches_optuna(new_study, tmp_path):
    rng = np.random.default_rng(0)
    study = new_study(settings=["first=[]"])
    specs = play(study, 40, lambda spec: rng.random())
    assert {len(spec.widths) for spec in specs} >= {1, 2, 3}
    assert any(len(set(spec.widths)) > 1 for spec in specs)
    assert {spec.optimizer for spec in specs} >= {"adam", "adamw", "sgd", "rmsprop"}
    for key in (
        "lr",
        "epochs",
        "batch_size",
        "activation",
        "loss",
        "dropout",
        "weight_decay",
        "schedule",
    ):
        assert len({getattr(spec, key) for spec in specs}) > 1, key
    assert [t.params["lr"] for t in load_study(tmp_path / "journal").trials] == [
        s.lr for s in specs
    ]


@pytest.mark.parametrize(("metric", "sign"), [("rmse", 1), ("r2", -1)])
def test_tpe_moves_towards_better_scores(new_study, metric, sign):
    study = new_study("plain", ["widths=8", "epochs=5", "batch_size=8"], metric=metric)
    specs = play(study, 50, lambda spec: sign * abs(math.log10(spec.lr) + 3.6))
    assert np.median([abs(math.log10(spec.lr) + 3.6) for spec in specs[25:]]) < 0.35  # chance: 0.85


def test_tpe_learns_to_avoid_what_diverges(new_study):
    study = new_study("plain", ["widths=8", "epochs=5", "batch_size=8"])
    specs = play(study, 60, lambda spec: None if spec.lr > 1e-3 else 1 + spec.lr)
    assert np.mean([spec.lr > 1e-3 for spec in specs[20:]]) < 0.3  # chance: 0.6


def test_the_sampler_sees_a_bounded_history(new_study, monkeypatch):
    monkeypatch.setattr(sampler, "RECENT", 5)
    monkeypatch.setattr(sampler, "BEST", 2)
    study = new_study("tutorial")
    specs = play(study, 20, lambda spec: spec.lr)
    study.ask(math.inf)
    best = np.argsort([spec.lr for spec in specs], kind="stable")[:2]
    assert {number for number, _ in study.sampler.seen} == {*best, 15, 16, 17, 18, 19}
    assert len(study.optuna.trials) == 21


@pytest.mark.parametrize("kind", [optuna.samplers.RandomSampler, optuna.samplers.TPESampler])
def test_any_optuna_sampler_drives_the_study_that_the_user_gets(new_study, tmp_path, kind):
    study = new_study("tutorial", ["widths=8,16-8"], sampler=kind(seed=0))
    specs = play(study, 14, lambda spec: spec.lr)
    stored = load_study(tmp_path / "journal")
    assert isinstance(study.optuna.sampler, kind) and len({spec.lr for spec in specs}) > 8
    assert [(t.params["widths"], t.params["epochs"], t.value) for t in stored.trials] == [
        (spec.shape, spec.epochs, spec.lr) for spec in specs
    ]


def test_a_number_that_never_finished_is_handed_out_first(new_study):
    record = TrialRecord(number=0, state="complete", params=Spec().to_dict(), val={"rmse": 1})
    study = new_study(finished=[record, record.but(number=2)], record={"jobs": 4})
    assert [study.ask(math.inf).number for _ in range(3)] == [1, 3, 4]


def outcome_of(plan):
    """A made-up result that depends on the plan alone, pruning included."""
    loss = abs(math.log10(plan.spec.lr) + 2) + 0.1
    is_pruned = bool(plan.thresholds) and 2 * loss > plan.thresholds[0]
    return TrialRecord(
        **dict(plan),
        state="pruned" if is_pruned else "complete",
        val={"rmse": loss},
        best_loss=loss,
        rung_loss=[2 * loss],
    )


@pytest.mark.parametrize("jobs", [1, 2, 5])
@pytest.mark.parametrize("kind", [None, optuna.samplers.TPESampler])
def test_trials_depend_on_neither_the_workers_pace_nor_stops(new_study, jobs, kind):
    def swept(seed, share_stopped):
        rng, finished, study, running = np.random.default_rng(seed), [], None, []
        while len(finished) < 28:
            if study is None or rng.random() < share_stopped:
                own = {"sampler": kind(seed=3)} if kind else {}
                settings = ["layers=1..2", "optimizer=adam,sgd", "first=[{}, {like: best, lr: 1}]"]
                study = new_study(
                    "plain", settings, record={"jobs": jobs}, finished=finished, **own
                )
                running = []
            while len(running) < jobs and study.can_ask() and study.next_number < 28:
                running.append(study.ask(math.inf))
            finished.append(outcome_of(running.pop(rng.integers(len(running)))))
            study.tell(finished[-1])
        return sorted(finished, key=lambda trial: trial.number)

    undisturbed = swept(0, 0)
    assert swept(1, 0.15) == undisturbed
    assert jobs > 2 or any(trial.state == "pruned" for trial in undisturbed)


@pytest.mark.parametrize("jobs", [2, 4, 16])
def test_workers_seldom_wait_for_a_result(jobs):
    seconds = np.random.default_rng(0).lognormal(0, 0.9, 50 * jobs)  # as uneven as real trials
    free_at, ends = [0.0] * jobs, []
    for number, duration in enumerate(seconds):
        ready = max(ends[: n_visible(number, jobs)], default=0)
        ends.append(max(heapq.heappop(free_at), ready) + duration)
        heapq.heappush(free_at, ends[-1])
    assert seconds.sum() / jobs / max(ends) > 0.9
    assert n_visible(1000, jobs) >= 1000 - 12 * jobs and n_visible(7, 1) == 7


def test_random_ignores_the_scores(new_study):
    studies = [new_study("plain", record={"sampler": "random"}) for _ in range(2)]
    assert play(studies[0], 15, lambda s: s.lr) == play(studies[1], 15, lambda s: -s.lr)


@pytest.mark.parametrize("space", ["default", "plain"])
@pytest.mark.parametrize("most", [150, 2000, 30_000])
def test_trials_shrink_to_the_limit_on_weights(new_study, space, most):
    study = new_study(space, record={"max_weights": most})
    sizes = [n_weights(table(), spec) for spec in play(study, 20, lambda spec: spec.lr)]
    assert most / 2 < max(sizes) <= most


def test_a_lack_of_time_never_widens_a_trial(new_study):
    data = table(rows=100_000, columns=30)
    spec = new_study(data=data, record={"max_weights": 3000}).ask(0.5).spec
    assert n_weights(data, spec) <= 3000


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("jobs", [1, 3])
def test_optunas_grids_end_at_their_last_cell_with_several_workers(new_study, jobs):
    settings = ["lr=0.01,0.1", "widths=8,4-4,2-2", "epochs=2", "optimizer=adam", "batch_size=64"]
    lists = {"lr": [0.01, 0.1], "widths": ["8", "4-4", "2-2"]}
    for kind in (optuna.samplers.BruteForceSampler(0), optuna.samplers.GridSampler(lists, 0)):
        study, specs = new_study("plain", settings, record={"jobs": jobs}, sampler=kind), []
        while plan := study.ask(math.inf):
            specs.append(plan.spec)
            study.tell(outcome_of(plan))
        assert len(set(specs)) == len(specs) == 6 and study.is_exhausted


def test_a_limit_on_weights_keeps_to_the_users_values(new_study):
    study = new_study("plain", ["widths=64-64,8-8,4"], record={"max_weights": 1000})
    assert {spec.widths for spec in play(study, 12, lambda spec: spec.lr)} == {(8, 8), (4,)}
    with pytest.raises(InputError, match="the smallest network of this space has 145, over the 5"):
        check_reachable(load_space("plain", ["widths=64-64,4"]), table(), 144)


def test_the_seed_decides_the_trials(new_study):
    a, b, c = (play(new_study("plain", seed=seed), 12, lambda spec: spec.lr) for seed in (1, 1, 2))
    assert a == b != c


@pytest.mark.parametrize("seconds", [math.inf, 0.01])
def test_a_users_ranges_hold_whatever_the_time(new_study, seconds):
    own = [
        "width=300..400",
        "epochs=500..600",
        "layers=1..2",
        "optimizer=sgd",
        "bins=60",
        "batch_size=7",
    ]
    for spec in play(new_study(settings=own), 25, lambda spec: spec.lr, seconds):
        assert 1 <= len(spec.widths) <= 2
        assert all(300 <= width <= 400 for width in spec.widths)
        assert 500 <= spec.epochs <= 600
        assert (spec.optimizer, spec.bins, spec.batch_size) == ("sgd", 60, 7)


def test_a_choice_of_shapes_holds(new_study):
    specs = play(new_study(settings=["widths=16-8,linear"]), 25, lambda spec: spec.lr, 5)
    assert {spec.widths for spec in specs} == {(16, 8), ()}


def test_auto_sizes_shrink_to_fit_the_time(new_study):
    data = table(rows=100_000, columns=30)
    roomy, tight = (new_study(data=data).ask(seconds).spec for seconds in (1000, 5))
    costs = new_study(data=data).proposals.costs
    assert costs.epoch_seconds(tight) * tight.epochs < 5 < costs.epoch_seconds(roomy) * roomy.epochs


def test_a_first_trial_can_start_from_the_best_so_far(new_study):
    first = [{"widths": [9, 7], "lr": 0.5}, {"lr": 0.25}, {"like": "best", "width": 20}]
    best, _, grown = play(new_study({"extends": "plain", "first": first}), 3, lambda s: -s.lr)
    assert vars(grown) == vars(best) | {"widths": (20, 20)}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["width=16000"], "weights over 5 folds"),
        (["width=3000", "batch_size=full"], "Lower batch_size"),
    ],
)
def test_a_network_too_large_for_memory_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        sizing.check_limits(load_space("plain", settings), table(rows=50_000))


def test_pruning_spares_a_slow_starter_once_one_has_done_well():
    def thresholds(curves):
        pruner = Pruner()
        for *rungs, final in curves:
            pruner.add(
                TrialRecord(number=0, state="complete", params={}, rung_loss=rungs, best_loss=final)
            )
        return pruner.thresholds()

    quick, slow = (1.2, 1.1, 1.05, 1.0, 1.0), (3.0, 2.5, 2.0, 1.3, 0.9)
    assert thresholds([quick] * 4) == ()
    assert thresholds([quick] * 8) == pytest.approx(quick[:4])
    assert (np.array(thresholds([quick] * 8 + [slow] * 2)) > slow[:4]).all()


def test_the_ensemble_blends_unlike_errors_and_leaves_out_a_bad_trial():
    rng = np.random.default_rng(0)
    y = rng.normal(size=2000)
    noisy = {n: (y + rng.normal(0, 9 if n == 0 else 1, len(y)))[:, None] for n in range(12)}
    loss = partial(Regression().score, "rmse", Truth(y))
    shares = choose_shares(noisy, dict.fromkeys(noisy, 1), loss, 100)
    assert len(shares) == MOST_MEMBERS and 0 not in shares
    assert sum(shares.values()) == pytest.approx(1)
    assert len(choose_shares(noisy, dict.fromkeys(noisy, 50), loss, 100)) == 2
    assert choose_shares(noisy | {99: y[:, None]}, dict.fromkeys([*noisy, 99], 1), loss, 100) == {
        99: 1
    }
