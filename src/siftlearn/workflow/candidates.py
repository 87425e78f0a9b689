"""The models that the main job compares, and how each is set up."""

from typing import Any, NamedTuple

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn.bayes import NaiveBayes
from siftlearn.boosting import BoostingClassifier, BoostingRegressor, OrdinalBoostingClassifier
from siftlearn.features.schema import Kind
from siftlearn.io import InputError
from siftlearn.linear import ElasticNetClassifier, ElasticNetRegressor
from siftlearn.ordinal.regression import OrdinalRegression
from siftlearn.selection.column_model import ColumnModel
from siftlearn.workflow.problem import Problem
from siftlearn.workflow.splits import assign_folds

# From simplest to most complex.
FAMILIES = ("baseline", "linear", "bayes", "stumps", "trees")
_NAMES = {"bayes": "naive Bayes", "stumps": "boosted stumps", "trees": "boosted trees"}
_LINEAR = {
    "class": (ElasticNetClassifier, "logistic regression"),
    "rating": (OrdinalRegression, "ordinal regression"),
    "number": (ElasticNetRegressor, "linear regression"),
}
_BOOSTERS = {
    "class": BoostingClassifier,
    "rating": OrdinalBoostingClassifier,
    "number": BoostingRegressor,
}
_BASELINES = {"class": "the commonest class", "rating": "the median level", "number": "the mean"}
_TREE_DEPTH = 6
_TOLERANCE = 1e-4
# One outlier can sway a single validation fold, so a cheap search uses them all.
_ROWS_FOR_ONE_VALIDATION, _CELLS_FOR_ONE_VALIDATION = 2000, 300_000


class Candidate(NamedTuple):
    """A family of models on some columns. `unordered` treats a rating's levels as classes."""

    family: str
    columns: tuple[int, ...] = ()
    unordered: bool = False

    @property
    def complexity(self) -> tuple[bool, int, int]:
        return self.unordered, FAMILIES.index(self.family), len(self.columns)

    def task(self, problem: Problem) -> str:
        return "class" if self.unordered else problem.target.task

    def has_text(self, problem: Problem) -> bool:
        return bool(np.any(problem.features.kinds[list(self.columns)] == Kind.TEXT))

    def name(self, problem: Problem) -> str:
        if self.family == "baseline":
            return f"always {_BASELINES[problem.target.task]}"
        name = _NAMES.get(self.family) or _LINEAR[self.task(problem)][1]
        if self.family == "linear" and self.has_text(problem):
            name = f"tf-idf {name}"
        elif self.family in ("stumps", "trees") and problem.features.image_shape:
            name += " on rectangles"
        return name + ", unordered" * self.unordered


def families(problem: Problem) -> list[str]:
    """Return the families worth trying on this problem."""
    wanted, task = problem.settings.model, problem.target.task
    if wanted == "bayes" and task == "number":
        raise InputError("Naive Bayes cannot predict a number. Choose another --model or --task.")
    if wanted != "auto":
        return [wanted]
    # A rectangle or a phrase already joins several pixels or words, and each search is dear.
    no_trees = problem.features.image_shape or np.all(problem.features.kinds == Kind.TEXT)
    skipped = {"bayes"} if task == "number" else set()
    return [f for f in FAMILIES[1:] if f not in skipped and not (f == "trees" and no_trees)]


def _linear(problem: Problem, candidate: Candidate, rows: Array, search: bool) -> Any:
    # Many words and pixels each say a little, which suits ridge; doubtful columns suit the lasso.
    diffuse = candidate.has_text(problem) or problem.features.image_shape
    model = _LINEAR[candidate.task(problem)][0](l1_ratio=0.0 if diffuse else 0.9, tol=_TOLERANCE)
    if search:
        folds = assign_folds(problem.units[rows], problem.strata(rows), problem.settings.seed)
        costly = diffuse or len(rows) * len(candidate.columns) >= _CELLS_FOR_ONE_VALIDATION
        tried = range(1 if costly and len(rows) >= _ROWS_FOR_ONE_VALIDATION else folds.max() + 1)
        splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in tried]
        model.set_params(alpha="cv", cv=splits)
    return model


def _booster(problem: Problem, candidate: Candidate) -> Any:
    return _BOOSTERS[candidate.task(problem)](
        max_depth=1 if candidate.family == "stumps" else _TREE_DEPTH,
        early_stopping=True,
        image_shape=problem.features.image_shape,
        random_state=problem.settings.seed,
    )


def fit(problem: Problem, candidate: Candidate, rows: Array, tuned: dict[str, Any]) -> ColumnModel:
    """Fit a candidate on `rows`, with the settings that an earlier fit `tuned`."""
    features, target = problem.features, problem.target
    estimator, options = None, {}
    if candidate.family == "linear":
        estimator = _linear(problem, candidate, rows, search="alpha" not in tuned)
    elif candidate.family == "bayes":
        estimator = NaiveBayes()
    elif candidate.family != "baseline":
        estimator, options = _booster(problem, candidate), {"groups": problem.groups(rows)}
    if estimator is not None:
        typing = features.typing(candidate.columns)
        estimator.set_params(n_jobs=problem.settings.n_jobs, **typing, **tuned)
    labels = None if target.labels is None else target.labels.tolist()
    y = problem.y[rows] if target.labels is None else target.labels[problem.y[rows]]
    model = ColumnModel(estimator, features.keys(candidate.columns), target.task, labels)
    return model.fit(problem.X(rows), y, problem.sample_weight(rows), **options)


def tuned_by(model: ColumnModel) -> dict[str, Any]:
    """Return the settings that this fit searched for, and that later fits can reuse."""
    alpha = getattr(model.estimator_, "alpha_", None)
    return {} if alpha is None else {"alpha": float(alpha)}
