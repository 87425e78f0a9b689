"""Find the features that matter in wide, messy data, and learn a readable model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from siftlearn.api import analyze as analyze
    from siftlearn.bayes import NaiveBayes as NaiveBayes
    from siftlearn.boosting import AdaBoostClassifier as AdaBoostClassifier
    from siftlearn.boosting import BoostingClassifier as BoostingClassifier
    from siftlearn.boosting import BoostingRegressor as BoostingRegressor
    from siftlearn.boosting import OrdinalBoostingClassifier as OrdinalBoostingClassifier
    from siftlearn.ecoc import ECOCClassifier as ECOCClassifier
    from siftlearn.features.haar import HaarFeatures as HaarFeatures
    from siftlearn.io import read_table as read_table
    from siftlearn.linear import ElasticNetClassifier as ElasticNetClassifier
    from siftlearn.linear import ElasticNetRegressor as ElasticNetRegressor
    from siftlearn.model_file import load as load
    from siftlearn.model_file import save as save
    from siftlearn.ordinal.prank import PRank as PRank
    from siftlearn.ordinal.regression import OrdinalRegression as OrdinalRegression
    from siftlearn.ordinal.svm import RatingSVM as RatingSVM
    from siftlearn.projection import PCA as PCA
    from siftlearn.projection import TSNE as TSNE
    from siftlearn.projection import DiscriminantProjection as DiscriminantProjection
    from siftlearn.projection import KernelPCA as KernelPCA
    from siftlearn.selection.column_model import ColumnModel as ColumnModel
    from siftlearn.selection.l1 import L1Selector as L1Selector
    from siftlearn.selection.sifter import Sifter as Sifter

__version__ = "0.1.0"

# Names load on first use, so that `siftlearn --help` imports nothing heavy.
_HOMES = {
    "analyze": "api",
    "NaiveBayes": "bayes",
    "AdaBoostClassifier": "boosting",
    "BoostingClassifier": "boosting",
    "BoostingRegressor": "boosting",
    "OrdinalBoostingClassifier": "boosting",
    "ECOCClassifier": "ecoc",
    "ColumnModel": "selection.column_model",
    "HaarFeatures": "features.haar",
    "read_table": "io",
    "ElasticNetClassifier": "linear",
    "ElasticNetRegressor": "linear",
    "load": "model_file",
    "save": "model_file",
    "PRank": "ordinal.prank",
    "OrdinalRegression": "ordinal.regression",
    "RatingSVM": "ordinal.svm",
    "PCA": "projection",
    "TSNE": "projection",
    "DiscriminantProjection": "projection",
    "KernelPCA": "projection",
    "L1Selector": "selection.l1",
    "Sifter": "selection.sifter",
}
_SUBMODULES = ("datasets", "io", "metrics")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"siftlearn.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'siftlearn' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"siftlearn.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
