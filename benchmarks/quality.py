"""How good a sweep's winner is on your own tables, beside other models or other settings.

    python benchmarks/quality.py FILE:TARGET ... [--time 12s 30s] [--seed N]
    python benchmarks/quality.py FILE:TARGET ... --trials 8 --without

Every figure is a test error: RMSE, or for classes the root of the Brier score. The first form
divides it by that of scikit-learn's gradient boosting on the same rows. The second takes one part
of the recipe away at a time, and divides by the whole recipe's. Below 1 is better.
"""

import argparse
import tempfile
from statistics import geometric_mean
from typing import Any

import numpy as np

import sweep
from sweep.model.task import Regression
from sweep.reporting.boosting import score_boosting
from sweep.search.ensemble import blended
from sweep.train.dataset import Dataset

WITHOUT: dict[str, dict[str, Any]] = {
    "embeddings": {"embedding": "none"},
    "periodic": {"embedding": ["piecewise", "none"]},
    "folds": {"folds": 1},
    "ensemble": {"ensemble": False},
    "muon": {"optimizer": "adamw"},
    "averaging": {"averaging": 0},
    "calibration": {"calibration": "none"},
    "robust scaling": {"scaling": "standard"},
    "sparsity": {"sparsity": 0},
    "log target": {"target_scaling": "standard"},
    "target encoding": {"target_encoding": "none"},
    "final networks": {"final_networks": 0},
}


def error(data: Dataset, predicted: np.ndarray) -> float:
    y = data.truth_of["test"].y
    truth = y[:, None] if isinstance(data.task, Regression) else np.eye(data.task.n_outputs)[y]
    return float(np.sqrt(np.square(predicted - truth).sum(1).mean()))


def boosting_error(data: Dataset) -> float:
    return error(data, score_boosting(data, data.task.metrics[0], on_test=True).predicted)


def sweep_error(table: str, with_boosting: bool, **options: Any) -> float:
    path, target = table.rsplit(":", 1)
    with tempfile.TemporaryDirectory() as store:
        result = sweep.run(path, target, store=store, quiet=True, **options)
        assert result.winner
        data = result.folder.dataset()
        ours = error(data, blended(result.folder, result.winner.members, "test"))
        return ours / boosting_error(data) if with_boosting else ours


def print_row(name: str, ratios: list[float]) -> None:
    cells = " | ".join(f"{ratio:.3f}" for ratio in (geometric_mean(ratios), *ratios))
    print(f"| {name} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tables", nargs="+", metavar="FILE:TARGET")
    parser.add_argument("--time", nargs="+", default=["30s"])
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--without", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(f"| | geometric mean | {' | '.join(args.tables)} |")
    if not args.without:
        for time in args.time:
            print_row(time, [sweep_error(t, True, time=time, seed=args.seed) for t in args.tables])
        return
    fixed = {"trials": args.trials, "jobs": 1, "seed": args.seed}
    whole = {table: sweep_error(table, False, **fixed) for table in args.tables}
    for part, changes in WITHOUT.items():
        print_row(part, [sweep_error(t, False, set=changes, **fixed) / whole[t] for t in whole])


if __name__ == "__main__":
    main()
