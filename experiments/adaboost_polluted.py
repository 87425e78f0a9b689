"""AdaBoost is hardly disturbed by a thousand junk columns."""

import numpy as np

from benchmarks.public_data import Split, spambase
from experiments.finding import Finding, Measure
from experiments.polluted import polluted_splits
from siftlearn import AdaBoostClassifier


def outcome(split: Split) -> tuple[float, int, int]:
    model = AdaBoostClassifier().fit(split.X_train, split.y_train)
    used = np.count_nonzero(model.feature_importances_)
    return model.score(split.X_test, split.y_test), model.n_estimators_, used


def run() -> Finding:
    splits, setting = polluted_splits()
    accuracy, rounds, used = np.mean([outcome(split) for split in splits], axis=0)
    return Finding(
        "AdaBoost on polluted data",
        f"{setting} Real AdaBoost stumps, stopped on rows held out from the training rows.",
        [
            Measure("Accuracy on the 57 real columns", f"{outcome(spambase())[0]:.1%}"),
            Measure("Accuracy, polluted", f"{accuracy:.1%}", "93%", "≥ 93%", accuracy >= 0.93),
            Measure("Rounds chosen", f"{rounds:.0f}"),
            Measure("Columns used, of 1057", f"{used:.0f}"),
        ],
        "Each round takes the one stump that best corrects the mistakes so far, so a column that "
        "is never the best is never used. Once a column has voted, its copies have nothing left "
        "to correct. Noise wins a round only after the real signal is spent, and by then the "
        "held-out loss has stopped falling.",
    )
