import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from siftlearn.datasets import add_holes
from siftlearn.projection import nearest_neighbors


def naive_distances(queries, X):
    squares = (queries[:, None] - X) ** 2
    shared = np.sum(~np.isnan(squares), axis=2)
    rescaled = np.nansum(squares, axis=2) * X.shape[1] / np.maximum(shared, 1)
    return np.sqrt(np.where(shared > 0, rescaled, 2 * np.nanvar(X, axis=0).sum()))


def assert_exact(found, expected, tolerance=0.0):
    distances, indices = found
    assert_allclose(distances, np.sort(expected)[:, : indices.shape[1]], 1e-9, tolerance)
    assert_allclose(np.take_along_axis(expected, indices, 1), distances, 1e-9, tolerance)
    assert np.diff(np.sort(indices)).all()


@given(
    st.integers(0, 99),
    st.integers(1, 6),
    st.sampled_from([0, 0.4]),
    st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_array]),
    st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_matches_the_naive_twin(seed, n_columns, holes, wrap, wrap_queries):
    rng = np.random.default_rng(seed)
    X = add_holes(rng.normal(size=(40, n_columns)).clip(0), holes, random_state=seed)
    queries = add_holes(rng.normal(size=(9, n_columns)).clip(0), 0.2, random_state=seed)
    found = nearest_neighbors(wrap(X), 7, queries=wrap_queries(queries))
    assert_exact(found, naive_distances(queries, X), 1e-6)
    own = naive_distances(X, X) + np.diag(np.full(40, np.inf))
    assert_exact(nearest_neighbors(wrap(X), 39), own, 1e-6)


@pytest.mark.parametrize("unit", [1, 1e-40, 1e40])
def test_exact_where_float32_cannot_tell_rows_apart(unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 8)) + 1e6 * rng.integers(0, 2, (1000, 1))
    X = add_holes(X * unit, 0.1, random_state=0)
    own = naive_distances(X, X) + np.diag(np.full(1000, np.inf))
    assert_exact(nearest_neighbors(X, 10, n_jobs=2), own)


def test_agrees_with_scikit_learn():
    X = add_holes(np.random.default_rng(0).normal(size=(900, 30)), 0.3, random_state=0)
    expected = NearestNeighbors(metric="nan_euclidean").fit(X).kneighbors()
    assert_allclose(nearest_neighbors(X), expected)


def test_bad_input():
    with pytest.raises(ValueError, match="n_neighbors"):
        nearest_neighbors(np.eye(3), 3)
    with pytest.raises(ValueError, match="columns"):
        nearest_neighbors(np.eye(3), 1, queries=np.eye(2))
