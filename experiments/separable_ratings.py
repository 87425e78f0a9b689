"""PRank and the hard-margin SVM on ratings that one direction separates."""

import math

import numpy as np
from matplotlib.figure import Figure

from experiments.finding import Finding, Measure
from siftlearn import PRank, RatingSVM
from siftlearn.datasets import make_separable_ratings

N_LEVELS = 5


def distances(model: PRank | RatingSVM, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each row's distance from the nearest boundary, negative on the wrong side."""
    signs = np.where(y[:, None] > np.arange(1, N_LEVELS), 1, -1)
    margins = signs * (model.latent_score(X)[:, None] - model.thresholds_)
    return margins.min(axis=1) / np.linalg.norm(model.coef_)


def run() -> Finding:
    X, y = make_separable_ratings(500, 5, N_LEVELS, random_state=0)
    models = {
        "PRank, rows in order": PRank(100_000, shuffle=False, average=False).fit(X, y),
        "PRank, shuffled": PRank(100_000, average=False).fit(X, y),
        "SVM": RatingSVM(C=math.inf).fit(X, y),
    }
    picture = Figure(figsize=(6, 3.2), layout="constrained")
    axes = picture.subplots()
    axes.set(xlabel="Distance from the nearest boundary", ylabel="Share of rows")
    measures, margins = [], {}
    for name, model in models.items():
        n_errors = int(np.sum(model.predict(X) != y))
        epochs = f", after {model.n_iter_} epochs" if isinstance(model, PRank) else ""
        measures.append(Measure(f"{name}: errors", f"{n_errors}{epochs}", "", "0", n_errors == 0))
        margins[name] = distances(model, X, y).min()
        axes.ecdf(distances(model, X, y), label=name)
    axes.legend()
    widest = margins.pop("SVM")
    measures += [Measure(f"{name}: margin", f"{margin:.3f}") for name, margin in margins.items()]
    is_wider = bool(widest > max(margins.values()))
    measures.append(Measure("SVM: margin", f"{widest:.3f}", "", "wider than PRank's", is_wider))
    return Finding(
        "PRank and the hard-margin SVM on separable ratings",
        "500 generated rows, 5 columns and 5 levels, sorted by level. The margin is the least "
        "distance from a training row to a boundary; the generator leaves room for 0.25.",
        measures,
        "PRank stops at the first boundaries that make no mistake, however close they pass to a "
        "row, while the SVM seeks the widest margin. On sorted rows each level undoes much of "
        "what the one before taught, so shuffling saves most of the epochs.",
        picture,
    )
