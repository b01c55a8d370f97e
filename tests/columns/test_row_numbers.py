import numpy as np
import pandas as pd
import pytest

from sweep.columns.options import ReadOptions
from tests.reading import read_table

SAVERS = {
    "parquet": lambda frame, path: frame.to_parquet(path),
    "csv": lambda frame, path: frame.to_csv(path),
    "xlsx": lambda frame, path: frame.to_excel(path),
    "jsonl": lambda frame, path: frame.reset_index().to_json(path, orient="records", lines=True),
}


def joined(*sizes):
    """One frame of noise for each class, each with its own index."""
    rng = np.random.default_rng(0)
    frames = (pd.DataFrame({"x": rng.normal(size=n), "y": f"c{i}"}) for i, n in enumerate(sizes))
    return pd.concat(frames)


def inputs(source):
    table = read_table(source, ReadOptions(target="y"))
    return [column.name for column in table.fit(np.arange(table.rows)).columns]


@pytest.mark.parametrize("suffix", SAVERS)
@pytest.mark.parametrize("sizes", [(300, 40), (50, 50), (12,) * 30])
def test_the_index_of_joined_frames_is_no_input_in_any_format(tmp_path, suffix, sizes):
    SAVERS[suffix](joined(*sizes), path := tmp_path / f"table.{suffix}")
    assert inputs(path) == ["x"]


@pytest.mark.parametrize(
    "name", ["index", "level_0", "__index_level_1__", "Unnamed: 0.1", "...1", "_c0", "row_nr"]
)
def test_an_index_that_became_a_column_is_known_after_a_shuffle_and_a_filter(name):
    frame = joined(300, 40).reset_index(names=name)
    assert inputs(frame.sample(frac=0.5, random_state=0)) == ["x"]


@pytest.mark.parametrize("name", ["n", "id", "Nr", "sample", "X"])
@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("sizes", [(300, 40), (50, 50, 200), (200, 200, 50), range(20, 140, 10)])
def test_a_count_that_starts_again_is_a_row_number_under_any_name(name, start, sizes):
    frame = joined(*sizes)
    frame[name] = frame.index + start
    assert inputs(frame) == inputs(frame.sample(frac=1, random_state=0)) == ["x"]


def test_a_row_number_with_a_gap_is_still_one():
    frame = joined(100, 40).assign(n=np.arange(140.0))
    frame.iloc[7, -1] = np.nan
    assert inputs(frame) == ["x"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("position", np.tile(np.arange(50), 4)),
        ("position", np.arange(200) % 30),
        ("row", np.tile(np.arange(1, 21), 10)),
        ("visits", np.random.default_rng(0).geometric(0.05, 200)),
        ("user_id", np.tile(np.arange(100), 2)),
        ("cycle", np.r_[1:121, 1:81]),
        ("floor", np.resize(np.r_[1:13, 1:6], 200)),
        ("index", np.random.default_rng(0).integers(0, 11, 200)),
    ],
)
def test_grids_cycles_and_measures_stay_inputs(name, values):
    assert inputs(joined(100, 100).assign(**{name: values})) == ["x", name]
