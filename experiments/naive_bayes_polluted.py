"""Gaussian naive Bayes collapses on polluted Spambase; PCA or LDA repairs it."""

import numpy as np
from sklearn import decomposition
from sklearn.pipeline import make_pipeline

from benchmarks.public_data import Split, spambase
from experiments.finding import Finding, Measure
from experiments.polluted import polluted_splits
from siftlearn import PCA, DiscriminantProjection, NaiveBayes

WHY = (
    "Naive Bayes multiplies one factor per column, as if each were fresh evidence. Hundreds of "
    "near copies of a few weak columns therefore count hundreds of times, and drown the columns "
    "that matter. PCA folds each family of copies into one component, and its components are "
    "uncorrelated over all the rows, which is closer to what the model assumes. LDA also uses the "
    "labels, and hands over the one direction that separates the classes best."
)


def accuracy(split: Split, *steps: object) -> float:
    model = make_pipeline(*steps, NaiveBayes("gaussian")).fit(split.X_train, split.y_train)
    return model.score(split.X_test, split.y_test)


def run() -> Finding:
    splits, setting = polluted_splits()
    scores = [
        [
            accuracy(split),
            accuracy(split, PCA(100)),
            accuracy(split, decomposition.PCA(100, svd_solver="covariance_eigh")),
            accuracy(split, DiscriminantProjection()),
        ]
        for split in splits
    ]
    raw, ours, theirs, lda = np.mean(scores, axis=0)
    clean, agree = accuracy(spambase()), abs(ours - theirs) < 0.005
    measures = [
        Measure("The 57 real columns", f"{clean:.1%}"),
        Measure("Polluted", f"{raw:.1%}", "62%", "5 points or more lower", raw <= clean - 0.05),
        Measure("After our PCA to 100", f"{ours:.1%}", "73%", "≥ 73%", ours >= 0.73),
        Measure("After scikit-learn's PCA", f"{theirs:.1%}", "73%", "Agrees with ours", agree),
        Measure("After LDA", f"{lda:.1%}"),
    ]
    setting += " Figures are test accuracy. PCA centres the columns and does not scale them."
    return Finding("Gaussian naive Bayes on polluted data, and its repair", setting, measures, WHY)
