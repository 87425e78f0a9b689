"""Columns whose ranks rise or fall with some residuals. Stumps are slow to notice a weak trend."""

import numpy as np
from scipy import special

from siftlearn._core.arrays import Array, frozen
from siftlearn._core.jit import kernel
from siftlearn.features.binning import Bins

_MOST_PROPOSED = 40
# A column is proposed if no more than this many of pure noise are expected to do as well.
_FALSE_PROPOSALS = 3


@kernel
def _add_trends(
    codes: Array, starts: Array, rows: Array, zeros: Array, holed: Array, left: Array, out: Array
) -> None:
    """Add each column's squared z-score against `left`, which is centred and of unit variance."""
    sums, counts = np.empty(256), np.empty(256)
    for column in range(len(out)):
        own, own_rows = codes[starts[column] : starts[column + 1]], rows[starts[column] :]
        sums[:], counts[:] = 0.0, 0.0
        for entry in range(len(own)):
            sums[own[entry]] += left[own_rows[entry] if len(own_rows) else np.uint32(entry)]
            counts[own[entry]] += 1
        sums[zeros[column]] -= sums.sum()
        counts[zeros[column]] += len(left) - len(own)
        below = -0.5 * (len(left) - counts[0] * holed[column])
        product, length = 0.0, 1e-300
        for code in range(int(holed[column]), len(sums)):
            rank, below = below + counts[code] / 2, below + counts[code]
            product, length = product + rank * sums[code], length + rank * rank * counts[code]
        out[column] += product * product / length


def trending_columns(bins: Bins, residuals: Array) -> list[int]:
    """Return columns that trend with `residuals`, of shape (outputs, rows), strongest first."""
    statistics = np.zeros(len(bins.heights))
    for own in residuals:
        left = frozen((own - own.mean()) / (own.std() or 1.0))
        coded = bins.codes, bins.starts, bins.rows, bins.zero_codes, bins.has_holes
        _add_trends(*coded, left, statistics)
    statistics[bins.heights < 2] = 0
    bar = special.chdtri(len(residuals), min(_FALSE_PROPOSALS / len(statistics), 0.3))
    leading = np.argsort(-statistics, kind="stable")[:_MOST_PROPOSED]
    return [column for column in leading.tolist() if statistics[column] > bar]
