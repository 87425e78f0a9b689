"""Selection by walking the lasso's path until enough features have entered."""

from typing import Any, Self

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_integer
from siftlearn.features.numeric import NumericView
from siftlearn.linear.base import view_and_design, warn_of
from siftlearn.linear.losses import CumulativeLoss, Loss, SquaredLoss, class_loss
from siftlearn.linear.newton import Outcome
from siftlearn.linear.paths import alpha_grid
from siftlearn.linear.solver import Solution, Solver
from siftlearn.selection.base import Selector, Target, encode_target

_TOL, _MAX_ITER = 1e-4, 200


def _loss(target: Target, weights: Array) -> Loss:
    if target.labels is None:
        return SquaredLoss(target.values, weights)
    kind = class_loss if target.task == "class" else CumulativeLoss
    return kind(target.values, weights, len(target.labels))


def _candidates(view: NumericView) -> Array:
    """Number what can be chosen, per feature: each term of a text, and each other column."""
    keys = np.where(view.is_term, view.schema.n_columns + np.arange(view.n_features), view.sources)
    return np.unique(keys, return_inverse=True)[1]


def _walk(solver: Solver, candidates: Array, wanted: int) -> tuple[float, Solution]:
    """Lower the penalty until `wanted` candidates have a coefficient, or the path ends."""
    alpha, *_, lowest = np.repeat(alpha_grid(solver).alphas, 2)
    solution, count = solver.solution(Outcome.CONVERGED), 0
    while count < wanted and alpha > lowest:
        # The count grows about as the penalty falls, so steps shorten as the goal nears.
        alpha *= np.clip((count / wanted) ** 0.7, 0.5, 0.9)
        solution = solver.solution(solver.solve(alpha))
        count = len(np.unique(candidates[solution.coef.any(axis=0)]))
    return float(alpha), solution


class L1Selector(Selector):
    """Keep the features that the lasso picks first; the penalty is found for you.

    A column counts as one feature, whatever its levels, and so does each term of a text column.
    Should the path end before enough have entered, those nearest to entering make up the number.
    Constant columns are never chosen.

    Parameters
    ----------
    n_features : int, default=10
    task : {"auto", "class", "rating", "number"}, default="auto"
        "auto" is a rating if the levels have a stated order, a class for text or at most 20
        distinct whole numbers, and otherwise a number.
    order : list, optional
        A rating's levels from low to high.
    standardize : bool, default=True
        Whether to judge coefficients per standard deviation. Terms are never standardised.
    categorical_features, text_features : list of names or positions
        Columns to read as categories or as text, besides those recognised.
    n_jobs : int, default=-1

    Attributes
    ----------
    ranked_names_ : ndarray of shape (chosen,)
        The chosen columns, and terms as ``column:term``, from the largest coefficient down.
    ranked_columns_ : ndarray of shape (chosen,)
        The position of the input column behind each.
    ranked_scores_ : ndarray of shape (chosen,)
        The length of each one's coefficients, over classes and levels, as penalised.
    ranked_coef_ : ndarray of shape (chosen,)
        Each one's largest coefficient, with its sign, in the input's units.
    terms_ : dict of str to list of (str, float)
        For each text column, its chosen terms and their `ranked_coef_`, in rank order.
    task_ : str
    alpha_ : float
        The penalty at which the walk ended.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 20))
    >>> L1Selector(n_features=2).fit(X, X[:, 3] - 2 * X[:, 7]).ranked_names_.tolist()
    ['x7', 'x3']
    """

    _state = (
        *("support_", "task_", "alpha_"),
        *("ranked_names_", "ranked_columns_", "ranked_scores_", "ranked_coef_"),
    )

    def __init__(
        self,
        n_features: int = 10,
        *,
        task: str = "auto",
        order: Any = None,
        standardize: bool = True,
        categorical_features: Any = None,
        text_features: Any = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_features = n_features
        self.task = task
        self.order = order
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose among the columns of X, of shape (rows, columns), for y of shape (rows,)."""
        wanted = check_integer("n_features", self.n_features)
        table, weights = self._read_training(X, sample_weight)
        target = encode_target(y, self.task, self.order, weights)
        view, design = view_and_design(table, weights, self.standardize)
        solver = Solver(design, _loss(target, weights), 1.0, _TOL, _MAX_ITER)
        candidates, usable = _candidates(view), design.usable
        wanted = min(wanted, len(np.unique(candidates[usable])))
        self.alpha_, solution = _walk(solver, candidates, wanted)
        warn_of(solution.outcome)

        squares = np.square(solution.coef).sum(axis=0) * design.scales**2
        scores = np.sqrt(np.bincount(candidates, squares))[candidates]
        keys = solver.pressures().max(axis=0), squares, scores
        ranked = usable[np.lexsort([-key[usable] for key in keys])]
        # Each candidate is represented by its first feature in that order.
        firsts = np.unique(candidates[ranked], return_index=True)[1]
        chosen = ranked[np.sort(firsts)[:wanted]]

        self.task_, self.ranked_columns_ = target.task, view.sources[chosen]
        self.ranked_scores_ = scores[chosen]
        self.ranked_coef_ = solution.coef[np.abs(solution.coef[:, chosen]).argmax(axis=0), chosen]
        terms = view.names() if view.is_term[chosen].any() else []
        names = [terms[f] if view.is_term[f] else view.schema.name(view.sources[f]) for f in chosen]
        self.ranked_names_ = np.array(names, dtype=object)
        self.support_ = np.isin(np.arange(self.n_features_in_), self.ranked_columns_)
        return self

    @property
    def terms_(self) -> dict[str, list[tuple[str, float]]]:
        """For each text column, its chosen terms and their coefficients, in rank order."""
        terms: dict[str, list[tuple[str, float]]] = {}
        ranked = self.ranked_names_, self.ranked_columns_, self.ranked_coef_.tolist()
        for name, position, coef in zip(*ranked, strict=True):
            if name != (column := self.schema_.name(position)):
                terms.setdefault(column, []).append((name.removeprefix(f"{column}:"), coef))
        return terms
