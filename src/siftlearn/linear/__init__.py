"""Linear models with lasso, ridge and elastic-net penalties, on one solver."""

from siftlearn.linear.base import CoefficientPath
from siftlearn.linear.elastic_net import ElasticNetClassifier, ElasticNetRegressor

__all__ = ["CoefficientPath", "ElasticNetClassifier", "ElasticNetRegressor"]
