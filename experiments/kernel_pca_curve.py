"""How many kernel components a linear regression needs to separate spirals and circles."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

from benchmarks.public_data import Split, hold_out_every, two_spirals
from experiments.finding import Finding, Measure
from siftlearn import KernelPCA
from siftlearn.datasets import make_circles

MOST = 100
REFERENCES = {"Spirals": {0: "68%", 3: "64%", 20: "90%", 100: "100%"}, "Circles": {}}


def accuracy(X: np.ndarray, y: np.ndarray, X_test: np.ndarray, y_test: np.ndarray) -> float:
    scores = LinearRegression().fit(X, np.where(y > 0, 1, -1)).predict(X_test)
    return float(np.mean((scores > 0) == (y_test > 0)))


def curve(split: Split) -> np.ndarray:
    """Return the accuracy on the raw columns, then with each number of components."""
    model = KernelPCA(MOST, gamma=1 / 3)
    known, new = model.fit_transform(split.X_train), model.transform(split.X_test)
    steps = [(known[:, :k], split.y_train, new[:, :k], split.y_test) for k in range(1, MOST + 1)]
    return np.array([accuracy(*step) for step in [split, *steps]])


def run() -> Finding:
    splits = {"Spirals": two_spirals(), "Circles": hold_out_every(5, *make_circles(random_state=0))}
    figure, measures = Figure(figsize=(7, 4), layout="constrained"), []
    panel = figure.subplots()
    for name, split in splits.items():
        scores = curve(split)
        panel.plot(range(1, MOST + 1), 100 * scores[1:], label=name)
        for count in (0, 3, 20, MOST):
            what = f"{name}, {count} components" if count else f"{name}, raw"
            measures.append(Measure(what, f"{scores[count]:.1%}", REFERENCES[name].get(count, "")))
        enough = np.flatnonzero(scores[1:] >= 0.99) + 1
        least = str(enough[0]) if len(enough) else "none"
        what = f"{name}, fewest components that reach 99%"
        measures.append(Measure(what, least, "", f"≤ {MOST}", len(enough) > 0))
    panel.set(xlabel="Kernel components", ylabel="Test accuracy (%)")
    panel.legend()
    return Finding(
        "Linear regression after kernel PCA",
        "V. Pavlu's two spirals, and three generated circles (the middle ring against the other "
        "two): 1000 points each, every fifth held out. The kernel is Gaussian with γ = 1/3, and "
        "the sign of a least-squares fit gives the class.",
        measures,
        "No line separates either pair of classes. Kernel components are waves along the arms and "
        "rings, the smoothest first. The kernel is narrow beside these shapes, so each wave covers "
        "only part of one, and the regression needs enough of them to reach every stretch.",
        figure,
    )
