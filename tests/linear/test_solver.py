"""Every route through the solver must satisfy the optimality conditions, computed naively."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special

from siftlearn import ElasticNetClassifier, ElasticNetRegressor, OrdinalRegression

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

MODELS = {
    "number": ElasticNetRegressor,
    "binary": ElasticNetClassifier,
    "classes": ElasticNetClassifier,
    "rating": OrdinalRegression,
}


def problem(task, n_rows, n_columns, density=1.0, seed=0, shared=0.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) + shared * rng.normal(size=(n_rows, 1)) + 1
    X *= rng.random(X.shape) < density
    latent = X[:, :3] @ [1.0, -1.0, 0.5] + rng.logistic(size=n_rows)
    cuts = {"binary": [0.5], "classes": [0.3, 0.6], "rating": [0.2, 0.5, 0.8]}.get(task)
    y = np.digitize(latent, np.quantile(latent, cuts)) if cuts else latent
    return X * rng.uniform(0.1, 10, n_columns), y, rng.uniform(0.2, 2, n_rows)


def score_gradient(model, X, y):
    """The derivative of each row's loss in its scores."""
    if isinstance(model, ElasticNetRegressor):
        return (model.predict(X) - y)[:, None]
    if isinstance(model, OrdinalRegression):
        edges, scores = np.r_[-np.inf, model.thresholds_, np.inf], model.latent_score(X)
        return (1 - special.expit(edges[y] - scores) - special.expit(edges[y + 1] - scores))[
            :, None
        ]
    errors = model.predict_proba(X) - np.eye(len(model.classes_))[y]
    return errors[:, 1:] if len(model.classes_) == 2 else errors


def violation(model, X, y, weights):
    """The largest distance of a standardised gradient from the penalty's subgradient."""
    weights = weights / weights.sum()
    centred = X - weights @ X
    deviations = np.sqrt(weights @ centred**2)
    by_row = weights[:, None] * score_gradient(model, X, y)
    coef = np.atleast_2d(model.coef_) * deviations
    l1, l2 = model.alpha_ * model.l1_ratio, model.alpha_ * (1 - model.l1_ratio)
    smooth = by_row.T @ centred / np.where(deviations > 0, deviations, 1) + l2 * coef
    gaps = np.where(coef == 0, np.abs(smooth) - l1, np.abs(smooth + l1 * np.sign(coef)))
    return max(gaps.max(), np.abs(by_row.sum(axis=0)).max())


@pytest.mark.parametrize("task", MODELS)
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "density", "wrap"),
    [
        (200, 10, 1.0, np.asarray),
        (150, 450, 1.0, np.asfortranarray),
        (500, 450, 1.0, np.asarray),
        (300, 500, 0.05, sparse.csr_array),
        (600, 200, 0.05, sparse.csc_array),
        (200, 150, 0.5, sparse.csr_array),
        (25_000, 4, 1.0, np.asarray),
    ],
)
def test_the_optimum_is_reached(task, l1_ratio, n_rows, n_columns, density, wrap):
    X, y, weights = problem(task, n_rows, n_columns, density)
    model = MODELS[task](alpha=0.03, l1_ratio=l1_ratio, tol=1e-11).fit(wrap(X), y, weights)
    assert violation(model, X, y, weights) < 1e-5


@given(
    st.sampled_from(list(MODELS)),
    st.integers(20, 80),
    st.integers(3, 160),
    st.sampled_from([0.0, 0.3, 1.0]),
    st.floats(-3.5, 0),
    st.sampled_from([0.0, 30.0]),
    st.integers(0, 999),
)
def test_random_problems_with_collinear_columns(task, n, p, l1_ratio, power, shared, seed):
    X, y, weights = problem(task, n, p, seed=seed, shared=shared)
    X = np.column_stack([X, X[:, 0], -2 * X[:, 1]])
    model = MODELS[task](alpha=10**power, l1_ratio=l1_ratio, tol=1e-11).fit(X, y, weights)
    assert violation(model, X, y, weights) < 1e-5


@pytest.mark.parametrize("task", MODELS)
def test_a_column_that_few_rows_tell_from_its_twin_is_fitted(task):
    """A Hessian from a sample of the rows cannot see the difference."""
    X, y, weights = problem(task, 25_000, 4)
    X[:, 3] = X[:, 2]
    for label_rows in np.argsort(y, kind="stable")[[5, 9000, 16_000, -5]]:
        X[label_rows, 3] += 1
    model = MODELS[task](alpha=0, tol=1e-12).fit(X, y, weights)
    assert violation(model, X, y, weights) < 1e-8


@pytest.mark.parametrize("task", MODELS)
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("alpha", [0, 0.01])
def test_units_and_origins_do_not_matter(task, wrap, alpha):
    X, y, _ = problem(task, 200, 4)
    factors = np.array([1e7, 1, 1e-9, 1])
    moved = MODELS[task](alpha=alpha).fit(wrap(X * factors + [0, 1e9, 0, 0]), y)
    plain = MODELS[task](alpha=alpha).fit(X, y)
    np.testing.assert_allclose(moved.coef_ * factors, plain.coef_, atol=1e-4)


@pytest.mark.parametrize("task", MODELS)
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
@pytest.mark.parametrize("n_columns", [8, 150])
def test_a_path_equals_separate_fits(task, l1_ratio, n_columns):
    X, y, weights = problem(task, 200, n_columns)
    model = MODELS[task](l1_ratio=l1_ratio, tol=1e-10)
    path = model.path(X, y, weights, alphas=8, eps=0.05)
    assert not hasattr(model, "coef_")
    assert not l1_ratio or (np.abs(path.coefs[0]).max() < 1e-12 and path.coefs[1].any())
    for step in (1, 7):
        model.set_params(alpha=path.alphas[step]).fit(X, y, weights)
        offsets = model.thresholds_ if task == "rating" else model.intercept_
        np.testing.assert_allclose(path.coefs[step], model.coef_, atol=1e-4)
        np.testing.assert_allclose(path.offsets[step], offsets, atol=1e-4)
