"""The text source against a search through every phrase."""

from itertools import combinations

import numpy as np
import pytest

from siftlearn.boosting.criterion import DISCRETE, NEWTON, REAL, Criterion
from siftlearn.boosting.source import Query
from siftlearn.boosting.text import TextSource
from siftlearn.boosting.text.gains import Scorer
from siftlearn.features.phrase_index import PhraseIndex
from siftlearn.features.schema import Kind, Schema
from siftlearn.features.table import Table
from siftlearn.features.tokens import tokenize

CRITERIA = [
    Criterion(NEWTON, 1e-9),
    Criterion(NEWTON, 2.0),
    Criterion(REAL, 1e-6),
    Criterion(DISCRETE, 0.0),
]


def table_of(texts):
    schema = Schema(["review"], np.array([Kind.TEXT], np.uint8), {})
    return Table(schema, np.zeros((len(texts), 1)), {0: np.array(texts, object)})


def random_texts(rng, n_texts, alphabet, longest):
    """Texts that often quote each other, so that long phrases matter."""
    texts = []
    for _ in range(n_texts):
        words = list(rng.choice(list(alphabet), rng.integers(longest + 1)))
        if texts and rng.random() < 0.4:
            words = texts[rng.integers(len(texts))][rng.integers(3) :] + words[: rng.integers(3)]
        texts.append(words)
    return texts


def random_query(rng, n_rows, n_outputs, criterion, share=0.8, min_curvature=0.0):
    curvatures = rng.exponential(size=(n_rows, n_outputs)) ** 2
    if criterion.kind == NEWTON:
        gradients = rng.normal(rng.normal(), size=curvatures.shape)
    else:
        gradients = curvatures * rng.choice([-1, 1], curvatures.shape)
    stats = np.stack([gradients, curvatures], axis=-1)
    rows = np.flatnonzero(rng.random(n_rows) < share).astype(np.uint32)
    return Query(rows, stats, stats[rows].sum(axis=0), criterion, min_curvature, 0.0, 0, 0)


def naive_gain(query, inside):
    def score(rows):
        gradient, curvature = query.stats[sorted(rows)].sum(axis=0).T
        kind, smoothing = query.criterion[:2]
        if kind == NEWTON:
            return np.sum(gradient**2 / (curvature + smoothing))
        if kind == REAL:
            mixed = curvature**2 - gradient**2
            return np.sum(curvature + smoothing - np.sqrt(mixed.clip(0) + smoothing**2))
        return np.abs(gradient).sum()

    rows = set(query.rows.tolist())
    sides = rows & set(inside), rows - set(inside)
    if any(not s or query.stats[sorted(s), :, 1].sum() < query.min_curvature for s in sides):
        return 0.0
    return score(sides[0]) + score(sides[1]) - score(rows)


def every_phrase(texts, max_length=None):
    containing = {}
    for row, text in enumerate(texts):
        for start, stop in combinations(range(len(text) + 1), 2):
            if stop - start <= (max_length or stop):
                containing.setdefault(tuple(text[start:stop]), set()).add(row)
    return containing


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("unit, max_length", [("word", None), ("char", None), ("word", 2)])
def test_finds_the_same_best_phrase_as_brute_force(criterion, n_outputs, unit, max_length):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        texts = random_texts(rng, 30, "abcdef"[: 2 + seed], 16)
        table = table_of([(" " if unit == "word" else "").join(text) for text in texts])
        source, containing = TextSource(table, 0, unit, max_length), every_phrase(texts, max_length)
        distinct = set(map(frozenset, containing.values()))
        for min_curvature in (0.0, 8.0, 0.0):  # One source, so that its tree is reused.
            query = random_query(rng, len(texts), n_outputs, criterion, 0.8, min_curvature)
            best = max(naive_gain(query, rows) for rows in distinct)
            split = source.best_split(query)
            if split is None:
                assert best < 1e-9
                continue
            inside = containing[split.feature.tokens]
            assert split.gain == pytest.approx(best, abs=1e-5)
            assert naive_gain(query, inside) == pytest.approx(best, abs=1e-5)
            has = np.isin(np.arange(len(texts)), list(inside))
            assert np.array_equal(
                source.goes_right(split.feature, 0.5, query.rows), has[query.rows]
            )
            assert np.allclose(split.left, query.stats[query.rows[~has[query.rows]]].sum(axis=0))
            assert np.array_equal(
                source.export([split.feature]).compute(table).toarray()[:, 0], has
            )


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n_outputs", [1, 4])
def test_no_subset_gains_more_than_the_bound(criterion, n_outputs):
    subsets = [rows for size in range(1, 6) for rows in combinations(range(5), size)]
    for seed in range(25):
        rng = np.random.default_rng(seed)
        n_rows = rng.integers(6, 60)
        index = PhraseIndex(tokenize(["word"] * 5 + [""] * (n_rows - 5)))
        query = random_query(rng, n_rows, n_outputs, criterion, share=1.0)
        (bound,) = Scorer(index, query, 1).gains_and_bounds(index.tops()).bounds
        best = max(naive_gain(query, rows) for rows in subsets)
        assert best <= bound + 1e-7
        if criterion.kind != NEWTON and n_outputs == 1:
            assert bound == pytest.approx(max(best, 0), abs=1e-5)


@pytest.mark.parametrize("max_length", [None, 3, 12])
def test_the_index_reaches_every_set_of_texts_that_a_phrase_picks_out(max_length):
    for seed in range(20):
        texts = random_texts(np.random.default_rng(seed), 12, "abc"[: 1 + seed % 3], 30)
        index = PhraseIndex(tokenize([" ".join(text) for text in texts]), max_length)
        containing, reached, frontier = every_phrase(texts, max_length), set(), index.tops()
        while len(frontier):
            for node in frontier:
                assert set(index.texts(node)) == containing[index.tokens(node)]
                reached.add(frozenset(index.texts(node).tolist()))
            frontier = index.children(frontier)
        assert reached == {frozenset(r) for r in containing.values() if len(r) < len(texts)}


def repetitive_pairs():
    rng = np.random.default_rng(0)
    passage = " ".join(f"w{word}" for word in rng.integers(20_000, size=200_000))
    shorter, longer = "a", "a b"
    while len(longer) < 300_000:
        shorter, longer = longer, f"{longer} {shorter}"
    return {
        "one word": ("ha " * 1_700_000, "ha " * 50_000),
        "one paragraph": ((passage[:6000] + " ") * 200, (passage[:6000] + " ") * 150),
        "copies": (passage, passage),
        "copies with an edit": (passage, passage[:700_000] + " new " + passage[700_000:]),
        "fibonacci": (longer, longer[2:]),
    }


@pytest.mark.parametrize("name", repetitive_pairs())
def test_the_whole_index_of_repetitive_texts_is_small(name):
    """Without the index's stopping rules, each of these takes 10¹⁰ steps or more."""
    index = PhraseIndex(tokenize([*repetitive_pairs()[name], "ha ha a b w1", "other"]))
    frontier, n_nodes = index.tops(), 0
    while len(frontier):
        frontier, n_nodes = index.children(frontier), n_nodes + len(frontier)
    assert 0 < n_nodes < 25_000
