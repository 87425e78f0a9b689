import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.utils import estimator_checks

import siftlearn
from siftlearn import PCA, TSNE, DiscriminantProjection, KernelPCA
from tests.contract import sklearn_checks
from tests.estimators import make, messy_frame, output, ratings

NAMES = ["PCA", "KernelPCA", "DiscriminantProjection", "TSNE"]


@sklearn_checks([PCA(2), KernelPCA(), DiscriminantProjection(), TSNE(max_iter=20)])
def test_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [PCA(), KernelPCA(), DiscriminantProjection(), TSNE(max_iter=9)])
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_named_output(model, check):
    check(type(model).__name__, model)


@pytest.mark.parametrize("name", [*NAMES, "NaiveBayes"])
def test_a_saved_model_maps_new_rows_alike(name, tmp_path):
    frame, y = messy_frame(100)
    model, new = make(name).fit(frame, y), messy_frame(20, seed=5)[0]
    siftlearn.save(model, tmp_path / "model.sift")
    assert_allclose(output(siftlearn.load(tmp_path / "model.sift"), new), output(model, new))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fill", [0.0, 0.1, np.nan])
def test_a_table_without_variation_gives_finite_coordinates(name, fill):
    X, y = ratings(40)
    assert np.isfinite(make(name).fit(np.full(X.shape, fill), y).transform(X)).all()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_overflow_is_named(name):
    X, y = ratings(40)
    with pytest.raises(ValueError, match="too large"):
        make(name).fit(X * 1e200, y)


@pytest.mark.parametrize("name", ["PCA", "KernelPCA"])
def test_standardize_removes_units(name):
    X, _ = ratings()
    X[::7, 1] = np.nan
    model = make(name, standardize=True)
    assert_allclose(model.fit_transform(X * [1e7, 1, 1e-4, 3]), model.fit_transform(X), atol=1e-6)
