"""Generated data, and ways to make any table harder."""

from siftlearn.datasets.generators import make_circles, make_separable_ratings, make_spirals
from siftlearn.datasets.spoilers import add_distractors, add_holes

__all__ = ["add_distractors", "add_holes", "make_circles", "make_separable_ratings", "make_spirals"]
