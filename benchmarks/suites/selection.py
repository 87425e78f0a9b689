"""Selection

Each simulated design runs 50 seeds at `fdr=0.1`; `benchmarks/designs.py` defines them. A selected
group is false unless it holds a true column, however closely it correlates with one. A design
holds if its mean false share is at most 0.1 plus two standard errors. ipss is timed with each of
its two main selectors, the lasso and gradient boosting, on both cores.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from boruta import BorutaPy
from ipss import ipss
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier

from benchmarks import public_data
from benchmarks.designs import DESIGNS, Design
from benchmarks.harness import Row, race, timed
from siftlearn import BoostingClassifier, Sifter

N_SEEDS = 50


def outcome(design: Design, seed: int) -> tuple[int, int]:
    """Return how many selected groups are true, and how many false."""
    X, y, true = design.draw(seed)
    sifter = Sifter(task="rating" if design.target == "rating" else "auto").fit(X, y)
    is_true = np.isin(sifter.get_support(indices=True), sifter.groups_[true])
    return int(is_true.sum()), int((~is_true).sum())


def outcomes(design: Design, n_seeds: int) -> np.ndarray:
    return np.array(Parallel(-1)(delayed(outcome)(design, seed) for seed in range(n_seeds))).T


def bench_false_discoveries() -> Iterator[Row]:
    for design in DESIGNS:
        true, false = outcomes(design, N_SEEDS)
        shares = false / np.maximum(true + false, 1)
        error = shares.std(ddof=1) / N_SEEDS**0.5
        quality = (
            f"false {shares.mean():.3f} ± {error:.3f}; found {true.mean() / design.n_true:.0%}"
        )
        yield Row(str(design), quality=quality, holds=shares.mean() <= 0.1 + 2 * error)


def bench_pure_noise() -> Iterator[Row]:
    for design in (
        Design(500, 200, 0, 0.5, target="class"),
        Design(200, 1000, 0, skewed=True),
        Design(1000, 50, 0, target="rare", categories=True, holes=0.3),
    ):
        empty = np.mean(outcomes(design, 200)[1] == 0)
        holds = empty >= 0.9 - 2 * (0.09 / 200) ** 0.5
        yield Row(f"Pure noise, {design}", quality=f"empty in {empty:.1%} of 200", holds=holds)


def bench_against_ipss() -> Iterator[Row]:
    for selector, target, n_seeds in ("l1", "number", 10), ("l1", "class", 3), ("gb", "class", 1):
        design, tallies = Design(2000, 1000, 20, 0.5, target=target), np.zeros((2, 3))
        for seed in range(n_seeds):
            X, y, true = design.draw(seed)
            ours = timed(partial(Sifter().fit, X, y), warm=True)
            theirs = timed(partial(ipss, X, y, selector, target_fdr=0.1, n_jobs=2), 3)
            chosen = ours.result.get_support(indices=True), theirs.result["selected_features"]
            for tally, columns, timing in zip(tallies, chosen, (ours, theirs), strict=True):
                found = np.isin(columns, true).sum()
                tally += np.array([found, len(columns) - found, timing.seconds]) / n_seeds
        (found, false, seconds), (their_found, their_false, their_seconds) = tallies
        quality = f"true {found:.1f} vs {their_found:.1f}; false {false:.1f} vs {their_false:.1f}"
        work = f"{design}, 20 true, mean of {n_seeds}"
        yield Row(
            work, seconds, f"ipss, {selector}", their_seconds, 10, quality, found >= their_found
        )


def accuracy(model: BoostingClassifier, split: public_data.Split, columns: np.ndarray) -> float:
    model.fit(split.X_train[:, columns], split.y_train)
    return model.score(split.X_test[:, columns], split.y_test)


def bench_polluted_spambase() -> Iterator[Row]:
    X, y = public_data.whole_spambase()
    clean = accuracy(BoostingClassifier(), public_data.spambase(), np.arange(57))
    noise, grouped, scores, seconds = 0, True, [], []
    for seed in range(10):
        polluted, origins = public_data.pollute(X, seed)
        split = public_data.hold_out_every(10, polluted, y)
        timing = timed(partial(Sifter().fit, split.X_train, split.y_train), warm=not seed)
        chosen, groups = timing.result.get_support(), timing.result.groups_
        noise += np.sum(origins[chosen] < 0)
        grouped &= np.array_equal(groups[origins >= 0], groups[origins[origins >= 0]])
        scores.append(accuracy(BoostingClassifier(), split, chosen))
        seconds.append(timing.seconds)
    quality = (
        f"{noise} noise columns in all; {'every' if grouped else 'not every'} copy grouped; "
        f"accuracy {np.mean(scores):.4f} vs {clean:.4f} on the clean table"
    )
    holds = not noise and grouped and np.mean(scores) >= clean - 0.01
    yield Row("Polluted Spambase, 10 seeds", np.mean(seconds), quality=quality, holds=holds)


def bench_madelon() -> Iterator[Row]:
    split = public_data.madelon()
    X, y = split.X_train, split.y_train

    def with_boruta() -> np.ndarray:
        forest = RandomForestClassifier(max_depth=5, n_jobs=-1)
        return BorutaPy(forest, n_estimators="auto", random_state=0).fit(X, y).support_

    def ours() -> np.ndarray:
        return Sifter(max_depth=4).fit(X, y).get_support()

    score = partial(accuracy, BoostingClassifier(300, max_depth=6), split)
    row = race("Madelon, depth 4", ours, {"Boruta": with_boruta}, 10, score, "accuracy")
    row.holds = score(ours()) >= 0.85
    yield row


def bench_sizes() -> Iterator[Row]:
    for design in Design(500, 10_000, 5), Design(20_000, 200), Design(200_000, 200):
        X, y, true = design.draw(0)
        timing = timed(partial(Sifter().fit, X, y), warm=design.n_rows < 1000)
        quality = f"{timing.result.get_support()[true].sum()} of {len(true)} found"
        yield Row(str(design), timing.seconds, quality=quality, memory=timing.memory)
