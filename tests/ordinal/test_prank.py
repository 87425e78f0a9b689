import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from siftlearn import PRank, load, save
from siftlearn.datasets import make_separable_ratings
from tests.contract import sklearn_checks
from tests.estimators import messy_frame, ratings
from tests.ordinal.naive_prank import naive_prank


@sklearn_checks([PRank()])
def test_sklearn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("wrap", [np.asarray, np.float32, sparse.csc_array])
@given(st.integers(0, 999), st.integers(2, 7), st.integers(1, 30), st.booleans())
def test_matches_the_naive_loop(wrap, seed, n_levels, n_rows, average):
    rng = np.random.default_rng(seed)
    # Small integers give exact sums, and many ties with a threshold.
    X, codes = rng.integers(-2, 3, (n_rows, 4)) * 1.0, rng.integers(n_levels, size=n_rows)
    model = PRank(5, shuffle=False, average=average, order=range(n_levels)).fit(wrap(X), codes)
    theta, b = naive_prank(X, codes, n_levels, 5, average)
    np.testing.assert_allclose(model.coef_, theta, atol=1e-12)
    np.testing.assert_allclose(model.thresholds_, b, atol=1e-12)
    assert np.all(np.diff(model.thresholds_) > -1e-12)


def test_shuffling_separates_sorted_rows_in_far_fewer_epochs():
    X, y = make_separable_ratings(500, 5, 5, random_state=0)
    plain, shuffled = (PRank(10_000, shuffle=on, average=False).fit(X, y) for on in (False, True))
    assert plain.score(X, y) == shuffled.score(X, y) == 1
    assert plain.n_mistakes_ == shuffled.n_mistakes_ == 0
    assert 5 * shuffled.n_iter_ < plain.n_iter_ < 10_000


def test_batches_add_up_to_one_epoch_even_if_the_first_lacks_levels():
    X, y = make_separable_ratings(90, 3, 3, random_state=0)
    model = PRank(shuffle=False)
    for rows in np.split(np.arange(90), 9):
        model.partial_fit(X[rows], y[rows], classes=[3, 1, 2])
    whole = PRank(1, shuffle=False).fit(X, y)
    np.testing.assert_allclose(model.coef_, whole.coef_)
    np.testing.assert_allclose(model.thresholds_, whole.thresholds_)
    with pytest.raises(ValueError, match=r"\[4\], missing from the order"):
        model.partial_fit(X[:1], [4])


def test_a_seed_fixes_the_order_of_visits():
    first, again, other = (PRank(random_state=seed).fit(*ratings()).coef_ for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


def test_a_dataframe_names_the_coefficients():
    frame, y = messy_frame()
    frame = frame.drop(columns="day")
    model = PRank().fit(frame, y)
    coef = dict(zip(model.coef_names_, model.coef_, strict=True))
    assert coef["note:awful"] < 0 < coef["note:lovely"]
    np.testing.assert_allclose(model.contributions(frame).sum(axis=1), model.latent_score(frame))


def test_a_saved_model_goes_on_learning(tmp_path):
    X, y = ratings()
    model = PRank().partial_fit(X, y)
    save(model, tmp_path / "model.sift")
    loaded = load(tmp_path / "model.sift")
    assert (loaded.partial_fit(X, y).coef_ == model.partial_fit(X, y).coef_).all()
