import math
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC

from siftlearn import RatingSVM, load, save
from siftlearn.datasets import make_circles, make_separable_ratings
from siftlearn.ordinal import svm
from tests.contract import sklearn_checks
from tests.estimators import messy_frame, ratings
from tests.ordinal.programme import hinge, oracle

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
FORMS = ["all", "adjacent"]
SOLVERS = ["interior", "coordinate", "smo"]


@sklearn_checks([RatingSVM(), RatingSVM(kernel="rbf", tol=1e-11)])
def test_sklearn_contract(estimator, check):
    check(estimator)


def fit_linear(solver, X, y, weights=None, **settings):
    """Solve one linear problem by any of the solvers; return the model and θ."""
    if solver == "smo":
        model = RatingSVM(kernel="precomputed", tol=1e-8, **settings).fit(X @ X.T, y, weights)
        return model, model.dual_coef_ @ X[model.support_]
    with pytest.MonkeyPatch.context() as patch:
        if solver == "coordinate":
            patch.setattr(svm, "_MAX_EXACT_DENSE", 0)
        model = RatingSVM(tol=1e-7, max_iter=100_000, **settings).fit(X, y, weights)
    return model, model.coef_


# Every shape and C, then problems on which the thresholds of coordinate ascent swing or creep.
SOFT_CASES = [
    *((seed, *case) for seed, case in enumerate(product([2, 6, 30], range(2, 6), range(-2, 2)))),
    *[(503, 6, 5, 0), (395, 30, 5, -2), (127, 2, 4, -2), (700, 2, 5, -2)],
]


