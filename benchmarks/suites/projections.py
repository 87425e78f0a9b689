"""Naive Bayes and projections

Peers are scikit-learn, statsmodels and openTSNE. Tables are seeded: normal columns with class
means for naive Bayes, a decaying spectrum for the projections. "Equal accuracy" admits a
scikit-learn PCA solver only if its explained variances are within a millionth of the exact ones.
Holes are placed at random. Where a peer refuses holes, it is given the table without them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import openTSNE
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn import decomposition, manifold
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from statsmodels.multivariate.pca import PCA as StatsmodelsPCA

from benchmarks.harness import Row, isolated, race, timed
from benchmarks.public_data import polluted_spambase, spambase_with_holes
from siftlearn import PCA, TSNE, DiscriminantProjection, KernelPCA, NaiveBayes
from siftlearn.datasets import add_holes
from siftlearn.projection import nearest_neighbors

BRIEF = 0.1  # Seconds spent on each side of a row about an interface.


def classes(n_rows: int, n_columns: int, n_classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    y, X = rng.integers(0, n_classes, n_rows), rng.standard_normal((n_rows, n_columns))
    X += rng.normal(0, 2 / np.sqrt(n_columns), (n_classes, n_columns))[y]
    return X, y


def spectrum(n_rows: int, n_columns: int, rank: int = 40) -> np.ndarray:
    rng = np.random.default_rng(0)
    loadings = rng.standard_normal((rank, n_columns)) / np.sqrt(np.arange(1, rank + 1))[:, None]
    X = rng.standard_normal((n_rows, rank)) @ loadings
    return X + rng.normal(1, 0.3, X.shape)


def gap(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The largest relative difference."""
    return float(np.max(np.abs(ours / theirs - 1)))


def bench_naive_bayes() -> Iterator[Row]:
    X, y = classes(100_000, 500)
    holed, work = add_holes(X, 0.3, random_state=0), "Gaussian naive Bayes, fit and predict"
    yield race(
        f"{work}, 100,000×500",
        lambda: NaiveBayes().fit(X, y).predict(X),
        {"scikit-learn": lambda: GaussianNB().fit(X, y).predict(X)},
        10,
        lambda predicted: np.mean(predicted == y),
        "accuracy",
    )
    yield race(
        f"{work}, the same with 30% holes",
        lambda: NaiveBayes().fit(holed, y).predict(holed),
        {"ours without holes": lambda: NaiveBayes().fit(X, y).predict(X)},
        1 / 1.5,
        lambda predicted: np.mean(predicted == y),
        "accuracy",
    )


def bench_naive_bayes_spambase() -> Iterator[Row]:
    X, y, X_test, y_test = spambase_with_holes()
    accuracy = NaiveBayes("bernoulli").fit(X, y).score(X_test, y_test)
    quality = f"accuracy {accuracy:.1%}; target 89%"
    yield Row("Bernoulli naive Bayes, Spambase with holes", quality=quality, holds=accuracy >= 0.89)


def pca_rows(work: str, X: Any, count: int, solvers: list[str]) -> Iterator[Row]:
    """Race the fastest accurate solver, of which the first is exact, and then the default."""
    ours = timed(lambda: PCA(count).fit(X), warm=True)
    peers = {
        solver: timed(partial(decomposition.PCA(count, svd_solver=solver, random_state=0).fit, X))
        for solver in solvers
    }
    exact = peers[solvers[0]].result.explained_variance_
    errors = {name: gap(peer.result.explained_variance_, exact) for name, peer in peers.items()}
    error = gap(ours.result.explained_variance_, exact)
    best = min((name for name in peers if errors[name] < 1e-6), key=lambda n: peers[n].seconds)
    for name, target in ({best: 1.0} | ({"auto": 2.0} if "auto" in peers else {})).items():
        peer = f"scikit-learn, {'default' if name == 'auto' else name}"
        quality = f"variance error {error:.0e} vs {errors[name]:.0e}"
        seconds = peers[name].seconds
        yield Row(work, ours.seconds, peer, seconds, target, quality, error < 1e-6, ours.memory)


def bench_pca_polluted() -> Iterator[Row]:
    solvers = ["full", "covariance_eigh", "arpack", "auto"]
    yield from pca_rows("PCA to 100, 4140×1057", polluted_spambase().X_train, 100, solvers)


