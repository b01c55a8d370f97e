"""Makes the stored models that every later release must open: python -m tests.serving.make_models

Each folder holds a model and `expected.csv`, rows with the answers that it gave when it was made.
When the format changes, this writes a new `format-N` folder; the older ones stay as they are.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from torch import nn

import sweep
from sweep.model.storage import FORMAT, StoredModel
from tests.made_up import claims, noisy, work_table
from tests.train.own_networks import Residual, Transformer

HOME = Path(__file__).parent / "models" / f"format-{FORMAT}"
SMALL = {"epochs": 30, "layers": 1, "width": 8, "bins": 4, "one_hot_max": 8}
FIRST = [
    {"embedding": "piecewise", "activation": "gelu"},
    {"embedding": "periodic", "activation": "silu", "target_scaling": "log"},
]

rng, n = np.random.default_rng(0), 300
size, colour = rng.normal(50, 10, n).round(1), rng.choice(["Red", "Green", "Blue"], n)
store, days = rng.integers(1, 16, n), rng.integers(0, 700, n)
value = size + 10 * (colour == "Red") + days / 70 + store % 3 + rng.normal(0, 1, n)
table = pd.DataFrame(
    {
        "size": np.where(rng.random(n) < 0.1, np.nan, size),
        "rooms": rng.integers(1, 9, n),
        "colour": np.where(rng.random(n) < 0.1, None, colour),
        "store": store,
        "day": (pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d"),
    }
)
targets = {
    "regression": (100 * value).round(),
    "binary": (value > 60).astype(int),
    "multiclass": np.array(["Low", "Mid", "High"])[np.digitize(value, [54, 66])],
}


def save_blend_of_two(name, target, **options):
    with tempfile.TemporaryDirectory() as scratch:
        result = sweep.run(
            table.assign(target=target),
            "target",
            category="store",
            trials=2,
            folds=2,
            prune=False,
            jobs=1,
            store=scratch,
            quiet=True,
            **options,
        )
        parts = [
            sweep.load(sweep.promote(result, trial=i, as_=f"m{i}"), store=scratch).stored
            for i in range(2)
        ]
    members = [replace(parts[0].members[0], share=0.75), replace(parts[1].members[0], share=0.25)]
    StoredModel(parts[0].encoder, members).save(HOME / name)
    rows = table.head(40)
    rows.join(sweep.load(HOME / name).predict(rows)).to_csv(
        HOME / name / "expected.csv", index=False
    )


def build(trial, n_inputs, n_outputs):
    """One network with both BatchNorm and attention."""
    width = trial.suggest_int("width", 4, 8)
    return nn.Sequential(Residual(n_inputs, width), Transformer(width, n_outputs))


for task, target in targets.items():
    save_blend_of_two(task, target, space={"extends": "default", "first": FIRST} | SMALL)

# A user's own networks, as graphs.
own = {"epochs": 30, "one_hot_max": 8, "calibration": "temperature"}
save_blend_of_two("own", targets["multiclass"], model=build, set=own)

# Text, many levels, whole numbers that are codes, and a trend under a split by time.
with tempfile.TemporaryDirectory() as scratch:
    table = work_table(400)
    space = SMALL | {"trend": "damped", "target_encoding": "added"}
    result = sweep.run(
        table, "y", order_by="day", set=space, folds=1, trials=1, store=scratch, quiet=True
    )
    model = sweep.load(sweep.promote(result, trial=0), store=scratch)
model.stored.save(HOME / "text")
rows = table.sort_values("day").tail(40)
rows.join(model.predict(rows)).to_csv(HOME / "text" / "expected.csv", index=False)

# A cut for a positive class that is the first, and intervals whose width varies.
for name, table, threshold, interval in (
    ("cut", claims(1000), "recall=0.8", None),
    ("intervals", noisy(1000), None, 0.9),
):
    with tempfile.TemporaryDirectory() as scratch:
        result = sweep.run(table, "y", set=SMALL, folds=2, trials=1, store=scratch, quiet=True)
        model = sweep.load(sweep.promote(result, trial=0, threshold=threshold), store=scratch)
    model.stored.save(HOME / name)
    rows = table.head(40)
    answers = model.predict(rows, interval=interval)
    rows.join(answers).to_csv(HOME / name / "expected.csv", index=False)
