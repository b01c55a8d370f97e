"""Kills sweeps at seeded random moments, resumes them, and checks what docs/crashes.md promises.

    python benchmarks/soak.py [--kills 50] [--seed 0]

Each sweep is stopped again and again, with SIGKILL, SIGTERM or SIGINT, until it finishes. Between
stops its store is sometimes moved and its journal torn. It must end with the very trials of a sweep
that was left alone.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

import sweep
from sweep import surroundings
from sweep.tracking import store as stores
from sweep.tracking.folder import SweepFolder

HOUSES = Path(__file__).parent.parent / "examples" / "houses.csv"
OPTIONS = "--target price --name soak --set epochs=10..40 --set width=16..48 --jobs 2 --trials"
SIGNALS = [signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT]
MARK = "SWEEP_SOAK"  # in the environment of every process that a sweep starts


def folder_in(store: Path) -> SweepFolder:
    return SweepFolder(store / "sweeps" / "soak")


def start(store: Path, trials: int) -> subprocess.Popen:
    words = ["run", str(HOUSES), *OPTIONS.split(), str(trials)]
    words = ["resume", "soak"] if folder_in(store).exists() else words
    return subprocess.Popen(
        [sys.executable, "-m", "sweep", *words, "--store", str(store)],
        env=os.environ | {MARK: str(os.getpid())},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(store: Path, trials: int) -> None:
    process = start(store, trials)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors


def leftovers() -> list[psutil.Process]:
    found = psutil.process_iter(["environ"])
    return [p for p in found if (p.info["environ"] or {}).get(MARK) == str(os.getpid())]


def trials_of(store: Path) -> dict[int, tuple]:
    done = folder_in(store).trials()
    return {t.number: (t.state, t.params, t.val, t.val_loss) for t in done if not t.cut_short}


def stop_once(store: Path, trials: int, delay: float, number: int) -> bool:
    """False if the sweep finished first."""
    before, process = trials_of(store), start(store, trials)
    with suppress(subprocess.TimeoutExpired):
        process.wait(delay)
    process.send_signal(number)
    errors = process.communicate(timeout=120)[1]  # the workers hold this pipe until they end
    assert process.returncode in (0, 130, -number), errors
    assert not any(own.status() != psutil.STATUS_ZOMBIE for own in still_there()), "left running"
    after = trials_of(store)
    assert all(after.get(n) == trial for n, trial in before.items()), "a finished trial was lost"
    outcome = folder_in(store).outcome()
    if process.returncode == 130 and after != before:
        assert "sweep resume soak" in errors, errors
        assert outcome and outcome.run_id and outcome.winner is not None, "no winner to promote"
    return process.returncode != 0


def still_there() -> list[psutil.Process]:
    return psutil.wait_procs(leftovers(), 5)[1]


def check_finished(store: Path, expected: sweep.SweepResult) -> None:
    result = sweep.show("soak", store=store)
    assert result.state == "finished" and result.winner and expected.winner
    assert trials_of(store) == trials_of(expected.folder.store), "the trials differ"
    assert result.winner.test == expected.winner.test, "the winner differs"
    assert len(result.study.trials) == len(result.trials), "the journal differs"
    client = stores.connect(store)
    runs = client.search_runs([str(result.folder.experiment_id())])
    names = Counter(run.info.run_name for run in runs if run.info.run_name != "earlier-ensemble")
    wanted = [trial.name for trial in result.trials] + ["summary"]
    assert names == Counter(wanted + ["ensemble"] * bool(result.to_dict()["ensemble"])), names
    assert {run.info.status for run in runs} == {"FINISHED"}, "a run is left RUNNING"
    assert sum("winner" in run.data.tags for run in runs) == 1, "not one winner"
    for trial in result.trials:
        curve = client.get_metric_history(str(trial.run_id), "loss/val")
        assert sorted(point.step for point in curve) == trial.curve_epochs, "a curve differs"
        files = client.list_artifacts(str(trial.run_id))
        assert bool(files) == (trial.state == "complete"), "a model is missing"
    sweep.promote("soak", store=store)
    rows = pd.read_csv(HOUSES).head()
    assert sweep.load("houses-price", store=store).predict(rows)["prediction"].notna().all()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    rng, sent, n_sweeps = random.Random(args.seed), Counter[str](), 0
    with tempfile.TemporaryDirectory() as scratch:
        started = time.monotonic()
        finish(Path(scratch, "alone"), args.trials)
        span, expected = time.monotonic() - started, sweep.show(store=Path(scratch, "alone"))
        while sent.total() < args.kills:
            n_sweeps += 1
            store, old_places = Path(scratch, f"store {n_sweeps}"), []
            while sent.total() < args.kills:
                number = rng.choice(SIGNALS)
                if not stop_once(store, args.trials, rng.uniform(0, 0.8 * span), number):
                    span *= 0.8  # it finished first, so aim earlier
                    break
                sent[number.name] += 1
                if folder_in(store).journal.exists() and rng.random() < 0.3:
                    with folder_in(store).journal.open("a") as journal:
                        journal.write('{"op_code": 4, "worker')
                if store.exists() and rng.random() < 0.2:
                    old_places.append(store)
                    store = store.rename(Path(scratch, f"é? 100%20 {sent.total()}"))
            finish(store, args.trials)
            check_finished(store, expected)
            assert not any(place.exists() for place in old_places), "wrote to the old place"
    print(f"{sent.total()} stops ({dict(sent)}) over {n_sweeps} sweeps: every check passed")


if __name__ == "__main__":
    with surroundings.borrowed():  # as each verb does, which turns MLflow's telemetry off
        main()
