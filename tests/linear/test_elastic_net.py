import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, LassoCV, LinearRegression, LogisticRegression
from sklearn.model_selection import KFold

from siftlearn import ElasticNetClassifier, ElasticNetRegressor, OrdinalRegression, load, save
from tests.contract import sklearn_checks
from tests.estimators import messy_frame, output, ratings

LINEAR = [ElasticNetRegressor, ElasticNetClassifier, OrdinalRegression]


@sklearn_checks([ElasticNetRegressor(), ElasticNetClassifier(alpha=0.01)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("l1_ratio", [0.2, 1.0])
def test_regression_agrees_with_scikit_learn(l1_ratio):
    X, y = ratings(100, 30)
    ours = ElasticNetRegressor(0.03, l1_ratio=l1_ratio, standardize=False).fit(X, y)
    theirs = ElasticNet(0.03, l1_ratio=l1_ratio, tol=1e-12).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
    assert ours.intercept_ == pytest.approx(theirs.intercept_)


@pytest.mark.parametrize("n_columns", [5, 60])
def test_unpenalised_regression_is_least_squares(n_columns):
    X, y = ratings(40, n_columns)
    expected = LinearRegression().fit(X, y).predict(X)
    np.testing.assert_allclose(ElasticNetRegressor(0).fit(X, y).predict(X), expected, atol=1e-7)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_classification_agrees_with_scikit_learn(n_classes, class_weight):
    X, y = ratings(200, 6)
    y = np.minimum(y, n_classes - 1)
    ours = ElasticNetClassifier(1 / 200, l1_ratio=0, standardize=False, class_weight=class_weight)
    theirs = LogisticRegression(tol=1e-10, class_weight=class_weight).fit(X, y)
    np.testing.assert_allclose(ours.fit(X, y).coef_, theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)


def test_cross_validation_agrees_with_scikit_learn():
    X, y = ratings(120, 40)
    ours = ElasticNetRegressor(cv=KFold(4), standardize=False).fit(X, y)
    theirs = LassoCV(alphas=ours.cv_alphas_, cv=KFold(4), tol=1e-10).fit(X, y)
    np.testing.assert_allclose(2 * ours.cv_losses_, theirs.mse_path_.mean(axis=1), rtol=1e-4)
    assert ours.alpha_ == theirs.alpha_
    assert len(ours.cv_alphas_) < 20  # It stopped once the loss had turned.


@pytest.mark.parametrize("kind", LINEAR)
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
def test_cross_validation_predicts_well_with_a_label_seen_once(kind, l1_ratio):
    X, y = ratings(700, 20)
    y[0] = 3
    model = kind(alpha="cv", l1_ratio=l1_ratio).fit(X[:200], y[:200])
    told_the_columns = kind(alpha=1e-4).fit(X[:200, :2], y[:200])
    assert model.score(X[200:], y[200:]) > told_the_columns.score(X[200:, :2], y[200:]) - 0.08


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_noise_columns_do_not_end_the_search_before_text_has_a_say(l1_ratio):
    frame, y = messy_frame(400)
    noise = pd.DataFrame(np.random.default_rng(5).normal(size=(400, 8)), columns=list("abcdefgh"))
    frame = noise.assign(note=frame["note"])
    model = ElasticNetClassifier(l1_ratio=l1_ratio).fit(frame[:300], y[:300])
    assert model.score(frame[300:], y[300:]) > 0.95


@pytest.mark.parametrize("standardize", [True, False])
def test_the_intercept_is_free_and_a_column_of_ones_gets_nothing(standardize):
    X, y = ratings(300)
    X[:, 3], y = 1.0, np.arange(300) < 15
    model = ElasticNetClassifier(0.05, l1_ratio=0, standardize=standardize).fit(X, y)
    assert model.coef_[0, 3] == 0
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.05)


@pytest.mark.parametrize("kind", LINEAR[1:])
@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize("whole", [True, False])
def test_separation_warns_even_when_only_a_rare_level_causes_it(kind, n_labels, whole):
    X, y = ratings(3000)
    y = np.minimum(y, n_labels - 1)
    X[:, 3] = y if whole else np.isin(np.arange(len(y)), np.flatnonzero(y == 0)[:3])
    with pytest.warns(ConvergenceWarning, match="separate"):
        assert np.isfinite(kind(alpha=0).fit(X, y).coef_).all()


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        ElasticNetClassifier(1e-4, max_iter=1).fit(*ratings())


@pytest.mark.parametrize("kind", LINEAR)
@pytest.mark.parametrize("with_text", [True, False])
def test_contributions_are_centred_and_sum_to_the_score(kind, with_text):
    frame, y = messy_frame()
    frame = frame if with_text else frame.drop(columns="note")
    model = kind(alpha=0.01, l1_ratio=0.1).fit(frame, y)
    parts = model.contributions(frame)
    assert parts.shape[:2] == (len(y), frame.shape[1] + 1)
    np.testing.assert_allclose(parts[:, :-1].mean(axis=0), 0, atol=1e-9)
    sums = parts.sum(axis=1)
    if kind is ElasticNetClassifier:
        sums = np.exp(sums) / np.exp(sums).sum(axis=1, keepdims=True)
    expected = model.latent_score(frame) if kind is OrdinalRegression else output(model, frame)
    np.testing.assert_allclose(sums, expected, atol=1e-9)
    assert {"a", "city=Oslo", "a is missing"} <= set(model.coef_names_)


@pytest.mark.parametrize("kind", LINEAR)
def test_a_saved_model_predicts_the_same(kind, tmp_path):
    frame, y = messy_frame()
    model = kind(alpha="cv", l1_ratio=0).fit(frame, y)
    save(model, tmp_path / "model.sift")
    loaded = load(tmp_path / "model.sift")
    np.testing.assert_array_equal(output(loaded, frame), output(model, frame))
    np.testing.assert_array_equal(loaded.contributions(frame), model.contributions(frame))


@pytest.mark.parametrize("kind", LINEAR)
def test_a_tall_table_is_not_copied(kind):
    X, y = ratings(40_000, 100)
    model = kind(alpha=0.01).fit(X[:200], y[:200])
    tracemalloc.start()
    model.fit(X, np.minimum(y, 1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * X.nbytes


@pytest.mark.parametrize("alpha", [0, 0.1, "cv"])
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_constant_inputs_or_targets_give_the_mean(alpha, wrap):
    X, y = ratings()
    flat = ElasticNetRegressor(alpha).fit(wrap(np.full_like(X, 0.1)), y)
    np.testing.assert_allclose(flat.predict(X), y.mean())
    assert not ElasticNetRegressor(alpha).fit(wrap(X), np.full(len(y), 0.1)).coef_.any()


@pytest.mark.parametrize(
    "setting", [{"alpha": -1}, {"alpha": "auto"}, {"l1_ratio": 2}, {"cv": 1}, {"tol": 0}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        ElasticNetRegressor(**setting).fit(*ratings())