def bench_pca_shapes() -> Iterator[Row]:
    solvers = ["covariance_eigh", "arpack", "randomized"]
    yield from pca_rows("PCA to 10, 200,000×100", spectrum(200_000, 100), 10, solvers)
    solvers = ["arpack", "randomized", "full"]
    yield from pca_rows("PCA to 20, 500×10,000", spectrum(500, 10_000), 20, solvers)
    X = sparse.random_array((20_000, 5000), density=0.005, format="csr", rng=0)
    X = X @ sparse.diags_array(np.arange(1, 5001) ** -0.3)
    yield from pca_rows("PCA to 20, sparse 20,000×5000", X, 20, ["arpack"])


def bench_pca_holes() -> Iterator[Row]:
    X = spectrum(2000, 100, rank=10)
    holed = add_holes(X, 0.3, random_state=0)
    ours = timed(lambda: PCA(10).fit(holed).impute(holed), warm=True)
    options = {"standardize": False, "method": "eig", "missing": "fill-em"}
    theirs = timed(lambda: StatsmodelsPCA(holed, 10, **options).project())
    errors = [
        np.sqrt(np.mean((filled - X)[np.isnan(holed)] ** 2))
        for filled in (ours.result, theirs.result, np.nanmean(holed, axis=0))
    ]
    quality = "error on hidden cells {:.3f} vs {:.3f}; mean filling {:.3f}".format(*errors)
    work, peer = "PCA to 10, 2000×100 with 30% holes", "statsmodels, fill-em"
    yield Row(work, ours.seconds, peer, theirs.seconds, 5, quality, errors[0] < errors[2])


def large_kernel_pca() -> Callable[[], Any]:
    X = spectrum(200_000, 20)
    return lambda: KernelPCA(20, gamma=0.01).fit_transform(X).var(axis=0).sum()


def bench_kernel_pca() -> Iterator[Row]:
    X = spectrum(5000, 20)
    ours = timed(lambda: KernelPCA(20, gamma=0.01).fit(X), warm=True)
    for solver, name in {"auto": "default", "arpack": "arpack"}.items():
        peer = decomposition.KernelPCA(20, kernel="rbf", gamma=0.01, eigen_solver=solver)
        theirs = timed(partial(peer.fit, X))
        error = gap(ours.result.eigenvalues_, peer.eigenvalues_)
        quality = f"eigenvalues differ by {error:.0e}"
        work, name = "Kernel PCA to 20, 5000×20", f"scikit-learn, {name}"
        yield Row(work, ours.seconds, name, theirs.seconds, 2, quality, error < 1e-6, ours.memory)
    large = isolated(large_kernel_pca)
    exact = ours.result.eigenvalues_.sum() / len(X)
    quality = f"variance kept {large.result:.3f} vs {exact:.3f} exactly on 5000 rows; limit 2 GB"
    work = "Kernel PCA to 20, 200,000×20"
    yield Row(work, large.seconds, quality=quality, holds=large.memory < 2000, memory=large.memory)
    X = spectrum(50_000, 20)
    peer = make_pipeline(Nystroem(gamma=0.01, n_components=1000), decomposition.PCA(20))
    yield race(
        "Kernel PCA to 20 with 1000 landmarks, 50,000×20",
        lambda: KernelPCA(20, gamma=0.01).fit_transform(X),
        {"scikit-learn, Nystroem and PCA": lambda: peer.fit_transform(X)},
        score=lambda coordinates: coordinates.var(axis=0).sum(),
        metric="variance kept",
    )


def bench_neighbors() -> Iterator[Row]:
    X = add_holes(spectrum(20_000, 100), 0.3, random_state=0)
    ours = timed(lambda: nearest_neighbors(X, 30), warm=True)
    peer = NearestNeighbors(n_neighbors=30, metric="nan_euclidean", n_jobs=-1)
    theirs = timed(lambda: peer.fit(X).kneighbors())
    same = np.mean(ours.result[1] == theirs.result[1])
    work, quality = "30 neighbours, 20,000×100 with 30% holes", f"{same:.2%} the same"
    yield Row(
        work, ours.seconds, "scikit-learn", theirs.seconds, 3, quality, same > 0.9999, ours.memory
    )


def bench_tsne() -> Iterator[Row]:
    X, new = np.split(load_digits().data, [1000])
    model = TSNE()
    ours = timed(lambda: model.fit_transform(X), warm=True)
    peers = {
        "openTSNE": timed(lambda: openTSNE.TSNE(n_jobs=-1, random_state=0).fit(X)),
        "scikit-learn": timed(lambda: manifold.TSNE(n_jobs=-1, random_state=0).fit_transform(X)),
    }
    trust = manifold.trustworthiness(X, ours.result)
    for name, theirs in peers.items():
        their_trust = manifold.trustworthiness(X, np.asarray(theirs.result))
        quality, holds = (
            f"trustworthiness {trust:.3f} vs {their_trust:.3f}",
            trust > their_trust - 0.01,
        )
        yield Row("t-SNE, 1000×64", ours.seconds, name, theirs.seconds, 0.9, quality, holds)
    for work, rows in {"797 new rows": new, "one new row": new[:1]}.items():
        peer = {"openTSNE": partial(peers["openTSNE"].result.transform, rows)}
        yield race(f"t-SNE, {work}", partial(model.transform, rows), peer, 0.9)