def noisy(seed, n_rows, n_columns, n_levels):
    """Levels of very uneven size, which makes adjacent thresholds want to cross."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    ranks = np.argsort(np.argsort(X[:, 0] + rng.normal(size=n_rows)))
    return X, np.digitize(ranks, np.sort(rng.choice(range(1, n_rows), n_levels - 1, False)))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("seed", "n_columns", "n_levels", "power"), SOFT_CASES)
def test_soft_margin_matches_cvxopt(solver, form, seed, n_columns, n_levels, power):
    X, codes = noisy(seed, 24, n_columns, n_levels)
    C, weights = 10.0**power, np.random.default_rng(seed).uniform(1, 1 + 3 * (seed % 2), 24)
    model, theta = fit_linear(solver, X, codes, weights, C=C, constraints=form)
    best_theta, best = oracle(X, codes, n_levels, C, form, weights)
    reached = theta @ theta / 2 + C * hinge(X @ theta, model.thresholds_, codes, form, weights)
    assert reached == pytest.approx(model.objective_) == pytest.approx(best)
    assert -1e-8 <= best - (model.objective_ - model.duality_gap_) <= 1e-6 * best
    assert np.all(np.diff(model.thresholds_) >= 0)
    np.testing.assert_allclose(theta, best_theta, atol=2e-3 if solver == "coordinate" else 1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(60, 3, 4), (20, 40, 3), (1200, 8, 5)])
def test_hard_margin_matches_cvxopt_with_thresholds_midway(solver, shape):
    X, y = make_separable_ratings(*shape, random_state=0)
    model, theta = fit_linear(solver, X, y, C=math.inf)
    tolerance = 1e-3 if solver == "coordinate" else 1e-6
    np.testing.assert_allclose(theta, oracle(X, y - 1, shape[2])[0], atol=tolerance)
    scores = X @ theta
    ends = np.array([(scores[y <= cut].max(), scores[y > cut].min()) for cut in range(1, shape[2])])
    np.testing.assert_allclose(model.thresholds_, ends.mean(axis=1), atol=1e-8)
    assert np.diff(ends).min() == pytest.approx(2)
    assert model.margin_ == pytest.approx(1 / np.linalg.norm(theta))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", ["plain", "weights", "units", "noise", "ties", "sparse"])
def test_the_working_set_finds_the_optimum_of_all_pairs(form, case, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = noisy(1, 6000, 8, 4)
    weights = rng.lognormal(0, 2, len(y)) if case == "weights" else None
    X = {
        "units": X * np.logspace(-4, 8, 8) + 1e3,
        "noise": rng.permutation(X),
        "ties": np.sign(X[:, :2]),
        "sparse": sparse.csr_array(X * (abs(X) > 1.8)),
    }.get(case, X)
    monkeypatch.setattr(svm, "_SMALL_MATRIX_CELLS", 0)
    model = RatingSVM(C=10, constraints=form).fit(X, y, weights)
    monkeypatch.setattr("siftlearn.ordinal.margin.working_set._FEW_PAIRS", math.inf)
    whole = RatingSVM(C=10, constraints=form).fit(X, y, weights)
    assert model.objective_ == pytest.approx(whole.objective_, rel=1e-9)
    assert model.duality_gap_ < 1e-7 * model.objective_
    np.testing.assert_allclose(model.latent_score(X), whole.latent_score(X), atol=1e-3)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_hard_margin_in_any_units(scale):
    X, y = make_separable_ratings(3000, 4, 4, random_state=0)
    plain, scaled = (RatingSVM(C=math.inf).fit(rows, y) for rows in (X, X * scale))
    np.testing.assert_allclose(scaled.coef_ * scale, plain.coef_, atol=1e-7)
    mixed = X * [scale, 1 / scale, 1, scale]
    assert RatingSVM(C=math.inf).fit(mixed, y).score(mixed, y) == 1


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("X", "y"),
    [ratings(400), (np.ones((4, 2)), [0, 1, 0, 1]), (np.c_[[0.0, 1, 1, 2]], [0, 0, 1, 1])],
)
def test_inseparable_levels_suggest_a_finite_c(solver, X, y):
    with pytest.raises(ValueError, match=r"(cannot be separated|Equal rows).*finite C"):
        fit_linear(solver, X, y, C=math.inf)


def test_a_failed_fit_leaves_no_model():
    model = RatingSVM().fit(*ratings())
    with pytest.raises(ValueError, match="finite C"):
        model.set_params(C=math.inf).fit(*ratings())
    with pytest.raises(NotFittedError):
        model.predict(ratings()[0])


def test_absent_levels_get_infinite_or_equal_thresholds():
    model = RatingSVM(C=math.inf, order=range(5)).fit([[0.0], [4.0]], [1, 3])
    np.testing.assert_allclose(model.thresholds_, [-np.inf, 1, 1, np.inf])
    assert model.predict([[-1e9], [1e9]]).tolist() == [1, 3]


@pytest.mark.parametrize("form", FORMS)
def test_an_absent_level_keeps_its_share_of_the_loss(form):
    X, codes = ratings(40)
    codes = np.array([0, 1, 3])[codes]
    model = RatingSVM(constraints=form, order=range(4)).fit(X, codes)
    assert model.objective_ == pytest.approx(oracle(X, codes, 4, 1.0, form)[1])


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_matrix])
def test_two_levels_match_scikit_learn(kernel, wrap):
    X, y = ratings(700)
    X[:, 2:] *= X[:, 2:] > 1
    settings = {"kernel": kernel, "coef0": 1.0, "tol": 1e-7, "class_weight": {0: 2, 1: 1}}
    ours = RatingSVM(**settings).fit(wrap(X), y % 2).decision_function(wrap(X + 0.1))
    np.testing.assert_allclose(
        ours, SVC(**settings).fit(X, y % 2).decision_function(X + 0.1), atol=1e-3
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("cache_size", [1e-6, 0.2, 100])
def test_a_kernel_fit_is_the_linear_fit_of_its_features_at_any_cache_size(form, cache_size):
    X, y = noisy(3, 300, 2, 5)
    values, vectors = np.linalg.eigh(rbf_kernel(X, gamma=0.5))
    exact = RatingSVM(constraints=form).fit(vectors * np.sqrt(values.clip(0)), y)
    model = RatingSVM(kernel="rbf", gamma=0.5, constraints=form, cache_size=cache_size, tol=1e-6)
    assert model.fit(X + 1e6, y).objective_ == pytest.approx(exact.objective_)


def test_a_precomputed_kernel_cross_validates():
    X, y = ratings()
    gram = pairwise_kernels(X, metric="rbf", gamma=0.3)
    expected = cross_val_predict(RatingSVM(kernel="rbf", gamma=0.3), X, y)
    assert (cross_val_predict(RatingSVM(kernel="precomputed"), gram, y) == expected).all()
    with pytest.raises(ValueError, match="square"):
        RatingSVM(kernel="precomputed").fit(X, y)


def test_a_kernel_gives_rings_a_hard_margin():
    X, y = make_circles(300, random_state=0)
    model = RatingSVM(C=math.inf, kernel="rbf").fit(X, y)
    assert (model.decision_function(X) * (2 * y - 1)).min() == pytest.approx(1)
    assert not any(hasattr(model, name) for name in ("coef_", "coef_names_", "contributions"))


@pytest.mark.parametrize("form", FORMS)
def test_wide_sparse_rows_beside_columns_in_large_units(form):
    rng = np.random.default_rng(0)
    numbers, y = ratings(400)
    words = sparse.random_array((400, 3000), density=0.005, rng=rng)
    X = sparse.hstack([words, numbers * [1e5, 1, 300, 1e-3] + [0, 0, 18_000, 0]], "csr")
    model = RatingSVM(constraints=form).fit(X, y)
    exact = RatingSVM(constraints=form).fit(X.toarray(), y)
    assert model.objective_ - model.duality_gap_ <= exact.objective_ * (1 + 1e-9)
    assert model.objective_ == pytest.approx(exact.objective_, rel=1e-4)


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        RatingSVM(kernel="rbf", max_iter=3).fit(*ratings())


def test_a_raw_dataframe_names_the_coefficients():
    frame, y = messy_frame()
    model = RatingSVM().fit(frame, y)
    coef = dict(zip(model.coef_names_, model.coef_, strict=True))
    assert coef["note:awful"] < 0 < coef["note:lovely"]
    np.testing.assert_allclose(model.contributions(frame).sum(axis=1), model.latent_score(frame))
    assert RatingSVM(kernel="rbf", gamma=0.1).fit(frame, y).score(frame, y) > 0.7


@pytest.mark.parametrize(
    "setting", [{"C": 0}, {"kernel": "sigmoid"}, {"gamma": -1}, {"constraints": "some"}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        RatingSVM(**setting).fit(*ratings())


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "precomputed"])
def test_a_saved_model_scores_the_same(kernel, tmp_path):
    X, y = ratings()
    X = X @ X.T if kernel == "precomputed" else X
    model = RatingSVM(kernel=kernel).fit(X, y)
    save(model, tmp_path / "model.sift")
    np.testing.assert_allclose(load(tmp_path / "model.sift").latent_score(X), model.latent_score(X))
