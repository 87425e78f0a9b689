"""The source that finds Haar rectangles in raw images."""

from siftlearn.boosting.image.found import FoundRectangles, HaarRectangle
from siftlearn.boosting.image.picture import draw_rectangles, top_rectangles
from siftlearn.boosting.image.source import ImageSource

__all__ = ["FoundRectangles", "HaarRectangle", "ImageSource", "draw_rectangles", "top_rectangles"]
