"""The kernel rating SVM on the standard partitions of three ORCA data sets."""

import warnings
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

from benchmarks.public_data import Split, orca
from experiments.finding import Finding, Measure
from siftlearn import RatingSVM

REFERENCE_ERRORS = {"toy": 0.018, "pasture": 0.322, "tae": 0.475}
GRID = list(product(np.logspace(-3, 3, 7), repeat=2))


def losses(split: Split, C: float, gamma: float) -> tuple[float, float]:
    """Return the test rows' summed absolute error and hinge loss; levels are 1, 2, 3 and so on."""
    model = RatingSVM(C, kernel="rbf", gamma=gamma).fit(split.X_train, split.y_train)
    signs = np.where(split.y_test[:, None] > model.levels_[:-1], 1, -1)
    margins = signs * (model.latent_score(split.X_test)[:, None] - model.thresholds_)
    return abs(model.predict(split.X_test) - split.y_test).sum(), (1 - margins).clip(0).sum()


def tuned_error(split: Split) -> float:
    """Choose C and gamma on the training rows, and return the error on the test rows."""
    scaler = StandardScaler().fit(split.X_train)
    X, y = scaler.transform(split.X_train), split.y_train
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Rare levels.
        parts = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
    folds = [Split(X[train], y[train], X[test], y[test]) for train, test in parts]
    # Errors are a handful of whole numbers, so settings often tie; the hinge loss then decides.
    best = min(GRID, key=lambda pair: tuple(np.sum([losses(f, *pair) for f in folds], axis=0)))
    whole = Split(X, y, scaler.transform(split.X_test), split.y_test)
    return losses(whole, *best)[0] / len(split.y_test)


def run() -> Finding:
    measures = []
    for name, reference in REFERENCE_ERRORS.items():
        errors = np.array(Parallel(-1)(delayed(tuned_error)(split) for split in orca(name)))
        mean, spread = errors.mean(), errors.std(ddof=1) / np.sqrt(len(errors))
        measures.append(
            Measure(
                f"{name}: MAE ± standard error",
                f"{mean:.3f} ± {spread:.3f}",
                f"{reference:.3f}",
                "within two standard errors, or better",
                bool(mean <= reference + 2 * spread),
            )
        )
    return Finding(
        "Kernel rating SVM on ORCA's partitions",
        "The 30 standard partitions of each set (Gutiérrez et al. 2016). Inputs are standardised, "
        "and C and γ of a Gaussian kernel are chosen from the powers of ten from 10⁻³ to 10³ by "
        "five-fold MAE on the training rows, with ties going to the lower held-out hinge loss. "
        "The reference is ORCA's SVORIM.",
        measures,
        'With `constraints="all"` the programme is SVORIM\'s, so what differs is the draw of the '
        "folds, and with it the settings chosen. That matters most on pasture, which has only 27 "
        "training rows.",
    )
