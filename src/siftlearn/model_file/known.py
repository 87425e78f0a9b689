"""The only classes that a model file may name."""

from sklearn import model_selection
from sklearn.base import BaseEstimator

import siftlearn

SPLITTERS: dict[str, type] = {
    splitter.__name__: splitter
    for splitter in (
        model_selection.GroupKFold,
        model_selection.GroupShuffleSplit,
        model_selection.KFold,
        model_selection.LeaveOneGroupOut,
        model_selection.LeaveOneOut,
        model_selection.LeavePGroupsOut,
        model_selection.LeavePOut,
        model_selection.PredefinedSplit,
        model_selection.RepeatedKFold,
        model_selection.RepeatedStratifiedKFold,
        model_selection.ShuffleSplit,
        model_selection.StratifiedGroupKFold,
        model_selection.StratifiedKFold,
        model_selection.StratifiedShuffleSplit,
        model_selection.TimeSeriesSplit,
    )
}


def public_estimator(name: str) -> type[BaseEstimator] | None:
    """Return the estimator that `siftlearn` exports under `name`, if there is one."""
    # Classes are capitalised; asking for a function would import its module for nothing.
    if name in siftlearn.__all__ and name[0].isupper():
        found: type = getattr(siftlearn, name)
        return found if issubclass(found, BaseEstimator) else None
    return None
