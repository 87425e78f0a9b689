import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from scipy import sparse, stats

from benchmarks import public_data
from benchmarks.designs import Design
from siftlearn import Sifter
from siftlearn.selection.sifting.evidence import q_values
from tests.contract import sklearn_checks
from tests.estimators import messy_frame


def chosen(X, y, *, fit=None, **settings):
    return Sifter(**settings).fit(X, y, **fit or {}).get_support(indices=True).tolist()


def noise(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, n_columns)), rng.normal(size=n_rows)


@sklearn_checks([Sifter()])
def test_sklearn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("max_depth", [1, 3])
def test_all_four_columns_or_two_of_a_thousand(max_depth):
    X, errors = noise(400, 1000)
    assert chosen(X[:, :4], X[:, :4].sum(axis=1) + errors > 0, max_depth=max_depth) == [0, 1, 2, 3]
    assert chosen(X, X[:, 7] - np.abs(X[:, 901]) + errors / 2, max_depth=max_depth) == [7, 901]


@pytest.mark.parametrize(
    "design",
    [
        Design(300, 40, 0, 0.5, target="class"),
        Design(300, 40, 0, skewed=True, holes=0.3),
        Design(600, 20, 0, target="rare", categories=True),
        Design(300, 40, 0, target="classes"),
    ],
    ids=str,
)
def test_pure_noise_is_almost_always_empty(design):
    assert sum(bool(chosen(*design.draw(seed)[:2])) for seed in range(20)) <= 4


@pytest.mark.parametrize("changes", [{}, {"signal": "curves"}, {"holes": 0.3}], ids=str)
def test_a_correlated_neighbour_is_not_selected(changes):
    X, y, true = Design(6000, 40, 3, 0.9, noise=0.5, **changes).draw(0)
    assert chosen(X, y) == sorted(true)


def test_a_sum_of_true_columns_adds_nothing_to_them():
    X, errors = noise(3000, 20)
    X[:, 19] = X[:, :15].sum(axis=1) + errors / 2
    y = X[:, :15] @ np.linspace(0.3, 2, 15) + noise(3000, 1, seed=1)[1]
    assert chosen(X, y) == list(range(15))


def test_a_finer_category_adds_nothing_to_the_one_that_matters():
    rng = np.random.default_rng(0)
    town = rng.integers(0, 40, 2000)
    frame = pd.DataFrame({"town": town.astype(str), "county": (town // 8).astype(str)})
    assert chosen(frame, town // 8 % 2 + rng.normal(size=2000)) == [1]


def test_holes_that_tell_are_found():
    X, y = noise(500, 10)
    X[y > 0.5, 4] = np.nan
    assert chosen(X, y) == [4]


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csc_array])
def test_duplicates_are_judged_as_one(wrap):
    X, errors = noise(500, 12)
    y = X[:, 0] + X[:, 1] + errors
    X[:, 2], X[:, 3], X[:, 4] = 1e9 - 3 * X[:, 0], np.exp(4 * X[:, 0]), X[:, 1] + X[:, 4] / 10
    X[:, 5] = X[:, 1]
    X[::3, 1] = X[1::4, 4] = np.nan
    sifter = Sifter().fit(wrap(X), y)
    assert sifter.groups_.tolist() == [0, 5, 0, 0, 5, 5, *range(6, 12)]
    assert sifter.get_support(indices=True).tolist() == [0, 5]
    assert sifter.q_values_[3] == sifter.q_values_[0] < 1e-6
    assert sifter.transform(wrap(X)).shape == (500, 2)


@given(st.integers(0, 1000), st.sampled_from([30, 300, 3000]))
def test_groups_match_the_full_correlation_matrices(seed, n_rows):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))[:, rng.integers(0, 3, 12)]
    X = (X + rng.uniform(0, 0.25, 12) * rng.normal(size=X.shape)) * rng.choice([-2, 1], 12)
    close = np.maximum(np.abs(np.corrcoef(X.T)), np.abs(stats.spearmanr(X).statistic))
    groups = Sifter().fit(X, rng.normal(size=n_rows)).groups_
    leaders = np.unique(groups)
    # Ranks are binned, which moves a rank correlation by a trace.
    assert close[np.arange(12), groups].min() >= 0.979
    assert np.triu(close[np.ix_(leaders, leaders)], 1).max() < 0.981


