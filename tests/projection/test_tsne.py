import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import manifold
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

from siftlearn import TSNE
from siftlearn.datasets import add_holes

X, y = (part[:400] for part in load_digits(return_X_y=True))


def test_as_trustworthy_as_scikit_learn():
    theirs = manifold.TSNE(random_state=0, max_iter=500).fit_transform(X[:200])
    ours = TSNE().fit_transform(X[:200])
    assert (
        manifold.trustworthiness(X[:200], ours) > manifold.trustworthiness(X[:200], theirs) - 0.01
    )


@pytest.mark.parametrize(("wrap", "unit"), [(np.asarray, 1e12), (sparse.csr_array, 1e-12)])
def test_new_rows_with_holes_land_among_their_class(wrap, unit):
    holed = add_holes(X * unit, 0.2, random_state=0)
    model = TSNE(max_iter=300).fit(wrap(holed[:300]))
    before = model.embedding_.copy()
    placed = model.transform(wrap(holed))
    assert KNeighborsClassifier(3).fit(before, y[:300]).score(placed[300:], y[300:]) > 0.85
    assert_array_equal(placed[:300], before)
    assert_array_equal(model.embedding_, before)
    assert_allclose(model.transform(holed[350:351]), placed[350:351], atol=0.05)


@pytest.mark.parametrize("n_components", [1, 3])
def test_other_dimensions_on_few_rows(n_components):
    placed = TSNE(n_components, max_iter=50).fit(X[:5]).transform(X[:9])
    assert placed.shape == (9, n_components)
    assert np.isfinite(placed).all()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "openTSNE", None)
    with pytest.raises(ImportError, match="pip install openTSNE"):
        TSNE().fit(X)
