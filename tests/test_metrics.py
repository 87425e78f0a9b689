import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import siftlearn
from siftlearn import metrics
from tests.estimators import ratings

WORDS = ["low", "medium", "high"]
SCALES = [[0, 1, 2], [1, 2, 4], [0.5, 1.0, 1.5], [3, 2, 1], WORDS]
RNG = np.random.default_rng(0)
TRUE, PREDICTED, COUNTS = RNG.integers(0, 3, (3, 60))


def naive_kappa(true, predicted):
    return 1 - np.mean((true - predicted) ** 2) / np.mean((true[:, None] - predicted) ** 2)


TWINS = {
    metrics.mean_absolute_error: lambda true, predicted: np.mean(abs(true - predicted)),
    metrics.macro_mean_absolute_error: lambda true, predicted: np.mean(
        [np.mean(abs(predicted[true == level] - level)) for level in set(true)]
    ),
    metrics.quadratic_weighted_kappa: naive_kappa,
}


@pytest.mark.parametrize("metric", TWINS)
@pytest.mark.parametrize("scale", SCALES)
def test_metrics_count_levels_and_weights_repeat_rows(metric, scale):
    labels = np.array(scale)
    value = metric(labels[TRUE], list(labels[PREDICTED]), order=scale, sample_weight=COUNTS)
    assert value == pytest.approx(TWINS[metric](TRUE.repeat(COUNTS), PREDICTED.repeat(COUNTS)))


@pytest.mark.parametrize("metric", TWINS)
def test_an_absent_level_still_counts_as_a_step(metric):
    true, predicted = np.array([0, 1, 3])[TRUE], np.array([0, 1, 3])[PREDICTED]
    assert metric(true, predicted, order=range(5)) == pytest.approx(TWINS[metric](true, predicted))


def test_the_order_comes_from_the_labels_where_it_can():
    assert metrics.mean_absolute_error([0.5, 1.5], [1.0, 0.5]) == 1.5
    for y in (
        pd.Categorical(["low"], WORDS, ordered=True),
        pl.Series(["low"], dtype=pl.Enum(WORDS)),
    ):
        assert metrics.mean_absolute_error(y, ["high"]) == 2
    with pytest.raises(ValueError, match=r"order=\["):
        metrics.mean_absolute_error(["low"], ["high"])
    with pytest.raises(ValueError, match="2 rows"):
        metrics.mean_absolute_error([1, 2], [1])


@pytest.mark.parametrize("scale", SCALES)
def test_ranked_probability_score_reads_sorted_columns(scale):
    chances, labels = np.random.default_rng(1).dirichlet([1, 1, 1], 60), np.array(scale)
    expected = np.mean((chances[:, 0] - (TRUE == 0)) ** 2 + (chances[:, 2] - (TRUE == 2)) ** 2)
    score = metrics.ranked_probability_score
    assert score(labels[TRUE], chances[:, labels.argsort()], order=scale) == pytest.approx(expected)
    assert score(labels[TRUE], chances, order=scale, classes=scale) == pytest.approx(expected)


def test_bad_probabilities_are_refused():
    with pytest.raises(ValueError, match="classes="):
        metrics.ranked_probability_score([1, 3], np.eye(3)[:2])
    with pytest.raises(ValueError, match="sum to 1"):
        metrics.ranked_probability_score([1, 3], np.ones((2, 2)))


@pytest.mark.parametrize("name", ["neg_ranked_probability_score", "quadratic_weighted_kappa"])
def test_scorers_agree_for_words_and_codes(name):
    X, codes = ratings()
    in_words = pickle.loads(pickle.dumps(metrics.scorer(name, order=WORDS)))
    np.testing.assert_allclose(
        cross_val_score(LogisticRegression(), X, np.array(WORDS)[codes], scoring=in_words),
        cross_val_score(LogisticRegression(), X, codes, scoring=metrics.scorer(name)),
    )


@pytest.mark.parametrize("scale", SCALES)
def test_a_scorer_finds_the_order_inside_a_search_over_a_pipeline(scale):
    X, codes = ratings()
    y, scoring = np.array(scale)[codes], metrics.scorer("neg_mean_absolute_error")
    pipeline = make_pipeline(StandardScaler(), siftlearn.PRank(order=scale, random_state=0))
    search = GridSearchCV(pipeline, {"prank__n_epochs": [2]}, scoring=scoring, cv=KFold(2))
    predicted = np.array([scale.index(level) for level in search.fit(X, y).predict(X)])
    assert scoring(search, X, y) == pytest.approx(-np.mean(abs(predicted - codes)))


def test_a_scorer_takes_a_level_that_training_lacked():
    model = siftlearn.PRank(random_state=0).fit([[-1.0], [1.0]], [1, 3])
    assert metrics.scorer("neg_mean_absolute_error")(model, [[-9.0], [-9.0]], [2, 3]) == -1.5
