"""Inputs that break other tools, tried on every estimator they apply to."""

import inspect
import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import get_scorer

from tests.estimators import (
    ALL,
    BOOSTERS,
    CLASSIFIERS,
    ORDINAL,
    PROBABILISTIC,
    make,
    messy_frame,
    output,
    ratings,
)

WORDS = ["low", "medium", "high"]
ORDINAL_PROBABILISTIC = [name for name in ORDINAL if name in PROBABILISTIC]


def each(names, without=()):
    return pytest.mark.parametrize("name", [name for name in names if name not in without])


def assert_same(first, second, tolerance=1e-6):
    np.testing.assert_allclose(first, second, rtol=tolerance, atol=tolerance)


@each(ORDINAL)
@pytest.mark.parametrize(
    ("levels", "stated"),
    [([1, 2, 4], False), ([-7, -1, 0], False), ([0.5, 1.0, 1.5], True), (WORDS, True)],
)
def test_levels_come_back_as_they_went_in(name, levels, stated):
    X, codes = ratings()
    y = [levels[code] for code in codes]
    model = make(name, order=levels if stated else None).fit(X, y)
    expected = [levels[code] for code in make(name).fit(X, codes).predict(X)]
    assert model.predict(X).tolist() == expected
    assert model.levels_.tolist() == levels
    assert model.score(X, y) > 0.7


@each(ORDINAL)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda y: pd.Categorical(y, WORDS, ordered=True),
        lambda y: pd.Series(pd.Categorical(y, WORDS, ordered=True)),
        lambda y: pl.Series(y, dtype=pl.Enum(WORDS)),
    ],
)
def test_an_ordered_categorical_states_the_order(name, wrap):
    X, codes = ratings()
    model = make(name).fit(X, wrap([WORDS[code] for code in codes]))
    assert model.levels_.tolist() == WORDS
    assert model.classes_.tolist() == sorted(WORDS)
    assert (model.classes_[model.decision_function(X).argmax(axis=1)] == model.predict(X)).all()


@each(ORDINAL_PROBABILISTIC)
@pytest.mark.parametrize("scorer", ["neg_log_loss", "roc_auc_ovr"])
def test_scorers_agree_for_words_and_codes(name, scorer):
    X, codes = ratings()
    words = np.array(WORDS)[codes]
    with_words = get_scorer(scorer)(make(name, order=WORDS).fit(X, words), X, words)
    assert with_words == pytest.approx(get_scorer(scorer)(make(name).fit(X, codes), X, codes))


@each(ORDINAL)
def test_text_levels_need_an_order(name):
    X, codes = ratings()
    with pytest.raises(ValueError, match=r"order=\["):
        make(name).fit(X, np.array(WORDS)[codes])


@each(ORDINAL_PROBABILISTIC)
def test_absent_levels_keep_their_columns(name):
    X, codes = ratings()
    chances = make(name, order=range(7)).fit(X, 2 * codes + 1).predict_proba(X)
    assert_same(chances[:, 1::2], make(name).fit(X, codes).predict_proba(X))
    assert_same(chances[:, ::2], 0)


@each(PROBABILISTIC)
def test_extreme_rows_get_proper_probabilities(name):
    X, y = ratings()
    model, far = make(name).fit(X, y), np.vstack([X, X * 1e4, X * 1e12])
    chances = model.predict_proba(far)
    assert chances.min() >= 0
    assert_same(chances.sum(axis=1), 1)
    assert (model.predict(far) == chances.argmax(axis=1)).all()


@each(ALL)
def test_constant_dummy_and_duplicate_columns(name):
    X, y = ratings()
    X = np.column_stack([X, np.ones(len(X)), np.eye(3)[np.arange(len(X)) % 3], X[:, 0]])
    assert np.isfinite(output(make(name).fit(X, y), X)).all()


