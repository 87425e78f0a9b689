import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.base import clone
from sklearn.metrics import log_loss

from benchmarks import public_data
from siftlearn import (
    AdaBoostClassifier,
    BoostingClassifier,
    BoostingRegressor,
    OrdinalBoostingClassifier,
)
from siftlearn._core.links import link_terms
from tests.contract import sklearn_checks
from tests.estimators import BOOSTERS, make, messy_frame, output, ratings

boosters = pytest.mark.parametrize("name", BOOSTERS)
depths = pytest.mark.parametrize("depth", [1, 3])


@sklearn_checks(
    [
        AdaBoostClassifier(),
        AdaBoostClassifier(20, algorithm="discrete"),
        BoostingClassifier(),
        BoostingClassifier(20, max_depth=3),
        OrdinalBoostingClassifier(),
        BoostingRegressor(),
    ]
)
def test_sklearn_checks(estimator, check):
    check(estimator)


@boosters
@depths
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_threads_do_not_change_the_model(name, depth, wrap):
    X, y = ratings(4000, 300)
    X[X < -0.5] = 0
    X[:, 200] = X[:, 0]
    one, three = (
        make(name, n_estimators=6, max_depth=depth, n_jobs=n).fit(wrap(X), y) for n in (1, 3)
    )
    assert np.array_equal(output(one, X), output(three, X))
    assert np.array_equal(one.feature_importances_, three.feature_importances_)


@boosters
@depths
def test_a_stage_is_the_model_of_that_many_rounds(name, depth):
    frame, y = messy_frame()
    model = make(name, max_depth=depth).fit(frame, y)
    staged = getattr(model, "staged_predict_proba", model.staged_predict)
    stages = list(staged(frame))
    assert len(stages) == model.n_estimators_ == 20
    shorter = make(name, max_depth=depth, n_estimators=7).fit(frame, y)
    np.testing.assert_allclose(stages[6], output(shorter, frame), atol=1e-10)
    np.testing.assert_allclose(stages[-1], output(model, frame), atol=1e-10)


@boosters
@pytest.mark.parametrize("n_rows", [300, 3000, 30000])
def test_early_stopping_ends_soon_on_noise_and_late_on_signal(name, n_rows):
    X, y = ratings(n_rows)
    noise = np.random.default_rng(0).permutation(y)
    on_noise, on_signal = (make(name, n_estimators=None).fit(X, t) for t in (noise, y))
    assert on_noise.n_estimators_ <= 15
    assert 10 < on_signal.n_estimators_ < 5000
    rounds, losses = on_signal.held_out_loss_.T
    assert losses[rounds == on_signal.n_estimators_] <= losses.min() + 1e-3


def test_copies_and_groups_are_not_held_out_from_each_other():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 5)).repeat(3, axis=0), rng.integers(0, 2, 300).repeat(3)
    model = BoostingClassifier(max_depth=6, min_samples_leaf=1, max_features=1.0)
    assert model.fit(X, y).n_estimators_ < 5
    near_copies = X + rng.normal(0, 0.02, X.shape)
    assert model.fit(near_copies, y).n_estimators_ > 20
    assert model.fit(near_copies, y, groups=np.arange(900) // 3).n_estimators_ < 5


def test_depth_learns_an_interaction_that_stumps_cannot():
    X = np.random.default_rng(0).normal(size=(3000, 4))
    y = X[:, 0] * X[:, 1] > 0
    stumps, trees = (BoostingClassifier(max_depth=d).fit(X[:2000], y[:2000]) for d in (1, 4))
    assert stumps.score(X[2000:], y[2000:]) < 0.6 < 0.95 < trees.score(X[2000:], y[2000:])


@boosters
def test_subsampling_depends_on_the_seed_alone(name):
    X, y = ratings(400)
    model = make(name, subsample=0.5)
    first, again, other = (clone(model).set_params(random_state=s).fit(X, y) for s in (1, 1, 2))
    assert np.array_equal(output(first, X), output(again, X))
    assert not np.allclose(output(first, X), output(other, X))
    assert first.score(X, y) > 0.7


@pytest.mark.parametrize("name", [name for name in BOOSTERS if name != "BoostingRegressor"])
def test_class_weights_act_as_sample_weights(name):
    X, y = ratings(60)
    by_class = make(name, class_weight={1: 3}).fit(X, y)
    by_row = make(name).fit(X, y, sample_weight=np.where(y == 1, 3, 1))
    np.testing.assert_allclose(output(by_class, X), output(by_row, X), atol=1e-9)


@boosters
def test_weights_that_sum_to_one_still_learn(name):
    X, y = ratings()
    shares = make(name).fit(X, y, sample_weight=np.full(len(y), 1 / len(y)))
    np.testing.assert_allclose(output(shares, X), output(make(name).fit(X, y), X), atol=1e-6)


def test_a_hole_can_be_the_signal():
    X = np.random.default_rng(0).normal(size=(200, 1))
    y = np.arange(200) % 2
    X[y == 1] = np.nan
    model = BoostingClassifier(20).fit(X, y)
    assert model.predict([[np.nan], [-1e9], [1e9]]).tolist() == [1, 0, 0]
    assert model.rules()[0].conditions == ("x0 is present",)


def test_a_noisy_category_with_many_levels_does_not_outrank_signal():
    X, y = ratings(3000)
    levels = np.random.default_rng(1).integers(0, 400, 3000).astype(str)
    model = BoostingRegressor().fit(pd.DataFrame(X, columns=list("abcd")).assign(zip=levels), y)
    assert model.feature_importances_[-1] < 0.02


def test_ordinal_thresholds_recover_the_truth():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (20000, 2))
    truth = np.array([-1.0, 0.5, 1.0, 3.0])
    y = np.digitize(2 * X[:, 0] - X[:, 1] + rng.logistic(size=len(X)), truth)
    model = OrdinalBoostingClassifier(200).fit(X, y)
    base, first, second = model.latent_score([[0, 0], [1, 0], [0, 1]])
    assert [first - base, second - base] == pytest.approx([2, -1], abs=0.07)
    assert model.thresholds_ - base == pytest.approx(truth, abs=0.07)
    terms = link_terms("logit", model.latent_score(X), y, model.thresholds_, np.ones(len(y)))
    assert np.abs(terms.threshold_gradient).max() < 0.1


