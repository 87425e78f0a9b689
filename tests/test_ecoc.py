import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.tree import DecisionTreeClassifier

from siftlearn import AdaBoostClassifier, BoostingClassifier, ECOCClassifier
from siftlearn.ecoc.codes import make_code_book, row_distances
from tests.contract import sklearn_checks
from tests.estimators import ratings

X, y = load_digits(return_X_y=True)


@sklearn_checks([ECOCClassifier(AdaBoostClassifier(20))])
def test_sklearn_checks(estimator, check):
    check(estimator)


@given(st.integers(2, 17), st.integers(0, 30), st.integers(0, 1000))
def test_code_books_are_sound(n_classes, extra, seed):
    n_codes = int(np.ceil(np.log2(n_classes))) + extra
    book = make_code_book("random", n_codes, n_classes, np.random.RandomState(seed)).astype(int)
    assert book.shape == (n_classes, min(n_codes, 2 ** (n_classes - 1) - 1))
    assert row_distances(book).min() >= 1
    assert np.abs(book.sum(axis=0)).max() < n_classes
    assert (np.abs(book.T @ book) == n_classes).sum() == book.shape[1]


@pytest.mark.parametrize(
    "booster",
    [AdaBoostClassifier(15), BoostingClassifier(15), BoostingClassifier(4, max_depth=3)],
)
def test_columns_trained_together_equal_columns_trained_alone(booster):
    model = ECOCClassifier(booster, n_codes=7).fit(X, y)
    for column, scores in zip(model.code_book_.T, model.code_scores(X).T, strict=True):
        alone = clone(booster).fit(X, column[y])
        np.testing.assert_allclose(scores, alone.decision_function(X), atol=1e-8)


def test_hamming_decoding_takes_the_nearest_code_word():
    model = ECOCClassifier(AdaBoostClassifier(5), n_codes=12, decoding="hamming").fit(X, y)
    wrong = (np.sign(model.code_scores(X))[:, None] != model.code_book_).sum(axis=2)
    assert (model.predict(X) == wrong.argmin(axis=1)).all()


@pytest.mark.parametrize("estimator", [RidgeClassifier(), DecisionTreeClassifier(random_state=0)])
def test_other_libraries_estimators(estimator):
    model = ECOCClassifier(estimator, n_codes=30).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.85


def test_one_huge_wrong_column_does_not_decide():
    model = ECOCClassifier(LogisticRegression(C=0.01, max_iter=500), n_codes=30).fit(X, y)
    before = model.score(X, y)
    model.estimators_[0].coef_ *= -1e6
    assert model.score(X, y) > before - 0.02


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_a_given_code_may_leave_classes_out(estimator):
    rows, levels = ratings(300)
    one_against_one = [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]
    model = ECOCClassifier(estimator, code=one_against_one).fit(rows, levels)
    assert model.code_book_.tolist() == one_against_one
    assert model.score(rows, levels) > 0.8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_codes": 3}, "n_codes"),
        ({"code": np.ones((10, 4))}, "either side"),
        ({"code": np.eye(3)}, "one row per class"),
        ({"decoding": "vote"}, "decoding"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        ECOCClassifier(**settings).fit(X, y)
