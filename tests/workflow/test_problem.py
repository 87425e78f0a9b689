import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from siftlearn.features.copies import join
from siftlearn.io import InputError, ReadOptions
from siftlearn.workflow.problem import pose
from siftlearn.workflow.settings import Settings
from siftlearn.workflow.source import open_source
from siftlearn.workflow.splits import assign_folds
from tests.tables import LEVELS, asking


def posed(table, target, test=None, **settings):
    held = None if test is None else open_source(test, ReadOptions())
    problem, _, reading = pose(
        open_source(table, ReadOptions()), target, Settings(**settings), held
    )
    return problem, reading


def noise(n_rows, n_columns=3):
    return np.random.default_rng(0).normal(size=(n_rows, n_columns))


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["a", "b", "c"], "class"),
        ([True, False], "class"),
        ([-1, 1], "class"),
        ([1, 2, 3, 4, 5], "rating"),
        ([0.5, 1.0, 1.5, 2.5], "rating"),
        ([10, 25, 500], "number"),
        (list(range(20)), "class"),
        ([0] * 9 + list(range(15)), "number"),
        (list(np.linspace(0, 1, 50)), "number"),
    ],
)
def test_the_task_is_inferred(values, task):
    assert posed(noise(5 * len(values)), values * 5)[0].target.task == task


def test_levels_follow_the_stated_order_not_the_alphabet():
    table = asking("grade")
    assert posed(table, "grade", order=["Low ", "MID", "high"])[0].target.spelled == LEVELS
    declared = pd.Categorical(table["grade"].to_list(), LEVELS, ordered=True)
    frame = table.to_pandas().assign(grade=declared)
    assert posed(frame, "grade")[0].target.spelled == LEVELS
    with pytest.raises(InputError, match="--order low,mid,high"):
        posed(table, "grade", task="rating")
    with pytest.raises(InputError, match="'mid'"):
        posed(table, "grade", order=["low", "high"])


def test_ids_and_constants_are_set_aside_unless_kept():
    table = asking("churn").with_row_index("n").with_columns(code="c" + pl.col("n").cast(pl.String))
    table = table.with_columns(blank=None, tags=[1, 2], flag=pl.when(pl.col("age") > 50).then(1))
    problem, reading = posed(table, "churn")
    assert problem.features.names == ["age", "city", "joined", "noise", "flag"]
    assert len(reading.set_aside) == 6
    assert "n" in posed(table, "churn", keep=["n"])[0].features.names


def test_years_and_whole_measurements_are_no_ids():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"year": range(1950, 2020), "paid": rng.choice(10**6, 70, replace=False)})
    assert posed(table, rng.normal(size=70))[0].features.names == ["year", "paid"]


def test_an_index_that_measures_something_is_no_id():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"price_index": rng.integers(90, 900, 70), "key": rng.integers(0, 12, 70)})
    problem, reading = posed(table, rng.normal(size=70))
    assert (problem.features.names, reading.warnings) == (table.columns, [])


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match="the limit is 1,000"):
        posed(noise(2002), [f"c{row // 2}" for row in range(2002)])


def test_rows_without_a_target_or_weight_are_counted_and_left_out():
    table = pl.DataFrame(noise(40)).with_columns(
        y=pl.Series([None] * 3 + [1, 2] * 18 + [1]), w=pl.Series([1.0] * 38 + [0.0] * 2)
    )
    problem, reading = posed(table, "y", weight="w")
    assert (problem.n_rows, problem.target.labels.tolist()) == (35, [1, 2])
    assert "w" not in problem.features.names
    assert [note[-2] for note in reading.notes] == ["3", "2"]


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array, pl.DataFrame])
def test_copies_share_a_unit(form):
    X = np.random.default_rng(0).integers(-2, 3, (60, 12)).astype(float)
    X[3, 0] = np.nan
    units = posed(form(np.vstack([X, X[:10]])), noise(70)[:, 0])[0].units
    assert units.tolist() == [*range(60), *range(10)]


def test_rows_that_must_repeat_are_separate_cases():
    X = np.random.default_rng(0).integers(0, 2, (600, 6))
    assert posed(X, noise(600)[:, 0])[0].units.max() == 599


def test_test_rows_seen_in_training_are_flagged():
    table = asking("churn")
    _, reading = posed(table, "churn", test=pl.concat([table[:20], asking("churn", 80, seed=1)]))
    assert "20 of 100" in reading.warnings[0]


@given(st.lists(st.tuples(st.integers(0, 15), st.integers(0, 30)), min_size=1, max_size=60))
def test_linked_rows_never_part(pairs):
    copies, groups = np.array(pairs).T
    units = join(copies, groups)
    folds = assign_folds(units, copies % 2, 0)
    for linked in copies, groups:
        assert all(len(set(folds[linked == value])) == 1 for value in linked)
    assert len(set(folds)) == min(5, len(set(units)))


@pytest.mark.parametrize(
    ("settings", "target", "message"),
    [
        ({}, "chrun", "Did you mean 'churn'"),
        ({}, None, "--target"),
        ({}, "country", "'XX' in every row"),
        ({}, "joined", "dates"),
        ({"task": "number"}, "churn", "holds text"),
        ({"weight": "noise"}, "churn", "negative.* row"),
        ({"group": "city"}, "churn", "only 3 separate groups"),
        ({"ignore": ["age", "city", "joined", "noise"]}, "churn", "no column to learn from"),
    ],
)
def test_bad_questions_name_their_cause(settings, target, message):
    with pytest.raises(InputError, match=message):
        posed(asking("churn"), target, **settings)
