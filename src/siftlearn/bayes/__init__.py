"""Naive Bayes over numbers, categories and text, with holes."""

from siftlearn.bayes.estimator import NaiveBayes

__all__ = ["NaiveBayes"]
