"""Linear models, ordinal regression and L1 selection

Both sides get the same matrix and penalty, each at its default tolerance; dense tables are
standardised beforehand. The objective is the mean loss plus the penalty, summed over a path, and
ours must be within one part in a million of the fastest peer's or below it. A path has 50 steps
down to a hundredth of the penalty at which the first coefficient enters, and a single fit is at a
thirtieth. Peers that can start from their last solution do. The newsgroups task is the computer
groups against the rest, and is too wide for glum. On SST-5 mord gets the penalty that our search
chose. Rows named for an interface are 20,000×50, and the classifier there is ridge.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import glum
import mord
import numpy as np
import pandas as pd
import polars as pl
import skglm
from scipy import sparse
from sklearn import linear_model
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC
from skordinal.classifiers import POM
from statsmodels.miscmodels.ordinal_model import OrderedModel

from benchmarks import public_data
from benchmarks.harness import Row, fastest, race, timed
from siftlearn import ElasticNetClassifier, ElasticNetRegressor, L1Selector, OrdinalRegression

# The coefficients and intercept at each penalty.
Fits = list[tuple[Any, Any]]
SLACK = 1 + 1e-6


def rated_table(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlated columns, ten of which decide five levels."""
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, n_columns))
    X += 0.7 * rng.normal(size=(n_rows, 1))
    latent = X[:, :10] @ rng.normal(0, 0.6, 10) + rng.logistic(size=n_rows)
    return X, np.digitize(latent, np.quantile(latent, [0.1, 0.35, 0.6, 0.85]))


def objective(X: Any, y: np.ndarray, logistic: bool, alphas: Any, fits: Fits) -> float:
    total = 0.0
    for alpha, (coef, intercept) in zip(alphas, fits, strict=True):
        scores = X @ np.ravel(coef) + intercept
        losses = np.logaddexp(0, scores) - y * scores if logistic else (scores - y) ** 2 / 2
        total += losses.mean() + alpha * np.abs(coef).sum()
    return total


def our_lasso(X: Any, y: np.ndarray, logistic: bool, alphas: Any) -> Fits:
    model = (ElasticNetClassifier if logistic else ElasticNetRegressor)(standardize=False)
    if len(alphas) == 1:
        model.set_params(alpha=alphas[0]).fit(X, y)
        return [(model.coef_, model.intercept_)]
    path = model.path(X, y, alphas=alphas)
    return list(zip(path.coefs, path.offsets, strict=True))


def refits(model: Any, name: str, values: Any, X: Any, y: np.ndarray) -> Fits:
    fits = []
    for value in values:
        model.set_params(**{name: value}).fit(X, y)
        fits.append((model.coef_.copy(), np.copy(model.intercept_)))
    return fits


def peer_lassos(X: Any, y: np.ndarray, logistic: bool, alphas: Any) -> dict[str, Callable]:
    def with_glum() -> Fits:
        family = "binomial" if logistic else "normal"
        model = glum.GeneralizedLinearRegressor(
            family=family, l1_ratio=1, alpha=list(alphas), alpha_search=True
        ).fit(X, y)
        return list(zip(model.coef_path_, model.intercept_path_, strict=True))

    def with_skglm() -> Fits:
        kind = skglm.SparseLogisticRegression if logistic else skglm.Lasso
        return refits(kind(warm_start=True), "alpha", alphas, X, y)

    def with_liblinear() -> Fits:
        model = linear_model.LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)
        return refits(model, "C", 1 / (len(y) * alphas), X, y)

    def with_scikit_learn() -> Fits:
        if len(alphas) == 1 or sparse.issparse(X):
            return refits(linear_model.Lasso(warm_start=True), "alpha", alphas, X, y)
        coefs = linear_model.lasso_path(X, y - y.mean(), alphas=alphas)[1]
        return [(coef, y.mean()) for coef in coefs.T]

    own = {"LIBLINEAR": with_liblinear} if logistic else {"scikit-learn": with_scikit_learn}
    # glum asks for a columns × columns matrix, which for the newsgroups is 126 GB.
    return own | {"skglm": with_skglm} | ({"glum": with_glum} if X.shape[1] < 20_000 else {})


