"""The rating SVM: parallel boundaries between levels, with the widest margin."""

import math
import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.checks import apply_class_weight, check_choice, check_integer, check_number
from siftlearn._core.predictors import ThresholdRuleMixin
from siftlearn._core.state import require
from siftlearn._core.targets import declared_order, encode_levels, present_codes
from siftlearn._core.thresholds import spread_thresholds
from siftlearn.features.linear_map import LinearMap
from siftlearn.features.numeric import NumericView
from siftlearn.features.table import Table
from siftlearn.ordinal.margin.coordinate import solve_wide
from siftlearn.ordinal.margin.kernels import KERNELS, Kernel, RowCache
from siftlearn.ordinal.margin.pairs import Pairs, Solution, column_squares, dense, inseparable
from siftlearn.ordinal.margin.smo import solve_kernel
from siftlearn.ordinal.margin.working_set import solve_linear

# The exact solver factorises a square matrix this wide at each step.
_MAX_EXACT_DENSE = 2000
_MAX_EXACT_SPARSE = 1000
_SMALL_MATRIX_CELLS = 1 << 20


def _float_rows(X: Matrix) -> Matrix:
    if sparse.issparse(X):
        return X.tocsr().astype(np.float64, copy=False)
    return np.ascontiguousarray(X, dtype=np.float64)


def _kernel_matrix(table: Table) -> Array:
    if table.schema.kinds.any() or table.has_holes:
        raise ValueError("A precomputed kernel must hold only numbers, and no NaN.")
    return dense(table.values)