@each(CLASSIFIERS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_separable_data_gives_finite_numbers(name):
    X, y = ratings()
    X[:, 0] = 5 * (y - 1)
    model = make(name).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    assert model.score(X, y) > 0.98


@each(ALL)
@pytest.mark.parametrize("holes_in_training", [True, False])
def test_holes_empty_rows_and_empty_columns(name, holes_in_training):
    X, y = ratings()
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    holed[0], holed[:, 3] = np.nan, np.nan
    model = make(name).fit(holed if holes_in_training else X, y)
    assert np.isfinite(output(model, holed)).all()
    assert name not in CLASSIFIERS or model.score(holed, y) > 0.6


@each(ALL)
def test_infinity_names_its_column(name):
    X, y = ratings()
    frame = pd.DataFrame(X, columns=["a", "b", "price", "d"])
    model = make(name).fit(frame, y)
    frame.loc[7, "price"] = -np.inf
    with pytest.raises(ValueError, match="'price' contains infinity"):
        (model.predict if hasattr(model, "predict") else model.transform)(frame)
    with pytest.raises(ValueError, match="'price' contains infinity"):
        make(name).fit(frame, y)


@each([*BOOSTERS, "NaiveBayes", "ECOCClassifier"])
@pytest.mark.parametrize(("scale", "shift"), [(1e7, 0), (1, 1e9)])
def test_the_units_of_a_column_do_not_matter(name, scale, shift):
    X, y = ratings()
    moved = X * [scale, 1, 1, 1] + [shift, 0, 0, 0]
    assert_same(output(make(name).fit(moved, y), moved), output(make(name).fit(X, y), X), 1e-4)


@each(ALL)
def test_an_unseen_category_is_missing(name):
    frame, y = messy_frame()
    model = make(name).fit(frame, y)
    unseen, missing = (output(model, frame.assign(city=city)) for city in ("Atlantis", None))
    assert np.isfinite(unseen).all()
    assert_same(unseen, missing)


@each([*BOOSTERS, "L1Selector", "Sifter"])
def test_an_id_column_is_never_important(name):
    X, y = ratings()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(id=[f"r{i}" for i in range(len(X))])
    model = make(name).fit(frame, y)
    assert not (model.feature_importances_ if name in BOOSTERS else model.get_support())[-1]


@each(ALL)
def test_reordered_columns_are_refused(name):
    X, y = ratings()
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = make(name).fit(frame, y)
    with pytest.raises(ValueError, match="same order"):
        (model.predict if hasattr(model, "predict") else model.transform)(frame[list("bacd")])


@each(ALL, without=["TSNE"])  # Its optimiser amplifies rounding.
@pytest.mark.parametrize(
    "wrap",
    [
        np.asfortranarray,
        sparse.csr_array,
        sparse.csc_matrix,
        pd.DataFrame,
        lambda X: pl.DataFrame(X, orient="row"),
    ],
)
def test_every_container_gives_the_same_model(name, wrap):
    X, y = ratings()
    X[np.abs(X) < 0.4] = 0
    expected = output(make(name).fit(X, y), X)
    assert_same(output(make(name).fit(wrap(X), y), wrap(X)), expected, 1e-3)


def fit_weighted(name, X, y, weights):
    return make(name).fit(X, y, sample_weight=weights)


def weighted():
    # PRank and the neighbour maps take no weights; Sifter draws rows at random.
    return each(ALL, without=["PRank", "TSNE", "KernelPCA", "Sifter"])


@weighted()
def test_integer_weights_repeat_or_drop_rows(name):
    X, y = ratings(400)
    X[::9, 1] = np.nan
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = make(name).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same(output(fit_weighted(name, X, y, counts), X), output(repeated, X), 1e-3)


@weighted()
def test_tiny_weights_give_finite_results(name):
    X, y = ratings()
    assert "sample_weight" in inspect.signature(make(name).fit).parameters
    for weights in (np.full(len(y), 1e-12), np.where(y == 1, 1e-30, 1.0)):
        assert np.isfinite(output(fit_weighted(name, X, y, weights), X)).all()


def fit_and_output(name):
    X, y = ratings()
    return output(make(name).fit(X, y), X)


@each(ALL)
def test_two_threads_and_read_only_memory_maps(name, tmp_path):
    X, y = ratings()
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda rows: output(make(name).fit(rows, y), rows), [mapped, X]))
    assert_same(*results)
    assert (ratings()[0] == X).all()


@each(ALL)
@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fit_after_fork(name):
    expected = fit_and_output(name)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply_async(fit_and_output, [name]).get(timeout=120), expected)
