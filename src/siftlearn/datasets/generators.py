"""Small problems whose answers are known."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_integer, check_number


def _blocks(n_rows: int, n_blocks: int) -> Array:
    """Return each row's block, where block r owns rows r·n//k up to (r+1)·n//k."""
    return np.repeat(np.arange(n_blocks), np.diff(np.arange(n_blocks + 1) * n_rows // n_blocks))


def _noisy_points(radii: Array, angles: Array, noise: float, rng: np.random.Generator) -> Array:
    points = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return points + rng.normal(0, check_number("noise", noise), points.shape)


def make_separable_ratings(
    n: int, d: int, k: int, *, random_state: Any = None
) -> tuple[Array, Array]:
    """Return ratings that one direction separates, with a gap of at least 0.5 between levels.

    Rows are uniform in the unit cube, level r adds 1.5·r to the first column, and a random
    orthogonal matrix then turns the whole.

    Parameters
    ----------
    n, d, k : int
        The numbers of rows, columns and levels; `n` is at least `k`.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    X : ndarray of shape (n, d)
    y : ndarray of shape (n,)
        The levels 1 to k, in rising order.

    Examples
    --------
    >>> X, y = make_separable_ratings(7, 2, 3, random_state=0)
    >>> X.shape, y.tolist()
    ((7, 2), [1, 1, 2, 2, 3, 3, 3])
    """
    k, d = check_integer("k", k), check_integer("d", d)
    n = check_integer("n", n, low=k)
    rng = np.random.default_rng(random_state)
    X, y = rng.random((n, d)), _blocks(n, k) + 1
    X[:, 0] += 1.5 * y
    rotation, triangle = np.linalg.qr(rng.normal(size=(d, d)))
    # QR's sign convention would otherwise favour some directions.
    return X @ (rotation * np.sign(triangle.diagonal())), y


def make_spirals(
    n_samples: int = 1000, *, turns: float = 2.0, noise: float = 0.3, random_state: Any = None
) -> tuple[Array, Array]:
    """Return two interleaved spirals, whose arms lie π apart.

    Parameters
    ----------
    n_samples : int
    turns : float
        How many times each arm goes round.
    noise : float
        The standard deviation of the Gaussian noise on each coordinate.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
    y : ndarray of shape (n_samples,)
        The arm, 0 or 1, in rising order.

    Examples
    --------
    >>> X, y = make_spirals(4, random_state=0)
    >>> X.shape, y.tolist()
    ((4, 2), [0, 0, 1, 1])
    """
    rng = np.random.default_rng(random_state)
    arms = _blocks(check_integer("n_samples", n_samples, low=2), 2)
    first = np.pi / 2
    last = first + 2 * np.pi * check_number("turns", turns, ends="()")
    # Length along an arm grows as the angle squared, so this spreads the points evenly.
    angles = np.sqrt(rng.uniform(first**2, last**2, n_samples))
    return _noisy_points(angles, angles + np.pi * arms, noise, rng), arms


def make_circles(
    n_samples: int = 1000,
    *,
    radii: Sequence[float] = (2.0, 5.0, 8.0),
    noise: float = 0.4,
    random_state: Any = None,
) -> tuple[Array, Array]:
    """Return concentric rings of alternating class: by default the middle against the other two.

    Parameters
    ----------
    n_samples : int
        Shared equally among the rings.
    radii : sequence of float
    noise : float
        The standard deviation of the Gaussian noise on each coordinate.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
    y : ndarray of shape (n_samples,)
        0 on the first ring, 1 on the second, 0 on the third and so on.

    Examples
    --------
    >>> X, y = make_circles(6, random_state=0)
    >>> X.shape, y.tolist()
    ((6, 2), [0, 0, 1, 1, 0, 0])
    """
    rng = np.random.default_rng(random_state)
    sizes = np.array([check_number("radii", radius) for radius in radii])
    n_rings = check_integer("The number of radii", len(sizes))
    rings = _blocks(check_integer("n_samples", n_samples, low=n_rings), n_rings)
    angles = rng.uniform(0, 2 * np.pi, n_samples)
    return _noisy_points(sizes[rings], angles, noise, rng), rings % 2
