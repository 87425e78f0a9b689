"""Grids of penalties, and the choice of one by cross-validation."""

import math
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_integer
from siftlearn._core.threads import thread_map
from siftlearn.linear.design import Design, to_scores
from siftlearn.linear.losses import Loss
from siftlearn.linear.solver import Solver, path_solver

_LASSO_STEP, _RIDGE_STEP = 0.75, 10**-0.5
_FOLD_TOL = 1e-4
_DEFAULT_FOLDS = 5
# Above this many cells × outputs, the default search saves work where it cannot matter.
_COSTLY = 1e7
_ENOUGH_HELD_OUT = 2000


class Grid(NamedTuple):
    """Falling penalties. Above `all_in_play`, columns of small spread have had no say yet."""

    alphas: Array
    all_in_play: float


def alpha_grid(solver: Solver) -> Grid:
    """Return penalties from one that leaves the null model to one that hardly matters."""
    design = solver.design
    spreads = design.deviations / design.scales
    lasso_top = float(solver.pressures().max(initial=0.0))
    if not lasso_top > 0:
        return Grid(np.ones(1), 1.0)
    # Terms act together, so the strongest speaks for all; a sparse matrix is probably terms.
    is_term = design.is_term | (design.is_sparse and not design.is_term.any())
    terms = spreads[is_term].max(initial=0.0)
    others = spreads[~is_term & (spreads > 0)].min(initial=np.inf)
    weakest = max(min(terms or np.inf, others), 1e-6 * spreads.max())
    bend = solver.point.terms.mean_curvature
    if solver.l1_ratio > 0:
        top, step = lasso_top / solver.l1_ratio, _LASSO_STEP
        all_in_play = 0.3 * lasso_top * weakest / spreads.max()
        bottom = 3e-4 * all_in_play
        if solver.l1_ratio < 1:  # The ridge part must fade too, and its scale is not y's.
            all_in_play = min(all_in_play, bend * weakest**2)
            bottom = min(bottom, 1e-3 * all_in_play)
    else:
        top, step = 10 * bend * float(spreads @ spreads), _RIDGE_STEP
        all_in_play = bend * weakest**2
        bottom = 1e-6 * all_in_play
    count = math.ceil(math.log(bottom / top) / math.log(step) - 1e-6) + 1
    return Grid(top * step ** np.arange(count), all_in_play)


def _shuffled_folds(loss: Loss, n_folds: int, random_state: Any) -> list[tuple[Array, Array]]:
    """Deal the rows that carry weight into folds, evenly within each label."""
    rows = random_state.permutation(np.flatnonzero(loss.weights))
    if loss.n_labels:
        rows = rows[np.argsort(loss.targets[rows], kind="stable")]
    folds = np.arange(len(rows)) % n_folds
    return [(rows[folds != fold], np.sort(rows[folds == fold])) for fold in range(n_folds)]


def _work(design: Design, loss: Loss) -> float:
    return float(design.X.size) * loss.n_outputs


def make_folds(cv: Any, design: Design, loss: Loss, random_state: Any) -> list[tuple[Array, Array]]:
    """Return (training, held-out) rows for `cv`: None, a number, a splitter or a list."""
    if cv is None:
        folds = _shuffled_folds(loss, _DEFAULT_FOLDS, random_state)
        needed = _ENOUGH_HELD_OUT / max(len(folds[0][1]), 1)
        return folds[: math.ceil(max(needed, _COSTLY / max(_work(design, loss), 1)))]
    if isinstance(cv, Integral):
        return _shuffled_folds(loss, check_integer("cv", cv, 2), random_state)
    return list(check_cv(cv).split(design.X, loss.targets))


class _Fold:
    """A solver that gives the held-out rows no weight, so that X is shared and not copied."""

    def __init__(self, whole: Solver, weights: Array, held_out: Array) -> None:
        design, loss = whole.design, whole.point.loss
        tol = max(whole.tol, _FOLD_TOL)
        training = replace(loss, weights=weights)
        self._solver = path_solver(design, training, whole.l1_ratio, tol, whole.max_iter)
        self._rows, self._loss = held_out, loss.take(held_out)
        self._X = design.X[held_out] if type(self._solver) is not Solver else None
        self.weight = loss.weights[held_out].sum()

    def held_out_loss(self, alpha: float) -> float:
        outcome, point = self._solver.solve(alpha), self._solver.point
        if self._X is None:
            scores = point.scores[:, self._rows]
        else:
            scores = to_scores(self._X, self._solver.solution(outcome).coef)
        terms = self._loss.evaluate(scores, point.offsets)
        return np.inf if terms is None else terms.value


def _usable_folds(whole: Solver, splits: list[tuple[Array, Array]]) -> list[_Fold]:
    loss, folds = whole.point.loss, []
    for training, held_out in splits:
        weights = np.zeros(len(loss.weights))
        weights[training] = loss.weights[training]
        held_out = np.arange(len(weights))[held_out]
        if loss.n_labels:
            # A label that training lacks could be neither fitted nor judged: its rows train.
            is_lacking = (np.bincount(loss.targets, weights, loss.n_labels) == 0)[loss.targets]
            weights[is_lacking] = loss.weights[is_lacking]
            held_out = held_out[~is_lacking[held_out]]
        if weights.any() and loss.weights[held_out].any():
            folds.append(_Fold(whole, weights, held_out))
    if not folds:
        raise ValueError(
            "There are too few rows (1 sample per class, or in all) to choose alpha by "
            "cross-validation. Give alpha a number."
        )
    return folds


def cross_validate(whole: Solver, splits: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Return the penalties tried and their mean held-out losses, stopping once those turn."""
    design, grid, folds = whole.design, alpha_grid(whole), _usable_folds(whole, splits)
    work, shares = _work(design, whole.point.loss), [fold.weight for fold in folds]
    # Dense folds already use every core through BLAS, and small ones would queue for the GIL.
    n_threads = design.n_threads if design.is_sparse and work > 1e5 else 1
    patience = 3 if whole.l1_ratio > 0 else 1
    is_wide_ridge = whole.l1_ratio == 0 and design.X.shape[1] > design.X.shape[0]
    losses: list[float] = []
    for alpha in grid.alphas:
        parts = thread_map(partial(_Fold.held_out_loss, alpha=alpha), folds, n_threads)
        losses.append(float(np.average(parts, weights=shares)))
        if alpha > grid.all_in_play or len(losses) <= patience:
            continue
        earlier, recent = min(losses[:-patience]), min(losses[-patience:])
        has_turned = recent > earlier and losses[-1] > 1.01 * earlier
        # On nearly separable classes the loss creeps down for long, at an ever higher price.
        too_little = max(1e-3 * earlier, 0.01 * (losses[0] - earlier) * is_wide_ridge)
        if has_turned or (work > _COSTLY and earlier - recent < too_little):
            break
    return grid.alphas[: len(losses)], np.array(losses)


def best_alpha(alphas: Array, losses: Array, l1_ratio: float) -> float:
    """Return the penalty of least loss; ridge's smooth curve is read between its wide steps."""
    best = int(losses.argmin())
    if l1_ratio > 0 or not 0 < best < len(alphas) - 1:
        return float(alphas[best])
    before, after = losses[[best - 1, best + 1]] - losses[best]
    return float(alphas[best] * _RIDGE_STEP ** (0.5 * (before - after) / (before + after)))
