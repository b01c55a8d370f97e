"""Random mixes of column kinds, sizes and tasks go through the whole job."""

import numpy as np
import pandas as pd
import pytest

import sweep


def labels(levels):
    return lambda rng, n: [f"l{code}" for code in rng.integers(0, levels, n)]


KINDS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(0, 4, n),
    "flag": lambda rng, n: rng.random(n) < 0.5,
    "few_levels": labels(3),
    "many_levels": lambda rng, n: labels(max(2, min(60, n // 6)))(rng, n),
    "day": lambda rng, n: (
        pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D")
    ),
    "clock": lambda rng, n: [f"{hour}:30" for hour in rng.integers(0, 24, n)],
    "gappy": lambda rng, n: np.where(np.arange(n) % 3, rng.normal(size=n), np.nan),
}
USELESS = {"constant": lambda rng, n: 1, "name": lambda rng, n: [f"n{i}" for i in range(n)]}
TARGETS = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.lognormal(8, 2, n),
    lambda rng, n: rng.permutation(np.arange(n) % 2),
    lambda rng, n: [f"c{code}" for code in rng.permutation(np.arange(n) % 4)],
]


def check_whole_job(run, frame, tmp_path, **options):
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    result = run(path, trials=6, set=["epochs=3"], **options)
    assert [(t.state, t.note) for t in result.trials if t.state in ("failed", "diverged")] == []
    assert set(result.outcome.baselines) == {"constant", "linear"}
    model = sweep.load(sweep.promote(result), store=result.folder.store)
    assert sweep.predict(model, path, tmp_path / "out.csv").rows == len(frame)
    assert pd.read_csv(tmp_path / "out.csv")[model.task.answer_columns].notna().all(axis=None)
    return model


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 24))]
)
def test_a_random_table_sweeps_promotes_and_predicts(run, tmp_path, seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([8, 15, 60, 400]))
    kinds = rng.choice(list(KINDS), rng.choice([1, 1, 2, 5]))
    columns = {f"{kind}_{i}": KINDS[kind](rng, n) for i, kind in enumerate(kinds)}
    columns |= {name: make(rng, n) for name, make in USELESS.items() if rng.random() < 0.3}
    frame = pd.DataFrame(columns | {"y": TARGETS[seed % len(TARGETS)](rng, n)})
    check_whole_job(run, frame, tmp_path, space=str(rng.choice(["default", "default", "plain"])))


@pytest.mark.parametrize("format", ["torch", pytest.param("onnx", marks=pytest.mark.slow)])
def test_only_categories_of_many_levels(run, tmp_path, format):
    rng = np.random.default_rng(0)
    columns = {name: labels(50)(rng, 600) for name in ("user", "item")}
    model = check_whole_job(run, pd.DataFrame(columns | {"y": rng.normal(size=600)}), tmp_path)
    assert "predict.py" in sweep.export(model, tmp_path / "export", format=format).files
