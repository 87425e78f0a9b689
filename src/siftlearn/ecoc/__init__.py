"""Error-correcting output codes."""

from siftlearn.ecoc.classifier import ECOCClassifier

__all__ = ["ECOCClassifier"]
