"""Add useless columns or missing cells to a table, and return the same kind of table."""

from itertools import count, islice
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_choice, check_integer, check_number


def _as_matrix(X: Any) -> Any:
    if not (sparse.issparse(X) or isinstance(X, np.ndarray)):
        rows = X
        X = np.asarray(rows)
        if X.dtype.kind == "U":  # NumPy would turn the numbers beside text into strings.
            X = np.array(rows, dtype=object)
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be a table of rows and columns, not of shape {X.shape}.")
    return X


def _with_room_for_floats(X: Any) -> Any:
    """Return a copy that can hold NaN and fractions."""
    kind = X.dtype.kind
    return X.astype(X.dtype if kind == "f" else np.float64 if kind in "biu" else object)


def _widen_frame(frame: Any, sources: Array | None, n_columns: int, rng: Any) -> Any:
    free_names = (name for i in count() if (name := f"distractor_{i}") not in frame.columns)
    names = list(islice(free_names, n_columns))
    if sources is None:
        columns = [rng.normal(size=len(frame)) for _ in names]
    else:
        columns = [frame[:, int(source)][rng.permutation(len(frame))] for source in sources]
    # pandas would line the shuffled cells up by their index again.
    plain = [
        nw.maybe_reset_index(cells)
        if isinstance(cells, nw.Series)
        else nw.new_series("", cells, backend=frame.implementation)
        for cells in columns
    ]
    # Given its own wrappers, narwhals would need pyarrow to hand them to Polars.
    natives = {name: cells.to_native() for name, cells in zip(names, plain, strict=True)}
    added = nw.from_dict(natives, backend=frame.implementation)
    if (index := nw.maybe_get_index(frame)) is not None:
        added = nw.from_native(added.to_native().set_axis(index))
    return nw.concat([frame, added], how="horizontal").to_native()


def _widen_sparse(X: Any, sources: Array, is_noise: bool, rng: Any) -> Any:
    added = sparse.csc_array(X)[:, sources]
    sizes = np.diff(added.indptr)
    added.indices[:] = np.concatenate([np.sort(rng.choice(X.shape[0], n, False)) for n in sizes])
    if is_noise:
        added = _with_room_for_floats(added)
        added.data[:] = rng.normal(size=added.nnz)
    else:
        for cells in np.split(added.data, added.indptr[1:-1]):
            rng.shuffle(cells)
    return type(X)(sparse.hstack([X, added]))


def add_distractors(
    X: Any, n_columns: int = 100, *, kind: str = "shuffled", random_state: Any = None
) -> Any:
    """Return a copy of X with further columns, at the end, that say nothing about any row.

    Parameters
    ----------
    X : array, sparse matrix or dataframe of shape (rows, columns)
    n_columns : int
        How many to add. A dataframe's are named `distractor_0`, `distractor_1` and so on.
    kind : "shuffled" or "noise"
        "shuffled" copies random columns of X, each with its rows in a new order, so that they
        look like the real ones. "noise" is standard normal; in a sparse matrix it is as sparse
        as the real columns.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    table of the same type as X, of shape (rows, columns + n_columns)

    Examples
    --------
    >>> add_distractors(np.eye(3), 5, random_state=0).shape
    (3, 8)
    """
    check_choice("kind", kind, ["shuffled", "noise"])
    n_columns = check_integer("n_columns", n_columns, low=0)
    rng = np.random.default_rng(random_state)
    is_frame = nw.dependencies.is_into_dataframe(X)
    X = nw.from_native(X, eager_only=True) if is_frame else _as_matrix(X)
    if n_columns == 0:
        return X.clone().to_native() if is_frame else X.copy()
    sources = rng.integers(X.shape[1], size=n_columns)
    if is_frame:
        return _widen_frame(X, None if kind == "noise" else sources, n_columns, rng)
    if sparse.issparse(X):
        return _widen_sparse(X, sources, kind == "noise", rng)
    if kind == "shuffled":
        return np.hstack([X, rng.permuted(X[:, sources], axis=0)])
    X = _with_room_for_floats(X)
    return np.hstack([X, rng.normal(size=(len(X), n_columns)).astype(X.dtype)])


def _hole_frame(frame: Any, holes: Array) -> Any:
    if frame.implementation.is_pandas_like():
        return frame.to_native().mask(holes)
    keeps = (nw.new_series("", ~mask, backend=frame.implementation) for mask in holes.T)
    pairs = zip(frame.columns, keeps, strict=True)
    return frame.select(nw.when(keep).then(nw.col(n)).alias(n) for n, keep in pairs).to_native()


def add_holes(X: Any, fraction: float = 0.1, *, random_state: Any = None) -> Any:
    """Return a copy of X in which cells chosen completely at random are missing.

    Parameters
    ----------
    X : array, sparse matrix or dataframe of shape (rows, columns)
    fraction : float from 0 to 1
        The share of cells to blank, with NaN or, in a dataframe, its own null. In a sparse
        matrix it is a share of the stored cells, so that the matrix stays sparse.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    table of the same type and shape as X

    Examples
    --------
    >>> int(np.isnan(add_holes(np.ones((10, 4)), 0.25, random_state=0)).sum())
    10
    """
    fraction = check_number("fraction", fraction, 0, 1, "[]")
    rng = np.random.default_rng(random_state)

    def holes(*shape: int) -> Array:
        size = int(np.prod(shape))
        mask = np.arange(size) < round(fraction * size)
        rng.shuffle(mask)
        return mask.reshape(shape)

    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        return _hole_frame(frame, holes(*frame.shape))
    X = _as_matrix(X)
    if sparse.issparse(X):
        stored = _with_room_for_floats(X.tocsr())
        stored.data[holes(stored.nnz)] = np.nan
        return stored.asformat(X.format)
    holed = _with_room_for_floats(X)
    holed[holes(*X.shape)] = np.nan
    return holed
