"""How much of a time budget goes into training, and when the command ends.

python benchmarks/budget.py [DATA TARGET] [--seconds 5 12 30] [--trials 40] [--jobs 2]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import sweep

HOUSES = Path(__file__).parent.parent / "examples" / "houses.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default=str(HOUSES))
    parser.add_argument("target", nargs="?", default="price")
    parser.add_argument("--seconds", type=int, nargs="+", default=[5, 12, 30])
    parser.add_argument("--trials", type=int, nargs="+", help="in place of --seconds")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    for amount in args.trials or args.seconds:
        budget = ["--trials", str(amount)] if args.trials else ["--time", f"{amount}s"]
        with tempfile.TemporaryDirectory() as store:
            command = [sys.executable, "-m", "sweep", "run", args.data, "--target", args.target]
            command += [*budget, "--jobs", str(args.jobs), "--store", store]
            started = time.time()
            subprocess.run(command, check=True, capture_output=True)
            wall, trials = time.time() - started, sweep.show(store=store).trials
        first = min(trial.started for trial in trials) - started
        busy = sum(trial.seconds for trial in trials) / args.jobs / (wall - first)
        print(
            f"{' '.join(budget)}: ended at {wall:.1f} s, first trial began at {first:.1f} s, "
            f"workers busy {busy:.0%} from then on, {len(trials)} trials"
        )


if __name__ == "__main__":
    main()
