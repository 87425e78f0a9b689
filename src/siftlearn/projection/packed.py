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
        pivot = pivots[step]
        diagonal = packed[step * (step + 3) // 2]
        for lane in range(n_lanes):
            pivot[lane] = max(diagonal[lane], floor)
            diagonal[lane] = -1.0
        for row in range(side):
            high, low = max(row, step), min(row, step)
            cells, kept, ratio = packed[high * (high + 1) // 2 + low], column[row], ratios[row]
            for lane in range(n_lanes):
                kept[lane] = cells[lane]
                cells[lane] /= pivot[lane]
            for lane in range(n_lanes):
                ratio[lane] = cells[lane]
        for row in range(side):
            ratio = ratios[row]
            for other in range(row + 1):
                if row != step and other != step:
                    cells, kept = packed[row * (row + 1) // 2 + other], column[other]
                    for lane in range(n_lanes):
                        cells[lane] -= ratio[lane] * kept[lane]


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
