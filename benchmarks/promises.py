"""Whether cuts and intervals that were chosen on validation rows keep their word on test rows.

python benchmarks/promises.py claims.csv:fraud sales.csv:price --seeds 3
"""

import argparse
import tempfile

import numpy as np

import sweep
from sweep.reporting.coverage import coverage
from sweep.search.ensemble import blended
from sweep.train.cuts import Cut
from sweep.train.scoring import score


def measured(table: str, seed: int, trials: int) -> dict[str, float]:
    path, target = table.rsplit(":", 1)
    with tempfile.TemporaryDirectory() as store:
        result = sweep.run(path, target, trials=trials, seed=seed, store=store, quiet=True)
        assert result.winner
        data, members = result.folder.dataset(), result.winner.members
        predictions = {part: blended(result.folder, members, part) for part in ("val", "test")}
        if result.task == "regression":
            levels = coverage(data, predictions["val"], predictions["test"])
            [found] = (each for each in levels if each.level == 0.9)
            thirds = found.held_by_third or [found.held] * 3
            names = "held by 0.9", "narrow third", "middle", "wide"
            return dict(zip(names, [found.held, *thirds], strict=True))
        return {
            "f1 at 0.5": result.winner.test["f1"],
            "f1 at its cut": score(data, Cut("f1"), predictions).scores["test"]["f1"],
            "recall=0.8": score(data, Cut("recall", 0.8), predictions).scores["test"]["recall"],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", metavar="FILE:TARGET")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--trials", type=int, default=4)
    options = parser.parse_args()
    for table in options.tables:
        runs = [measured(table, seed, options.trials) for seed in range(options.seeds)]
        means = (f"{name} {np.mean([run[name] for run in runs]):.3f}" for name in runs[0])
        print(table, *means, sep="  ", flush=True)


if __name__ == "__main__":
    main()