class RatingSVM(ThresholdRuleMixin, LinearMap):
    """A support vector machine for ratings.

    Minimises ½ θ·θ plus C times the hinge loss of (row, threshold) pairs: a row's score should be
    at least 1 above each threshold below its level, and 1 below each one above. Thresholds are
    ordered and not penalised. Columns are used in their own units, so standardise them first if
    they should count equally.

    Parameters
    ----------
    C : float
        The price of a violation. `math.inf` allows none (a hard margin), and is an error if the
        levels cannot be separated.
    kernel : "linear", "rbf", "poly" or "precomputed"
        "rbf" is exp(-gamma ‖x - x'‖²) and "poly" is (gamma x·x' + coef0) ** degree. With
        "precomputed", X holds kernel values against the training rows.
    gamma : float, "scale" or "auto"
        "scale" is 1 / (features × the variance of all cells), and "auto" is 1 / features.
    degree : int
    coef0 : float
    constraints : "all" or "adjacent"
        Pair each row with every threshold (SVORIM), or with the two beside its level (SVOREX).
    order : sequence, optional
        The levels from low to high. Needed for text and for fractions such as half stars.
    class_weight : dict or "balanced", optional
        Multiplies C for the rows of each level.
    tol : float, optional
        A linear model with thousands of both rows and features stops at this relative duality gap
        (1e-6), and a kernel model when no margin condition is off by more (1e-4). Other fits are
        exact.
    max_iter : int, optional
        A limit on those two solvers: passes over the rows (10,000) and steps (10 million or more).
    cache_size : float
        Megabytes of kernel values to keep.
    categorical_features, text_features : list of names or positions
        Columns to read as categories or as text; "auto" finds the columns of prose.

    Attributes
    ----------
    thresholds_ : ndarray of shape (levels - 1,)
        Where a range of values is equally good, its middle. Infinite beside an absent end level.
    levels_, classes_ : ndarray of shape (levels,)
        From low to high, and sorted.
    coef_ : ndarray of shape (features,)
        θ, for the linear kernel; `coef_names_` names its entries.
    support_, dual_coef_ : ndarray of shape (support rows,)
        For other kernels: the training rows whose kernel values make the score, and their factors.
    margin_ : float
        1 / ‖θ‖: the distance from a boundary to the edge of its margin.
    objective_, duality_gap_ : float
        The objective reached, and the most by which it can exceed the optimum.
    n_iter_ : int

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [3.0], [7.0]], ["low", "low", "fair", "high"]
    >>> model = RatingSVM(C=math.inf, order=["low", "fair", "high"]).fit(X, y)
    >>> model.coef_.round(6), model.thresholds_.round(6)
    (array([1.]), array([2., 5.]))
    >>> model.predict([[4.5]]).tolist()
    ['fair']
    """

    _state = (
        "view_", "levels_", "classes_", "thresholds_", "coef_", "kernel_", "support_",
        "dual_coef_", "margin_", "objective_", "duality_gap_", "n_iter_", "feature_means_",
    )  # fmt: skip

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        constraints: str = "all",
        order: Any = None,
        class_weight: Any = None,
        tol: float | None = None,
        max_iter: int | None = None,
        cache_size: float = 256.0,
        categorical_features: Any = None,
        text_features: Any = "auto",
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.constraints = constraints
        self.order = order
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.categorical_features = categorical_features
        self.text_features = text_features

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from X of shape (rows, columns) and a level per row; weights multiply C."""
        self._check_parameters()
        self._forget()
        table, weights = self._read_training(X, sample_weight)
        levels, codes = encode_levels(y, self.order, table.n_rows)
        costs = apply_class_weight(self.class_weight, levels, codes, weights)
        present = present_codes(codes, costs, len(levels))
        kept = slice(None) if costs.all() else np.flatnonzero(costs)
        # Absent levels of a stated scale make thresholds coincide, and each one is paid for.
        is_stated = self.order is not None or declared_order(y) is not None
        adjacent = self.constraints == "adjacent" or math.isinf(self.C)
        repeats = np.diff(np.flatnonzero(present)) ** int(is_stated and not adjacent)
        ranks = (present.cumsum() - 1)[codes[kept]]
        pairs = Pairs.of_levels(ranks, self.C * costs[kept], repeats, adjacent)
        try:
            self._store(self._solve(table, weights, kept, pairs), pairs, present)
        except BaseException:
            self._forget()
            raise
        self._set_levels(levels)
        return self

    @property
    def _tolerance(self) -> float:
        default = 1e-6 if self.kernel == "linear" else 1e-4
        return default if self.tol is None else self.tol

    def _forget(self) -> None:
        for name in self._state:
            self.__dict__.pop(name, None)

    def _check_parameters(self) -> None:
        check_number("C", self.C, ends="(]")
        check_choice("kernel", self.kernel, KERNELS)
        check_choice("constraints", self.constraints, ["all", "adjacent"])
        if isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ["scale", "auto"])
        else:
            check_number("gamma", self.gamma, ends="()")
        check_integer("degree", self.degree)
        check_number("coef0", self.coef0)
        check_number("tol", self._tolerance, 0, 1, "()")
        check_number("cache_size", self.cache_size, ends="()")
        if self.max_iter is not None:
            check_integer("max_iter", self.max_iter)

    def _solve(self, table: Table, weights: Array, kept: Array | slice, pairs: Pairs) -> Solution:
        source: Any
        if self.kernel == "precomputed":
            source = _kernel_matrix(table)
            if source.shape[0] != source.shape[1]:
                raise ValueError(f"A precomputed kernel must be square, not {source.shape}.")
            source = _float_rows(source[kept][:, kept])
        else:
            self.view_ = NumericView.fit(table, weights)
            X = _float_rows(self.view_.transform(table))
            X = X if isinstance(kept, slice) else X[kept]
            X = dense(X) if math.prod(X.shape) <= _SMALL_MATRIX_CELLS else X
            if self.kernel == "linear":
                solution = self._solve_linear(X, pairs)
                self.coef_, self.feature_means_ = (
                    solution.coef,
                    weights[kept] @ X / weights[kept].sum(),
                )
                return solution
            settings = self.kernel, self._gamma(X, weights[kept]), self.degree, self.coef0
            source = Kernel(*settings, X)
        solution = solve_kernel(
            RowCache(source, self.cache_size), pairs, self._tolerance, self.max_iter
        )
        support = np.flatnonzero(solution.coef)
        self.support_ = np.arange(table.n_rows)[kept][support]
        self.dual_coef_ = solution.coef[support]
        if self.kernel != "precomputed":
            self.kernel_ = Kernel(*settings, X[support])
        return solution

    def _solve_linear(self, X: Matrix, pairs: Pairs) -> Solution:
        is_exact = (
            X.shape[1] <= _MAX_EXACT_SPARSE
            if sparse.issparse(X)
            else min(X.shape) <= _MAX_EXACT_DENSE
        )
        return (
            solve_linear(X, pairs)
            if is_exact
            else solve_wide(X, pairs, self._tolerance, self.max_iter)
        )

    def _gamma(self, X: Matrix, weights: Array) -> float:
        if not isinstance(self.gamma, str):
            return float(self.gamma)
        shares, variance = weights / weights.sum(), 0.0
        if self.gamma == "scale":
            mean = (shares @ X).mean()
            if sparse.issparse(X):
                variance = (shares @ X.power(2)).mean() - mean**2
            else:
                variance = shares @ column_squares((X - mean).T)
        return float(1 / (X.shape[1] * (variance if variance > 0 else 1.0)))

    def _store(self, solution: Solution, pairs: Pairs, present: Array) -> None:
        scores, squared_norm = solution.scores, max(solution.squared_norm, 0.0)
        thresholds, loss = pairs.best_thresholds(scores), 0.0
        if pairs.is_hard:
            below, above = pairs.level_gaps(scores)
            if not (above > below).all():
                raise inseparable("The solver did not separate the levels")
            # Rescaling makes the narrowest gap exactly 2, so that every constraint holds.
            factor = 2 / (above - below).min()
            thresholds, squared_norm = thresholds * factor, squared_norm * factor**2
            (self.coef_ if self.kernel == "linear" else self.dual_coef_)[:] *= factor
        else:
            loss = pairs.loss(pairs.margins(scores, thresholds))
        self.thresholds_ = spread_thresholds(thresholds, present)
        self.margin_ = 1 / math.sqrt(squared_norm) if squared_norm else math.inf
        self.objective_ = float(squared_norm / 2 + loss)
        self.duality_gap_ = max(self.objective_ - solution.bound, 0.0)
        self.n_iter_ = solution.n_iter
        is_close = self.duality_gap_ <= self._tolerance * self.objective_
        if not (is_close if solution.converged is None else solution.converged):
            warnings.warn(
                f"RatingSVM stopped at a relative duality gap of "
                f"{self.duality_gap_ / self.objective_:.1e}. "
                "Standardise the columns, lower C, or raise max_iter.",
                ConvergenceWarning,
                stacklevel=3,
            )

    @property
    def coef_names_(self) -> Array:
        """The name of the feature behind each coefficient."""
        if self.kernel != "linear":
            raise AttributeError("Only the linear kernel has coefficients.")
        return super().coef_names_

    @available_if(lambda self: self.kernel == "linear")
    def contributions(self, X: Any) -> Array:
        """Split each row's score among the input columns: (rows, columns + 1), the mean last."""
        return super().contributions(X)

    def latent_score(self, X: Any) -> Array:
        """Return the score, of shape (rows,), that `thresholds_` cut into levels."""
        if hasattr(self, "coef_"):
            return self._linear_score(X)
        table = self._read(X)
        if not hasattr(self, "kernel_"):
            return np.asarray(_kernel_matrix(table)[:, self.support_] @ self.dual_coef_)
        return self.kernel_.scores(_float_rows(self.view_.transform(table)), self.dual_coef_)

    def _check_state(self) -> None:
        require(self.thresholds_.shape == (len(self.levels_) - 1,), "thresholds")
        if hasattr(self, "coef_"):
            super()._check_state()
        else:
            require(self.support_.shape == self.dual_coef_.shape, "support rows")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.allow_nan = not tags.input_tags.pairwise
        return tags