def test_shortlisting_columns_costs_next_to_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 200))
    y = rng.random(2000) < special.expit(X[:, ::10].sum(axis=1))
    lazy = log_loss(y, BoostingClassifier(200).fit(X, y).predict_proba(X))
    monkeypatch.setattr("siftlearn.boosting.binned.Blocks.is_wide", False)
    assert lazy < 1.02 * log_loss(y, BoostingClassifier(200).fit(X, y).predict_proba(X))


def test_long_adaboost_runs_stay_exact(monkeypatch):
    X, y = ratings(2000, 3)
    updated = AdaBoostClassifier(1000, learning_rate=1.0).fit(X, y > 0).decision_function(X)
    monkeypatch.setattr("siftlearn.boosting.binned.source._MAX_GROWTH", 0)
    rebuilt = AdaBoostClassifier(1000, learning_rate=1.0).fit(X, y > 0).decision_function(X)
    np.testing.assert_allclose(updated, rebuilt, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_unit_of_a_numeric_target_does_not_matter(scale):
    X, y = ratings()
    plain, scaled = (BoostingRegressor().fit(X, y * unit).predict(X) for unit in (1.0, scale))
    np.testing.assert_allclose(scaled / scale, plain, atol=1e-9)


@boosters
def test_constant_columns_give_a_constant_model(name):
    y = np.arange(40) % 4 > 0
    model = make(name).fit(np.ones((40, 2)), y * 1)
    assert np.ptp(output(model, np.eye(2)), axis=0).max() == 0
    assert not model.feature_importances_.any()
    assert model.contributions(np.eye(2))[:, :-1].tolist() == [[0, 0], [0, 0]]


def test_a_wide_table_takes_a_small_multiple_of_its_memory():
    X, y = ratings(500, 10_000)
    BoostingClassifier(2, max_depth=4).fit(X[:, :20], y)
    tracemalloc.start()
    model = BoostingClassifier(10, max_depth=4).fit(X, y > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.nbytes
    assert set(np.argsort(model.feature_importances_)[-2:]) == {0, 1}


def test_the_progress_bar_goes_to_standard_error(capsys):
    BoostingRegressor(3, verbose=True).fit(*ratings())
    printed = capsys.readouterr()
    assert "Boosting" in printed.err
    assert not printed.out


def test_spambase_margin_ranking():
    X, y = public_data.whole_spambase()
    model = AdaBoostClassifier(300, algorithm="discrete", max_bins=None).fit(X, y)
    ranking = np.argsort(-model.margin_fractions(X, y))
    assert set(ranking[:10]) == {52, 51, 56, 15, 6, 22, 23, 4, 26, 24}


@pytest.mark.parametrize("depth", [1, 4])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_mostly_zero_table_gives_one_model_in_any_packing(depth, n_classes, monkeypatch):
    X, y = ratings(400, 40)
    X = np.where(np.abs(X) > 1.3, X, 0.0)
    X[::9, 1], y = np.nan, np.minimum(y, n_classes - 1)
    model = AdaBoostClassifier(25, max_depth=depth, min_samples_leaf=10)
    found = [model.fit(form, y).decision_function(X) for form in (X, sparse.csr_array(X))]
    monkeypatch.setattr("siftlearn.boosting.binned.blocks._SPARSE_BELOW", 0)
    np.testing.assert_allclose(found, [model.fit(X, y).decision_function(X)] * 2, atol=1e-7)


def test_each_split_sees_about_max_features_of_the_columns():
    X = np.random.default_rng(0).normal(size=(200, 20))
    model = BoostingRegressor(400, learning_rate=1e-4, max_features=0.3, random_state=0)
    features = model.fit(X, X[:, 7]).forest_.feature[model.forest_.roots]
    best = np.mean(model.forest_.columns[features[features >= 0]] == 7)
    assert best == pytest.approx(0.3, abs=0.07)
