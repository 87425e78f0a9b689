"""Penalties rescue logistic regression from a thousand junk columns."""

import warnings
from collections import defaultdict

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from benchmarks.public_data import Split
from experiments.finding import Finding, Measure
from experiments.polluted import polluted_splits
from siftlearn import ElasticNetClassifier, ElasticNetRegressor

REFERENCES = {"plain": "85%", "ridge": "92%", "lasso": "93%"}


def objective(model: LogisticRegression, X: np.ndarray, y: np.ndarray, *penalty: float) -> float:
    alpha, l1_ratio = penalty
    size = l1_ratio * np.abs(model.coef_).sum() + (1 - l1_ratio) * np.square(model.coef_).sum() / 2
    return log_loss(y, model.predict_proba(X)) + alpha * size


def figures(split: Split) -> dict[str, list[float]]:
    """Return, per model, our accuracy and scikit-learn's, then the two objectives."""
    scaler = StandardScaler().fit(split.X_train)
    X, y, X_test = scaler.transform(split.X_train), split.y_train, scaler.transform(split.X_test)
    found = {}
    for name, alpha, l1_ratio in ("plain", 0, 0), ("ridge", "cv", 0), ("lasso", "cv", 1):
        ours = ElasticNetClassifier(alpha, l1_ratio=l1_ratio).fit(X, y)
        C = 1 / (len(y) * ours.alpha_) if ours.alpha_ else np.inf
        solver = "liblinear" if l1_ratio else "lbfgs"
        theirs = LogisticRegression(C=C, l1_ratio=l1_ratio, solver=solver, max_iter=1000)
        models = ours, theirs.set_params(random_state=0).fit(X, y)
        found[name] = [model.score(X_test, split.y_test) for model in models]
        found[name] += [objective(model, X, y, ours.alpha_, l1_ratio) for model in models]
    is_spam = ElasticNetRegressor().fit(X, y).predict(X_test) > 0.5
    return found | {"linear": [np.mean(is_spam == split.y_test)]}


def run() -> Finding:
    splits, setting = polluted_splits()
    runs = defaultdict(list)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The plain fit separates the classes.
        for split in splits:
            for name, values in figures(split).items():
                runs[name].append(values)
    means = {name: np.mean(values, axis=0) for name, values in runs.items()}
    measures = []
    for name, reference in REFERENCES.items():
        ours, theirs, our_objective, their_objective = means[name]
        accuracy = Measure(
            f"Accuracy, {name}", f"{ours:.1%} (scikit-learn {theirs:.1%})", reference
        )
        if name != "plain":
            accuracy.must_show = "above plain; within half a point of scikit-learn"
            accuracy.holds = ours > max(means["plain"][0], theirs - 0.005)
        reached = f"{our_objective:.6f} (scikit-learn {their_objective:.6f})"
        holds = our_objective <= their_objective + 1e-7
        measures += [accuracy, Measure(f"Objective, {name}", reached, "", "no higher", holds)]
    measures.append(Measure("Accuracy, lasso linear regression", f"{means['linear'][0]:.1%}"))
    return Finding(
        "Logistic regression on polluted data",
        f"{setting} Columns are standardised. Cross-validation on the training rows chooses each "
        "penalty, and scikit-learn is given the same one.",
        measures,
        "With a column for every four rows, a plain fit can separate the training classes by "
        "their noise, and the nearer it gets to a loss of zero the worse it predicts. Ridge makes "
        "that expensive, but leaves a little weight on every junk column. The lasso sets most of "
        "them to zero. Least squares also punishes rows for being far on the right side of the "
        "boundary, so its line separates the classes less well.",
    )
