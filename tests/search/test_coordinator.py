"""Whole sweeps whose trials train in this process, on a clock that only training moves."""

import signal
import time
from concurrent.futures import Future
from types import SimpleNamespace

import pytest
import torch

import sweep
from sweep.api import sweeps
from sweep.search import coordinator
from sweep.search.workers import choice, worker
from sweep.search.workers.pool import Pool
from sweep.tracking.store import connect
from sweep.train import schedule, trial
from sweep.train.explicit import ExplicitStep

SECONDS_PER_STEP = 0.02


class InProcess(Pool):
    device, jobs = "cpu", 1

    def __init__(self):
        self.n_submitted, self.stop_at = 0, None

    def has_free_worker(self):
        return True

    def submit(self, files, plan):
        future, self.n_submitted = Future(), self.n_submitted + 1
        if self.n_submitted == self.stop_at:
            signal.raise_signal(signal.SIGINT)
            self.has_free_worker = lambda: False
        else:
            future.set_result(worker.train(files.load(), plan))
        return future

    def wrap_up(self):
        pass

    def close(self):
        self.__dict__.pop("has_free_worker", None)


@pytest.fixture
def pool(monkeypatch):
    pool, forward = InProcess(), ExplicitStep.forward
    pool.now = 0.0

    def timed_forward(step, batch):
        pool.now += SECONDS_PER_STEP
        forward(step, batch)

    clock = SimpleNamespace(monotonic=lambda: pool.now, time=time.time, sleep=time.sleep)
    monkeypatch.setattr(ExplicitStep, "forward", timed_forward)
    monkeypatch.setattr(choice, "local_pool", lambda *_: pool)
    monkeypatch.setattr(sweeps, "clock", clock)
    for module in (coordinator, schedule, trial):
        monkeypatch.setattr(module, "time", clock)
    yield pool
    torch.set_flush_denormal(False)  # a worker turns it on


@pytest.mark.parametrize(("given", "seconds"), [(None, 60), ("2m", 120)])
def test_a_sweep_uses_its_time_and_ends_within_it(run, houses, pool, given, seconds):
    result = run(houses, "price", trials=None, time=given)
    assert result.state == "finished" and len(result.trials) > 2
    assert 0.9 * seconds < pool.now <= seconds


def test_a_trial_too_long_for_the_time_is_shortened_and_resume_adds_time(run, houses, pool):
    result = run(houses, "price", trials=None, time=30, set="epochs=100000", prune=False)
    assert 27 < pool.now <= 30
    assert result.trials[0].note == "the time budget shortened it" and result.winner.test
    sweep.resume(result.name, time=20, store=result.folder.store, quiet=True)
    assert 45 < pool.now <= 50


def test_a_stopped_sweep_resumes_to_the_trials_of_one_that_ran_through(run, houses, pool, tmp_path):
    options = dict(space="plain", set=["epochs=2..4", "width=8..16"], folds=1, trials=12)
    pool.stop_at = 11  # after the random trials, so TPE must pick up where it was
    with pytest.raises(KeyboardInterrupt):
        run(houses, "price", name="stopped", **options)
    stopped = sweep.show("stopped", store=tmp_path / "mlruns")
    assert stopped.state == "interrupted" and stopped.winner.test
    assert len(stopped.trials) == len(stopped.study.trials) == 10

    resumed = sweep.resume("stopped", store=tmp_path / "mlruns", quiet=True)
    whole = run(houses, "price", name="whole", **options)
    assert [(t.params, t.val) for t in resumed.trials] == [(t.params, t.val) for t in whole.trials]
    assert [t.params for t in resumed.study.trials] == [t.params for t in whole.study.trials]


def test_a_failed_trial_keeps_its_traceback(run, houses, pool, monkeypatch, cli):
    real = trial.Trial.kept_tensors

    def breaks_once(self):
        return real(self) if pool.n_submitted > 1 else 1 / 0

    monkeypatch.setattr(trial.Trial, "kept_tensors", breaks_once)
    result = run(houses, "price", set="epochs=2")
    failed = result.trial(0)
    assert (failed.state, failed.note) == ("failed", "ZeroDivisionError: division by zero")
    assert "in breaks_once" in failed.traceback
    assert "in breaks_once" in cli("show", "--trial", 0).stdout
    files = connect(result.folder.store).list_artifacts(failed.run_id)
    assert [file.path for file in files] == ["traceback.txt"]
