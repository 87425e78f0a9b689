import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB

from benchmarks.public_data import spambase_with_holes
from siftlearn import NaiveBayes
from tests.contract import sklearn_checks
from tests.estimators import messy_frame, ratings

LAYOUTS = [np.ascontiguousarray, np.asfortranarray, sparse.csr_array]


@sklearn_checks([NaiveBayes()])
def test_contract(estimator, check):
    check(estimator)


def holed(seed=0, n_rows=150, n_columns=4):
    X, y = ratings(n_rows, n_columns, seed)
    X[np.abs(X) < 0.3] = 0
    X[np.random.default_rng(seed).random(X.shape) < 0.3] = np.nan
    return X, y


def naive_gaussian(X, y):
    scores = []
    for label in np.unique(y):
        own = X[y == label]
        deviation = np.sqrt(np.nanvar(own, axis=0) + 1e-9 * np.nanvar(X, axis=0))
        terms = stats.norm.logpdf(X, np.nanmean(own, axis=0), deviation)
        scores.append(np.nansum(terms, axis=1) + np.log(len(own)))
    return special.softmax(np.transpose(scores), axis=1)


@given(st.integers(0, 999), st.sampled_from(LAYOUTS), st.integers(2, 20))
def test_holes_are_left_out_as_in_the_naive_twin(seed, layout, n_columns):
    X, y = holed(seed, n_columns=n_columns)
    chances = NaiveBayes().fit(layout(X), y).predict_proba(layout(X))
    assert_allclose(chances, naive_gaussian(X, y), atol=1e-10)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_many_tasks_on_shifted_columns(layout):
    X, y = holed(n_rows=40_000, n_columns=40)
    moved = layout(X + np.eye(40)[0] * 1e9)
    chances = NaiveBayes(n_jobs=2).fit(moved, y).predict_proba(moved)
    assert_allclose(chances, naive_gaussian(X, y), atol=1e-5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_agrees_with_scikit_learn(layout):
    X, y = ratings()
    X[np.abs(X) < 0.5] = 0
    weights = np.random.default_rng(0).random(len(y))
    above_mean = np.average(X, axis=0, weights=weights) < X
    for ours, theirs, given_rows, their_rows in [
        (NaiveBayes(), GaussianNB(), X, X),
        (NaiveBayes(priors=[0.1, 0.2, 0.7]), GaussianNB(priors=[0.1, 0.2, 0.7]), X, X),
        (NaiveBayes("bernoulli"), BernoulliNB(), X, above_mean),
        (NaiveBayes("bernoulli", binarize=-0.2, alpha=3), BernoulliNB(alpha=3), X, X > -0.2),
        (NaiveBayes(), BernoulliNB(), (X > 0) * 1.0, X > 0),
        (NaiveBayes(), BernoulliNB(), (X > 0) * 7.0 + 1e9, X > 0),
    ]:
        chances = ours.fit(layout(given_rows), y, weights).predict_proba(layout(given_rows))
        expected = theirs.fit(their_rows, y, weights).predict_proba(their_rows)
        assert_allclose(chances, expected, atol=1e-6)


def test_categories_agree_with_scikit_learn():
    X, y = ratings()
    codes = np.digitize(X, [-1, 0, 1])
    chances = NaiveBayes("categorical").fit(codes, y).predict_proba(codes)
    assert_allclose(chances, CategoricalNB().fit(codes, y).predict_proba(codes))


def test_mixed_columns_multiply_their_factors():
    X, y = ratings()
    X[:, 1] += 5
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": np.digitize(X[:, 2], [-1, 1])})
    model = NaiveBayes({"b": "bernoulli", 2: "categorical"}).fit(frame, y)
    assert model.distributions_.tolist() == ["gaussian", "bernoulli", "categorical"]
    peers = GaussianNB(), BernoulliNB(binarize=X[:, 1].mean()), CategoricalNB()
    scores = sum(
        peer.fit(frame[[name]], y).predict_log_proba(frame[[name]])
        for peer, name in zip(peers, "abc", strict=True)
    )
    expected = special.softmax(scores - 2 * np.log(model.class_prior_), axis=1)
    assert_allclose(model.predict_proba(frame), expected, atol=1e-7)


def test_words_are_learnt_and_favour_no_class_for_its_size():
    texts = [f"fine item number{i}" for i in range(200)] + [f"awful item z{i}" for i in range(5)]
    model = NaiveBayes(text_features=[0]).fit(texts, [0] * 200 + [1] * 5)
    assert model.predict(["an awful item", "a fine item"]).tolist() == [1, 0]


def test_an_empty_row_gets_the_priors():
    frame, y = messy_frame()
    model = NaiveBayes().fit(frame, y)
    empty = frame[:1].where(np.zeros((1, frame.shape[1]), bool))
    assert_allclose(model.predict_proba(empty)[0], np.bincount(y) / len(y))


@pytest.mark.parametrize("size", [1, 7, 100])
def test_batches_give_the_model_of_one_fit(size):
    frame, y = messy_frame()
    frame["late"] = np.r_[np.arange(120) % 2, np.arange(30)]  # Two-valued only at first.
    frame["flag"] = y > 1
    settings = {"text_features": ["note"], "categorical_features": ["city"]}
    model = NaiveBayes(**settings)
    for start in range(0, len(y), size):
        model.partial_fit(frame[start : start + size], y[start : start + size], [0, 1, 2])
    whole = NaiveBayes(**settings).fit(frame, y)
    assert_array_equal(model.distributions_, whole.distributions_)
    assert_allclose(model.predict_log_proba(frame), whole.predict_log_proba(frame), atol=1e-9)


def test_a_streamed_split_is_that_of_the_first_batch_with_the_column():
    X, y = ratings()
    X[:50, 1] = np.nan
    model = NaiveBayes("bernoulli").partial_fit(X[:50], y[:50], [0, 1, 2])
    model.partial_fit(X[50:], y[50:])
    assert_allclose(model.splits_[:2], [X[:50, 0].mean(), X[50:, 1].mean()])
    whole = NaiveBayes("bernoulli", binarize=model.splits_).fit(X, y)
    assert_allclose(model.predict_proba(X), whole.predict_proba(X))


def test_a_refused_batch_changes_nothing():
    X, y = ratings()
    model = NaiveBayes().fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="infinity"):
        model.partial_fit(X * [1, np.inf, 1, 1], y)
    with pytest.raises(ValueError, match="missing from classes"):
        model.partial_fit(X, y + 1)
    assert_allclose(model.partial_fit(X, y).predict_proba(X), before)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("model", [NaiveBayes(), NaiveBayes("bernoulli", binarize=0)])
