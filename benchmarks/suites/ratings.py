"""PRank and the rating SVM

cvxopt and Clarabel get the same programme, with their default tolerances, and the time to build
their matrices is not counted; ours is a whole `fit`. LIBLINEAR gets one row per (row, threshold)
pair, also built in advance. skordinal's SVOR stops when no margin condition is off by 1e-3, and we
at 1e-4. Each objective is recomputed here from the model; on text, where both sides iterate, those
within 1e-6 of each other count as level. Noisy ratings are a random direction of normal columns
plus noise, cut into equal levels. White wine (Cortez et al.) is standardised. PRank's peers are a
NumPy loop over rows, which must give the same model, and scikit-learn's perceptron, one level
against the rest.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import clarabel
import mord
import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Perceptron
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC
from skordinal.classifiers import SVOR

from benchmarks import public_data
from benchmarks.harness import Row, Timing, timed
from siftlearn import PRank, RatingSVM
from siftlearn.datasets import make_separable_ratings
from tests.ordinal.naive_prank import naive_prank
from tests.ordinal.programme import for_cvxopt, hinge, pair_signs, programme, solve_dense

_SHORT = 0.15  # Seconds spent on each side of a minor row.


def noisy_ratings(n_rows: int, n_columns: int, n_levels: int = 5) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(n_rows)
    X, direction = rng.normal(size=(n_rows, n_columns)), rng.normal(size=n_columns)
    latent = X @ direction / np.linalg.norm(direction) + rng.normal(0, 0.5, n_rows)
    return X, np.digitize(latent, np.quantile(latent, np.arange(1, n_levels) / n_levels))


def _inputs(n_rows: int, n_columns: int) -> Iterator[tuple[str, Any, np.ndarray]]:
    """The usual table in each container, then a small and a large one."""
    X, y = noisy_ratings(n_rows, n_columns)
    names, size = [f"c{i}" for i in range(n_columns)], f"{n_rows:,}×{n_columns}"
    yield f"{size}, C order", X, y
    yield f"{size}, Fortran order", np.asfortranarray(X), y
    yield f"{size}, float32", X.astype(np.float32), y
    yield f"{size}, sparse", sparse.csr_matrix(X * (abs(X) > 1.5)), y
    yield f"{size}, pandas", pd.DataFrame(X, columns=names), y
    yield f"{size}, Polars", pl.DataFrame(X, names, orient="row"), y
    for rows in (300, 10 * n_rows):
        yield f"{rows:,}×{n_columns}", *noisy_ratings(rows, n_columns)


def _row(work: str, ours: Timing, peer: str, theirs: Timing, **verdict: Any) -> Row:
    return Row(work, ours.seconds, peer, theirs.seconds, memory=ours.memory, **verdict)


def _objectives(ours: float, theirs: float, slack: float = 1e-9) -> dict[str, Any]:
    return {
        "quality": f"objective {ours:.8g} vs {theirs:.8g}",
        "holds": ours <= theirs * (1 + slack),
    }


def _linear_objective(X: Any, y: np.ndarray, theta: np.ndarray, thresholds: np.ndarray) -> float:
    return float(theta @ theta / 2 + hinge(X @ theta, thresholds, y))


def _hard_margin(n_rows: int, n_columns: int, n_levels: int) -> Row:
    X, y = make_separable_ratings(n_rows, n_columns, n_levels, random_state=1)
    ours = timed(lambda: RatingSVM(C=math.inf).fit(X, y), warm=True)
    matrices = for_cvxopt(*programme(X, y - 1, n_levels))
    theirs = timed(lambda: solve_dense(matrices))
    distance = abs(ours.result.coef_ - theirs.result[0][:n_columns]).max()
    quality = f"θ differs by {distance:.0e}"
    if distance > 1e-5:
        # At its default tolerance it is cvxopt that is off, so θ is judged by a longer run.
        exact = solve_dense(matrices, abstol=1e-10, reltol=1e-10)[0]
        distance = abs(ours.result.coef_ - exact[:n_columns]).max()
        quality += f"; by {distance:.0e} from an untimed run to 1e-10"
    work = f"Hard-margin SVM, {n_rows:,}×{n_columns}, {n_levels} levels"
    return _row(work, ours, "cvxopt", theirs, speedup=50, quality=quality, holds=distance <= 1e-5)


def bench_hard_margin() -> Iterator[Row]:
    yield _hard_margin(20_000, 20, 5)
    yield _hard_margin(50_000, 50, 10)


def _soft_margin(n_rows: int) -> Row:
    X, y = noisy_ratings(n_rows, 20)
    ours = timed(lambda: RatingSVM().fit(X, y), warm=True)
    P, q, G, h = programme(X, y, 5, 1.0)
    settings, cones = clarabel.DefaultSettings(), [clarabel.NonnegativeConeT(len(h))]
    settings.verbose = False
    theirs = timed(lambda: clarabel.DefaultSolver(P, q, G, h, cones, settings).solve())
    point = np.array(theirs.result.x)
    verdict = _objectives(
        _linear_objective(X, y, ours.result.coef_, ours.result.thresholds_),
        _linear_objective(X, y, point[:20], point[20:24]),
    )
    return _row(f"Soft-margin SVM, {n_rows:,}×20", ours, "Clarabel", theirs, speedup=10, **verdict)


def _growth(n_rows: int) -> Row:
    tenth, whole = (
        timed(partial(RatingSVM().fit, *noisy_ratings(n, 20))) for n in (n_rows // 10, n_rows)
    )
    growth, gap = whole.seconds / tenth.seconds, whole.result.duality_gap_ / whole.result.objective_
    quality = f"{growth:.1f} times as long as a tenth of the rows (at most 15); gap {gap:.0e}"
    work, holds = f"Soft-margin SVM, {n_rows:,}×20", growth <= 15 and gap <= 1e-8
    return Row(work, whole.seconds, quality=quality, holds=holds, memory=whole.memory)


def bench_soft_margin() -> Iterator[Row]:
    yield _soft_margin(20_000)
    yield _growth(1_000_000)


def _kernel_rows(X: np.ndarray, y: np.ndarray, form: str = "all") -> Iterator[Row]:
    gamma, codes = 1 / X.shape[1], np.unique(y, return_inverse=True)[1]
    model = RatingSVM(kernel="rbf", gamma=gamma, constraints=form)
    peer = SVOR(gamma=gamma, constraints="implicit" if form == "all" else "explicit")
    ours, theirs = timed(lambda: model.fit(X, y), warm=True), timed(lambda: peer.fit(X, y))

    def objective(rows: Any, coef: np.ndarray, thresholds: np.ndarray) -> float:
        scores = rbf_kernel(X, X[rows], gamma) @ coef
        return float(coef @ scores[rows] / 2 + hinge(scores, thresholds, codes, form))

    verdict = _objectives(
        objective(model.support_, model.dual_coef_, model.thresholds_),
        objective(slice(None), np.array(peer.model_["alpha"]), peer.thresholds_),
    )
    work = f"Kernel SVM, white wine, {len(y):,} rows, {form} thresholds"
    yield _row(work, ours, "skordinal SVOR", theirs, **verdict)
    if form == "all":
        for name, rows in (("every row", X), ("one row", X[:1])):
            yield _prediction(
                f"{work}: predict {name}", model, "skordinal SVOR", peer.predict, rows
            )


def bench_kernel() -> Iterator[Row]:
    X, y = public_data.wine("white")
    X = scale(X)
    yield from _kernel_rows(X, y)
    yield from _kernel_rows(X[::3], y[::3], "adjacent")
    yield from _kernel_rows(X[::16], y[::16])


def _textbook_prank(n_rows: int) -> Row:
    X, y = noisy_ratings(n_rows, 50)
    ours = timed(lambda: PRank(10, shuffle=False, average=False).fit(X, y), warm=True)
    theirs = timed(lambda: naive_prank(X, y, 5, 10))
    theta, b = theirs.result
    distance = max(abs(ours.result.coef_ - theta).max(), abs(ours.result.thresholds_ - b).max())
    verdict = {"quality": f"the models differ by {distance:.0e}", "holds": distance < 1e-8}
    return _row(
        f"PRank, {n_rows:,}×50, 10 epochs", ours, "NumPy loop", theirs, speedup=100, **verdict
    )


def bench_prank() -> Iterator[Row]:
    yield _textbook_prank(100_000)


def _prediction(work: str, model: Any, peer: str, predict: Callable[..., Any], X: Any) -> Row:
    ours = timed(lambda: model.predict(X), _SHORT, warm=True)
    theirs = timed(lambda: predict(X), _SHORT)
    same = np.mean(ours.result == theirs.result)
    return _row(work, ours, peer, theirs, quality=f"{same:.1%} the same", holds=same > 0.99)


def _as_matrix(X: Any) -> Any:
    return X if sparse.issparse(X) else np.asarray(X)


def _linear_prediction(name: str, model: Any, X: Any) -> Row:
    peer = mord.LogisticAT()
    peer.coef_, peer.theta_, peer.classes_ = model.coef_, model.thresholds_, model.classes_
    work = f"PRank or linear SVM, predict {name}"
    return _prediction(work, model, "mord", lambda rows: peer.predict(_as_matrix(rows)), X)


def _prank_rows(name: str, X: Any, y: np.ndarray) -> Iterator[Row]:
    ours = timed(lambda: PRank(10).fit(X, y), _SHORT, warm=True)
    theirs = timed(lambda: Perceptron(max_iter=10, tol=None, n_jobs=1).fit(X, y), _SHORT)
    errors = [abs(side.result.predict(X) - y).mean() for side in (ours, theirs)]
    verdict = {"quality": "MAE {:.3f} vs {:.3f}".format(*errors), "holds": errors[0] <= errors[1]}
    yield _row(f"PRank, {name}", ours, "scikit-learn Perceptron", theirs, **verdict)
    yield _linear_prediction(name, ours.result, X)


def _against_liblinear(name: str, X: Any, y: np.ndarray, slack: float = 1e-9) -> Row:
    ours, matrix = timed(lambda: RatingSVM().fit(X, y), _SHORT, warm=True), _as_matrix(X)
    signs = pair_signs(y, y.max() + 1)
    rows, cuts = signs.nonzero()
    indicators = sparse.csr_matrix(-np.eye(signs.shape[1]))
    paired = sparse.hstack([sparse.csr_matrix(matrix)[rows], indicators[cuts]], "csr")
    peer = LinearSVC(loss="hinge", fit_intercept=False, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        theirs = timed(lambda: peer.fit(paired, signs.ravel()), _SHORT)
    verdict = _objectives(
        _linear_objective(matrix, y, ours.result.coef_, ours.result.thresholds_),
        _linear_objective(matrix, y, *np.split(peer.coef_[0], [X.shape[1]])),
        slack,
    )
    return _row(f"Soft-margin SVM, {name}", ours, "LIBLINEAR", theirs, **verdict)


def bench_interfaces() -> Iterator[Row]:
    for name, X, y in _inputs(20_000, 20):
        yield from _prank_rows(name, X, y)
        yield _against_liblinear(name, X, y)
    X, y = noisy_ratings(300, 20)
    yield _linear_prediction("one row", RatingSVM().fit(X, y), X[:1])


def bench_text() -> Iterator[Row]:
    texts, stars = public_data.sst5("train")
    X = TfidfVectorizer(ngram_range=(1, 2), min_df=2).fit_transform(texts)
    yield _against_liblinear("SST-5 tf-idf of 1–2-grams", X, stars - 1, slack=1e-6)
