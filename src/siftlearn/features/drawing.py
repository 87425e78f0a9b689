"""Haar features as pictures."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from siftlearn.features.images import Shape
from siftlearn.features.integral import Box

_COLOURS = {1: "#d95f02", -1: "#1f78b4"}


def draw_boxes(
    features: Iterable[Sequence[Box]], shape: Shape, ax: Any = None, background: Any = None
) -> Any:
    """Draw added boxes in orange and subtracted ones in blue, and return the matplotlib Axes."""
    from matplotlib.patches import Rectangle

    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    if background is not None:
        ax.imshow(np.asarray(background, float).reshape(shape), cmap="gray_r")
    for boxes in features:
        for top, left, height, width, sign in boxes:
            colour = _COLOURS[sign]
            # Matplotlib centres a pixel on its coordinates.
            corner = left - 0.5, top - 0.5
            ax.add_patch(Rectangle(corner, width, height, fc=(colour, 0.3), ec=colour))
    ax.set(xlim=(-0.5, shape[1] - 0.5), ylim=(shape[0] - 0.5, -0.5), aspect="equal")
    ax.set(xticks=[], yticks=[])
    return ax
