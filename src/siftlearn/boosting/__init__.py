"""Boosting: one loop, into which losses and sources of splits plug."""

from siftlearn.boosting.estimators import (
    AdaBoostClassifier,
    BoostingClassifier,
    BoostingRegressor,
    OrdinalBoostingClassifier,
)

__all__ = [
    "AdaBoostClassifier",
    "BoostingClassifier",
    "BoostingRegressor",
    "OrdinalBoostingClassifier",
]
