"""Boosting over text

20 newsgroups (Lang; split by date), from raw posts to test predictions, each side in a fresh
process. The peer is `CountVectorizer` over 1–3-grams that occur twice, then 2000 LightGBM stumps
(100 rounds of 20) at rate 0.3. Ours is AdaBoost, with its rounds chosen on a fifth of the training
posts. The tenfold corpus repeats each post with a twentieth of its words replaced.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from benchmarks.harness import Row, isolated, race
from benchmarks.public_data import newsgroups_20, sst5
from siftlearn import AdaBoostClassifier, BoostingClassifier


def peer(longest: int, rounds: int) -> Any:
    counts = CountVectorizer(ngram_range=(1, longest), binary=True, min_df=2, dtype=np.float32)
    stumps = LGBMClassifier(n_estimators=rounds, max_depth=1, learning_rate=0.3, verbose=-1)
    return make_pipeline(counts, stumps)


def _whole_job(our_rounds: int | None) -> Callable[[], float]:
    texts, groups, new, truth = newsgroups_20()
    model = AdaBoostClassifier(our_rounds) if our_rounds else peer(3, 100)
    if our_rounds:
        AdaBoostClassifier(3).fit(texts[::40], groups[::40]).predict(new[:9])
    return lambda: model.fit(texts, groups).score(new, truth)


def bench_newsgroups() -> Iterator[Row]:
    our, their, longer = (isolated(_whole_job, rounds) for rounds in (1000, None, 5000))
    share = our.memory / their.memory
    quality = (
        f"accuracy {our.result:.1%} vs {their.result:.1%} (target 76.2%); {share:.2f} of the "
        f"peer's {their.memory:.0f} MB (target a third)"
    )
    holds = our.result >= max(0.762, their.result) and share <= 1 / 3
    times = our.seconds, "CountVectorizer, LightGBM", their.seconds, 10
    yield Row("20 newsgroups, 1000 rounds", *times, quality, holds, our.memory)
    quality, holds = f"accuracy {longer.result:.1%} (target 80%)", longer.result >= 0.8
    work = "20 newsgroups, 5000 rounds"
    yield Row(work, longer.seconds, quality=quality, holds=holds, memory=longer.memory)


def _fit_copies(n_copies: int) -> Callable[[], int]:
    texts, groups, _, _ = newsgroups_20()
    rng, posts = np.random.default_rng(0), [np.array(text.split(), object) for text in texts]
    pool = np.concatenate(posts[::10])

    def varied(words: np.ndarray) -> str:
        others = pool[rng.integers(len(pool), size=len(words))]
        return " ".join(np.where(rng.random(len(words)) < 0.05, others, words))

    corpus = [varied(words) for _ in range(n_copies) for words in posts]
    AdaBoostClassifier(3).fit(texts[::40], groups[::40])
    return lambda: AdaBoostClassifier(1000).fit(corpus, np.tile(groups, n_copies)).n_estimators_


def bench_growth() -> Iterator[Row]:
    once, tenfold = isolated(_fit_copies, 1), isolated(_fit_copies, 10)
    growth = tenfold.seconds / once.seconds, tenfold.memory / once.memory
    quality = "{:.1f}× the time and {:.1f}× the memory (target 12)".format(*growth)
    work, holds = "Ten times the posts, 1000 rounds", max(growth) <= 12
    yield Row(work, tenfold.seconds, quality=quality, holds=holds, memory=tenfold.memory)


def bench_sentences() -> Iterator[Row]:
    (texts, stars), (new, truth) = sst5("train"), sst5("test")
    ours, theirs, name = BoostingClassifier(500), peer(2, 500), "CountVectorizer, LightGBM"
    yield race(
        "SST-5, liked or not, 500 stumps",
        partial(ours.fit, texts, stars > 3),
        {name: partial(theirs.fit, texts, stars > 3)},
        score=lambda model: model.score(new, truth > 3),
        metric="accuracy",
    )
    for rows in new, new[:1]:
        peers = {name: partial(theirs.predict, rows)}
        yield race(f"Predict {len(rows):,} with them", partial(ours.predict, rows), peers)
