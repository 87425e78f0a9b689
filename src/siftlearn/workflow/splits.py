"""Folds and samples of rows, and standard errors, that keep each unit of rows whole."""

import numpy as np

from siftlearn._core.arrays import Array

N_FOLDS = 5


def assign_folds(units: Array, strata: Array, seed: int) -> Array:
    """Deal whole units to up to five folds, evenly within each stratum; return each row's."""
    _, firsts, codes, sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    lots = np.random.default_rng(seed).permutation(len(firsts))
    order = np.lexsort((lots, sizes, strata[firsts]))
    folds = np.empty(len(firsts), np.int64)
    folds[order] = np.arange(len(firsts)) % N_FOLDS
    return folds[codes]


def at_most(rows: Array, limit: int, seed: int) -> Array:
    """Return `rows`, or a random `limit` of them in their order."""
    if len(rows) <= limit:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, limit, replace=False))


def standard_error(deviations: Array, weights: Array, units: Array) -> float:
    """Return the standard error of a weighted mean, given each row's deviation from it."""
    totals = np.bincount(units, weights * deviations)
    n_units = np.count_nonzero(np.bincount(units))
    return float(np.sqrt(totals @ totals * n_units / max(n_units - 1, 1)) / weights.sum())
