import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning

from siftlearn import PCA
from siftlearn.datasets import add_holes


def low_rank(n_rows, n_columns, rank=3, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(rank, n_columns)) * np.linspace(2, 1, rank)[:, None]
    X = rng.normal(size=(n_rows, rank)) @ loadings + rng.normal(size=n_columns)
    return X + rng.normal(0, noise, X.shape)


def assert_matches_svd(model, X, given_rows, tolerance=1e-7):
    peer = decomposition.PCA(model.n_components, whiten=model.whiten, svd_solver="full").fit(X)
    model.fit(given_rows)
    for name in ("components_", "explained_variance_ratio_", "singular_values_", "noise_variance_"):
        assert_allclose(getattr(model, name), getattr(peer, name), tolerance, tolerance)
    coordinates = model.transform(given_rows)
    assert_allclose(coordinates, peer.transform(X), 100 * tolerance, 100 * tolerance)
    restored = peer.inverse_transform(peer.transform(X))
    assert_allclose(model.inverse_transform(coordinates), restored, tolerance, 100 * tolerance)


@pytest.mark.parametrize("shape", [(60, 8), (30, 6000), (6000, 70), (600, 520), (520, 600)])
@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_every_route_matches_the_svd(shape, wrap):
    X = low_rank(*shape)
    X[np.abs(X) < 2] = 0
    assert_matches_svd(PCA(4, n_jobs=2), X, wrap(X))


@pytest.mark.parametrize("model", [PCA(), PCA(0.9), PCA(0.999), PCA(3, whiten=True)])
def test_settings_match_scikit_learn(model):
    X = low_rank(200, 12)
    assert_matches_svd(model, X, X)


@pytest.mark.parametrize("shape", [(2000, 10), (20, 100)])
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_a_large_mean_costs_no_accuracy(shape, wrap):
    X = low_rank(*shape)
    assert_allclose(PCA(3).fit(wrap(X + 1e9)).components_, PCA(3).fit(X).components_, atol=1e-6)


@pytest.mark.parametrize(("holes", "tolerance"), [(0, 1e-7), (0.05, 0.05)])
def test_columns_in_very_different_units(holes, tolerance):
    X = low_rank(300, 6) * [1, 1, 1e7, 1, 1, 1]
    model = PCA(3).fit(add_holes(X, holes, random_state=0))
    peer = decomposition.PCA(3, svd_solver="full").fit(X)
    assert_allclose(model.components_, peer.components_, atol=tolerance)
    assert_allclose(model.singular_values_, peer.singular_values_, rtol=tolerance)


def test_float32_stays_float32():
    X = low_rank(3000, 20)
    coordinates = PCA(3).fit_transform((X + 100).astype(np.float32))
    assert coordinates.dtype == np.float32
    assert_allclose(coordinates, PCA(3).fit_transform(X), atol=1e-3)


@given(st.integers(2, 12), st.integers(1, 12), st.integers(1, 4))
def test_all_components_are_orthonormal_and_lose_nothing(n_rows, n_columns, rank):
    X = low_rank(n_rows, n_columns, rank, noise=0)
    model = PCA().fit(X)
    assert_allclose(model.components_ @ model.components_.T, np.eye(min(X.shape)), atol=1e-7)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-7)


def log_likelihood(X, mean, loadings, noise):
    covariance = loadings @ loadings.T + noise * np.eye(len(mean))
    present = ~np.isnan(X)
    return sum(
        stats.multivariate_normal(mean[mask], covariance[mask][:, mask])
        .logpdf(X[(present == mask).all(axis=1)][:, mask])
        .sum()
        for mask in np.unique(present[present.any(axis=1)], axis=0)
    )


def test_no_optimiser_finds_a_more_likely_model():
    X = add_holes(low_rank(80, 4, rank=2), 0.25, random_state=0)
    X[:, 0] = low_rank(80, 4, rank=2)[:, 0]  # Complete columns take a path of their own.
    model = PCA(2, tol=1e-12).fit(X).filler_

    def loss(flat):
        return -log_likelihood(X, flat[:4], flat[4:-1].reshape(4, 2), np.exp(flat[-1]))

    ours = np.r_[model.mean, model.loadings.ravel(), np.log(model.noise)]
    assert optimize.minimize(loss, ours, options={"maxiter": 5}).fun > loss(ours) - 1e-6


@pytest.mark.parametrize("train_on_holes", [True, False])
def test_a_hole_takes_its_conditional_mean(train_on_holes):
    X = low_rank(700, 9)
    holed = add_holes(X, 0.3, random_state=0)
    model = PCA(3, n_jobs=2).fit(holed if train_on_holes else X)
    mean, loadings, noise = model.filler_.mean, model.filler_.loadings, model.filler_.noise
    covariance = loadings @ loadings.T + noise * np.eye(9)
    expected = holed.copy()
    for row, hole in zip(expected, np.isnan(holed), strict=True):
        pull = np.linalg.solve(covariance[~hole][:, ~hole], (row - mean)[~hole])
        row[hole] = mean[hole] + covariance[hole][:, ~hole] @ pull
    assert_allclose(model.impute(holed), expected, atol=1e-8)
    assert_allclose(model.transform(holed), model.transform(expected), atol=1e-8)


@pytest.mark.parametrize("n_components", [3, None, 0.97])
@pytest.mark.parametrize("shape", [(400, 30), (40, 300)])
def test_hidden_cells_are_recovered(shape, n_components):
    X = low_rank(*shape)
    holed = add_holes(X, 0.3, random_state=0)
    model = PCA(n_components).fit(holed)
    restored = model.inverse_transform(model.transform(holed))
    assert np.sqrt(np.mean((restored - X)[np.isnan(holed)] ** 2)) < 0.4  # The noise is 0.3.


def test_sparse_rows_with_holes_give_the_dense_result():
    X = low_rank(600, 12)
    X[np.abs(X) < 1] = 0
    X[:, 0] += 1e6
    X = add_holes(X, 0.2, random_state=0)
    assert_allclose(PCA(3).fit_transform(sparse.csr_array(X)), PCA(3).fit_transform(X), atol=1e-6)


def test_a_huge_sparse_matrix_is_not_densified():
    X = sparse.random_array((100_000, 200_000), density=2e-6, format="csr", rng=0)
    X.data[:2] = 50, 30
    model = PCA(2).fit(X)
    assert_allclose(model.transform(X).var(axis=0, ddof=1), model.explained_variance_)
    assert_allclose(model.singular_values_, [50, 30], rtol=0.01)


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        PCA(3, max_iter=2).fit(add_holes(low_rank(100, 9), 0.3, random_state=0))


@pytest.mark.parametrize("n_components", [0, 5, 1.0, "mle", True])
def test_bad_component_counts(n_components):
    with pytest.raises(ValueError, match="n_components"):
        PCA(n_components).fit(low_rank(20, 4))