def test_renamed_categories_are_duplicates():
    frame, y = messy_frame()
    groups = (
        Sifter().fit(frame.assign(code=frame["city"].str[::-1], again=frame["note"]), y).groups_
    )
    assert groups[-2:].tolist() == [4, 6]


def test_trees_find_columns_that_act_only_together():
    X, errors = noise(1500, 15)
    y = X[:, 2] * X[:, 9] + errors / 5 > 0
    assert chosen(X, y) == []
    assert chosen(X, y, max_depth=3) == [2, 9]


def test_text_is_judged_and_its_phrases_listed():
    frame, y = messy_frame(400)
    frame["other"] = np.random.default_rng(0).permutation(frame["note"])
    sifter = Sifter().fit(frame, np.array(["bad", "fair", "good"])[y])
    assert "note" in sifter.get_feature_names_out()
    assert list(sifter.phrases_) == [6]
    assert {"awful", "lovely"} <= set(sifter.phrases_[6][:3])


def test_repeats_groups_and_large_weights_are_no_extra_evidence():
    X, y = noise(100, 30)
    jittered = X.repeat(8, axis=0) + noise(800, 30, seed=1)[0] / 10
    assert chosen(X.repeat(8, axis=0), y.repeat(8)) == []
    assert chosen(X, y, fit={"sample_weight": np.full(100, 1000)}) == []
    assert chosen(jittered, y.repeat(8), fit={"groups": np.arange(800) // 8}) == []
    assert chosen(jittered, y.repeat(8)) != []


def test_a_few_repeated_rows_of_noise_give_nothing():
    def selects(seed):
        rng = np.random.default_rng(seed)
        X, y, copies = rng.random((12, 30)), np.arange(12) % 3, rng.integers(1, 5, 12)
        return bool(chosen(X.repeat(copies, axis=0), y.repeat(copies)))

    assert sum(map(selects, range(40))) <= 2


def test_weights_of_a_table_of_counts_are_evidence():
    cells = np.array([(a, b, y) for a in range(3) for b in range(3) for y in range(2)])
    counts = 100 + 30 * cells[:, 0] * cells[:, 2]
    assert chosen(cells[:, :2], cells[:, 2], fit={"sample_weight": counts}) == [0]


def test_one_seed_gives_one_answer_however_it_runs():
    X, y, _ = Design(500, 300, 4, 0.5, "products").draw(0)
    expected = Sifter(max_depth=2, n_jobs=1).fit(X, y).q_values_
    with parallel_config("threading", n_jobs=2):
        np.testing.assert_array_equal(Sifter(max_depth=2, n_jobs=2).fit(X, y).q_values_, expected)


@given(st.lists(st.floats(1e-6, 0.99), min_size=1, max_size=30))
def test_q_values_are_never_kinder_than_benjamini_and_hochberg(p_values):
    q = q_values(np.array(p_values), np.zeros(len(p_values)))
    assert np.all(q >= stats.false_discovery_control(p_values) - 1e-12)
    assert np.all(np.diff(q[np.argsort(p_values)]) >= 0)


def test_polluted_spambase():
    X, y = public_data.whole_spambase()
    polluted, origins = public_data.pollute(X, 0)
    sifter = Sifter().fit(polluted, y)
    assert origins[sifter.get_support()].min() >= 0
    assert sifter.get_support().sum() >= 20
    assert (sifter.groups_[origins >= 0] == sifter.groups_[origins[origins >= 0]]).all()
