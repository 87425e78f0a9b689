import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from siftlearn.features.binning import bin_table
from siftlearn.features.schema import infer_schema

cells = st.one_of(
    st.floats(allow_infinity=False), st.integers(-2, 2).map(float), st.just(0.0), st.just(np.nan)
)
rows = st.lists(st.tuples(cells, st.integers(1, 3)), min_size=1, max_size=120)


def binned(X, weights, max_bins):
    bins = bin_table(infer_schema(X, None, weights).read(X), weights, max_bins)
    return bins, bins.edges[: bins.heights[0]]


@given(rows, st.sampled_from([2, 5, 40, None]))
def test_codes_follow_the_edges_however_the_column_is_stored(rows, max_bins):
    column, counts = (np.array(part) for part in zip(*rows, strict=True))
    X, weights = column[:, None], counts.astype(float)
    bins, edges = binned(X, weights, max_bins)
    holes = np.isnan(column)
    assert bins.codes.tolist() == np.where(holes, 0, np.searchsorted(edges, column)).tolist()
    n_distinct, n_bins = len(np.unique(column[~holes])), len(np.unique(bins.codes[~holes]))
    assert n_bins == min(n_distinct, max_bins or n_distinct)
    assert np.array_equal(binned(sparse.csr_array(X), weights, max_bins)[1], edges)
    assert np.array_equal(binned(X.repeat(counts, 0), np.ones(counts.sum()), max_bins)[1], edges)


def test_bins_share_the_weight_that_a_heavy_value_leaves():
    column = np.append(np.zeros(9000), np.random.default_rng(0).exponential(size=1000))
    counts = np.bincount(binned(column[:, None], np.ones(10000), 11)[0].codes)
    assert counts.tolist() == [9000] + [100] * 10
