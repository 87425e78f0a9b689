import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso

from siftlearn import L1Selector, load, save
from siftlearn.selection.base import infer_task
from tests.contract import sklearn_checks
from tests.estimators import messy_frame, ratings


@sklearn_checks([L1Selector(2)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("task", ["class", "rating", "number"])
def test_two_of_a_thousand_are_found_and_ranked(task):
    selector = L1Selector(2, task=task).fit(*ratings(300, 1000))
    assert selector.ranked_names_.tolist() == ["x0", "x1"]
    assert selector.get_support(indices=True).tolist() == [0, 1]


def test_the_ranking_is_that_of_the_lasso():
    X, y = ratings(200, 300)
    selector = L1Selector(15, task="number", standardize=False).fit(X, y)
    coef = Lasso(selector.alpha_, tol=1e-10).fit(X, y).coef_
    assert selector.ranked_columns_.tolist() == np.argsort(-np.abs(coef))[:15].tolist()
    np.testing.assert_allclose(selector.ranked_coef_, coef[selector.ranked_columns_], atol=1e-5)


@pytest.mark.parametrize(("wanted", "expected"), [(1, 1), (30, 30), (500, 59)])
def test_the_count_is_exact_even_beyond_the_number_of_rows(wanted, expected):
    X, y = ratings(20, 60)
    X[:, 5] = 7
    support = L1Selector(wanted).fit(X, y).get_support()
    assert (support.sum(), support[5]) == (expected, False)


def test_a_category_counts_once():
    X, y = ratings(300)
    frame = pd.DataFrame(X[:, 2:], columns=["c", "d"]).assign(grade=np.array(list("pqr"))[y])
    selector = L1Selector(2).fit(frame, y)
    assert (selector.ranked_names_[0], selector.get_support().sum()) == ("grade", 2)
    assert selector.terms_ == {}


def test_a_text_column_lists_its_terms(tmp_path):
    frame, y = messy_frame(300)
    save(L1Selector(2, task="rating").fit(frame[["city", "note"]], y), tmp_path / "model.sift")
    selector = load(tmp_path / "model.sift")
    terms = dict(selector.terms_["note"])
    assert terms["awful"] < 0 < terms["lovely"]
    assert selector.get_feature_names_out().tolist() == ["note"]


@pytest.mark.parametrize(
    "wrap", [np.asarray, sparse.csr_matrix, pd.DataFrame, lambda X: pl.DataFrame(X, orient="row")]
)
def test_transform_keeps_the_container_and_its_holes(wrap):
    X, y = ratings()
    X[3, 0] = np.nan
    kept = L1Selector(2).fit_transform(wrap(X), y)
    assert type(kept) is type(wrap(X))
    np.testing.assert_array_equal(kept.toarray() if sparse.issparse(kept) else kept, X[:, :2])


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (["a", "b"], "class"),
        ([True, False], "class"),
        ([1.0, 2.0, 3.0], "class"),
        ([0.5, 1.0], "number"),
        (range(50), "number"),
        (pd.Series(range(50), dtype="category"), "class"),
        (pd.Categorical(["a", "b"], ordered=True), "rating"),
        (pl.Series(["a", "b"], dtype=pl.Enum(["b", "a"])), "rating"),
    ],
)
def test_the_task_follows_from_the_target(y, task):
    assert infer_task(y) == task
