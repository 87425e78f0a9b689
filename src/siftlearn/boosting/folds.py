"""Which rows early stopping holds out."""

import zlib
from typing import Any

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn.features.table import Table

# Below these total weights, one held-out part is too noisy, and losing its rows costs too much.
_CROSS_VALIDATE_BELOW, _REFIT_BELOW = 2_000, 20_000
_N_FOLDS = 5


def content_hashes(table: Table, are_pixels: bool) -> Array:
    """Return a hash of each row's texts and pixels, which no binned column covers."""
    hashes = np.zeros(table.n_rows, np.uint64)
    columns: list[Any] = [np.ascontiguousarray(table.values)] if are_pixels else []
    columns += [[text.encode(errors="replace") for text in texts] for texts in table.texts.values()]
    for cells in columns:
        hashes = hashes * np.uint64(1_000_003) + np.fromiter(map(zlib.crc32, cells), np.uint64)
    return hashes


def _scramble(hashes: Array, seed: int) -> Array:
    mixed = (hashes + np.uint64(seed)) * np.uint64(0x9E3779B97F4A7C15)
    scrambled: Array = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return scrambled


def _units(hashes: Array, groups: Array | None, seed: int) -> Array:
    """Number the sets of rows that must stay together, in an order that looks random.

    A copy of a held-out row among the training rows would reward memorising it. But where most
    rows repeat, new rows will be repeats too, and each row stands alone.
    """
    distinct, units = np.unique(_scramble(hashes, seed), return_inverse=True)
    if 5 * len(distinct) < len(hashes):
        units = np.random.default_rng(seed).permutation(len(hashes))
    if groups is None:
        return units
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n_nodes = 2 * len(units)
    links = coo_array((np.ones(len(units)), (units, len(units) + groups)), shape=(n_nodes, n_nodes))
    joined = connected_components(links, directed=False)[1][units]
    # Copies shared between groups can chain them all into one; the groups then come first.
    units = joined if np.bincount(joined).max() <= len(units) // 2 else groups
    return np.unique(units, return_inverse=True)[1]


def held_out_masks(
    hashes: Array,
    groups: Array | None,
    target: Array,
    weights: Array,
    *,
    are_labels: bool,
    fraction: float | None,
    is_costly: bool,
    seed: int,
) -> Array:
    """Return a mask of held-out rows per model to train, of shape (models, rows).

    The first model is the one to keep. It sees every row unless the table is large, `fraction` is
    given, or its sources are costly; the other models only show when to stop.
    """
    units = _units(hashes, groups, seed)
    means = np.bincount(units, weights * target) / np.bincount(units, weights)
    # Rounding keeps equal means equal, whichever way their rows were summed.
    means = (means / (np.abs(means).max() or 1.0)).astype(np.float32)
    # Dealing the units out in the order of their targets stratifies the parts.
    places = np.argsort(np.argsort(means, kind="stable"))[units]
    if fraction is None and weights.sum() < _CROSS_VALIDATE_BELOW:
        masks = places % _N_FOLDS == np.arange(-1, _N_FOLDS)[:, None]
    elif fraction is None and weights.sum() < _REFIT_BELOW and not is_costly:
        masks = places % _N_FOLDS == np.array([[-1], [_N_FOLDS // 2]])
    else:
        share = fraction or 0.1
        masks = (np.floor((places + 1) * share + 0.5) > np.floor(places * share + 0.5))[None]
    for mask in masks:
        labels = target if are_labels else np.zeros(len(target), np.int64)
        # No model may lose every row of a label.
        mask &= (np.bincount(labels, ~mask) > 0)[labels]
    kept: Array = masks[np.append(True, masks[1:].any(axis=1))]
    return kept
