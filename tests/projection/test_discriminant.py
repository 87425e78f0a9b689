import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn.covariance import oas
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from siftlearn import DiscriminantProjection, NaiveBayes
from siftlearn.datasets import add_holes
from siftlearn.projection import fisher


def classes(n_rows, n_columns, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % 7 % 3
    centres = np.random.default_rng(9).normal(0, 0.4, (3, n_columns))
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1)) + centres[y]
    return X * (np.abs(X) > 0.5), y


def assert_same_but_for_sign(ours, theirs, tolerance=1e-6):
    assert_allclose(ours * np.sign(np.sum(ours * theirs, axis=0)), theirs, atol=tolerance)


def test_agrees_with_scikit_learn():
    X, y = load_wine(return_X_y=True)
    model, peer = DiscriminantProjection().fit(X, y), LinearDiscriminantAnalysis().fit(X, y)
    ours, theirs = model.transform(X), peer.transform(X)
    # Releases of scikit-learn differ in dividing the scatter by rows or by rows less classes.
    assert_allclose(ours.std(axis=0), theirs.std(axis=0), rtol=0.01)
    assert_same_but_for_sign(ours / ours.std(axis=0), theirs / theirs.std(axis=0))
    assert_allclose(model.explained_variance_ratio_, peer.explained_variance_ratio_)


def naive(X, y, shrinkage):
    means = np.array([X[y == label].mean(axis=0) for label in range(3)])[y]
    within, between = np.cov((X - means).T, bias=True), np.cov(means.T, bias=True)
    shrunk = (1 - shrinkage) * within + shrinkage * np.diag(within.diagonal())
    return (X - X.mean(axis=0)) @ linalg.eigh(between, shrunk)[1][:, :-3:-1]


@pytest.mark.parametrize("shape", [(90, 20), (30, 200)])
@pytest.mark.parametrize("route", ["dense", "sparse", "iterative"])
def test_every_route_matches_the_naive_twin(shape, route, monkeypatch):
    if route == "iterative":
        monkeypatch.setattr(fisher, "_MAX_SIDE_OF_SPARSE_PRODUCT", 5)
    X, y = classes(*shape)
    rows = X if route == "dense" else sparse.csr_array(X)
    model = DiscriminantProjection(n_jobs=2).fit(rows, y)
    assert_same_but_for_sign(model.transform(rows), naive(X, y, model.shrinkage_), 1e-4)
    residuals = X - model.means_[y]
    expected = oas(residuals / residuals.std(axis=0))[1]
    assert model.shrinkage_ == pytest.approx(expected, rel=0.5 if route == "iterative" else 1e-9)


@pytest.mark.parametrize("holes", [0, 0.2])
def test_units_do_not_matter(holes):
    X, y = classes(200, 5)
    X = add_holes(X, holes, random_state=0)
    moved = X * [1e7, 1, 1e-7, 1, 1] + [0, 1e9, 0, 0, 0]
    model = DiscriminantProjection()
    assert_allclose(model.fit_transform(moved, y), model.fit_transform(X, y), atol=1e-4)


def test_duplicate_and_constant_columns_change_nothing():
    X, y = classes(300, 5)
    padded = np.column_stack([X, X[:, :2], np.full(300, 0.1)])
    model = DiscriminantProjection()
    assert_same_but_for_sign(model.fit_transform(padded, y), model.fit_transform(X, y))


def test_a_column_constant_within_classes_is_the_first_discriminant():
    X, y = classes(100, 3)
    first = DiscriminantProjection().fit_transform(np.column_stack([X, y]), y)[:, 0]
    assert abs(np.corrcoef(first, y)[0, 1]) > 0.999999


@pytest.mark.parametrize("holes_in_training", [0, 0.3])
def test_wide_tables_with_holes_separate_new_rows(holes_in_training):
    (X, y), (X_new, y_new) = classes(120, 400), classes(300, 400, seed=1)
    X, X_new = (
        add_holes(X, holes_in_training, random_state=0),
        add_holes(X_new, 0.3, random_state=1),
    )
    model = DiscriminantProjection().fit(X, y)
    assert NaiveBayes().fit(model.transform(X), y).score(model.transform(X_new), y_new) > 0.95