def containers(X: np.ndarray) -> dict[str, Any]:
    names = [f"c{position}" for position in range(X.shape[1])]
    return {
        "C order": X,
        "Fortran order": np.asfortranarray(X),
        "float32": X.astype(np.float32),
        "pandas": pd.DataFrame(X, columns=names),
        "Polars": pl.DataFrame(X, schema=names, orient="row"),
    }


def use(model: Any, X: Any) -> np.ndarray:
    return np.asarray(model.predict(X) if is_bayes(model) else model.transform(X))


def is_bayes(model: Any) -> bool:
    return not hasattr(model, "transform")


def fit_and_use(model: Any, X: Any, y: np.ndarray) -> np.ndarray:
    return use(model.fit(X, y), X) if is_bayes(model) else model.fit_transform(X, y)


def brief_row(work: str, job: Callable[[Any], np.ndarray], ours: Any, peers: list[Any]) -> Row:
    """Race `job` on each model. Labels must agree, and coordinates up to each one's scale."""
    our = timed(partial(job, ours), BRIEF, warm=True)
    their = min((timed(partial(job, peer), BRIEF) for peer in peers), key=lambda t: t.seconds)
    if is_bayes(ours):
        agreement = np.mean(our.result == their.result)
    else:
        first, second = (r / np.linalg.norm(r, axis=0) for r in (our.result, their.result))
        agreement = np.abs(np.sum(first * second, axis=0)).min()
    quality = f"agreement {agreement:.4f}"
    return Row(work, our.seconds, "scikit-learn", their.seconds, 2, quality, agreement > 0.999)


def interface_rows(
    name: str, ours: Any, peers: list[Any], X: np.ndarray, y: np.ndarray, n_usual: int
) -> Iterator[Row]:
    """Rows for each container at the usual size, then for 300 rows, all of X, and new rows."""
    verb = "predict" if is_bayes(ours) else "transform"
    tables = containers(X[:n_usual]) | {"small": X[:300]}
    for kind, table in (tables | ({"large": X} if len(X) > n_usual else {})).items():
        work = f"{name}, fit and {verb}, {len(table):,}×{X.shape[1]}, {kind}"
        yield brief_row(work, partial(fit_and_use, X=table, y=y[: len(table)]), ours, peers)
    ours, *peers = (clone(model).fit(X[:n_usual], y[:n_usual]) for model in (ours, *peers))
    for kind, rows in {"one row": X[:1], f"{n_usual:,} rows": X[:n_usual]}.items():
        yield brief_row(f"{name}, {verb} {kind}", partial(use, X=rows), ours, peers)


def bench_interfaces() -> Iterator[Row]:
    X, y = classes(200_000, 50, 4)
    X += spectrum(*X.shape)
    yield from interface_rows("Naive Bayes", NaiveBayes(), [GaussianNB()], X, y, 20_000)
    peers = [decomposition.PCA(10, svd_solver="covariance_eigh")]
    yield from interface_rows("PCA to 10", PCA(10), peers, X, y, 20_000)
    peers = [LinearDiscriminantAnalysis(solver="eigen")]
    centred = X - X.mean(axis=0)  # That solver's transform does not centre.
    yield from interface_rows("LDA", DiscriminantProjection(), peers, centred, y, 20_000)
    ours = KernelPCA(10, gamma=0.005)
    peers = [decomposition.KernelPCA(10, kernel="rbf", gamma=0.005, eigen_solver="arpack")]
    yield from interface_rows("Kernel PCA to 10", ours, peers, X[:2000], y, 2000)
    X = sparse.random_array((20_000, 5000), density=0.005, format="csr", rng=0)
    job = partial(fit_and_use, X=X, y=y[:20_000])
    work = "Bernoulli naive Bayes, fit and predict, sparse 20,000×5000"
    yield brief_row(work, job, NaiveBayes("bernoulli", binarize=0), [BernoulliNB()])
    job = partial(fit_and_use, X=X[:2000], y=y[:2000])
    yield brief_row("Kernel PCA to 10, fit and transform, sparse 2000×5000", job, ours, peers)
