"""Boosting that finds its own phrases in raw posts."""

from benchmarks.public_data import newsgroups_20
from experiments.finding import Finding, Measure
from siftlearn import AdaBoostClassifier


def run() -> Finding:
    split = newsgroups_20()
    model = AdaBoostClassifier(5000).fit(split.X_train, split.y_train)
    accuracy = model.score(split.X_test, split.y_test)
    phrases = [question.feature for question in model.questions()]
    longer = [phrase for phrase in phrases if len(phrase.tokens) > 1]
    return Finding(
        "Boosting that finds phrases",
        "20 newsgroups (K. Lang; split by date by J. Rennie), with headers. 5000 AdaBoost stumps "
        "read the raw posts.",
        [
            Measure("Test accuracy", f"{accuracy:.1%}", "76.2%", "≥ 80%", accuracy >= 0.8),
            Measure("Distinct phrases", str(len(phrases))),
            Measure("Top phrases", ", ".join(f"`{phrase}`" for phrase in phrases[:15])),
            Measure("Top phrases of several words", ", ".join(f"`{p}`" for p in longer[:8])),
        ],
        "The reference is 2000 LightGBM stumps over 1–3-grams. Here one phrase votes for or "
        "against all twenty groups at once, so each round does more. A linear model on tf-idf is "
        "more accurate still, because it adds up thousands of weak words where stumps keep the "
        "strong ones; `siftlearn fit` compares the two.",
    )
