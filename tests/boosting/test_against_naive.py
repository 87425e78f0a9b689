import numpy as np
import pytest
from scipy import sparse, special

from siftlearn import AdaBoostClassifier, BoostingClassifier, BoostingRegressor
from tests.boosting import naive


def table(seed, n_classes, n_rows=200, n_columns=10):
    """Few distinct values, so that stored histograms are used; zeros and holes in some columns."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 4, (n_rows, n_columns)).astype(float)
    latent = X[:, 0] + X[:, 1] * (X[:, 2] > 0) - X[:, 9] + rng.normal(0, 1.5, n_rows)
    X[:, :3][rng.random((n_rows, 3)) < 0.2] = np.nan
    cuts = np.quantile(latent, np.linspace(0, 1, n_classes + 1)[1:-1])
    return X, np.digitize(latent, cuts), latent


def scores(model, X):
    return model.contributions(X).sum(axis=1).reshape(X.shape[0], -1)


containers = pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])


@containers
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("algorithm", ["real", "discrete"])
def test_adaboost(algorithm, n_classes, wrap):
    X, y, _ = table(0, n_classes)
    weights_apart = 0.9 if algorithm == "discrete" else 0.7
    model = AdaBoostClassifier(30, algorithm=algorithm, learning_rate=weights_apart).fit(wrap(X), y)
    expected = naive.adaboost(X, y, 30, weights_apart, algorithm == "discrete")
    np.testing.assert_allclose(scores(model, wrap(X)), expected * (1 + (n_classes == 2)), atol=1e-8)


@containers
@pytest.mark.parametrize("depth", [1, 2, 4])
def test_squared_error(depth, wrap):
    X, _, y = table(1, 2)
    model = BoostingRegressor(8, learning_rate=0.5, max_depth=depth, min_samples_leaf=0)
    expected = naive.newton_boost(
        X, lambda s: (s - y[:, None], np.ones_like(s)), [y.mean()], 8, 0.5, depth, 1.0
    )
    np.testing.assert_allclose(model.fit(wrap(X), y).predict(wrap(X)), expected[:, 0], atol=1e-8)


@containers
@pytest.mark.parametrize("n_classes", [2, 3, 6])
@pytest.mark.parametrize("depth", [1, 3])
def test_logistic_and_softmax(depth, n_classes, wrap):
    X, y, _ = table(2, n_classes)
    labels, shares = naive.signs(y) > 0, np.bincount(y) / len(y)

    def derivatives(scores):
        if n_classes == 2:
            chances = special.expit(scores)
            return chances - labels, chances * (1 - chances)
        chances = special.softmax(scores, axis=1)
        return chances - labels, chances * (1 - chances) * n_classes / (n_classes - 1)

    start = special.logit(shares[1:]) if n_classes == 2 else np.log(shares)
    expected = naive.newton_boost(X, derivatives, start, 5, 0.5, depth, 2.0)
    model = BoostingClassifier(
        5, learning_rate=0.5, max_depth=depth, min_samples_leaf=0, l2_regularization=2.0
    )
    np.testing.assert_allclose(scores(model.fit(wrap(X), y), wrap(X)), expected, atol=1e-8)


def test_every_threshold_is_tried_without_bins():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    y = (X[:, 0] + X[:, 1] ** 2 + rng.normal(0, 0.5, 400) > 1).astype(int)
    model = AdaBoostClassifier(6, learning_rate=1.0, max_bins=None).fit(X, y)
    np.testing.assert_allclose(scores(model, X), 2 * naive.adaboost(X, y, 6, 1.0, False), atol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_a_category_split_is_the_best_subset(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 7, 300)
    y = rng.normal(size=7)[codes] + rng.normal(size=300)
    X = np.array([None, *"abcdef"], dtype=object)[codes][:, None]
    subsets = [(mask >> codes) & 1 > 0 for mask in range(1, 127)]
    best = naive.newton_tree(
        subsets, codes >= 0, (y.mean() - y)[:, None], np.ones((300, 1)), 1, 0.0
    )
    model = BoostingRegressor(1, learning_rate=1.0, l2_regularization=0).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y.mean() + best[:, 0], atol=1e-8)
