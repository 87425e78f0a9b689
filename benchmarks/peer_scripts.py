"""What a user of the best peers would write in place of each command.

Run as `python peer_scripts.py NAME ARGUMENTS`. Each script imports only what it needs, reads a CSV
or Parquet file whose target is `y`, and writes to the current folder.
"""

import json
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl


def _read(path: str) -> tuple[pl.DataFrame, np.ndarray]:
    frame = pl.read_parquet(path) if path.endswith(".parquet") else pl.read_csv(path)
    return frame.drop("y"), frame["y"].to_numpy()


def _tuned_logistic() -> Any:
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV, StratifiedKFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    grid = {"logisticregression__C": np.logspace(-3, 1, 5)}
    return GridSearchCV(model, grid, cv=StratifiedKFold(3, shuffle=True, random_state=0))


def rivals(train: str, test: str, task: str) -> None:
    """Write the test predictions of default LightGBM and of tuned linear models."""
    from lightgbm import LGBMClassifier, LGBMRegressor
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GridSearchCV, KFold
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import LinearSVC

    (frame, y), (new, _) = _read(train), _read(test)
    folds = KFold(3, shuffle=True, random_state=0)
    models = {"LightGBM": LGBMClassifier(verbose=-1)}
    if frame.columns == ["text"]:
        words = TfidfVectorizer(sublinear_tf=True, min_df=2)
        X, X_new = words.fit_transform(frame["text"]), words.transform(new["text"])
        models["tuned LinearSVC"] = GridSearchCV(LinearSVC(), {"C": [0.1, 0.5, 2]}, cv=folds)
    else:
        scaler = StandardScaler().fit(frame)
        X, X_new = scaler.transform(frame), scaler.transform(new)
        models["tuned logistic"] = _tuned_logistic()
    if task == "rating":
        models["LightGBM, rounded"] = LGBMRegressor(verbose=-1)
        grid = {"alpha": np.logspace(-2, 2, 9)}
        models["tuned ridge, rounded"] = GridSearchCV(Ridge(), grid, cv=folds)
    answers = {name: model.fit(X, y).predict(X_new) for name, model in models.items()}
    if task == "rating":
        answers = {name: np.rint(a).clip(y.min(), y.max()) for name, a in answers.items()}
    pl.DataFrame(answers).write_csv("rivals.csv")


def _stable_columns(X: np.ndarray, y: np.ndarray) -> list[int]:
    from ipss import ipss

    return sorted(ipss(X, y, target_fdr=0.1, n_jobs=-1)["selected_features"])


def whole_job(train: str, test: str) -> None:
    """Select, compare models by cross-validation, refit, score and save."""
    from lightgbm import LGBMClassifier
    from sklearn.model_selection import StratifiedKFold, cross_val_score
    from sklearn.naive_bayes import GaussianNB

    (frame, y), (new, y_new) = _read(train), _read(test)
    columns = _stable_columns(frame.to_numpy(), y)
    X = frame[:, columns].to_numpy()
    models = [
        _tuned_logistic().fit(X, y).best_estimator_,
        GaussianNB(),
        LGBMClassifier(max_depth=1, verbose=-1),
        LGBMClassifier(verbose=-1),
    ]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    best = max(models, key=lambda model: cross_val_score(model, X, y, cv=folds).mean()).fit(X, y)
    Path("model.pickle").write_bytes(pickle.dumps((columns, best)))
    print(best.score(new[:, columns].to_numpy(), y_new))


def select(path: str, how: str) -> None:
    """Print the columns chosen at a false-discovery rate of 0.1, or the 20 strongest."""
    frame, y = _read(path)
    if how == "fdr":
        columns = _stable_columns(frame.to_numpy(), y)
    else:
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import scale

        lasso = LogisticRegression(l1_ratio=1, C=0.02, solver="liblinear")
        columns = np.argsort(-np.abs(lasso.fit(scale(frame.to_numpy()), y).coef_[0]))[:20]
    print(json.dumps({"selected": [frame.columns[column] for column in columns]}))


def embed(path: str, method: str) -> None:
    """Write two coordinates for each row, and their picture."""
    from matplotlib.figure import Figure
    from sklearn.preprocessing import scale

    frame, y = _read(path)
    X = scale(frame.to_numpy())
    if method == "openTSNE":
        import openTSNE

        points = np.asarray(openTSNE.TSNE(n_jobs=-1, random_state=0).fit(X))
    elif method == "tsne":
        from sklearn.manifold import TSNE

        points = TSNE(n_jobs=-1, random_state=0).fit_transform(X)
    elif method == "lda":
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

        points = LinearDiscriminantAnalysis(n_components=2).fit_transform(X, y)
    else:
        from sklearn.decomposition import PCA, KernelPCA

        points = (PCA(2) if method == "pca" else KernelPCA(2, kernel="rbf")).fit_transform(X)
    pl.DataFrame(points).with_columns(y=y).write_csv("embedding.csv")
    axes = Figure((7, 5.6), dpi=130).subplots()
    axes.legend(*axes.scatter(*points.T, c=y, s=4).legend_elements())
    axes.figure.savefig("embedding.png", bbox_inches="tight")


def train(path: str) -> None:
    """Save default LightGBM for `predict`."""
    from lightgbm import LGBMClassifier

    frame, y = _read(path)
    LGBMClassifier(verbose=-1).fit(frame.to_numpy(), y).booster_.save_model("lightgbm.txt")


def predict(path: str) -> None:
    """Write each row's class and probabilities."""
    from lightgbm import Booster

    chance = Booster(model_file="lightgbm.txt").predict(_read(path)[0].to_numpy())
    answers = {"prediction": (chance > 0.5).astype(int), "no": 1 - chance, "yes": chance}
    pl.DataFrame(answers).write_csv("predictions.csv")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
