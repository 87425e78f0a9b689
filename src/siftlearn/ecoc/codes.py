"""Code books: one row of signs per class, one column per two-class problem."""

import math
from typing import Any

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_choice, check_integer

MAX_CODES = 4096
_CELLS_DRAWN = 2_000_000  # Bounds the search for a well-separated book.
_MAX_DRAWS = 200


def row_distances(book: Array) -> Array:
    """Return, for each pair of classes, the columns that tell them apart; a zero counts half."""
    signs = book.astype(np.float64)
    distances: Array = (book.shape[1] - signs @ signs.T)[np.triu_indices(len(book), 1)] / 2
    return distances


def _exhaustive(n_classes: int) -> Array:
    numbers = np.arange(1, 2 ** (n_classes - 1))
    return (2 * ((numbers >> np.arange(n_classes)[::-1, None]) & 1) - 1).astype(np.int8)


def _draw(n_classes: int, n_codes: int, random: np.random.RandomState, is_sure: bool) -> Array:
    """Draw distinct, non-constant columns; `is_sure` starts from ones that part every class."""
    columns = np.empty((0, n_classes), np.int8)
    if is_sure:
        bits = np.arange(math.ceil(math.log2(n_classes)))[:, None]
        columns = ((random.permutation(n_classes) >> bits) & 1).astype(np.int8)
    while True:
        drawn = random.randint(0, 2, (2 * n_codes, n_classes), np.int8)
        # A column and its opposite pose one problem, so the first class is always -1.
        columns = np.vstack([columns, drawn])
        columns = columns ^ columns[:, :1]
        firsts = {column.tobytes(): column for column in columns[columns.any(axis=1)]}
        columns = np.array(list(firsts.values()), np.int8).reshape(-1, n_classes)
        if len(columns) >= n_codes:
            return (2 * columns[:n_codes].T - 1).astype(np.int8)


def _checked(code: Any, n_classes: int) -> Array:
    book = np.asarray(code)
    if book.ndim != 2 or len(book) != n_classes or not np.isin(book, (-1, 0, 1)).all():
        raise ValueError(
            f"code must have one row per class ({n_classes}, in sorted order) of -1, +1, or 0 to "
            "leave a class out."
        )
    book = (book if (book < 0).any() else 2 * book - 1).astype(np.int8)
    if not ((book > 0).any(axis=0) & (book < 0).any(axis=0)).all():
        raise ValueError("Each column of code needs a class on either side.")
    if len(np.unique(book, axis=0)) < n_classes:
        raise ValueError("Two classes have the same code word.")
    return book


def make_code_book(code: Any, n_codes: Any, n_classes: int, random: np.random.RandomState) -> Array:
    """Return the int8 code book, of shape (classes, columns), that the parameters ask for."""
    if not isinstance(code, str):
        return _checked(code, n_classes)
    check_choice("code", code, ("random", "exhaustive"))
    n_possible, n_needed = 2 ** (n_classes - 1) - 1, math.ceil(math.log2(n_classes))
    if code == "exhaustive":
        if n_possible > MAX_CODES:
            raise ValueError(
                f"An exhaustive code for {n_classes} classes has more than {MAX_CODES} columns; "
                'use code="random".'
            )
        return _exhaustive(n_classes)
    wanted = math.ceil(15 * math.log2(n_classes)) if n_codes is None else n_codes
    wanted = check_integer(f"n_codes (for {n_classes} classes)", wanted, n_needed, MAX_CODES)
    if wanted >= n_possible:
        return _exhaustive(n_classes)

    def separation(book: Array) -> tuple[float, int]:
        distances = row_distances(book)
        return distances.min(), -int(np.sum(distances == distances.min()))

    n_draws = min(_MAX_DRAWS, 2 + _CELLS_DRAWN // (n_classes * max(wanted, n_classes)))
    books = (_draw(n_classes, wanted, random, is_sure=not draw) for draw in range(n_draws))
    return max(books, key=separation)
