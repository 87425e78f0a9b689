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
def _add(
    value: float, weight: float, at: int, origin: Array, count: Array, total: Array, squares: Array
) -> None:
    start = origin[at]
    start = start if start == start else value
    gap = value - start
    gap = gap if value == value else 0.0
    origin[at] = start
    count[at] += weight if value == value else 0.0
    total[at] += weight * gap
    squares[at] += weight * gap * gap


@kernel
def sum_rows(rows: Array, splits: Array, codes: Array, weights: Array, sums: Array) -> None:
    """Add C-ordered rows to `sums`."""
    for row in range(len(rows)):
        cells, code, weight = rows[row], codes[row], weights[row]
        if weight > 0:
            origin, count = sums[0, code], sums[1, code]
            total, squares = sums[2, code], sums[3, code]
            for at in range(len(cells)):
                _add(_value(cells[at], splits[at]), weight, at, origin, count, total, squares)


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
        code, weight = codes[row], weights[row]
        if weight > 0:
            origin, count = sums[0, code], sums[1, code]
            total, squares = sums[2, code], sums[3, code]
            for cell in range(indptr[row], indptr[row + 1]):
                at = indices[cell]
                _add(_value(data[cell], splits[at]), weight, at, origin, count, total, squares)
                if data[cell] != data[cell]:
                    holes[code, at] += weight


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
        for cell in range(indptr[row], indptr[row + 1]):
            at = indices[cell]
            value = _value(data[cell], splits[at])
            for code in range(out.shape[1]):
                centre, steepness = by_column[at, 0, code], by_column[at, 1, code]
                term = _term(value, centre, steepness, by_column[at, 2, code])
                out[row, code] += term - by_column[at, 3, code]


@inlined
def _note(value: float, column: int, seen: Array) -> None:
    if (value != seen[column, 0]) & (value != seen[column, 1]) & (value == value):
        for slot in range(3):
            if seen[column, slot] != seen[column, slot]:
                seen[column, slot] = value
                return


@kernel
def note_values(cells: Array, row_step: int, column_step: int, weights: Array, seen: Array) -> None:
    """Record up to three distinct values of each column in `seen`, where NaN is a free slot."""
    for start in range(0, len(weights), _ROWS_PER_TILE):
        undecided = False
        for column in range(len(seen)):
            for row in range(start, min(start + _ROWS_PER_TILE, len(weights))):
                if seen[column, 2] == seen[column, 2]:
                    break
                if weights[row] > 0:
                    _note(cells[row * row_step + column * column_step], column, seen)
            undecided |= seen[column, 2] != seen[column, 2]
        if not undecided:
            return


@kernel
def note_stored(data: Array, indices: Array, indptr: Array, weights: Array, seen: Array) -> None:
    """Like `note_values`, for the stored cells of CSR rows."""
    for row in range(len(weights)):
        if weights[row] > 0:
            for cell in range(indptr[row], indptr[row + 1]):
                if seen[indices[cell], 2] != seen[indices[cell], 2]:
                    _note(data[cell], indices[cell], seen)