def lasso_rows(name: str, X: Any, y: np.ndarray) -> Iterator[Row]:
    top = np.abs(X.T @ (y - y.mean())).max() / len(y)
    for logistic, title in (False, "Lasso"), (True, "L1 logistic"):
        target = y if logistic else y.astype(float)
        few = slice(None, None, max(len(y) // 200, 1))
        peer_lassos(X[few], target[few], logistic, [top / 2, top / 3])["skglm"]()  # Compiles it.
        for work, alphas, speedup in (
            ("one fit", np.array([top / 30]), 1.0),
            ("50-step path", top * np.geomspace(1, 0.01, 50), 2.0),
        ):
            task = X, target, logistic, alphas
            our = timed(partial(our_lasso, *task), warm=True)
            peer, their = fastest(peer_lassos(*task))
            ours, theirs = objective(*task, our.result), objective(*task, their.result)
            times = our.seconds, peer, their.seconds, speedup
            quality = f"objective {ours:.8g} vs {theirs:.8g}"
            yield Row(
                f"{title}, {work}, {name}", *times, quality, ours <= theirs * SLACK, our.memory
            )


def bench_lasso_polluted() -> Iterator[Row]:
    split = public_data.polluted_spambase()
    yield from lasso_rows("polluted Spambase", scale(split.X_train), split.y_train)


def bench_lasso_newsgroups() -> Iterator[Row]:
    split = public_data.newsgroups_20()
    X = TfidfVectorizer(sublinear_tf=True).fit_transform(split.X_train)
    y = np.char.startswith(split.y_train, "comp.").astype(int)
    yield from lasso_rows("newsgroups tf-idf", X, y)


def bench_lasso_tall() -> Iterator[Row]:
    X, levels = rated_table(100_000, 100)
    yield from lasso_rows("100,000×100", scale(X), (levels > 2).astype(int))


def ordinal_rows(X: np.ndarray, y: np.ndarray) -> Iterator[Row]:
    def with_statsmodels() -> float:
        model = OrderedModel(y, X, distr="logit")
        return model.fit(method="bfgs", maxiter=1000, disp=False).llf

    our = timed(lambda: OrdinalRegression().fit(X, y), warm=True)
    statsmodels, pom = timed(with_statsmodels), timed(lambda: POM().fit(X, y))
    pom_value = np.log(pom.result.predict_proba(X)[np.arange(len(y)), y]).sum()
    work, ours = f"OrdinalRegression, {len(X):,}×{X.shape[1]}", our.result.log_likelihood_
    for peer, seconds, theirs, speedup in (
        ("statsmodels (BFGS)", statsmodels.seconds, statsmodels.result, 100),
        ("skordinal's POM", pom.seconds, pom_value, 3),
    ):
        quality = f"log-likelihood {ours:.3f} vs {theirs:.3f}"
        holds = ours >= theirs * SLACK
        yield Row(work, our.seconds, peer, seconds, speedup, quality, holds, our.memory)


def bench_ordinal() -> Iterator[Row]:
    for shape in (5000, 11), (100_000, 30):
        yield from ordinal_rows(*rated_table(*shape))


def sentiment_rows(texts: list, y: np.ndarray, new: list, truth: np.ndarray) -> Iterator[Row]:
    searched = OrdinalRegression(alpha="cv", l1_ratio=0).fit(texts, y)
    error = np.abs(searched.predict_median(new) - truth).mean()
    work = "OrdinalRegression, ridge, SST-5"
    yield Row(f"{work} from raw text", quality=f"test MAE {error:.3f}", holds=error <= 0.773)

    vectoriser = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    X, X_new = vectoriser.fit_transform(texts), vectoriser.transform(new)
    model = OrdinalRegression(alpha="cv", l1_ratio=0, standardize=False).fit(X, y)
    model.set_params(alpha=model.alpha_)
    our = timed(lambda: model.fit(X, y))
    their = timed(lambda: mord.LogisticAT(alpha=model.alpha_ * len(y)).fit(X, y))
    ours = np.abs(model.predict_median(X_new) - truth).mean()
    quality = f"test MAE {ours:.3f} vs {np.abs(their.result.predict(X_new) - truth).mean():.3f}"
    times = our.seconds, "mord", their.seconds, 3
    yield Row(f"{work} tf-idf 1–2-grams", *times, quality, ours <= 0.773, our.memory)


def bench_sentiment() -> Iterator[Row]:
    yield from sentiment_rows(*public_data.sst5("train"), *public_data.sst5("test"))


def liblinear_search(X: Any, y: np.ndarray, wanted: int) -> np.ndarray:
    """Bisect log C until up to a tenth more than `wanted` columns are in use."""
    low, high = 1e-4, 1.0
    for _ in range(12):
        C = np.sqrt(low * high)
        one = linear_model.LogisticRegression(C=C, l1_ratio=1, solver="liblinear", random_state=0)
        sizes = sum(model.coef_[0] ** 2 for model in OneVsRestClassifier(one).fit(X, y).estimators_)
        if wanted <= np.count_nonzero(sizes) <= 1.1 * wanted:
            break
        low, high = (C, high) if np.count_nonzero(sizes) < wanted else (low, C)
    return np.argsort(-sizes)[:wanted]


def bench_selector() -> Iterator[Row]:
    X, y, X_test, y_test = public_data.newsgroups_8()

    def select() -> np.ndarray:
        return L1Selector(200).fit(X, y).get_support(indices=True)

    def accuracy(kept: np.ndarray) -> float:
        return LinearSVC().fit(X[:, kept], y).score(X_test[:, kept], y_test)

    peers = {"LIBLINEAR search over C": lambda: liblinear_search(X, y, 200)}
    row = race("L1Selector, 200 terms, 8 newsgroups", select, peers, 3, accuracy, "accuracy")
    row.holds = accuracy(select()) >= 0.855
    yield row


def interface_rows(name: str, X: Any, levels: np.ndarray) -> Iterator[Row]:
    """Race each estimator on one input. skordinal takes no sparse matrix, so mord stands in."""
    ridge = {"l1_ratio": 0, "standardize": False}
    lasso = linear_model.Lasso(0.01)
    contests = [
        (ElasticNetRegressor(0.01, standardize=False), lasso, levels.astype(float)),
        (
            ElasticNetClassifier(1 / len(levels), **ridge),
            linear_model.LogisticRegression(),
            levels > 2,
        ),
        (OrdinalRegression(), mord.LogisticAT(0) if sparse.issparse(X) else POM(), levels),
        (
            L1Selector(5, task="number"),
            SelectFromModel(lasso, max_features=5, threshold=-np.inf),
            levels.astype(float),
        ),
    ]
    for ours, theirs, y in contests:
        title, peer = type(ours).__name__, type(theirs).__name__
        our = timed(partial(ours.fit, X, y), 0.1, warm=True)
        their = timed(partial(theirs.fit, X, y), 0.1)
        quality, holds = "", True
        if hasattr(ours, "score"):
            mine, other = (np.mean((m.predict(X) - 1.0 * y) ** 2) for m in (ours, theirs))
            # mord predicts medians, whose squared error is not comparable.
            quality, holds = f"MSE {mine:.4f} vs {other:.4f}", mine <= 1.02 * other
            quality, holds = ("", True) if peer == "LogisticAT" else (quality, holds)
        times = our.seconds, peer, their.seconds
        yield Row(f"{title}.fit, {name}", *times, quality=quality, holds=holds, memory=our.memory)
        method = "transform" if title == "L1Selector" else "predict"
        inputs = {name: X} | ({"one row": X[:1]} if name == "C order" else {})
        for what, rows in inputs.items():
            our = timed(partial(getattr(ours, method), rows), 0.02, warm=True)
            their = timed(partial(getattr(theirs, method), rows), 0.02)
            yield Row(f"{title}.{method}, {what}", our.seconds, peer, their.seconds)


def bench_interfaces() -> Iterator[Row]:
    X, levels = rated_table(20_000, 50)
    names = [f"x{position}" for position in range(X.shape[1])]
    for name, form in {
        "C order": X,
        "Fortran order": np.asfortranarray(X),
        "float32": X.astype(np.float32),
        "sparse": sparse.csr_matrix(np.where(np.abs(X) > 2, X, 0)),
        "pandas": pd.DataFrame(X, columns=names),
        "Polars": pl.DataFrame(X, schema=names, orient="row"),
    }.items():
        yield from interface_rows(name, form, levels)
    for shape in (300, 15), (200_000, 50):
        yield from interface_rows("{:,}×{}".format(*shape), *rated_table(*shape))
