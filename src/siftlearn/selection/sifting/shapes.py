"""The shapes that one column's effect may take, from a straight line to a wiggly curve."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from siftlearn._core.arrays import Array
from siftlearn.features.binning import Bins
from siftlearn.selection.sifting.study import mid_ranks

# Each test uses the first so many vectors, and gets this share of the error rate.
_CURVE_TESTS = {1: 0.8, 2: 0.1, 4: 0.06, 8: 0.03, 16: 0.01}
_LEVEL_TESTS = {3: 0.2, 255: 0.8}
_MIN_ROWS_PER_VECTOR = 10


class Shape(NamedTuple):
    """Vectors over the rows, simplest first: vector v is `table[v, codes]`."""

    table: Array
    codes: Array
    sizes: Array  # Of the nested sets of vectors that are tested.
    shares: Array
    present: Array | None = None  # A mask of the rows without a hole, if some have one.
    trust: float = 1.0  # Scales the test statistic.

    @classmethod
    def of(
        cls, table: Array, codes: Array, tests: dict[int, float], present: Array | None = None
    ) -> "Shape":
        sizes, merged = np.unique(np.minimum(list(tests), len(table)), return_inverse=True)
        return cls(table, codes, sizes, np.bincount(merged, list(tests.values())), present)

    def vectors(self, size: int | None = None, rows: slice = slice(None)) -> Array:
        return self.table[:size].take(self.codes[rows], axis=1)

    def effect(self, coefficients: Array) -> Array:
        """Return (outputs, rows), given the coefficients (outputs, size) of the first vectors."""
        effect: Array = (coefficients @ self.table[: coefficients.shape[1]]).take(self.codes, 1)
        return effect


@lru_cache(64)  # Columns without ties fill their bins alike.
def _curves(count_bytes: bytes, has_holes: bool, most: int) -> Shape:
    """Return a normal score, then ever faster cosines of the rank; a hole is zero in them."""
    counts = np.frombuffer(count_bytes, np.intp)
    known = counts[int(has_holes) :]
    ranks, count = mid_ranks(known), min(most, max(int(np.count_nonzero(known)) - 1, 1))
    # A value that fills most rows, often zero, must leave the others room for a curve.
    spread = mid_ranks(np.minimum(known, known.sum() / 16))
    curves = np.cos(np.pi * np.arange(1, count + 1)[:, None] * spread)
    curves[0] = special.ndtri(ranks.clip(1e-4, 1 - 1e-4))
    curves -= curves @ known[:, None] / max(known.sum(), 1)
    if has_holes:
        hole = np.arange(len(counts)) == 0
        curves = np.insert(np.insert(curves, 0, 0.0, axis=1), min(2, count), hole, axis=0)
    return Shape.of(curves, np.empty(0, np.uint8), _CURVE_TESTS)


def column_shape(bins: Bins, column: int) -> Shape:
    """Return curves for a number, or for a category an indicator per level, commonest first."""
    codes, most = bins.column(column), max(2, bins.n_rows // _MIN_ROWS_PER_VECTOR)
    counts = np.bincount(codes, minlength=bins.heights[column])
    has_holes = bool(bins.has_holes[column] and counts[0])
    present = codes != 0 if has_holes else None
    if column in bins.level_codes:
        levels = np.argsort(-counts, kind="stable")[: max(np.count_nonzero(counts) - 1, 1)]
        return Shape.of(np.eye(len(counts))[levels[:most]], codes, _LEVEL_TESTS, present)
    most = min(most, max(_CURVE_TESTS) - has_holes, 2 * round(bins.n_rows**0.2))
    return _curves(counts.tobytes(), has_holes, most)._replace(codes=codes, present=present)


def score_shape(scores: Array) -> Shape:
    """Return the main directions of cross-fitted scores, of shape (outputs, rows)."""
    centred = scores - scores.mean(axis=1, keepdims=True)
    variances, directions = np.linalg.eigh(centred @ centred.T / scores.shape[1])
    # Chances sum to one, so one direction holds only rounding error, which a test would magnify.
    directions = (directions * (variances > 1e-12))[:, ::-1].T
    count = int(np.clip(np.count_nonzero(variances > 1e-12), 1, max(_CURVE_TESTS)))
    shape = Shape.of(directions[:count] @ centred, np.arange(scores.shape[1]), _CURVE_TESTS)
    # Each half was scored by the other, so a chance pattern in both counts twice.
    return shape._replace(trust=0.5)
