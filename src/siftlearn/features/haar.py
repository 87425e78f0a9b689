"""Haar features of rectangles drawn at random."""

import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, check_random_state

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_integer, check_number
from siftlearn._core.state import require
from siftlearn.features.drawing import draw_boxes
from siftlearn.features.estimator import TableEstimator
from siftlearn.features.images import Shape, check_image_shape, open_images, open_pixels
from siftlearn.features.integral import BoxSums
from siftlearn.features.schema import Schema
from siftlearn.features.table import Table

# Sizes for a 28×28 image; other images scale them.
_SIDE, _LEAST_SIDE, _LEAST_AREA, _MOST_AREA = 28, 5, 130, 170


def _draw_rectangles(count: int, shape: Shape, rng: np.random.Generator) -> Array:
    """Draw distinct (top, left, height, width), evenly among all of a suitable size.

    A small image gets a wider range of areas, and repeats only when it has no more to give.
    """
    heights, widths = (
        np.arange(min(max(math.ceil(_LEAST_SIDE * side / _SIDE), 2), side), side + 1)
        for side in shape
    )
    areas, scale = np.outer(heights, widths), math.prod(shape) / _SIDE**2
    low, high = _LEAST_AREA * scale, _MOST_AREA * scale
    while True:
        tall, wide = np.nonzero((areas >= low) & (areas <= high))
        height, width = heights[tall], widths[wide]
        n_lefts = shape[1] - width + 1
        n_places = (shape[0] - height + 1) * n_lefts
        if n_places.sum() >= count or len(height) == areas.size:
            break
        low, high = low / 1.2, high * 1.2
    total, ends = int(n_places.sum()), np.cumsum(n_places)
    drawn = np.resize(rng.choice(total, min(count, total), replace=False), count)
    size = np.searchsorted(ends, drawn, side="right")
    top, left = np.divmod(drawn - (ends - n_places)[size], n_lefts[size])
    return np.column_stack([top, left, height[size], width[size]])


def _halves(rectangles: Array) -> Array:
    """Return the two boxes of each feature, shaped (features, 2, 5)."""
    top, left, height, width = rectangles.T
    one, tall, wide = np.ones_like(top), height // 2, width // 2
    boxes = [
        (top, left, height, wide, one),
        (top, left + width - wide, height, wide, -one),
        (top, left, tall, width, one),
        (top + height - tall, left, tall, width, -one),
    ]
    return np.array(boxes).transpose(2, 0, 1).reshape(-1, 2, 5)


class HaarFeatures(TransformerMixin, TableEstimator):
    """Describe grey images by the contrast within rectangles drawn at random.

    Each rectangle gives two features: its left half minus its right half, then its top half
    minus its bottom half. An odd side leaves out its middle line. A missing pixel takes the
    mean of its image.

    Parameters
    ----------
    n_rectangles : int, default=100
        How many rectangles to draw. At 28×28 they have 130 to 170 pixels and sides of at least
        5; other sizes scale that.
    image_shape : (height, width), optional
        The shape of flattened rows. Not needed for a stack of images, or for square ones.
    binarize : bool or float, default=False
        Count the pixels above this value (True: above zero) instead of summing grey levels.
    random_state : int, RandomState or None
    n_jobs : int, default=-1
        Threads; -1 is every core.

    Attributes
    ----------
    rectangles_ : ndarray of shape (n_rectangles, 4)
        The top, left, height and width of each rectangle.
    image_shape_ : (height, width)

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from siftlearn import HaarFeatures
    >>> images = load_digits().images
    >>> haar = HaarFeatures(n_rectangles=20, random_state=0).fit(images)
    >>> haar.transform(images).shape, haar.rectangles_.shape
    ((1797, 40), (20, 4))
    """

    _state = ("rectangles_", "image_shape_", "threshold_")

    def __init__(
        self,
        n_rectangles: int = 100,
        *,
        image_shape: Shape | None = None,
        binarize: bool | float | None = False,
        random_state: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_rectangles = n_rectangles
        self.image_shape = image_shape
        self.binarize = binarize
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the rectangles for X, shaped (images, height, width) or (images, pixels)."""
        self._fit(X)
        return self

    def transform(self, X: Any) -> Array:
        """Return the features, shaped (images, 2 × n_rectangles).

        They are float32 for float32 images and where that is exact (8-bit or binarised images
        up to 128×128), else float64.
        """
        return self._compute(self._read(X))

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Like `fit` then `transform`, but reads X once."""
        return self._compute(self._fit(X))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names such as `haar3_left-right_y2-14_x5-15`; the ranges include both ends."""
        self._require_fitted()
        if input_features is not None and len(input_features) != self.n_features_in_:
            raise ValueError(
                f"input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(input_features)}."
            )
        if input_features is not None and self.schema_.names not in (None, list(input_features)):
            raise ValueError("input_features is not equal to feature_names_in_.")
        names = [
            f"haar{index}_{kind}_y{top}-{top + height - 1}_x{left}-{left + width - 1}"
            for index, (top, left, height, width) in enumerate(self.rectangles_.tolist())
            for kind in ("left-right", "top-bottom")
        ]
        return np.array(names, dtype=object)

    def draw(
        self, ax: Any = None, *, features: Iterable[int] | None = None, background: Any = None
    ) -> Any:
        """Draw features: the added half in orange, the subtracted half in blue.

        Parameters
        ----------
        ax : matplotlib Axes, default: pyplot's current one
        features : iterable of int, default: the first four
            Positions among the output columns.
        background : array of shape (height, width) or (pixels,), optional
            An image to draw on.

        Returns
        -------
        ax : matplotlib Axes
        """
        self._require_fitted()
        halves = _halves(self.rectangles_)
        chosen = halves[:4] if features is None else halves[list(features)]
        return draw_boxes(chosen.tolist(), self.image_shape_, ax, background)

    def _fit(self, X: Any) -> Table:
        count = check_integer("n_rectangles", self.n_rectangles)
        threshold = None
        if isinstance(self.binarize, bool | np.bool_ | None):
            threshold = 0.0 if self.binarize else None
        else:
            threshold = check_number("binarize", self.binarize, -math.inf, ends="()")
        rows, names, shape = open_images(X, self.image_shape)
        schema = Schema(names, np.zeros(rows.shape[1], np.uint8), {})
        table = schema.read(rows, self._n_threads).refuse_infinity()
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        self._set_schema(schema)
        self.rectangles_ = _draw_rectangles(count, shape, rng)
        self.image_shape_, self.threshold_ = shape, threshold
        self._plan()
        return table

    def _plan(self) -> None:
        boxes = _halves(self.rectangles_).reshape(-1, 5)
        owners = np.arange(len(boxes)) // 2
        self._sums = BoxSums.of(boxes, owners, len(boxes) // 2, self.image_shape_)

    def _check_state(self) -> None:
        shape, rectangles = check_image_shape(self.image_shape_), self.rectangles_
        require(math.prod(shape) == self.schema_.n_columns, "image shape")
        require(rectangles.dtype.kind == "i" and rectangles.shape[1:] == (4,), "rectangles")
        require(np.all((rectangles >= 0) & (rectangles <= shape * 2)), "rectangles")
        require(np.all(rectangles[:, :2] + rectangles[:, 2:] <= shape), "rectangles")
        self._plan()

    def _open(self, X: Any) -> tuple[Any, list[str] | None]:
        return open_pixels(X, self.image_shape_)[:2]

    def _compute(self, table: Table) -> Array:
        dtype = np.float32 if table.values.dtype == np.float32 else None
        return self._sums.compute(table, self.threshold_, dtype)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
