"""The parameters and the course of a fit that all penalised linear models share."""

import warnings
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_choice, check_integer, check_number
from siftlearn.features.linear_map import LinearMap
from siftlearn.features.numeric import NumericView
from siftlearn.features.table import Table
from siftlearn.linear.design import Design
from siftlearn.linear.losses import Loss
from siftlearn.linear.newton import Outcome
from siftlearn.linear.paths import alpha_grid, best_alpha, cross_validate, make_folds
from siftlearn.linear.solver import Solution, Solver, path_solver

_WARNINGS = {
    Outcome.STOPPED: "The solver stopped short of the optimum. Raise max_iter, tol or alpha.",
    Outcome.SEPARATED: (
        "The features separate some classes or levels perfectly, so no finite coefficients are "
        "best and these are arbitrary in size. Set alpha above 0, or to 'cv'."
    ),
}


class CoefficientPath(NamedTuple):
    """Fits along falling penalties; each array's first axis runs over `alphas`."""

    alphas: Array
    coefs: Array  # Each shaped like `coef_`.
    offsets: Array  # Each like `intercept_`, or `thresholds_` for ratings.
    names: Array  # Like `coef_names_`.


def warn_of(outcome: Outcome) -> None:
    """Warn the caller of `fit` unless the solver converged."""
    if outcome in _WARNINGS:
        warnings.warn(_WARNINGS[outcome], ConvergenceWarning, stacklevel=3)


def view_and_design(
    table: Table, weights: Array, standardize: bool, drop_first: bool = False
) -> tuple[NumericView, Design]:
    """Learn the numeric view of a table, and wrap its features for the solver."""
    check_choice("standardize", standardize, [True, False])
    view = NumericView.fit(table, weights, drop_first=drop_first)
    features = view.transform(table)
    return view, Design.of(features, weights, bool(standardize), view.is_term, table.n_threads)


class PenalisedModel(LinearMap):
    """A linear model fitted by the solver. Subclasses supply the loss and store its solution."""

    _state: ClassVar[tuple[str, ...]] = (
        *("view_", "coef_", "feature_means_"),
        *("alpha_", "n_iter_", "cv_alphas_", "cv_losses_"),
    )

    alpha: float | str
    l1_ratio: float
    cv: Any
    standardize: bool
    tol: float
    max_iter: int
    random_state: Any

    def _make_loss(self, y: Any, weights: Array) -> Loss:
        """Encode the target, and set the attributes that describe it."""
        raise NotImplementedError

    def _unpack(self, solution: Solution, design: Design) -> tuple[Array, Any]:
        """Return a solution's `coef_`, and its intercept or thresholds."""
        raise NotImplementedError

    def _store_offsets(self, offsets: Any, solver: Solver, solution: Solution) -> None:
        self.intercept_ = offsets

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, unpenalised: bool
    ) -> tuple[Design, Loss, float, float, int]:
        """Return the arguments of a solver."""
        l1_ratio = check_number("l1_ratio", self.l1_ratio, 0, 1, "[]")
        tol = check_number("tol", self.tol, 0, 1, "()")
        max_iter = check_integer("max_iter", self.max_iter)
        table, weights = self._read_training(X, sample_weight)
        loss = self._make_loss(y, weights)
        self.view_, design = view_and_design(table, weights, self.standardize, unpenalised)
        self.feature_means_ = design.means + design.shifts
        return design, loss, l1_ratio, tol, max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (rows, columns) and y of shape (rows,).

        A row of weight 2 counts as two rows.
        """
        if isinstance(self.alpha, str):
            check_choice("alpha, unless a number,", self.alpha, ["cv"])
        alpha = None if self.alpha == "cv" else check_number("alpha", self.alpha)
        solver = Solver(*self._prepare(X, y, sample_weight, alpha == 0))
        self.cv_alphas_ = self.cv_losses_ = np.empty(0)
        if alpha is None:
            random_state = check_random_state(self.random_state)
            splits = make_folds(self.cv, solver.design, solver.point.loss, random_state)
            self.cv_alphas_, self.cv_losses_ = cross_validate(solver, splits)
            alpha = best_alpha(self.cv_alphas_, self.cv_losses_, solver.l1_ratio)
        solution = solver.solution(solver.solve(alpha))
        warn_of(solution.outcome)
        self.alpha_, self.n_iter_ = alpha, solution.n_steps
        self.coef_, offsets = self._unpack(solution, solver.design)
        self._store_offsets(offsets, solver, solution)
        return self

    def path(
        self, X: Any, y: Any, sample_weight: Any = None, *, alphas: Any = 50, eps: float = 1e-3
    ) -> CoefficientPath:
        """Fit at many penalties, each from the last solution. This estimator is not changed.

        Parameters
        ----------
        alphas : int or array of shape (steps,)
            The positive penalties, or how many to space geometrically. They then start where
            the lasso's first coefficient leaves zero, and end at `eps` times that.

        Returns
        -------
        CoefficientPath
            `alphas` from high to low, and the `coefs` and `offsets` at each.
        """
        model = clone(self)
        solver = path_solver(*model._prepare(X, y, sample_weight, False))
        if np.ndim(alphas) == 0:
            shares = np.geomspace(
                1, check_number("eps", eps, 0, 1, "()"), check_integer("alphas", alphas)
            )
            alphas = alpha_grid(solver).alphas[0] * shares
        alphas = np.sort([check_number("alphas", alpha, ends="()") for alpha in alphas])[::-1]
        check_integer("The number of alphas", len(alphas))
        fits = []
        for alpha in alphas:
            solution = solver.solution(solver.solve(alpha))
            warn_of(solution.outcome)
            fits.append(model._unpack(solution, solver.design))
        coefs, offsets = map(np.array, zip(*fits, strict=True))
        return CoefficientPath(alphas, coefs, offsets, model.coef_names_)
