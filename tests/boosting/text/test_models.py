"""Boosters on raw text."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import siftlearn
from siftlearn import (
    AdaBoostClassifier,
    BoostingClassifier,
    BoostingRegressor,
    OrdinalBoostingClassifier,
)
from siftlearn.boosting.text import FoundPhrases, source
from tests.boosting.text.test_search import every_phrase

BOOSTERS = [
    AdaBoostClassifier(),
    AdaBoostClassifier(algorithm="discrete"),
    BoostingClassifier(),
    OrdinalBoostingClassifier(),
    BoostingRegressor(),
]


def reviews(n_rows, seed=0):
    """Texts rated 0 for "not good", 2 for "not bad" and 1 otherwise. No single word tells."""
    rng = np.random.default_rng(seed)
    ratings, fillers = rng.integers(3, size=n_rows), rng.integers(300, size=(n_rows, 4))
    forms = ["{} not good {} bad {} {}", "{} not {} good {} bad {}", "{} good {} not bad {} {}"]
    return [forms[r].format(*f) for r, f in zip(ratings, fillers, strict=True)], ratings


def phrases_of(model):
    return [question.feature.phrase for question in model.questions() if question.feature]


def boosted(booster, **settings):
    return clone(booster).set_params(**({"n_estimators": 30, "text_features": [0]} | settings))


@pytest.mark.parametrize("booster", BOOSTERS, ids=repr)
@pytest.mark.parametrize("n_levels", [2, 3])
def test_a_first_stump_splits_as_it_would_given_every_phrase_as_a_column(booster, n_levels):
    rng = np.random.default_rng(n_levels)
    texts = [list(rng.choice(list("abcd"), 8)) for _ in range(120)]
    containing = every_phrase(texts)
    matrix = np.array([[row in rows for rows in containing.values()] for row in range(120)], float)
    y, weights = rng.integers(n_levels, size=120), rng.uniform(1, 2, 120)
    texts = [" ".join(text) for text in texts]
    ours = boosted(booster, n_estimators=1).fit(texts, y, sample_weight=weights)
    brute = boosted(booster, n_estimators=1, text_features=None).fit(matrix, y, weights)
    assert np.allclose(ours.contributions(texts).sum(1), brute.contributions(matrix).sum(1))


@pytest.mark.parametrize("booster", BOOSTERS, ids=repr)
@pytest.mark.parametrize("max_depth", [1, 2])
def test_every_loss_learns_phrases(booster, max_depth):
    model = boosted(booster, max_depth=max_depth, learning_rate=0.5).fit(*reviews(300))
    texts, ratings = reviews(200, seed=1)
    assert np.array_equal(np.round(model.predict(texts)), ratings)


def test_a_phrase_may_be_long():
    words = [f"w{number}" for number in range(90)]
    texts = [" ".join(part) for part in (words, words[1:], words[:-1])] * 20
    model = boosted(BoostingClassifier(), n_estimators=1).fit(texts, [1, 0, 0] * 20)
    assert phrases_of(model) == [" ".join(words)]
    short = boosted(BoostingClassifier(), max_phrase_length=3).fit(texts, [1, 0, 0] * 20)
    assert set(phrases_of(short)) == {"w0", "w89"}


def test_text_beside_numbers_and_categories(tmp_path):
    rng = np.random.default_rng(0)
    texts, ratings = reviews(900)
    frame = pd.DataFrame(
        {"price": rng.random(900), "review": texts, "shop": rng.choice(["a", "b", "c"], 900)}
    )
    frame["title"] = reviews(900, seed=1)[0]
    y = 2.0 * (ratings == 0) + (frame.price > 0.5) + (frame.shop == "b")
    model = BoostingRegressor(100).fit(frame[:600], y[:600])
    assert model.score(frame[600:], y[600:]) > 0.98
    assert model.rules()[0].conditions == ('review contains "not good"',)
    assert min(model.feature_importances_[:3]) > 0.1 > 10 * model.feature_importances_[3]
    siftlearn.save(model, tmp_path / "model.sift")
    loaded = siftlearn.load(tmp_path / "model.sift")
    assert np.array_equal(loaded.predict(frame), model.predict(frame))


@pytest.mark.parametrize(
    "unit, good, bad, telling",
    [
        ("word", "c'était Très bon", "c'était tres bon", {"très", "tres"}),
        ("word", "这部电影很好看", "这部电影好难看很", {"难"}),
        ("word", "यह दिल है", "यह दाल है", {"दिल", "दाल"}),
        ("word", "well 👍", "well 👎", {"👍", "👎"}),
        ("char", "ACGTTACG", "ACGTACGT", {"tt"}),
    ],
)
def test_any_script_among_empty_texts(unit, good, bad, telling):
    texts, y = [good, bad, good, bad, "", None] * 15, [0, 1, 0, 1, 0, 1] * 15
    model = boosted(BoostingClassifier(), text_unit=unit).fit(pd.DataFrame({"text": texts}), y)
    assert phrases_of(model)[0] in telling
    assert model.predict(pd.DataFrame({"text": [good, bad]})).tolist() == [0, 1]


@pytest.mark.parametrize("text", ["", "all the same"])
def test_texts_that_tell_nothing_give_the_mean(text):
    model = boosted(BoostingRegressor()).fit([text] * 40, np.arange(40))
    assert model.predict(["all new"]) == pytest.approx([19.5])


@pytest.mark.parametrize("unit", ["word", "char"])
def test_a_repetitive_5_mb_text_and_its_copy(unit):
    texts, ratings = reviews(200)
    texts += ["good so bad so " * 350_000] * 2
    y = np.append(ratings == 0, [False, False])
    model = boosted(BoostingClassifier(), text_unit=unit).fit(texts, y)
    assert model.score(texts, y) == 1


def noisy_corpus():
    rng = np.random.default_rng(0)
    words, effects = rng.zipf(1.2, (2500, 30)) % 8000, rng.normal(size=(8000, 3))
    y = (effects[words].sum(axis=1) + rng.normal(size=(2500, 3))).argmax(axis=1)
    return [" ".join(f"w{word}" for word in row) for row in words], y


@pytest.mark.parametrize("max_depth, n_rounds", [(1, 120), (3, 20)])
def test_shortlists_fit_almost_as_well_as_full_searches(monkeypatch, max_depth, n_rounds):
    texts, y = noisy_corpus()

    def fit(n_jobs):
        settings = {"n_estimators": n_rounds, "max_depth": max_depth, "n_jobs": n_jobs}
        return boosted(BoostingClassifier(), **settings).fit(texts, y).predict_proba(texts)

    lazy = fit(1)
    assert np.array_equal(lazy, fit(3))
    monkeypatch.setattr(source, "_MAX_TOKENS_SEARCHED_ALWAYS", np.inf)
    lazy_loss, full_loss = (-np.log(p[np.arange(len(y)), y]).mean() for p in (lazy, fit(1)))
    assert lazy_loss < 1.03 * full_loss


def test_early_stopping_keeps_the_useful_phrases():
    model = BoostingClassifier().fit(*reviews(3000))
    assert model.score(*reviews(300, seed=1)) == 1


@pytest.mark.parametrize(
    "unit, phrases", [("line", [("a",)]), ("word", [()]), ("word", [("a",), ("a",)])]
)
def test_damaged_phrases_are_refused(unit, phrases):
    with pytest.raises(ValueError, match="inconsistent"):
        FoundPhrases(0, unit, phrases)
