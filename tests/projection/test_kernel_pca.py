import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import decomposition
from sklearn.metrics.pairwise import nan_euclidean_distances

from siftlearn import KernelPCA
from siftlearn.datasets import add_holes, make_circles
from tests.estimators import ratings


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid", "cosine"])
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [50, 500])
def test_agrees_with_scikit_learn(kernel, wrap, n_rows):
    X, new = ratings(n_rows)[0] + 0.5, ratings(30, seed=1)[0].clip(0)
    model = KernelPCA(3, kernel=kernel, gamma=None, n_jobs=2)
    peer = decomposition.KernelPCA(3, kernel=kernel, eigen_solver="dense")
    assert_allclose(model.fit_transform(wrap(X)), peer.fit_transform(X), atol=1e-8)
    assert_allclose(model.transform(wrap(new)), peer.transform(new), atol=1e-8)
    assert_allclose(model.eigenvalues_, peer.eigenvalues_)


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_holes_use_the_shared_columns(wrap):
    X = add_holes(ratings(100, 12)[0].clip(0), 0.2, random_state=0)
    X[:, 0] = np.linspace(0, 1, 100)
    kernel = np.exp(-0.1 * nan_euclidean_distances(X, X[:80], squared=True))
    peer = decomposition.KernelPCA(3, kernel="precomputed").fit(kernel[:80])
    model = KernelPCA(3, gamma=0.1).fit(wrap(X[:80]))
    assert_allclose(model.transform(wrap(X)), peer.transform(kernel), atol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "sigmoid"])
@pytest.mark.parametrize("holes", [0, 0.4])
def test_zero_and_negative_eigenvalues(kernel, holes):
    X = add_holes(np.tile(ratings(10, 2)[0], (3, 1)), holes, random_state=0)
    model = KernelPCA(30, kernel=kernel, gamma=2.0)
    coordinates = model.fit_transform(X)
    assert not coordinates[:, -1].any()
    assert_allclose(model.transform(X), coordinates, atol=1e-7, equal_nan=False)
    assert KernelPCA(None, kernel=kernel).fit(X).eigenvalues_.min() > 0


@pytest.mark.parametrize("n_rows", [60, 400])
def test_repeated_eigenvalues_are_all_found(n_rows):
    angles = np.arange(n_rows) * 2 * np.pi / n_rows
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    for gamma in (3.0, 1e9):
        kernel = np.exp(-gamma * np.sum((ring - ring[0]) ** 2, axis=1))
        expected = np.sort(np.fft.fft(kernel).real[1:])[::-1][:6]
        assert_allclose(KernelPCA(6, gamma=gamma).fit(ring).eigenvalues_, expected, rtol=1e-5)


def test_landmarks_approach_the_exact_result():
    X, _ = make_circles(2500, random_state=0)
    exact = KernelPCA(5, gamma=0.05).fit_transform(X)
    model = KernelPCA(5, gamma=0.05, n_landmarks=200, n_jobs=2)
    coordinates = model.fit_transform(X)
    assert model.dual_coef_.shape == (200, 5)
    assert_allclose(coordinates * np.sign(np.sum(coordinates * exact, axis=0)), exact, atol=1e-4)
    assert_allclose(model.eigenvalues_, np.sum(coordinates**2, axis=0), rtol=1e-6)


def test_landmarks_with_holes_keep_the_leading_components():
    X = ratings(1000, 20)[0] * np.r_[5, 3, np.ones(18)] @ np.linalg.qr(ratings(20, 20)[0])[0]
    X = add_holes(X, 0.2, random_state=0)
    exact, near = KernelPCA().fit(X), KernelPCA(n_landmarks=200).fit(X)
    assert abs(np.corrcoef(exact.transform(X)[:, 0], near.transform(X)[:, 0])[0, 1]) > 0.99


def test_the_model_keeps_its_own_copy_of_the_rows():
    X, _ = ratings()
    model = KernelPCA()
    coordinates, same = model.fit_transform(X), X.copy()
    X[:] = 0
    assert_allclose(model.transform(same), coordinates, atol=1e-9)