def test_infinity_is_noticed_in_every_pass(layout, model):
    X, y = ratings()
    X[:, 2] = 1
    bad = X.copy()
    bad[0, 2] = np.inf
    with pytest.raises(ValueError, match="'x2' contains infinity"):
        model.fit(layout(bad), y)
    with pytest.raises(ValueError, match="'x2' contains infinity"):
        model.fit(layout(X), y).predict(layout(bad))


def test_contributions_add_up():
    frame, y = messy_frame()
    model = NaiveBayes().fit(frame, y)
    parts = model.contributions(frame)
    assert parts.shape == (150, 8, 3)
    assert not parts[frame["a"].isna(), 0].any()
    assert_allclose(special.softmax(parts.sum(axis=1), axis=1), model.predict_proba(frame))
    model.fit(frame, y > 0)
    assert_allclose(model.contributions(frame).sum(axis=1), model.decision_function(frame))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"distribution": "poisson"}, "must be one of"),
        ({"distribution": ["gaussian"]}, "one a column"),
        ({"distribution": {"town": "gaussian"}}, "not a column"),
        ({"distribution": {"city": "gaussian"}}, "holds no numbers"),
        ({"distribution": "bernoulli", "binarize": "median"}, "binarize"),
        ({"priors": [0.5, 0.5]}, "priors"),
        ({"alpha": 0}, "alpha"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        NaiveBayes(**settings).fit(*messy_frame())


def test_spambase_with_holes():
    X, y, X_test, y_test = spambase_with_holes()
    assert NaiveBayes("bernoulli").fit(X, y).score(X_test, y_test) >= 0.89
