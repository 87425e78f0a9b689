"""A picture of the rectangles that matter to a model."""

from collections import defaultdict
from typing import Any

from siftlearn.boosting.image.found import HaarRectangle
from siftlearn.features.drawing import draw_boxes


def top_rectangles(model: Any, count: int | None = None) -> list[tuple[HaarRectangle, float]]:
    """Return a fitted booster's rectangles with their importances, greatest first."""
    importances: dict[HaarRectangle, float] = defaultdict(float)
    for question in model.questions():
        if isinstance(question.feature, HaarRectangle):
            importances[question.feature] += question.importance
    return sorted(importances.items(), key=lambda item: -item[1])[:count]


def draw_rectangles(
    model: Any, count: int = 12, *, background: Any = None, figure: Any = None
) -> Any:
    """Draw the rectangles that matter most to a booster fitted on images, one to a panel.

    Added parts are orange and subtracted parts blue. Each title is a share of all importance.

    Parameters
    ----------
    model : a fitted booster
    count : int, default=12
    background : array of shape (height, width) or (pixels,), optional
        An image to draw on, such as the mean of the training images. By default it is the
        model's `feature_importances_`: the darker a pixel, the more it matters.
    figure : matplotlib Figure, optional
        An empty figure to draw in, such as `pyplot.figure()`.

    Returns
    -------
    figure : matplotlib Figure

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from siftlearn import BoostingClassifier
    >>> digits = load_digits()
    >>> model = BoostingClassifier(n_estimators=20).fit(digits.images, digits.target)
    >>> len(draw_rectangles(model, 6).axes)
    6
    """
    from matplotlib.figure import Figure

    ranked = top_rectangles(model)
    if not ranked:
        raise ValueError("The model has no rectangles. Fit it on images, or give image_shape.")
    whole, shown = sum(importance for _, importance in ranked) or 1.0, ranked[:count]
    n_across = min(len(shown), 6)
    n_down = -(-len(shown) // n_across)
    figure = figure or Figure((1.5 * n_across, 1.7 * n_down), layout="constrained")
    background = model.feature_importances_ if background is None else background
    for panel, (rectangle, importance) in enumerate(shown, 1):
        ax = figure.add_subplot(n_down, n_across, panel)
        draw_boxes([rectangle.parts()], model.image_shape_, ax, background)
        ax.set_title(f"{importance / whole:.1%}", fontsize="small")
    return figure
