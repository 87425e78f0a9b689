"""Boosting over tables

Times include binning. LightGBM and XGBoost keep their defaults apart from depth, rounds and
learning rate. For a time to a loss, each side tries the same learning rates on validation rows
taken from the training rows: five folds, or one above a million cells. The goal is the peers' best
validation loss plus 1%, and each side is timed with the rate that reaches it in the fewest rounds.
The quality shown is on the test rows. White wine has two classes here, quality 6 or more against
the rest.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import ensemble
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold
from xgboost import XGBClassifier, XGBRegressor

from benchmarks import public_data
from benchmarks.harness import Row, isolated, race
from benchmarks.public_data import Split, hold_out_every
from siftlearn import (
    AdaBoostClassifier,
    BoostingClassifier,
    BoostingRegressor,
    OrdinalBoostingClassifier,
)

PEERS = "LightGBM", "XGBoost"
_LARGE = 1_000_000  # Cells.


def generated(n_rows: int, n_columns: int, seed: int = 0) -> Split:
    """Normal columns, of which twenty act through lines, curves and a few products."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows + max(n_rows // 10, 2000), n_columns))
    latent = X[:, :10] @ np.linspace(0.2, 1.5, 10) + np.sin(2 * X[:, 10:15]).sum(axis=1)
    latent += (X[:, 15:17] * X[:, 17:19]).sum(axis=1) + np.abs(X[:, 19]) - 0.8
    y = (latent > rng.logistic(size=len(X))).astype(int)
    return Split(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


def tables() -> Iterator[tuple[str, Split]]:
    X, quality = public_data.wine()
    yield "Spambase", public_data.spambase()
    yield "polluted Spambase", public_data.polluted_spambase()
    yield "white wine", hold_out_every(5, X, (quality >= 6).astype(int))
    yield "200,000×200", generated(200_000, 200)
    yield "500×10,000", generated(500, 10_000)


def booster(side: str, rounds: int, depth: int, rate: float, numbers: bool = False) -> Any:
    settings = {"n_estimators": rounds, "max_depth": depth, "learning_rate": rate}
    if side == "LightGBM":
        kind = LGBMRegressor if numbers else LGBMClassifier
        return kind(**settings, num_leaves=2**depth, verbose=-1)
    if side == "XGBoost":
        return (XGBRegressor if numbers else XGBClassifier)(**settings)
    return (BoostingRegressor if numbers else BoostingClassifier)(**settings)


def fitting(model: Any, split: Split) -> Callable[[], Any]:
    return partial(model.fit, split.X_train, split.y_train)


def accuracy(split: Split) -> dict[str, Any]:
    return {"score": lambda model: model.score(split.X_test, split.y_test), "metric": "accuracy"}


def bench_adaboost_against_scikit_learn() -> Iterator[Row]:
    split = public_data.polluted_spambase()
    ours = fitting(AdaBoostClassifier(300), split)
    peer = {"scikit-learn": fitting(ensemble.AdaBoostClassifier(n_estimators=300), split)}
    yield race("AdaBoost, 300 stumps, polluted Spambase", ours, peer, 200, **accuracy(split))


def bench_adaboost() -> Iterator[Row]:
    for name, split in tables():
        peers = {side: fitting(booster(side, 300, 1, 0.5), split) for side in PEERS}
        ours = fitting(AdaBoostClassifier(300), split)
        yield race(f"AdaBoost, 300 stumps, {name}", ours, peers, 3, **accuracy(split))


def validation_losses(side: str, model: Any, split: Split) -> np.ndarray:
    """Return the held-out log-loss after each round."""
    X, y, X_held, y_held = split
    if side == "LightGBM":
        results = model.fit(X, y, eval_X=X_held, eval_y=y_held).evals_result_
        return np.array(results["valid_0"]["binary_logloss"])
    if side == "XGBoost":
        results = model.fit(X, y, eval_set=[(X_held, y_held)], verbose=False).evals_result()
        return np.array(results["validation_0"]["logloss"])
    stages = model.fit(X, y).staged_decision_function(X_held)
    return np.array([np.logaddexp(0, (1 - 2 * y_held) * scores).mean() for scores in stages])


def mean_curve(side: str, model: Any, split: Split) -> np.ndarray:
    """Return the validation loss after each round: of five folds, or of one in a large table."""
    X, y, curves = split.X_train, split.y_train, []
    for fold in range(1 if X.size > _LARGE else 5):
        held = np.arange(len(y)) % 5 == fold
        curves.append(validation_losses(side, model, Split(X[~held], y[~held], X[held], y[held])))
    return np.mean([curve[: min(map(len, curves))] for curve in curves], axis=0)


def time_to_loss(name: str, split: Split, depth: int, speedup: float) -> Row:
    most = (1000 if depth == 1 else 300) // (3 if split.X_train.size > _LARGE else 1)
    curves = {
        # The peers' rounds set the goal. What counts for us is the time, however many it takes.
        (side, rate): mean_curve(side, booster(side, rounds, depth, rate), split)
        for side, rounds in ({"ours": 2 * most} | dict.fromkeys(PEERS, most)).items()
        for rate in ((0.2, 0.5, 1.0) if depth == 1 else (0.1, 0.2, 0.4))
    }
    goal = 1.01 * min(curve.min() for (side, _), curve in curves.items() if side != "ours")
    jobs, reached = {}, {}
    for side in ("ours", *PEERS):
        # A side that never reaches the goal runs to its own best loss.
        bar = max(goal, min(curve.min() for (s, _), curve in curves.items() if s == side))
        rounds, rate = min(
            (int(np.argmax(curve <= bar)) + 1, rate)
            for (s, rate), curve in curves.items()
            if s == side and curve.min() <= bar
        )
        jobs[side], reached[side] = fitting(booster(side, rounds, depth, rate), split), bar == goal
    row = race(
        f"{'Stumps' if depth == 1 else f'Depth {depth}'}, time to the peer's loss, {name}",
        jobs["ours"],
        {side: jobs[side] for side in PEERS if reached[side]},
        speedup,
        lambda model: log_loss(split.y_test, model.predict_proba(split.X_test)),
        "log-loss",
    )
    row.holds = reached["ours"]
    if not row.holds:
        best = min(curve.min() for (side, _), curve in curves.items() if side == "ours")
        row.quality += f"; validation loss {best / goal - 1:.1%} above the goal"
    return row


def bench_stumps() -> Iterator[Row]:
    return (time_to_loss(name, split, 1, 2) for name, split in tables())


def bench_trees() -> Iterator[Row]:
    return (time_to_loss(name, split, depth, 1) for name, split in tables() for depth in (4, 6))


def bench_predict() -> Iterator[Row]:
    split = public_data.spambase()
    many = split.X_train[np.random.default_rng(0).integers(len(split.y_train), size=1_000_000)]
    for what, rounds, depth, sizes in (
        ("1000 stumps", 1000, 1, {1_000_000: 10, 1: 2}),
        ("100 trees of depth 6", 100, 6, {200_000: 2, 1: 2}),
    ):
        models = {s: fitting(booster(s, rounds, depth, 0.1), split)() for s in ("ours", *PEERS)}
        for size, speedup in sizes.items():
            jobs = {side: partial(m.predict_proba, many[:size]) for side, m in models.items()}
            yield race(f"Predict {size:,} × 57 with {what}", jobs.pop("ours"), jobs, speedup)


def bench_ratings() -> Iterator[Row]:
    X, y = public_data.wine()
    copies = np.unique(X, axis=0, return_inverse=True)[1]
    folds = list(GroupKFold(5, shuffle=True, random_state=0).split(X, y, copies))

    def error(model: Any, method: str) -> float:
        guesses = np.empty(len(y))
        for train, test in folds:
            guesses[test] = getattr(model.fit(X[train], y[train]), method)(X[test])
        return np.abs(np.round(guesses) - y).mean()

    theirs = error(LGBMRegressor(verbose=-1), "predict")
    for depth in (1, 6):
        ours = error(OrdinalBoostingClassifier(max_depth=depth), "predict_median")
        work = f"Ordinal boosting, depth {depth}, white wine, 5 folds with duplicates together"
        yield Row(
            work, peer="LightGBM", quality=f"MAE {ours:.4f} vs {theirs:.4f}", holds=ours < theirs
        )


def _fit_large() -> Callable[[], Any]:
    split = generated(200_000, 200)
    BoostingClassifier(2).fit(split.X_train[:500], split.y_train[:500])
    return lambda: fitting(BoostingClassifier(100), split)().n_estimators_


def bench_memory() -> Iterator[Row]:
    used, size = isolated(_fit_large).memory, 200_000 * 200 * 8 / 2**20
    quality = f"{used / size:.2f} of the input's size; the target is 0.5"
    yield Row("Memory, 200,000×200 float64", quality=quality, holds=used <= size / 2, memory=used)


def _forms(X: np.ndarray) -> Iterator[tuple[str, Any]]:
    yield "C order", X
    yield "Fortran order", np.asfortranarray(X)
    yield "float32", X.astype(np.float32)
    yield "pandas", pd.DataFrame(X).add_prefix("x")
    yield "Polars", pl.DataFrame(X)
    yield "30% holes", np.where(np.random.default_rng(1).random(X.shape) < 0.3, np.nan, X)
    yield "sparse, 5% filled", sparse.csr_matrix(X * (np.abs(X) > 1.96))


def bench_interfaces() -> Iterator[Row]:
    X, y, _, _ = generated(20_000, 50, seed=1)
    for form, given in _forms(X):
        models = {side: booster(side, 200, 1, 0.3) for side in ("ours", *PEERS)}
        fits = {side: partial(model.fit, given, y) for side, model in models.items()}
        yield race(f"Fit 200 stumps, 20,000×50, {form}", fits.pop("ours"), fits)
        jobs = {side: partial(model.predict_proba, given) for side, model in models.items()}
        yield race(f"Predict with them, {form}", jobs.pop("ours"), jobs)


def bench_other_losses() -> Iterator[Row]:
    for n_rows in (300, 30_000, 300_000):
        X, _, X_test, _ = generated(n_rows, 30, seed=2)
        numbers, tested = (x[:, :8].sum(axis=1) + x[:, 8] * x[:, 9] for x in (X, X_test))
        for depth, rounds in (1, 200), (6, 50):
            shape = f"{rounds} {'stumps' if depth == 1 else 'trees of depth 6'}, {n_rows:,}×30"
            for work, split, metric in (
                ("Regression", Split(X, numbers, X_test, tested), "R²"),
                ("Five classes", Split(X, X[:, :5].argmax(1), X_test, X_test[:, :5].argmax(1)), ""),
            ):
                fits = {
                    side: fitting(booster(side, rounds, depth, 0.2, bool(metric)), split)
                    for side in ("ours", *PEERS)
                }
                scoring = accuracy(split) | {"metric": metric or "accuracy"}
                yield race(f"{work}, {shape}", fits.pop("ours"), fits, **scoring)
