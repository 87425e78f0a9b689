import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from siftlearn import datasets

COLUMNS = {"n": list(range(40)), "x": [i / 2 for i in range(40)], "word": list("abcd") * 10}
FRAMES = [
    pd.DataFrame(COLUMNS, index=[7, 3] * 20).astype({"word": "category"}),
    pl.DataFrame(COLUMNS),
    pa.table(COLUMNS),
]
SPARSE = [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_matrix]


def test_separable_ratings_are_shifted_cubes_turned_rigidly():
    X, y = datasets.make_separable_ratings(11, 4, 3, random_state=5)
    assert y.tolist() == [1] * 3 + [2] * 4 + [3] * 4
    cubes = np.random.default_rng(5).random((11, 4)) + np.outer(1.5 * y, [1, 0, 0, 0])
    np.testing.assert_allclose(pdist(X), pdist(cubes))
    assert not np.allclose(X, cubes)


def test_separable_ratings_need_a_row_per_level():
    with pytest.raises(ValueError, match="at least 5"):
        datasets.make_separable_ratings(4, 2, 5)


def test_the_middle_ring_stands_against_the_other_two():
    X, y = datasets.make_circles(random_state=0)
    radii = np.hypot(*X.T)
    assert np.mean((abs(radii - 5) < 1.5) == y) > 0.995
    assert radii[y == 1].std() == pytest.approx(0.4, abs=0.05)


def test_spirals_defeat_a_line_but_not_neighbours():
    train, test = (
        datasets.make_spirals(random_state=seed) for seed in (0, np.random.RandomState(1))
    )
    assert LogisticRegression().fit(*train).score(*test) < 0.7
    assert KNeighborsClassifier().fit(*train).score(*test) > 0.99


@pytest.mark.parametrize("wrap", [np.asarray, *SPARSE])
@pytest.mark.parametrize("kind", ["shuffled", "noise"])
def test_distractors_in_matrices(wrap, kind):
    X = np.arange(600).reshape(200, 3) * (np.arange(200) % 2)[:, None]
    wide, again = (datasets.add_distractors(wrap(X), 5, kind=kind, random_state=0) for _ in "12")
    assert type(wide) is type(wrap(X))
    wide, again = (sparse.csr_array(table).toarray() for table in (wide, again))
    assert wide.shape == (200, 8)
    assert (wide == again).all() and (wide[:, :3] == X).all()
    assert abs(np.corrcoef(wide.T)[0, 3:]).max() < 0.25
    for column in wide.T[3:]:
        assert any(sorted(column) == sorted(real) for real in X.T) == (kind == "shuffled")


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("kind", ["shuffled", "noise"])
def test_distractors_in_dataframes(frame, kind):
    once = datasets.add_distractors(frame, 3, kind=kind, random_state=0)
    twice = datasets.add_distractors(once, 3, kind=kind, random_state=1)
    assert type(twice) is type(frame)
    columns = nw.from_native(twice).to_dict(as_series=False)
    assert list(columns) == [*COLUMNS, *(f"distractor_{i}" for i in range(6))]
    assert {name: columns.pop(name) for name in COLUMNS} == COLUMNS
    for cells in columns.values():
        assert cells not in COLUMNS.values()
        assert (sorted(cells) in map(sorted, COLUMNS.values())) == (kind == "shuffled")


@pytest.mark.parametrize("wrap", [np.asarray, *SPARSE])
def test_holes_in_matrices(wrap):
    X = wrap(np.arange(1, 101).reshape(20, 5))
    holed = datasets.add_holes(X, 0.3, random_state=0)
    assert type(holed) is type(X)
    before, after = (sparse.csr_array(table).toarray() for table in (X, holed))
    assert np.isnan(after).sum() == 30
    assert (after == before).sum() == 70


@pytest.mark.parametrize("frame", FRAMES)
def test_holes_in_dataframes(frame):
    holed = datasets.add_holes(frame, 0.25, random_state=0)
    assert type(holed) is type(frame)
    assert sum(nw.from_native(holed).null_count().row(0)) == 30
    assert sum(nw.from_native(frame).null_count().row(0)) == 0


def test_a_percentage_is_no_fraction():
    with pytest.raises(ValueError, match="fraction"):
        datasets.add_holes(np.eye(3), 20)
