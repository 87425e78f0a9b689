"""A working set of coefficients, and products with the columns behind them."""

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array, Matrix
from siftlearn._core.jit import reduction
from siftlearn.linear.design import Design, compressed, dense_moments, to_features, to_scores
from siftlearn.linear.gram import centred_blocks, self_product
from siftlearn.linear.losses import Loss, Terms

# A Hessian from this many rows per feature still gains two digits of the loss per step.
_SAMPLED_ROWS_PER_FEATURE = 200
_MIN_SAMPLED_ROWS = 5000
_MAX_COPIED_CELLS = 1 << 24
# Keeps a Hessian invertible when columns are exactly collinear.
DAMPING = 1e-12


@reduction
def _spread(
    starts: Array, rows: Array, cells: Array, slots: Array, outputs: Array, coef: Array, out: Array
) -> None:
    for at in range(len(coef)):
        value, scores = coef[at], out[outputs[at]]
        if value != 0.0:
            for entry in range(starts[slots[at]], starts[slots[at] + 1]):
                scores[rows[entry]] += value * cells[entry]


@reduction
def _collect(
    starts: Array,
    rows: Array,
    cells: Array,
    slots: Array,
    outputs: Array,
    by_row: Array,
    out: Array,
) -> None:
    for at in range(len(out)):
        values, total = by_row[outputs[at]], 0.0
        for entry in range(starts[slots[at]], starts[slots[at] + 1]):
            total += values[rows[entry]] * cells[entry]
        out[at] = total


class Coordinates:
    """Some entries of the (outputs, features) coefficients, given by sorted flat positions."""

    def __init__(self, design: Design, n_outputs: int, positions: Array) -> None:
        self.positions, self.n_outputs = positions, n_outputs
        self.outputs, self.features = np.divmod(positions, max(design.X.shape[1], 1))
        self.slots, self.X, self.means = self.features, design.X, design.means
        self.variances = design.deviations**2

    def to_scores(self, coef: Array) -> Array:
        """Return the scores, of shape (outputs, rows), of these coefficients."""
        raise NotImplementedError

    def from_rows(self, by_row: Array) -> Array:
        """Apply the transpose of `to_scores`."""
        raise NotImplementedError

    def crosses(self, terms: Terms) -> Array:
        """Return the loss's second derivatives in (offset, coefficient)."""
        units = np.eye(len(terms.offset_gradient))
        return np.array([self.from_rows(terms.cross(unit)) for unit in units])


class SparseCoordinates(Coordinates):
    """Coefficients whose columns are read in place from a CSC array."""

    def __init__(self, design: Design, n_outputs: int, positions: Array) -> None:
        super().__init__(design, n_outputs, positions)
        if design.is_sparse:
            self.parts = (*design.parts, self.slots, self.outputs)
        else:
            kept, slots = np.unique(self.features, return_inverse=True)
            self.parts = (*compressed(sparse.csc_array(design.columns(kept))), slots, self.outputs)

    def to_scores(self, coef: Array) -> Array:
        scores = np.zeros((self.n_outputs, self.X.shape[0]))
        _spread(*self.parts, coef, scores)
        return scores

    def from_rows(self, by_row: Array) -> Array:
        out = np.empty(len(self.positions))
        _collect(*self.parts, by_row, out)
        return out


class GramCoordinates(Coordinates):
    """Coefficients few enough to have an explicit Hessian."""

    def __init__(self, design: Design, n_outputs: int, positions: Array) -> None:
        super().__init__(design, n_outputs, positions)
        (n_rows, n_features), kept = design.X.shape, np.unique(self.features)
        is_small = n_rows * len(kept) <= _MAX_COPIED_CELLS
        if len(kept) < n_features and (is_small or 4 * len(kept) < n_features):
            self.X, self.slots = design.columns(kept), np.searchsorted(kept, self.features)
            self.means, self.variances = self.means[kept], self.variances[kept]
        if design.is_sparse and is_small:
            self.X = self.X.toarray()

    def to_scores(self, coef: Array) -> Array:
        full = np.zeros((self.n_outputs, self.X.shape[1]))
        full[self.outputs, self.slots] = coef
        return to_scores(self.X, full)

    def from_rows(self, by_row: Array) -> Array:
        return to_features(self.X, by_row)[self.outputs, self.slots]

    def sample(self, loss: Loss) -> tuple[Array, Array, Loss] | None:
        """Return a few rows, their cells and their loss, if they can stand for all the rows."""
        n_rows = self.X.shape[0]
        size = max(_MIN_SAMPLED_ROWS, _SAMPLED_ROWS_PER_FEATURE * np.bincount(self.outputs).max())
        if n_rows < 4 * size or sparse.issparse(self.X):
            return None
        # One row from each stretch, at a random place, so that no period in the data matters.
        stride = n_rows // size
        rows = stride * np.arange(size) + np.random.default_rng(0).integers(stride, size=size)
        if not loss.weights[rows].any():
            return None
        X, sampled = self.X[rows], loss.take(rows)
        ratios = dense_moments(X, sampled.weights)[1][self.slots] / self.variances[self.slots]
        is_fair = np.abs(ratios - 1).max() < 0.3
        has_labels = not loss.n_labels or sampled.label_weights.all()
        return (rows, X, sampled) if is_fair and has_labels else None

    def hessian(self, terms: Terms, X: Matrix) -> Array:
        """Return the reduced Hessian of `terms`, which belong to the rows X."""
        size = len(self.positions)
        hessian, crosses = np.zeros((size, size)), np.zeros((len(terms.offset_gradient), size))
        bounds = np.searchsorted(self.outputs, np.arange(self.n_outputs + 1))
        roots, raw = np.sqrt(terms.curvature), np.zeros(size)
        for rows, block in centred_blocks(X, self.means):
            if self.n_outputs > 1 or size < X.shape[1]:
                block = block.take(self.slots, axis=1)
            if terms.coupling is not None:
                hessian -= self_product(block * terms.coupling[:, rows].T.take(self.outputs, 1))
            for output in np.flatnonzero(np.diff(bounds)).tolist():
                own = slice(bounds[output], bounds[output + 1])
                part = block[:, own]
                crosses[:, own] += terms.cross_times(output, rows, part)
                part *= roots[output, rows, None]
                product = self_product(part)
                hessian[own, own] += product
                raw[own] += product.diagonal()
        hessian -= crosses.T @ (terms.offset_inverse @ crosses)
        floor = DAMPING * raw + 1e-30 * self.variances[self.slots]
        np.fill_diagonal(hessian, np.maximum(hessian.diagonal(), 0.0) + floor)
        return hessian
