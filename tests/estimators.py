"""Every public estimator, set up small, and data that suits each of them."""

import numpy as np
import pandas as pd

import siftlearn

SETTINGS = {
    "AdaBoostClassifier": {"n_estimators": 20},
    "BoostingClassifier": {"n_estimators": 20},
    "BoostingRegressor": {"n_estimators": 20},
    "OrdinalBoostingClassifier": {"n_estimators": 20},
    "ECOCClassifier": {},
    "ElasticNetClassifier": {"alpha": 0.01},
    "ElasticNetRegressor": {"alpha": 0.01},
    "OrdinalRegression": {},
    "PRank": {},
    "RatingSVM": {},
    "NaiveBayes": {},
    "PCA": {"n_components": 2},
    "KernelPCA": {"n_components": 2},
    "DiscriminantProjection": {},
    "TSNE": {},
    "L1Selector": {"n_features": 2},
    "Sifter": {},
}
ALL = list(SETTINGS)
BOOSTERS = ALL[:4]
ORDINAL = ["OrdinalBoostingClassifier", "OrdinalRegression", "PRank", "RatingSVM"]
REGRESSORS = ["BoostingRegressor", "ElasticNetRegressor"]
TRANSFORMERS = ["PCA", "KernelPCA", "DiscriminantProjection", "TSNE", "L1Selector", "Sifter"]
CLASSIFIERS = [name for name in ALL if name not in REGRESSORS + TRANSFORMERS]
PROBABILISTIC = [name for name in CLASSIFIERS if name not in ("PRank", "RatingSVM")]


def make(name, **settings):
    model = getattr(siftlearn, name)(**SETTINGS[name] | settings)
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def ratings(n_rows=150, n_columns=4, seed=0):
    """Normal columns, of which the first two decide a level 0, 1 or 2."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    latent = 2 * X[:, 0] - 1.5 * X[:, 1] + rng.normal(0, 0.7, n_rows)
    return X, np.digitize(latent, [-1, 1])


def messy_frame(n_rows=150, seed=0):
    """The same signal beside holes, a category, a date and text."""
    X, y = ratings(n_rows, seed=seed)
    rng = np.random.default_rng(seed + 1)
    X[rng.random(X.shape) < 0.1] = np.nan
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame["city"] = rng.choice(["Oslo", "Lima", "Pune", None], n_rows)
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 9, n_rows), "D")
    words = ["the", "a", "box", "came", "on", "time", "and", "was", "blue", "big"]
    moods = np.array(["awful", "plain", "lovely"])[y]
    frame["note"] = [" ".join([*rng.choice(words, 4), mood]) for mood in moods]
    return frame, y


def output(model, X):
    """The most informative numeric result that the model gives for X."""
    if hasattr(model, "get_support"):
        return model.get_support().astype(float)
    methods = ("predict_proba", "latent_score", "predict", "transform")
    return np.asarray(next(getattr(model, name) for name in methods if hasattr(model, name))(X))
