"""A t-SNE map of Spambase with missing values, then naive Bayes on its two coordinates."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.public_data import spambase_with_holes
from experiments.finding import Finding, Measure
from siftlearn import TSNE, NaiveBayes


def draw(maps: dict[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for panel, (title, (points, labels)) in zip(panels, maps.items(), strict=True):
        for label, name in enumerate(["not spam", "spam"]):
            panel.scatter(*points[labels == label].T, s=4, label=name, rasterized=True)
        panel.set(title=title, xticks=[], yticks=[])
    panels[0].legend(markerscale=3)
    return figure


def run() -> Finding:
    X, y, X_test, y_test = spambase_with_holes()
    tsne = TSNE(standardize=True)
    known, placed = tsne.fit_transform(np.log1p(X)), tsne.transform(np.log1p(X_test))
    bayes = NaiveBayes().fit(known, y).score(placed, y_test)
    nearest = KNeighborsClassifier().fit(known, y).score(placed, y_test)
    commonest = np.mean(y_test == np.bincount(y).argmax())
    return Finding(
        "t-SNE with missing values, then naive Bayes",
        "Spambase (Hopkins, Reeber, Forman and Suermondt; UCI) in V. Pavlu's version with holes. "
        "Columns are taken as log(1 + x) and standardised. The map is learnt from the training "
        "rows without their labels, and test rows are placed into it. Figures are test accuracy.",
        [
            Measure("Always the commonest class", f"{commonest:.1%}"),
            Measure("Naive Bayes on the map", f"{bayes:.1%}", "", "Above that", bayes > commonest),
            Measure("Five nearest neighbours on the map", f"{nearest:.1%}"),
        ],
        "Rows are compared on the columns that both have, which is enough to gather most spam in "
        "one part of the map. Naive Bayes fits one upright ellipse to each class, while t-SNE "
        "promises only that neighbours stay together, so a neighbour vote suits the map better.",
        draw({"Training rows": (known, y), "Test rows, placed afterwards": (placed, y_test)}),
    )
