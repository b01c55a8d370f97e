"""How often `sweep compare` finds a difference between equally good models, and a real one.

Each model is the true function plus errors of its own. Every draw has a new table and a new split.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from sweep.columns.options import ReadOptions
from sweep.model.decision import MOST_PROBABLE
from sweep.search.head_to_head import differences
from sweep.search.prepare import prepare
from sweep.search.shared_rows import Tested
from sweep.tracking.records import SweepRecord

DRAWS = 400


@dataclass(frozen=True)
class Case:
    metric: str = "rmse"
    test_rows: int = 200
    groups: int | None = None  # among the test rows; the rows of one err together
    errors: tuple[float, ...] = (0.3, 0.3)  # the size of each model's own
    log_odds: float = 0.0  # of the positive class, in a typical row


CASES = {
    "rmse, 200 test rows": Case(),
    "rmse, 20 test rows": Case(test_rows=20),
    "rmse, 5 groups": Case(groups=5),
    "rmse, ten sweeps": Case(errors=(0.3,) * 10),
    "accuracy": Case("accuracy"),
    "auc of a rare class": Case("auc", log_odds=-5),
    "rmse, one really 15% worse": Case(errors=(0.3, 0.45)),
}


def finds_a_difference(case: Case, rng: np.random.Generator) -> bool:
    n_rows = 2 * case.test_rows
    group = np.arange(n_rows) % (2 * case.groups if case.groups else n_rows)
    x = rng.normal(size=n_rows)

    def noise(size: float) -> np.ndarray:
        return rng.normal(0, size, n_rows)[group]

    is_amount = case.metric == "rmse"
    y = x + noise(0.5) if is_amount else rng.random(n_rows) < expit(2 * x + case.log_odds)
    frame = pd.DataFrame({"x": x, "y": y} | ({"group": group} if case.groups else {}))
    reading = ReadOptions(target="y", group_by="group" if case.groups else None)
    prepared = prepare(frame, reading, 1, 0.5, None, 0)
    data, target = prepared.data, prepared.encoder.target
    sweeps = []
    for number, error in enumerate(case.errors):
        guess = (x + noise(error))[data.test_rows]
        chance = expit(2 * guess + case.log_odds)
        predicted = target.encode(guess)[:, None] if is_amount else np.c_[1 - chance, chance]
        record = SweepRecord.model_construct(
            name=str(number), data=prepared.record, target="y", task=target.task, metric=case.metric
        )
        sweeps.append(Tested(record, prepared.encoder, data, predicted, MOST_PROBABLE))
    return any(each.is_more_than_noise for each in differences(sweeps)[0])


if __name__ == "__main__":
    for name, case in CASES.items():
        rng = np.random.default_rng(0)
        share = np.mean([finds_a_difference(case, rng) for _ in range(DRAWS)])
        print(f"{name:28}{share:6.1%}", flush=True)
