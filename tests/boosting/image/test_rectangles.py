"""Boosting over images, against plain sums of pixels."""

import numpy as np
import pytest

from siftlearn import BoostingClassifier, BoostingRegressor, load, save
from siftlearn.boosting.image import draw_rectangles, top_rectangles
from tests.estimators import BOOSTERS, make, output
from tests.tables import bars


def naive_value(rectangle, images):
    return sum(
        sign * images[:, top : top + height, left : left + width].sum(axis=(1, 2), dtype=float)
        for top, left, height, width, sign in rectangle.parts()
    )


@pytest.mark.parametrize("shape", [(17, 9), (1, 12), (150, 200)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float64])
def test_a_stump_is_the_least_squares_fit_of_its_rectangle(shape, dtype):
    rng = np.random.default_rng(0)
    images = (rng.random((80, *shape)) * (250 if dtype == np.uint8 else 65_000)).astype(dtype)
    y = images[:, :, : shape[1] // 2].mean(axis=(1, 2)) - images.mean(axis=(1, 2))
    model = BoostingRegressor(1, learning_rate=1, l2_regularization=0).fit(images, y)
    ((rectangle, _),) = top_rectangles(model)
    right = naive_value(rectangle, images) > model.forest_.threshold[0]
    expected = np.where(right, y[right].mean(), y[~right].mean())
    np.testing.assert_allclose(model.predict(images), expected, atol=1e-6 * y.std())


@pytest.mark.parametrize("name", BOOSTERS)
@pytest.mark.parametrize("depth", [1, 3])
def test_every_loss_learns_from_images_in_any_form(name, depth, tmp_path):
    (images, y), (new, truth) = bars(300), bars(100, seed=1)
    model = make(name, max_depth=depth, n_estimators=40).fit(images, y)
    assert np.mean(np.round(model.predict(new)) == truth) > 0.9
    flat = make(name, max_depth=depth, n_estimators=40, image_shape=images.shape[1:], n_jobs=1)
    flat.fit(images.reshape(300, -1).astype(float), y)
    save(model, tmp_path / "model.sift")
    for other in flat, load(tmp_path / "model.sift"):
        np.testing.assert_allclose(output(other, new), output(model, new))


def test_pixels_share_the_credit_and_the_picture_shows_the_rectangles():
    images, y = bars()
    model = BoostingClassifier(10).fit(images, y)
    np.testing.assert_allclose(
        model.contributions(images).sum(axis=1), model.decision_function(images)
    )
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert all(panel.patches for panel in draw_rectangles(model, 3).axes)
