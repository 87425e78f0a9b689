"""An L1 penalty picks 200 terms, and an L2 classifier uses them."""

from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import recall_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.public_data import Split, newsgroups_8, newsgroups_20
from experiments.finding import Finding, Measure
from siftlearn import ElasticNetClassifier, L1Selector

# Each class, in the order of its label, with parts of the names of its groups.
CLASSES = {
    "religion": ("atheism", "religion"),
    "computer": ("comp.", "crypt", "electronics"),
    "forsale": ("forsale",),
    "autos": ("autos", "motorcycles"),
    "sports": ("rec.sport",),
    "med": ("sci.med",),
    "space": ("space",),
    "politics": ("politics",),
}


def as_terms(posts: Split) -> Split:
    """Turn raw posts into tf-idf rows, and their 20 groups into the eight classes."""
    labels = {
        group: label
        for label, parts in enumerate(CLASSES.values())
        for group in set(posts.y_train)
        if any(part in group for part in parts)
    }
    y_train, y_test = (np.array([labels[g] for g in y]) for y in (posts.y_train, posts.y_test))
    words = TfidfVectorizer(sublinear_tf=True, min_df=2)
    return Split(words.fit_transform(posts.X_train), y_train, words.transform(posts.X_test), y_test)


def predictions(selector: Any, split: Split) -> np.ndarray:
    model = make_pipeline(selector, ElasticNetClassifier(l1_ratio=0))
    return model.fit(split.X_train, split.y_train).predict(split.X_test)


def run() -> Finding:
    terms, raw = newsgroups_8(), as_terms(newsgroups_20())
    lasso = LinearSVC(penalty="l1", C=0.01, random_state=0)
    peer = SelectFromModel(lasso, max_features=200, threshold=-np.inf)
    ours = predictions(L1Selector(200), terms)
    overall = np.mean(ours == terms.y_test)
    theirs = np.mean(predictions(peer, terms) == terms.y_test)
    from_text = np.mean(predictions(L1Selector(200), raw) == raw.y_test)
    by_class = zip(CLASSES, recall_score(terms.y_test, ours, average=None), strict=True)
    return Finding(
        "Two hundred terms for eight newsgroup classes",
        "20 Newsgroups (K. Lang; split by J. Rennie), in V. Pavlu's eight classes over 1754 terms. "
        "`L1Selector` keeps 200 terms for ridge logistic regression, whose penalty is "
        "cross-validated. scikit-learn's selector is an L1 linear SVM with C = 0.01.",
        [
            Measure("Accuracy", f"{overall:.1%}", "85.9%", "≥ 85.5%", overall >= 0.855),
            Measure("Accuracy, scikit-learn's selection", f"{theirs:.1%}"),
            Measure("Accuracy, 200 words from raw text", f"{from_text:.1%}", "82.8%"),
            *(Measure(f"Accuracy on {name}", f"{share:.1%}") for name, share in by_class),
        ],
        "The L1 penalty admits a term only when it explains something that the chosen ones do "
        "not, so few of the 200 are spent on synonyms. It also shrinks what it keeps, which the "
        "second fit undoes. Small classes with a wide vocabulary, such as medicine, lose most: "
        "many of their posts contain none of the chosen terms.",
    )
