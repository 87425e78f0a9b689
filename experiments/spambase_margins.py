"""Which columns of Spambase discrete AdaBoost leans on."""

import numpy as np

from benchmarks.public_data import whole_spambase
from experiments.finding import Finding, Measure
from experiments.polluted import CREDIT
from siftlearn import AdaBoostClassifier

REFERENCE = [52, 51, 56, 15, 6, 22, 23, 4, 26, 24, 7, 54, 5, 19, 18]


def run() -> Finding:
    X, y = whole_spambase()
    model = AdaBoostClassifier(300, algorithm="discrete", max_bins=None).fit(X, y)
    top = np.argsort(-model.margin_fractions(X, y))[:15].tolist()
    ours, reference = (" ".join(map(str, columns)) for columns in (top, REFERENCE))
    shared = len(set(top[:10]) & set(REFERENCE[:10]))
    return Finding(
        "Columns ranked by their share of the margin",
        f"All of {CREDIT}; 300 rounds of discrete AdaBoost over every threshold. Columns are "
        "numbered from zero.",
        [
            Measure("Top 15 columns", ours, reference),
            Measure("Shared with the reference's top ten", str(shared), "", "10", shared == 10),
            Measure("Shared with its top 15", str(len(set(top) & set(REFERENCE)))),
        ],
        "A column's margin fraction is the part of the training rows' total margin that its "
        "stumps supply. Unlike a count of splits, it credits a column only where its votes agree "
        "with the labels. Further down the list the fractions are close, so ties between stumps "
        "can reorder them.",
    )
