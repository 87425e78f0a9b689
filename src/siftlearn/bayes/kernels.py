"""The passes over numeric cells: one to fit and one to score, for each memory layout.

A column with a split (NaN means none) is read as 0 or 1, so the same passes serve Gaussian and
Bernoulli columns. Infinity is never split away: it reaches the sums, where callers notice it.

Sums have the shape (4, classes, columns): an origin, then the weight, sum and sum of squares of
the present cells, measured from that origin. The origin is the first cell seen, which keeps the
variance accurate however far the column lies from zero.
"""

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.jit import inlined, kernel, reduction

_ROWS_PER_TILE = 128


@inlined
def _value(cell: float, split: float) -> float:
    side = 1.0 if cell > split else 0.0
    return side if (split == split) & (abs(cell) < np.inf) else np.float64(cell)


@inlined
def _term(value: float, centre: float, steepness: float, peak: float) -> float:
    gap = value - centre
    term = peak - steepness * gap * gap
    return term if value == value else 0.0


@inlined
def _from_origin(value: float, origin: float, weight: float) -> tuple[float, float, float]:
    """Return the origin, which the first present value sets, the value's weight and its gap."""
    origin = origin if origin == origin else value
    gap = value - origin
    return origin, weight if value == value else 0.0, gap if value == value else 0.0


@kernel
def sum_rows(rows: Array, splits: Array, codes: Array, weights: Array, sums: Array) -> None:
    """Add C-ordered rows to `sums`."""
    for row in range(len(rows)):
        code, own_weight = np.uint64(codes[row]), weights[row]
        for at in range(rows.shape[1] if own_weight > 0 else 0):
            value = _value(rows[row, at], splits[at])
            origin, weight, gap = _from_origin(value, sums[0, code, at], own_weight)
            sums[0, code, at] = origin
            sums[1, code, at] += weight
            sums[2, code, at] += weight * gap
            sums[3, code, at] += weight * gap * gap


@reduction
def sum_columns(
    columns: Array, splits: Array, order: Array, bounds: Array, weights: Array, sums: Array
) -> None:
    """Fill `sums` from contiguous columns. Class c owns rows `order[bounds[c]:bounds[c + 1]]`."""
    for column in range(len(columns)):
        cells, split = columns[column], splits[column]
        for code in range(len(bounds) - 1):
            rows = order[bounds[code] : bounds[code + 1]]
            shares = weights[bounds[code] : bounds[code + 1]]
            origin = np.nan
            for at in range(len(rows)):
                origin = _value(cells[rows[at]], split)
                if origin == origin:
                    break
            count = total = squares = 0.0
            for at in range(len(rows)):
                value, weight = _value(cells[rows[at]], split), shares[at]
                gap = value - origin if value == value else 0.0
                count += weight if value == value else 0.0
                total += weight * gap
                squares += weight * gap * gap
            sums[0, code, column], sums[1, code, column] = origin, count
            sums[2, code, column], sums[3, code, column] = total, squares


@kernel
def sum_stored(
    data: Array,
    indices: Array,
    indptr: Array,
    splits: Array,
    codes: Array,
    weights: Array,
    sums: Array,
    holes: Array,
) -> None:
    """Add the stored cells of CSR rows to `sums`, and the weight of their NaNs to `holes`."""
    for row in range(len(codes)):
        code, own_weight = np.uint64(codes[row]), weights[row]
        if own_weight > 0:
            for cell in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                at = np.uint64(indices[cell])
                value = _value(data[cell], splits[at])
                origin, weight, gap = _from_origin(value, sums[0, code, at], own_weight)
                sums[0, code, at] = origin
                sums[1, code, at] += weight
                sums[2, code, at] += weight * gap
                sums[3, code, at] += weight * gap * gap
                if value != value:
                    holes[code, at] += own_weight


@reduction
def score_rows(rows: Array, splits: Array, factors: Array, values: Array, out: Array) -> None:
    """Write the log-likelihood of C-ordered rows to `out`, of shape (classes, rows)."""
    for row in range(len(rows)):
        cells = rows[row]
        for at in range(len(cells)):
            values[at] = _value(cells[at], splits[at])
        for code in range(len(out)):
            centre, steepness, peak = factors[0, code], factors[1, code], factors[2, code]
            score = 0.0
            for at in range(len(values)):
                score += _term(values[at], centre[at], steepness[at], peak[at])
            out[code, row] = score


@kernel
def score_columns(columns: Array, start: int, splits: Array, factors: Array, out: Array) -> None:
    """Add to `out` the log-likelihood of the rows from `start` on, given contiguous columns."""
    for column in range(len(columns)):
        cells, split = columns[column][start : start + out.shape[1]], splits[column]
        for code in range(len(out)):
            centre, steepness = factors[0, code, column], factors[1, code, column]
            peak, scores = factors[2, code, column], out[code]
            for at in range(len(cells)):
                scores[at] += _term(_value(cells[at], split), centre, steepness, peak)


@kernel
def score_stored(
    data: Array,
    indices: Array,
    indptr: Array,
    splits: Array,
    by_column: Array,
    out: Array,
) -> None:
    """Add to `out`, of shape (rows, classes), what each stored cell changes from a zero.

    `by_column` has the shape (columns, 4, classes): the three factors, then the term of a zero.
    """
    for row in range(len(out)):
        for cell in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            at = np.uint64(indices[cell])
            value = _value(data[cell], splits[at])
            for code in range(out.shape[1]):
                centre, steepness = by_column[at, 0, code], by_column[at, 1, code]
                term = _term(value, centre, steepness, by_column[at, 2, code])
                out[row, code] += term - by_column[at, 3, code]


@inlined
def _noted(value: float, first: float, second: float) -> tuple[float, float, float]:
    """Return a column's three slots once `value` is among them; NaN is a free slot."""
    first = first if first == first else value
    second = value if (second != second) & (value != first) else second
    return first, second, value if (value != first) & (value != second) else np.nan


@kernel
def note_values(cells: Array, row_step: int, column_step: int, weights: Array, seen: Array) -> None:
    """Record up to three distinct values of each column in `seen`, of shape (columns, 3)."""
    for start in range(0, len(weights), _ROWS_PER_TILE):
        undecided = False
        for column in range(len(seen)):
            first, second, third = seen[column, 0], seen[column, 1], seen[column, 2]
            for row in range(start, min(start + _ROWS_PER_TILE, len(weights))):
                if third == third:
                    break
                value = np.float64(cells[row * row_step + column * column_step])
                if (value != first) & (value != second) & (value == value) & (weights[row] > 0):
                    first, second, third = _noted(value, first, second)
            seen[column, 0], seen[column, 1], seen[column, 2] = first, second, third
            undecided |= third != third
        if not undecided:
            return


@kernel
def note_stored(data: Array, indices: Array, indptr: Array, weights: Array, seen: Array) -> None:
    """Like `note_values`, for the stored cells of CSR rows."""
    for row in range(len(weights)):
        for cell in range(indptr[row], indptr[row + 1]):
            at = indices[cell]
            if seen[at, 2] != seen[at, 2] and weights[row] > 0:
                seen[at, 0], seen[at, 1], seen[at, 2] = _noted(data[cell], seen[at, 0], seen[at, 1])
