"""`--test FILE` scores only rows that the sweep has not learnt from."""

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.columns.options import ReadOptions
from sweep.search.prepare import prepare


def visits(rows=300):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).round(4), columns=["a", "b", "y"])
    days = pd.date_range("2024-01-01", periods=rows).strftime("%d/%m/%Y")
    return frame.assign(patient=np.arange(rows) // 5, day=days)


def prepared(train, test, **reading):
    return prepare(train, ReadOptions(target="y", **reading), None, None, test, 0)


def switches(rows, seed):
    """So few different rows that every new one equals an old one."""
    cells = np.random.default_rng(seed).integers(0, 2, (rows, 4))
    return pd.DataFrame(cells, columns=["a", "b", "c", "y"])


@pytest.mark.parametrize("table", [visits(), switches(300, 0), visits()[["a", "y"]]])
def test_the_training_file_is_refused_in_any_format_and_order(run, tmp_path, table):
    table.to_csv(tmp_path / "a.csv", index=False)
    table.sample(frac=1, random_state=0).to_parquet(tmp_path / "a.parquet", index=False)
    for test in ("a.csv", "a.parquet"):
        with pytest.raises(sweep.InputError, match="300 for repeating a training row"):
            run(tmp_path / "a.csv", test=tmp_path / test)
    assert not (tmp_path / "mlruns").exists()


@pytest.mark.parametrize("copies", [1, 2])
def test_shared_rows_are_left_out_and_counted(copies):
    table = visits()
    made = prepared(pd.concat([table[:200]] * copies, ignore_index=True), table[180:])
    assert "Left out 20 rows of --test: 20 for repeating a training row." in made.record.notes
    tested = made.data.y[made.data.test_rows] * made.data.task.scale + made.encoder.target.mean
    np.testing.assert_allclose(tested, table["y"][200:], atol=1e-5)


@pytest.mark.parametrize("rows", [100, 1000])
def test_rows_that_are_equal_by_chance_stay(rows):
    assert prepared(switches(300, 0), switches(rows, 1)).record.test_rows == rows


def test_rows_of_a_seen_group_are_left_out_and_groups_are_resampled_whole():
    table = visits()
    made = prepared(table[:202], table[202:].astype({"patient": float}), group_by="patient")
    assert made.record.test_rows == 95
    assert '3 for sharing its "patient" with a training row' in made.record.notes[-1]
    assert len(np.unique(made.data.units[made.data.test_rows])) == 19


def test_rows_that_are_not_later_are_left_out():
    table = visits()
    same_day = table[199:200].assign(a=9)
    made = prepared(table[100:200], pd.concat([table[:30], same_day, table[200:]]), order_by="day")
    assert made.record.test_rows == 100
    assert '31 for being no later by "day"' in made.record.notes[-1]


def test_a_test_file_needs_the_column_of_groups():
    with pytest.raises(sweep.InputError, match='no column "patient", which --group-by needs'):
        prepared(visits()[:200], visits()[200:].drop(columns="patient"), group_by="patient")


def test_promote_leaves_out_the_same_rows(run):
    table, options = visits(), dict(trials=1, test_size=0, group_by="patient", set="epochs=2")
    sweep.promote(run(table[:202], **options))
    move = sweep.promote(run(table[:202], seed=1, **options), test=table[190:], force=True)
    assert move.comparison.rows == 95 and "leaving out 15 that are of a group" in str(
        move.comparison
    )


def test_rows_that_training_oversampled_are_no_common_cases():
    table = visits().drop(columns=["patient", "day"])
    train = pd.concat([table[:200], *[table[200:220]] * 15], ignore_index=True)
    assert prepared(train, table[200:]).record.test_rows == 80


def test_new_users_are_no_copies_of_rare_ones():
    users = [*(f"u{i % 30}" for i in range(600)), *(f"once{i}" for i in range(200))]
    new = switches(300, 1).assign(user=[f"new{i}" for i in range(300)])
    assert prepared(switches(800, 0).assign(user=users), new).record.test_rows == 300


def test_common_rows_stay_where_columns_repeat_one_another():
    def towns(seed):
        town, y = np.random.default_rng(seed).integers(0, [40, 2], (2000, 2)).T
        return pd.DataFrame({"lat": town / 7, "lon": town / 3, "height": town * 1.5, "y": y})

    assert prepared(towns(0), towns(1)).record.test_rows == 2000


@pytest.mark.parametrize("file", ["seen.json", "arrays/y.npy"])
@pytest.mark.slow
def test_promote_says_when_it_cannot_check_the_champions_rows(run, file):
    table, options = visits(), dict(trials=1, test_size=0, group_by="patient", set="epochs=2")
    sweep.promote(first := run(table[:200], **options))
    (first.folder.path / file).unlink()  # as in a sweep of version 0.1, and in a damaged one
    move = sweep.promote(run(table[:200], seed=1, **options), test=table[200:], force=True)
    assert "not fully checked against what the champion trained on" in str(move.comparison)
