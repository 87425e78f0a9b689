"""Many small symmetric matrices at once: lower triangles down the rows, one matrix a column.

Each step is the same for every matrix, so the inner loops run across them in vector lanes.
"""

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.jit import kernel, reduction


def packed_size(side: int) -> int:
    return side * (side + 1) // 2


@reduction
def _sweep(packed: Array, floor: float, pivots: Array, column: Array, ratios: Array) -> None:
    side, n_lanes = column.shape
    for step in range(len(pivots)):
        diagonal = step * (step + 3) // 2
        for lane in range(n_lanes):
            pivots[step, lane] = max(packed[diagonal, lane], floor)
            packed[diagonal, lane] = -1.0
        for row in range(side):
            at = max(row, step) * (max(row, step) + 1) // 2 + min(row, step)
            for lane in range(n_lanes):
                column[row, lane] = packed[at, lane]
                packed[at, lane] = ratios[row, lane] = packed[at, lane] / pivots[step, lane]
        for row in range(side):
            for other in range(row + 1):
                at = row * (row + 1) // 2 + other
                for lane in range(n_lanes if row != step and other != step else 0):
                    packed[at, lane] -= ratios[row, lane] * column[other, lane]


def sweep(packed: Array, side: int, floor: float) -> Array:
    """Turn each [[A, b], [bᵀ, c]] into [[-A⁻¹, A⁻¹b], [bᵀA⁻¹, c - bᵀA⁻¹b]], in place.

    A has `side` rows. Returns its pivots, held above `floor`, whose product is its determinant.
    """
    pivots = np.empty((side, packed.shape[1]))
    _sweep(packed, floor, pivots, *np.empty((2, side + 1, packed.shape[1])))
    return pivots


@kernel
def add_outer_products(packed: Array, factor: float, vectors: Array) -> None:
    """Set the leading part of each matrix to `factor` times itself, plus its vector's square."""
    for row in range(len(vectors)):
        for other in range(row + 1):
            cells, left, right = packed[row * (row + 1) // 2 + other], vectors[row], vectors[other]
            for lane in range(len(cells)):
                cells[lane] = factor * cells[lane] + left[lane] * right[lane]
