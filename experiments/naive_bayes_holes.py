"""Bernoulli naive Bayes on Spambase with missing values."""

import numpy as np

from benchmarks.public_data import spambase_with_holes
from experiments.finding import Finding, Measure
from siftlearn import NaiveBayes


def run() -> Finding:
    X, y, X_test, y_test = spambase_with_holes()
    accuracy = NaiveBayes("bernoulli").fit(X, y).score(X_test, y_test)
    reference = "80% (stated for a polluted version)"
    return Finding(
        "Bernoulli naive Bayes with missing values",
        "Spambase (Hopkins, Reeber, Forman and Suermondt; UCI) in V. Pavlu's version, which lacks "
        f"{np.isnan(X).mean():.0%} of its cells. Each column is split at its training mean.",
        [Measure("Test accuracy", f"{accuracy:.1%}", reference, "≥ 89%", accuracy >= 0.89)],
        "The likelihood is a product over columns, so summing out a missing column is the same as "
        "leaving out its factor. Nothing is guessed, and the columns that remain still vote.",
    )
